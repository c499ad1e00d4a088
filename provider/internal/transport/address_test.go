package transport

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhichURIsShareAnAddress(t *testing.T) {
	address := func(uri string) string {
		endpoint, err := Parse(Config{URI: uri})
		require.NoError(t, err)
		return endpoint.Address()
	}
	for pair, same := range map[[2]string]bool{
		{"qemu:///system", "qemu+unix:///system?mode=legacy"}:                   true,
		{"qemu+ssh://ann@kvm1/system", "qemu+ssh://bob@KVM1/system?keyfile=/k"}: true,
		{"qemu+ssh://kvm1/system", "qemu+tcp://kvm1/system"}:                    true,
		{"qemu+ssh://kvm1/system", "qemu+ssh://kvm2/system"}:                    false,
		{"qemu+ssh://kvm1:2201/system", "qemu+ssh://kvm1:2202/system"}:          false,
		{"qemu+ssh://ann@kvm1/session", "qemu+ssh://bob@kvm1/session"}:          false,
		{"qemu+ssh://kvm1/system", "qemu+ssh://kvm1/session"}:                   false,
		{"qemu:///system?socket=/a", "qemu:///system?socket=/b"}:                false,
	} {
		assert.Equal(t, same, address(pair[0]) == address(pair[1]), pair)
	}
}
