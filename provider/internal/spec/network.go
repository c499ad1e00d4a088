package spec

import "github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"

// NetworkArgs are the inputs of a Network.
type NetworkArgs struct {
	// The network's name in libvirt.
	Name Name `pulumi:"name,optional" provider:"autoname" effect:"replace"`
	// One of the provider's `hosts`. Defaults to the host of its `uri`. Another name for the same hypervisor changes nothing.
	HostName string `pulumi:"host,optional" effect:"replace,none"`
	// How guests reach the world beyond the host.
	Mode NetworkMode `pulumi:"mode,optional" default:"nat" effect:"restart"`
	// The network's IPv4 and IPv6 subnets, as CIDRs. The host takes the first address of each as the gateway, unless
	// the CIDR names another, as `10.0.0.254/24` does. Required in the modes `nat`, `route` and `open`.
	Addresses []NetworkAddress `pulumi:"addresses,optional" effect:"restart"`
	// In the mode `bridge`, the host's existing bridge. In the others, a name for the bridge that libvirt makes,
	// which is otherwise the next free `virbrN`.
	Bridge string `pulumi:"bridge,optional" omitted:"keep" effect:"restart"`
	// The DNS domain of the guests' host names.
	Domain Hostname `pulumi:"domain,optional" effect:"restart"`
	// The bridge's MTU, in bytes. Running guests keep their old one until they restart.
	MTU int `pulumi:"mtu,optional" range:"68,65535" effect:"restart"`
	// Whether the bridge runs the spanning tree protocol. Off by default: it keeps a new NIC silent for seconds.
	STP bool `pulumi:"stp,optional" effect:"restart"`
	// The DHCP server, which by default serves the first subnet of each address family.
	DHCP *NetworkDHCP `pulumi:"dhcp,optional" omitted:"defaults" effect:"live,restart"`
	// The DNS server, which by default resolves the guests' names and passes other queries to the host's resolver.
	DNS *NetworkDNS `pulumi:"dns,optional" omitted:"defaults" effect:"live,restart"`
	// Routes on the host to subnets that lie behind a guest.
	Routes []NetworkRoute `pulumi:"routes,optional" order:"any" effect:"restart"`
	// Lines to add to dnsmasq's configuration, such as `dhcp-option=option:ntp-server,10.0.0.1`.
	DnsmasqOptions []string `pulumi:"dnsmasqOptions,optional" effect:"restart"`
	// Elements to merge into libvirt's `<network>`, for what no input describes, such as `<bandwidth>` or `<portgroup>`.
	// Removing them here removes them there.
	// Up to 4 MiB, 256 levels of nesting, and 20000 elements and attributes.
	ExtraXML ExtraXML `pulumi:"extraXml,optional" effect:"restart"`
	// Whether the network starts with the host.
	Autostart bool `pulumi:"autostart,optional" default:"true" effect:"live"`
}

// NetworkMode says how guests reach the world beyond the host.
type NetworkMode string

// The network modes.
const (
	NetworkNAT      NetworkMode = "nat"
	NetworkRouted   NetworkMode = "route"
	NetworkOpen     NetworkMode = "open"
	NetworkIsolated NetworkMode = "isolated"
	NetworkBridged  NetworkMode = "bridge"
)

// Values lists the values that a NetworkMode can have.
func (NetworkMode) Values() []field.EnumValue {
	return []field.EnumValue{
		{Name: "Nat", Value: string(NetworkNAT), Description: "Guests connect out from the host's address."},
		{Name: "Route", Value: string(NetworkRouted), Description: "The host routes the guests' own addresses."},
		{Name: "Open", Value: string(NetworkOpen), Description: "As `route`, but libvirt adds no firewall rules."},
		{Name: "Isolated", Value: string(NetworkIsolated), Description: "Guests reach only each other and the host."},
		{Name: "Bridge", Value: string(NetworkBridged), Description: "Guests join a bridge that the host already has."},
	}
}

// NetworkDHCP configures a network's DHCP server. A Domain reserves its own addresses, in `interfaces`.
type NetworkDHCP struct {
	// Whether any guest can take a lease. Addresses that are already reserved are served either way.
	Enabled bool `pulumi:"enabled,optional" default:"true"`
	// The addresses to lease, from at most one subnet of each family. By default, the whole first subnet of each,
	// up to 65,535 addresses.
	Ranges []NetworkDHCPRange `pulumi:"ranges,optional" order:"any"`
	// Whether to ping an address before offering it. Off by default: it delays each new lease by seconds.
	PingCheck bool `pulumi:"pingCheck,optional" effect:"restart"`
	// The file name or URL that guests boot from over IPv4.
	BootFile string `pulumi:"bootFile,optional" effect:"restart"`
}

// NetworkDHCPRange is a run of addresses to lease.
type NetworkDHCPRange struct {
	// The first address.
	Start IP `pulumi:"start"`
	// The last address.
	End IP `pulumi:"end"`
}

// NetworkDNS configures a network's DNS server. Records that something else adds are left alone.
type NetworkDNS struct {
	// Whether the network answers DNS queries.
	Enabled bool `pulumi:"enabled,optional" default:"true" effect:"restart"`
	// Whether queries for unknown names in `domain` stop here instead of being forwarded.
	LocalOnly bool `pulumi:"localOnly,optional" effect:"restart"`
	// The servers to ask instead of the host's resolver.
	Forwarders []NetworkDNSForwarder `pulumi:"forwarders,optional" effect:"restart"`
	// A and AAAA records.
	Hosts []NetworkDNSHost `pulumi:"hosts,optional" order:"any"`
	// SRV records.
	SRVs []NetworkDNSSRV `pulumi:"srvs,optional" order:"any"`
	// TXT records.
	TXTs []NetworkDNSTXT `pulumi:"txts,optional" order:"any"`
}

// NetworkDNSForwarder says where to send queries that the network cannot answer.
type NetworkDNSForwarder struct {
	// The server's address. Without one, queries for `domain` are never forwarded.
	Address IP `pulumi:"address,optional"`
	// The domain whose queries go to this server. Without one, all do.
	Domain Hostname `pulumi:"domain,optional"`
}

// NetworkDNSHost gives names to an address.
type NetworkDNSHost struct {
	// The IPv4 or IPv6 address.
	IP IP `pulumi:"ip"`
	// The names that resolve to it.
	Hostnames []Hostname `pulumi:"hostnames" order:"any"`
}

// NetworkDNSSRV is an SRV record.
type NetworkDNSSRV struct {
	// The service's name, without the leading underscore, such as `ldap`.
	Service string `pulumi:"service"`
	// The protocol, without the leading underscore, such as `tcp`.
	Protocol string `pulumi:"protocol"`
	// The domain that the record is in. By default, the network's.
	Domain Hostname `pulumi:"domain,optional"`
	// The host that offers the service. Without one, the record says that nothing does.
	Target Hostname `pulumi:"target,optional"`
	// The target's port.
	Port int `pulumi:"port,optional" range:"1,65535"`
	// Clients try targets with a lower priority first.
	Priority int `pulumi:"priority,optional" range:"0,65535"`
	// The target's share of the clients, among those with the same priority.
	Weight int `pulumi:"weight,optional" range:"0,65535"`
}

// NetworkDNSTXT is a TXT record.
type NetworkDNSTXT struct {
	// The record's name.
	Name Hostname `pulumi:"name"`
	// The record's text. A comma separates two strings. Put a string in double quotes if it has a comma, a quote or `#`.
	Value string `pulumi:"value"`
}

// NetworkRoute is a route on the host.
type NetworkRoute struct {
	// The destination subnet.
	CIDR CIDR `pulumi:"cidr"`
	// The guest that leads there: an address in one of the network's subnets.
	Gateway IP `pulumi:"gateway"`
	// The route's metric. The lowest wins.
	Metric int `pulumi:"metric,optional" range:"1,2147483647"`
}
