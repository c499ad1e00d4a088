package virtxml

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"
)

func TestHowANICGetsBackOnItsNetwork(t *testing.T) {
	const uuid = "0c6b1c1e-9d0a-4a57-8a2e-3f1d5e7a9b10"
	const (
		onDetour = `<interface type="network"><source network="pulumi-detour-` + uuid + `"/></interface>`
		onBridge = `<interface type="bridge"><source bridge="br7"/></interface>`
		back     = `<interface type="network"><source network="lan"/></interface>`
		loose    = `<interface type="network"><source network="lan" portid="1" bridge="br7"/></interface>`
	)
	for name, c := range map[string]struct {
		mode, nic string
		want      Reconnection
	}{
		"libvirt's own bridge": {mode: "nat", nic: loose, want: Reconnection{Updates: []string{onDetour, back}, NeedsDetour: true}},
		"the host's bridge":    {mode: "bridge", nic: loose, want: Reconnection{Updates: []string{onBridge, back}}},
		"left on the detour":   {mode: "nat", nic: onDetour, want: Reconnection{Updates: []string{back}}},
		"on another network":   {mode: "nat", nic: `<interface type="network"><source network="wan"/></interface>`},
		"on the bare bridge":   {mode: "nat", nic: onBridge},
	} {
		network := &libvirtxml.Network{
			Name: "lan", UUID: uuid, Forward: &libvirtxml.NetworkForward{Mode: c.mode}, Bridge: &libvirtxml.NetworkBridge{Name: "br7"},
		}
		got, err := Reconnect("<domain><devices>"+c.nic+"</devices></domain>", network)
		require.NoError(t, err, name)
		assert.Equal(t, c.want, got, name)
	}
}
