package change

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func natNetwork() spec.NetworkArgs {
	return spec.NetworkArgs{
		Name: "n", Mode: spec.NetworkNAT, Addresses: []spec.NetworkAddress{"10.0.0.0/24"}, Bridge: "virbr1",
	}
}

func TestNetworkEffects(t *testing.T) {
	type args = spec.NetworkArgs
	for name, c := range map[string]struct {
		want Effect
		edit func(*args)
	}{
		"nothing but spelled-out defaults": {want: None, edit: func(*args) {}},
		"the gateway spelled out":          {want: None, edit: func(n *args) { n.Addresses[0] = "10.0.0.1/24" }},
		"bridge omitted":                   {want: None, edit: func(n *args) { n.Bridge = "" }},
		"DHCP off":                         {want: Live, edit: func(n *args) { n.DHCP.Enabled = false }},
		"a record":                         {want: Live, edit: func(n *args) { n.DNS.TXTs = []spec.NetworkDNSTXT{{Name: "a"}} }},
		"another gateway":                  {want: Restart, edit: func(n *args) { n.Addresses[0] = "10.0.0.2/24" }},
		"ping check":                       {want: Restart, edit: func(n *args) { n.DHCP.PingCheck = true }},
		"DNS off":                          {want: Restart, edit: func(n *args) { n.DNS.Enabled = false }},
		"name":                             {want: Replace, edit: func(n *args) { n.Name = "m" }},
	} {
		next := natNetwork()
		next.DHCP, next.DNS = &spec.NetworkDHCP{Enabled: true}, &spec.NetworkDNS{Enabled: true}
		c.edit(&next)
		assert.Equal(t, c.want, Network(natNetwork(), next, nil).Effect(), name)
	}
	assert.Equal(t, Restart, Network(natNetwork(), natNetwork(), field.Paths{"dns"}).Effect())
	assert.Equal(t, Live, Network(natNetwork(), natNetwork(), field.Paths{"dns.hosts"}).Effect())
}

func TestNetworksCollide(t *testing.T) {
	next := func(address spec.NetworkAddress, bridge string) spec.NetworkArgs {
		return spec.NetworkArgs{Addresses: []spec.NetworkAddress{address}, Bridge: bridge}
	}
	assert.False(t, NetworksCollide(natNetwork(), next("10.0.1.0/24", ""), nil))
	assert.True(t, NetworksCollide(natNetwork(), next("10.0.0.0/16", ""), nil))
	assert.True(t, NetworksCollide(natNetwork(), next("10.0.1.0/24", "virbr1"), nil))
	assert.True(t, NetworksCollide(natNetwork(), spec.NetworkArgs{}, field.Paths{"addresses"}))
	shared := spec.NetworkArgs{Mode: spec.NetworkBridged, Bridge: "br0"}
	assert.False(t, NetworksCollide(shared, shared, nil))
}
