package spec

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCredentialsOfALocation(t *testing.T) {
	for location, want := range map[ImageLocation][]string{
		"https://me:p@ss@host/a@1/b?sig=x&y": {"https://host/a@1/b", "sig=x&y", "me:p@ss"},
		"https://token@host/a":               {"https://host/a", "token"},
		"https:/me:pass@host/a":              {"https:/host/a", "me:pass"},
		"me:pass@host/a?sig=x":               {"host/a", "sig=x", "me:pass"},
		"https://host/a@1":                   {"https://host/a@1"},
		"/images/a@1.qcow2":                  {"/images/a@1.qcow2"},
	} {
		rest, credentials := location.SplitCredentials()
		assert.Equal(t, want, append([]string{rest}, credentials...))
	}
}
