package spec

import (
	"encoding/binary"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// NoPingOption is the dnsmasq option that stands for dhcp.pingCheck being off.
const NoPingOption = "no-ping"

const minIPv6MTU = 1280

var (
	bridgeNameSyntax = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.+-]{0,14}$`)
	srvLabelSyntax   = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_+/*-]*$`)
)

// Validate checks that the mode allows the other inputs, and that ranges and routes fit the subnets.
func (n NetworkArgs) Validate(r field.Report) {
	refuseNonXMLText(r, n)
	if n.Bridge != "" && !bridgeNameSyntax.MatchString(n.Bridge) {
		r.Failf("bridge", "%q cannot be a Linux interface's name; use up to 15 letters, digits and hyphens", n.Bridge)
	}
	for i, option := range n.DnsmasqOptions {
		validateDnsmasqOption(r, field.Index("dnsmasqOptions", i), option)
	}
	if field.OrDefaults(n.DNS).LocalOnly && n.Domain == "" {
		r.Failf("dns.localOnly", "applies to the network's domain, and there is none; set domain")
	}
	switch {
	case r.Unknown("mode"):
	case n.Mode == NetworkBridged:
		n.validateBridged(r)
	case r.Unknown("addresses"):
	case len(n.Addresses) > 0:
		n.validateSubnets(r)
		n.validateRanges(r)
		n.validateRoutes(r)
	case n.Mode == NetworkIsolated:
		refuseInputs(r, n.servicesInUse(), "has no effect on a network without addresses; set addresses, or remove it")
	default:
		r.Failf("addresses", "a network in mode %q needs a subnet; add one such as [\"10.0.0.0/24\"], "+
			"or use the mode \"isolated\" or \"bridge\"", n.Mode)
	}
}

func (n NetworkArgs) validateBridged(r field.Report) {
	if n.Bridge == "" {
		r.Failf("bridge", "is required in mode \"bridge\"; name a bridge that the host has, such as \"br0\"")
	}
	bridgeSettings := []inputUse{{path: "addresses", set: len(n.Addresses) > 0}, {path: "mtu", set: n.MTU != 0}, {path: "stp", set: n.STP}}
	refuseInputs(r, append(bridgeSettings, n.servicesInUse()...),
		"cannot be set in mode \"bridge\", where libvirt does not manage the bridge; remove it, or use another mode")
}

// servicesInUse lists the inputs that need the host to have an address on the network.
func (n NetworkArgs) servicesInUse() []inputUse {
	dhcp, dns := field.OrDefaults(n.DHCP), field.OrDefaults(n.DNS)
	return []inputUse{
		{path: "domain", set: n.Domain != ""},
		{path: "dhcp", set: len(dhcp.Ranges) > 0 || dhcp.PingCheck || dhcp.BootFile != ""},
		{path: "dns", set: len(dns.Forwarders)+len(dns.Hosts)+len(dns.SRVs)+len(dns.TXTs) > 0},
		{path: "routes", set: len(n.Routes) > 0},
		{path: "dnsmasqOptions", set: len(n.DnsmasqOptions) > 0},
	}
}

func (n NetworkArgs) validateSubnets(r field.Report) {
	for i, address := range n.Addresses {
		for _, earlier := range n.Addresses[:i] {
			if address.Gateway().Overlaps(earlier.Gateway()) {
				r.Failf(field.Index("addresses", i), "%s overlaps %s; remove one of them", address, earlier)
			}
		}
	}
	isIPv6 := func(a NetworkAddress) bool { return a.Gateway().Addr().Is6() }
	if n.MTU != 0 && n.MTU < minIPv6MTU && slices.ContainsFunc(n.Addresses, isIPv6) {
		r.Failf("mtu", "%d is too small for IPv6; use at least %d", n.MTU, minIPv6MTU)
	}
}

func (n NetworkArgs) validateRanges(r field.Report) {
	if r.Unknown("dhcp.ranges", "dhcp.enabled") {
		return
	}
	dhcp := field.OrDefaults(n.DHCP)
	servedByFamily := map[bool]netip.Prefix{}
	for i, run := range dhcp.Ranges {
		path, start, end := field.Index("dhcp.ranges", i), run.Start.Addr(), run.End.Addr()
		subnet, found := n.subnetOf(start)
		served, taken := servedByFamily[start.Is4()]
		switch {
		case !found || !subnet.Contains(end):
			r.Failf(path, "%s to %s is outside the network; keep both ends in one of %v", start, end, n.Addresses)
		case start == subnet.Addr() && start.Is4(), end == lastAddress(subnet) && end.Is4():
			r.Failf(path, "includes the network or broadcast address of %s; start later or end earlier", subnet)
		case !canServeDHCP(subnet):
			r.Failf(path, "DHCPv6 cannot serve %s; use a /%d or smaller subnet", subnet, minDHCPv6Prefix)
		case taken && served != subnet:
			r.Failf(path, "libvirt serves DHCP on one subnet of each family; move this range into %s", served)
		case slices.ContainsFunc(dhcp.Ranges[:i], run.Overlaps):
			r.Failf(path, "%s to %s overlaps an earlier range; merge the two", start, end)
		default:
			servedByFamily[start.Is4()] = subnet
		}
	}
	isIPv4 := func(run NetworkDHCPRange) bool { return run.Start.Addr().Is4() }
	if dhcp.Enabled && dhcp.BootFile != "" && !slices.ContainsFunc(n.DHCPRanges(), isIPv4) {
		r.Failf("dhcp.bootFile", "is sent only over IPv4; add an IPv4 subnet and range, or remove it")
	}
}

func (n NetworkArgs) validateRoutes(r field.Report) {
	for i, route := range n.Routes {
		if _, found := n.subnetOf(route.Gateway.Addr()); !found {
			r.Failf(field.Index("routes", i)+".gateway", "%s is outside the network; use an address in one of %v",
				route.Gateway, n.Addresses)
		}
	}
}

func validateDnsmasqOption(r field.Report, path, option string) {
	switch {
	case option == NoPingOption:
		r.Failf(path, "%s is already set unless dhcp.pingCheck is true; remove it", option)
	case option == "":
		r.Failf(path, "is empty; remove it")
	case strings.HasPrefix(option, "-"):
		r.Failf(path, "is a line of dnsmasq.conf, not a flag; write %q", strings.TrimLeft(option, "-"))
	default:
		validateLine(r, path, option)
	}
}

// Validate checks bootFile, and refuses settings that have no effect while DHCP is off.
func (d NetworkDHCP) Validate(r field.Report) {
	validateDnsmasqValue(r, "bootFile", d.BootFile)
	if !d.Enabled && !r.Unknown("enabled") {
		refuseInputs(r, []inputUse{{path: "ranges", set: len(d.Ranges) > 0}, {path: "bootFile", set: d.BootFile != ""}},
			"has no effect while dhcp.enabled is false; remove it, or enable DHCP")
	}
}

// Validate refuses a range that runs backwards, or is larger than libvirt allows.
func (d NetworkDHCPRange) Validate(r field.Report) {
	switch start, end := d.Start.Addr(), d.End.Addr(); {
	case r.Unknown("start", "end"), start.Is4() != end.Is4():
	case end.Less(start):
		r.Failf("", "ends at %s, before its start %s; swap them", end, start)
	case tooWide(start, end):
		r.Failf("", "%s to %s is more than libvirt allows; keep it within 65,536 addresses "+
			"(for IPv6, only the last group may differ)", start, end)
	}
}

func tooWide(start, end netip.Addr) bool {
	if start.Is4() {
		return binary.BigEndian.Uint32(end.AsSlice())-binary.BigEndian.Uint32(start.AsSlice()) >= 1<<maxRangeBits
	}
	return !netip.PrefixFrom(start, start.BitLen()-maxRangeBits).Contains(end)
}

// Overlaps reports whether two ranges have an address in common.
func (d NetworkDHCPRange) Overlaps(other NetworkDHCPRange) bool {
	return !d.End.Addr().Less(other.Start.Addr()) && !other.End.Addr().Less(d.Start.Addr())
}

// Validate refuses repeated records, and settings that have no effect while DNS is off.
func (d NetworkDNS) Validate(r field.Report) {
	if !d.Enabled && !r.Unknown("enabled") {
		refuseInputs(r, []inputUse{
			{path: "forwarders", set: len(d.Forwarders) > 0},
			{path: "hosts", set: len(d.Hosts) > 0},
			{path: "srvs", set: len(d.SRVs) > 0},
			{path: "txts", set: len(d.TXTs) > 0},
		}, "has no effect while dns.enabled is false; remove it, or enable DNS")
	}
	refuseRepeats(r, "txts", d.TXTs, NetworkDNSTXT.Identity,
		"repeats an earlier record's name, and libvirt holds one for each; join the values with a comma")
	refuseRepeats(r, "srvs", d.SRVs, NetworkDNSSRV.Identity,
		"repeats an earlier record's service, protocol, domain and target; remove one of them")
}

// Validate refuses a forwarder with neither an address nor a domain.
func (f NetworkDNSForwarder) Validate(r field.Report) {
	if f.Address == "" && f.Domain == "" {
		r.Failf("", "is empty; give it an address, a domain or both")
	}
}

// Validate refuses a record without names.
func (h NetworkDNSHost) Validate(r field.Report) {
	if len(h.Hostnames) == 0 {
		r.Failf("hostnames", "is empty; give the address a name, or remove the record")
	}
}

// Identity is what libvirt tells SRV records apart by.
func (s NetworkDNSSRV) Identity() string {
	return strings.Join([]string{s.Service, s.Protocol, s.Domain.Key(), s.Target.Key()}, " ")
}

// Validate checks the service and the protocol, and requires a target with a port, priority or weight.
func (s NetworkDNSSRV) Validate(r field.Report) {
	if !srvLabelSyntax.MatchString(s.Service) {
		r.Failf("service", "%q is not a service's name; write it like \"ldap\", with no leading underscore", s.Service)
	}
	if !srvLabelSyntax.MatchString(s.Protocol) {
		r.Failf("protocol", "%q is not a protocol's name; write it like \"tcp\", with no leading underscore", s.Protocol)
	}
	if s.Target == "" && s.Port+s.Priority+s.Weight > 0 {
		r.Failf("target", "is required with a port, priority or weight; name the host that offers the service")
	}
}

// Identity is what libvirt tells TXT records apart by.
func (t NetworkDNSTXT) Identity() string { return t.Name.Key() }

// Validate refuses a value that dnsmasq would misread.
func (t NetworkDNSTXT) Validate(r field.Report) {
	validateDnsmasqValue(r, "value", t.Value)
}

// Validate checks that the destination is a subnet of the gateway's family.
func (route NetworkRoute) Validate(r field.Report) {
	switch destination := route.CIDR.Prefix(); {
	case r.Unknown("cidr"):
	case destination != destination.Masked():
		r.Failf("cidr", "%s is an address inside a subnet; write %q", destination, destination.Masked())
	case destination.Addr().Is4() != route.Gateway.Addr().Is4():
		r.Failf("gateway", "%s cannot lead to %s; use an address of the same family", route.Gateway, destination)
	}
}
