package spec

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

func TestTextThatDnsmasqWouldMisreadIsRefused(t *testing.T) {
	for value, accepted := range map[string]bool{
		`v=spf1 -all`: true, `a#b,<c> & 'd'`: true, `"a, # \"b\"", "c",d`: true,
		`say "hi"`: false, `"open`: false, `a # b`: false, "a\nconf-file=b": false,
	} {
		assert.Equal(t, accepted, len(field.Validate(NetworkDNSTXT{Name: "a", Value: value}, nil)) == 0, value)
	}
}
