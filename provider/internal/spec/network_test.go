package spec

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

func TestNetworkDefaultRanges(t *testing.T) {
	for address, want := range map[NetworkAddress][]NetworkDHCPRange{
		"10.0.0.0/24":   {{"10.0.0.2", "10.0.0.254"}},
		"10.0.0.254/24": {{"10.0.0.1", "10.0.0.253"}},
		"10.0.0.4/30":   {{"10.0.0.6", "10.0.0.6"}},
		"10.0.0.0/8":    {{"10.0.0.2", "10.0.255.254"}},
		"fd00::/64":     {{"fd00::2", "fd00::ffff"}},
		"fd00::/120":    {{"fd00::2", "fd00::ff"}},
		"fd00::/48":     nil,
	} {
		assert.Equal(t, want, NetworkArgs{Addresses: []NetworkAddress{address}}.DHCPRanges(), address)
	}
	several := NetworkArgs{Addresses: []NetworkAddress{"10.0.0.0/30", "10.0.1.0/24", "fd00::/126"}}
	assert.Equal(t, []NetworkDHCPRange{{"10.0.0.2", "10.0.0.2"}, {"fd00::2", "fd00::3"}}, several.DHCPRanges())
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
				n.DHCP.Ranges = append(n.DHCP.Ranges, NetworkDHCPRange{ends[i], ends[i+1]})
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
		{"addresses", "needs a subnet", func(n *NetworkArgs) { n.Addresses = nil }},
		{"addresses[1]", "overlaps", func(n *NetworkArgs) { n.Addresses[1] = "10.0.0.128/25" }},
		{"addresses", "cannot be set", func(n *NetworkArgs) { n.Mode, n.Bridge = NetworkBridged, "br0" }},
		{"bridge", "is required", func(n *NetworkArgs) { n.Mode, n.Addresses = NetworkBridged, nil }},
		{"bridge", "up to 15", func(n *NetworkArgs) { n.Bridge = "a-very-long-bridge" }},
		{"domain", "no effect", func(n *NetworkArgs) { n.Mode, n.Addresses, n.Domain = NetworkIsolated, nil, "a" }},
		{"mtu", "IPv6", func(n *NetworkArgs) { n.MTU = 576 }},
		{"dhcp.ranges[0]", "outside", ranges("10.0.0.5", "10.0.1.5")},
		{"dhcp.ranges[0]", "outside", ranges("10.0.0.5", "fd00::5")},
		{"dhcp.ranges[0]", "swap", ranges("10.0.0.9", "10.0.0.5")},
		{"dhcp.ranges[0]", "broadcast", ranges("10.0.0.5", "10.0.0.255")},
		{"dhcp.ranges[0]", "last group", ranges("fd00::5", "fd00::1:5")},
		{"dhcp.ranges[1]", "overlaps", ranges("10.0.0.5", "10.0.0.9", "10.0.0.9", "10.0.0.20")},
		{"dhcp.ranges[1]", "one subnet", ranges("10.0.0.5", "10.0.0.9", "10.0.1.5", "10.0.1.9")},
		{"dhcp.bootFile", "no effect", func(n *NetworkArgs) { n.DHCP = &NetworkDHCP{BootFile: "a"} }},
		{"dhcp.bootFile", "IPv4", func(n *NetworkArgs) { n.Addresses, n.DHCP.BootFile = n.Addresses[2:], "a" }},
		{"dns.localOnly", "set domain", func(n *NetworkArgs) { n.DNS.LocalOnly = true }},
		{"dns.txts", "no effect", func(n *NetworkArgs) { n.DNS = &NetworkDNS{TXTs: []NetworkDNSTXT{{"a", "b"}}} }},
		{"dns.txts[1]", "repeats", func(n *NetworkArgs) { n.DNS.TXTs = []NetworkDNSTXT{{"a", "1"}, {"A", "2"}} }},
		{"dns.txts[0].value", "one line", func(n *NetworkArgs) { n.DNS.TXTs = []NetworkDNSTXT{{"a", "1\n2"}} }},
		{"dns.forwarders[0]", "empty", func(n *NetworkArgs) { n.DNS.Forwarders = []NetworkDNSForwarder{{}} }},
		{"dns.hosts[0].hostnames", "empty", func(n *NetworkArgs) { n.DNS.Hosts = []NetworkDNSHost{{IP: "::1"}} }},
		{"dns.srvs[0].service", "underscore", func(n *NetworkArgs) {
			n.DNS.SRVs = []NetworkDNSSRV{{Service: "_ldap", Protocol: "tcp"}}
		}},
		{"routes[0].gateway", "outside", route("10.9.0.0/16", "10.8.0.1")},
		{"routes[0].gateway", "same family", route("10.9.0.0/16", "fd00::2")},
		{"routes[0].cidr", "10.9.0.0/16", route("10.9.0.1/16", "10.0.0.2")},
		{"dnsmasqOptions[0]", "pingCheck", func(n *NetworkArgs) { n.DnsmasqOptions = []string{"no-ping"} }},
		{"dnsmasqOptions[0]", "not a flag", func(n *NetworkArgs) { n.DnsmasqOptions = []string{"--log-dhcp"} }},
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
		DHCP:   &NetworkDHCP{Enabled: true, Ranges: []NetworkDHCPRange{{"10.0.0.5", field.UnknownString}}},
		Routes: []NetworkRoute{{CIDR: "10.9.0.0/16", Gateway: field.UnknownString}},
	}
	assert.Empty(t, field.Validate(args, field.Paths{"addresses[0]", "dhcp.ranges[0].end", "routes[0].gateway"}))
}
