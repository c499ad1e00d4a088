package extraxml

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func TestNestedRepeatsAreNotComparedExponentially(t *testing.T) {
	allocations := func(depth int) float64 {
		nested := strings.Repeat("<a>", depth) + strings.Repeat("</a><a/>", depth)
		return testing.AllocsPerRun(1, func() {
			_, err := Merge(&libvirtxml.Domain{Name: "a"}, spec.ExtraXML(`<metadata><x:r xmlns:x="urn:x">`+nested+`</x:r></metadata>`))
			assert.NoError(t, err)
		})
	}
	assert.Less(t, allocations(16), 8*allocations(8))
}
