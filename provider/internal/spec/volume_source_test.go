package spec

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBadLocationsAndChecksumsAreRefused(t *testing.T) {
	for location, want := range map[string]string{
		" ": "empty", "ftp://host/a": "ftp URLs", "https:///a": "no host", "file://images/a": "absolute path",
		"http://a b/": "not a valid URL",
	} {
		_, err := ImageLocation(location).Normalize()
		assert.ErrorContains(t, err, want, location)
	}
	for checksum, want := range map[string]string{
		strings.Repeat("a", 64): "sha256:HEX", "md5:00": "sha256:HEX", "sha256:00": "64 hex",
		"sha512:" + strings.Repeat("z", 128): "128 hex",
	} {
		_, err := Checksum(checksum).Normalize()
		assert.ErrorContains(t, err, want, checksum)
	}
}

func TestAnInvalidURLIsNotQuoted(t *testing.T) {
	_, err := ImageLocation("https://user:hunter2@host/%zz").Normalize()
	assert.EqualError(t, err, "it is not a valid URL: check its host and port, and percent-encode any space or %, "+
		"and any / ? or # in a password")
}
