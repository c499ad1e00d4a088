package spec

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

func TestNetworkDefaultRanges(t *testing.T) {
	for address, want := range map[NetworkAddress][]NetworkDHCPRange{
		"10.0.0.0/24":   {{Start: "10.0.0.2", End: "10.0.0.254"}},
		"10.0.0.254/24": {{Start: "10.0.0.1", End: "10.0.0.253"}},
		"10.0.0.4/30":   {{Start: "10.0.0.6", End: "10.0.0.6"}},
		"10.0.0.0/8":    {{Start: "10.0.0.2", End: "10.0.255.254"}},
		"fd00::/64":     {{Start: "fd00::2", End: "fd00::ffff"}},
		"fd00::/120":    {{Start: "fd00::2", End: "fd00::ff"}},
		"fd00::/48":     nil,
	} {
		assert.Equal(t, want, NetworkArgs{Addresses: []NetworkAddress{address}}.DHCPRanges(), address)
	}
	several := NetworkArgs{Addresses: []NetworkAddress{"10.0.0.0/30", "10.0.1.0/24", "fd00::/126"}}
	assert.Equal(t, []NetworkDHCPRange{{Start: "10.0.0.2", End: "10.0.0.2"}, {Start: "fd00::2", End: "fd00::3"}}, several.DHCPRanges())
}

func TestNetworkAddressRefusals(t *testing.T) {
	for address, want := range map[NetworkAddress]string{
		"10.0.0.0": "not a CIDR", "10.0.0.0/31": "no room", "fd00::/127": "no room",
		"0.0.0.0/0": "private", "127.0.0.0/24": "private", "10.0.0.255/24": "broadcast",
	} {
		_, err := address.Normalize()
		assert.ErrorContains(t, err, want, address)
	}
}

func TestNetworkValidation(t *testing.T) {
	ranges := func(ends ...IP) func(*NetworkArgs) {
		return func(n *NetworkArgs) {
			for i := 0; i < len(ends); i += 2 {
				n.DHCP.Ranges = append(n.DHCP.Ranges, NetworkDHCPRange{Start: ends[i], End: ends[i+1]})
			}
		}
	}
	route := func(cidr CIDR, gateway IP) func(*NetworkArgs) {
		return func(n *NetworkArgs) { n.Routes = []NetworkRoute{{CIDR: cidr, Gateway: gateway}} }
	}
	for _, c := range []struct {
		property, reason string
		edit             func(*NetworkArgs)
	}{
		{property: "addresses", reason: "needs a subnet", edit: func(n *NetworkArgs) { n.Addresses = nil }},
		{property: "addresses[1]", reason: "overlaps", edit: func(n *NetworkArgs) { n.Addresses[1] = "10.0.0.128/25" }},
		{property: "addresses", reason: "cannot be set", edit: func(n *NetworkArgs) { n.Mode, n.Bridge = NetworkBridged, "br0" }},
		{property: "bridge", reason: "is required", edit: func(n *NetworkArgs) { n.Mode, n.Addresses = NetworkBridged, nil }},
		{property: "bridge", reason: "up to 15", edit: func(n *NetworkArgs) { n.Bridge = "a-very-long-bridge" }},
		{property: "domain", reason: "no effect", edit: func(n *NetworkArgs) { n.Mode, n.Addresses, n.Domain = NetworkIsolated, nil, "a" }},
		{property: "mtu", reason: "IPv6", edit: func(n *NetworkArgs) { n.MTU = 576 }},
		{property: "dhcp.ranges[0]", reason: "outside", edit: ranges("10.0.0.5", "10.0.1.5")},
		{property: "dhcp.ranges[0]", reason: "outside", edit: ranges("10.0.0.5", "fd00::5")},
		{property: "dhcp.ranges[0]", reason: "swap", edit: ranges("10.0.0.9", "10.0.0.5")},
		{property: "dhcp.ranges[0]", reason: "broadcast", edit: ranges("10.0.0.5", "10.0.0.255")},
		{property: "dhcp.ranges[0]", reason: "last group", edit: ranges("fd00::5", "fd00::1:5")},
		{property: "dhcp.ranges[1]", reason: "overlaps", edit: ranges("10.0.0.5", "10.0.0.9", "10.0.0.9", "10.0.0.20")},
		{property: "dhcp.ranges[1]", reason: "one subnet", edit: ranges("10.0.0.5", "10.0.0.9", "10.0.1.5", "10.0.1.9")},
		{property: "dhcp.bootFile", reason: "no effect", edit: func(n *NetworkArgs) { n.DHCP = &NetworkDHCP{BootFile: "a"} }},
		{property: "dhcp.bootFile", reason: "IPv4", edit: func(n *NetworkArgs) { n.Addresses, n.DHCP.BootFile = n.Addresses[2:], "a" }},
		{property: "dns.localOnly", reason: "set domain", edit: func(n *NetworkArgs) { n.DNS.LocalOnly = true }},
		{
			property: "dns.txts", reason: "no effect",
			edit: func(n *NetworkArgs) { n.DNS = &NetworkDNS{TXTs: []NetworkDNSTXT{{Name: "a", Value: "b"}}} },
		},
		{
			property: "dns.txts[1]", reason: "repeats",
			edit: func(n *NetworkArgs) { n.DNS.TXTs = []NetworkDNSTXT{{Name: "a", Value: "1"}, {Name: "A", Value: "2"}} },
		},
		{
			property: "dns.txts[0].value", reason: "one line",
			edit: func(n *NetworkArgs) { n.DNS.TXTs = []NetworkDNSTXT{{Name: "a", Value: "1\n2"}} },
		},
		{property: "dns.forwarders[0]", reason: "empty", edit: func(n *NetworkArgs) { n.DNS.Forwarders = []NetworkDNSForwarder{{}} }},
		{property: "dns.hosts[0].hostnames", reason: "empty", edit: func(n *NetworkArgs) { n.DNS.Hosts = []NetworkDNSHost{{IP: "::1"}} }},
		{property: "dns.srvs[0].service", reason: "underscore", edit: func(n *NetworkArgs) {
			n.DNS.SRVs = []NetworkDNSSRV{{Service: "_ldap", Protocol: "tcp"}}
		}},
		{property: "routes[0].gateway", reason: "outside", edit: route("10.9.0.0/16", "10.8.0.1")},
		{property: "routes[0].gateway", reason: "same family", edit: route("10.9.0.0/16", "fd00::2")},
		{property: "routes[0].cidr", reason: "10.9.0.0/16", edit: route("10.9.0.1/16", "10.0.0.2")},
		{property: "dnsmasqOptions[0]", reason: "pingCheck", edit: func(n *NetworkArgs) { n.DnsmasqOptions = []string{"no-ping"} }},
		{property: "dnsmasqOptions[0]", reason: "not a flag", edit: func(n *NetworkArgs) { n.DnsmasqOptions = []string{"--log-dhcp"} }},
	} {
		t.Run(c.property+" "+c.reason, func(t *testing.T) {
			args := NetworkArgs{
				Mode: NetworkNAT, Addresses: []NetworkAddress{"10.0.0.0/24", "10.0.1.0/24", "fd00::/64"},
				DHCP: &NetworkDHCP{Enabled: true}, DNS: &NetworkDNS{Enabled: true},
			}
			require.Empty(t, field.Validate(args, nil))
			c.edit(&args)
			failures := field.Validate(args, nil)
			require.Len(t, failures, 1)
			assert.Equal(t, c.property, failures[0].Property)
			assert.Contains(t, failures[0].Reason, c.reason)
		})
	}
}

func TestNetworkValidationWaitsForUnknowns(t *testing.T) {
	args := NetworkArgs{
		Mode: NetworkNAT, Addresses: []NetworkAddress{field.UnknownString},
		DHCP:   &NetworkDHCP{Enabled: true, Ranges: []NetworkDHCPRange{{Start: "10.0.0.5", End: field.UnknownString}}},
		Routes: []NetworkRoute{{CIDR: "10.9.0.0/16", Gateway: field.UnknownString}},
	}
	assert.Empty(t, field.Validate(args, field.Paths{"addresses[0]", "dhcp.ranges[0].end", "routes[0].gateway"}))
}
