package virtxml

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/extraxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// NewNetwork builds the definition of a network that does not exist yet.
func NewNetwork(args spec.NetworkArgs, uuid string) (*libvirtxml.Network, error) {
	return ApplyNetwork(&libvirtxml.Network{Name: string(args.Name), UUID: uuid}, spec.NetworkArgs{}, args)
}

// ApplyNetwork returns a copy of def that matches next. It keeps the XML that the inputs do not model, every DHCP
// reservation that still fits a subnet, and the DNS records that are not among the old inputs.
func ApplyNetwork(def *libvirtxml.Network, old, next spec.NetworkArgs) (*libvirtxml.Network, error) {
	out, err := unmergeNetworkExtra(def, old, next)
	if err != nil {
		return nil, err
	}
	applyNetworkMode(out, next)
	applyNetworkBridge(out, next, networkMode(def))
	applySubnets(out, next.Addresses)
	applyDHCP(out, next)
	applyNetworkDomain(out, next)
	applyRoutes(out, next.Routes)
	applyDnsmasqOptions(out, next)
	if err := applyDNS(out, field.OrDefaults(old.DNS), field.OrDefaults(next.DNS)); err != nil {
		return nil, err
	}
	if next.Mode == spec.NetworkBridged {
		out.MAC, out.DNS = nil, nil // libvirt refuses both on a bridge that it does not manage.
	}
	out, err = mergeNetworkExtra(out, next)
	return out, extraError(err)
}

// EditNetwork is ApplyNetwork for a network that exists. It leaves out dns.hosts, whose names may have several owners.
func EditNetwork(def *libvirtxml.Network, old, next spec.NetworkArgs) (*libvirtxml.Network, error) {
	withoutHosts := func(args spec.NetworkArgs) spec.NetworkArgs {
		dns := field.OrDefaults(args.DNS)
		dns.Hosts, args.DNS = nil, &dns
		return args
	}
	return ApplyNetwork(def, withoutHosts(old), withoutHosts(next))
}

// CheckNetworkKept returns an error unless def, as libvirt has saved it, has the changes that were to lead to args.
func CheckNetworkKept(def *libvirtxml.Network, args spec.NetworkArgs, changes change.Plan) error {
	if err := extraxml.CheckKept(def, args.ExtraXML); err != nil {
		return err
	}
	kept, err := ReadNetwork(def, args)
	if err != nil {
		return err
	}
	for _, lost := range change.Between(kept, args, nil) {
		if changes.Has(lost.Path) {
			return fmt.Errorf("%s: libvirt did not keep this as given, so the network stays as it was; run `pulumi refresh`, and "+
				"look in `virsh net-dumpxml --inactive` for a setting that overrides it", lost.Path)
		}
	}
	return nil
}

// LostReservations lists the addresses that are reserved in before and not in after, because their subnet is gone.
func LostReservations(before, after *libvirtxml.Network) []string {
	var lost []string
	kept := reservations(after)
	for _, held := range reservations(before) {
		if !slices.ContainsFunc(kept, func(k libvirtxml.NetworkDHCPHost) bool { return k.IP == held.IP }) {
			lost = append(lost, held.IP)
		}
	}
	return lost
}

// applyNetworkMode sets the forward mode. It must run while def still has its old subnets.
func applyNetworkMode(def *libvirtxml.Network, args spec.NetworkArgs) {
	hadIPv6 := slices.ContainsFunc(def.IPs, func(ip libvirtxml.NetworkIP) bool { return ipPrefix(ip).Addr().Is6() })
	newMode := networkMode(def) != args.Mode
	switch {
	case !newMode:
	case args.Mode == spec.NetworkIsolated:
		def.Forward = nil
	case def.Forward != nil && (args.Mode == spec.NetworkNAT || args.Mode == spec.NetworkRouted):
		def.Forward.Mode, def.Forward.NAT = string(args.Mode), nil // Both modes can be tied to a host device.
	default:
		def.Forward = &libvirtxml.NetworkForward{Mode: string(args.Mode)}
	}

	// Unless asked, libvirt routes IPv6 even in NAT mode. A network that already does so is left that way.
	wantsIPv6 := slices.ContainsFunc(args.Addresses, func(a spec.NetworkAddress) bool { return a.Gateway().Addr().Is6() })
	if args.Mode == spec.NetworkNAT && wantsIPv6 && (newMode || !hadIPv6) {
		ensure(&def.Forward.NAT).IPv6 = "yes"
	}
}

func applyNetworkBridge(def *libvirtxml.Network, args spec.NetworkArgs, oldMode spec.NetworkMode) {
	bridged := args.Mode == spec.NetworkBridged
	// The host's own bridge and one that libvirt makes have no settings in common, not even the name.
	if def.Bridge == nil || bridged != (oldMode == spec.NetworkBridged) {
		def.Bridge = &libvirtxml.NetworkBridge{}
	}
	def.Bridge.Name = cmp.Or(args.Bridge, def.Bridge.Name)
	if !bridged {
		def.Bridge.STP = onOrOff[args.STP]
	}
	def.MTU = nil
	if args.MTU != 0 {
		def.MTU = &libvirtxml.NetworkMTU{Size: uint(args.MTU)}
	}
}

func applySubnets(def *libvirtxml.Network, addresses []spec.NetworkAddress) {
	if slices.EqualFunc(def.IPs, addresses, func(ip libvirtxml.NetworkIP, a spec.NetworkAddress) bool {
		return ipPrefix(ip) == a.Gateway()
	}) {
		return
	}
	held, unused := reservations(def), def.IPs
	def.IPs = make([]libvirtxml.NetworkIP, len(addresses))
	// A subnet inherits the settings, such as TFTP, of an old one that it overlaps, or else of one of its family.
	sameFamily := func(a, b netip.Prefix) bool { return a.Addr().Is4() == b.Addr().Is4() }
	for _, related := range []func(a, b netip.Prefix) bool{netip.Prefix.Overlaps, sameFamily} {
		for i, address := range addresses {
			match := func(ip libvirtxml.NetworkIP) bool { return related(ipPrefix(ip), address.Gateway()) }
			if j := slices.IndexFunc(unused, match); j >= 0 && def.IPs[i].Address == "" {
				def.IPs[i], unused = unused[j], slices.Concat(unused[:j], unused[j+1:])
			}
		}
	}
	for i, address := range addresses {
		ip, gateway := &def.IPs[i], address.Gateway()
		ip.Family, ip.Address = familyName(gateway.Addr()), gateway.Addr().String()
		ip.Netmask, ip.Prefix = "", uint(gateway.Bits())
		ip.DHCP = dhcpOf(*ip)
		ip.DHCP.Hosts = slices.DeleteFunc(slices.Clone(held), func(h libvirtxml.NetworkDHCPHost) bool {
			return !gateway.Contains(spec.IP(h.IP).Addr())
		})
	}
}

func familyName(addr netip.Addr) string {
	if addr.Is4() {
		return "ipv4"
	}
	return "ipv6"
}

func applyDHCP(def *libvirtxml.Network, args spec.NetworkArgs) {
	bootFile := field.OrDefaults(args.DHCP).BootFile
	for i, ip := range def.IPs {
		dhcp := dhcpOf(ip)
		dhcp.Ranges = rangesIn(ipPrefix(ip), args.DHCPRanges(), dhcp.Ranges)
		switch {
		case bootFile == "" || len(dhcp.Ranges) == 0 || ipPrefix(ip).Addr().Is6():
			dhcp.Bootp = nil
		case len(dhcp.Bootp) == 0:
			dhcp.Bootp = []libvirtxml.NetworkBootp{{File: bootFile}}
		default:
			dhcp.Bootp[0].File = bootFile
		}
		def.IPs[i].DHCP = dhcp
		if len(dhcp.Ranges)+len(dhcp.Hosts) == 0 {
			def.IPs[i].DHCP = nil
		}
	}
}

// rangesIn returns the wanted ranges that lie in a subnet. Each keeps the lease time that it had, and a new one gets
// that of the subnet's first range.
func rangesIn(
	subnet netip.Prefix, want []spec.NetworkDHCPRange, have []libvirtxml.NetworkDHCPRange,
) []libvirtxml.NetworkDHCPRange {
	var ranges []libvirtxml.NetworkDHCPRange
	for _, w := range want {
		if !subnet.Contains(w.Start.Addr()) {
			continue
		}
		r := libvirtxml.NetworkDHCPRange{Start: string(w.Start), End: string(w.End)}
		if len(have) > 0 {
			same := slices.IndexFunc(have, func(h libvirtxml.NetworkDHCPRange) bool { return sameIP(h.Start, r.Start) })
			r.Lease = have[max(same, 0)].Lease
		}
		ranges = append(ranges, r)
	}
	return ranges
}

func applyNetworkDomain(def *libvirtxml.Network, args spec.NetworkArgs) {
	if args.Domain == "" {
		def.Domain = nil
		return
	}
	ensure(&def.Domain).Name = string(args.Domain)
	if field.OrDefaults(args.DNS).LocalOnly {
		def.Domain.LocalOnly = "yes"
	} else if def.Domain.LocalOnly == "yes" {
		def.Domain.LocalOnly = ""
	}
}

func applyRoutes(def *libvirtxml.Network, routes []spec.NetworkRoute) {
	def.Routes = nil
	for _, route := range routes {
		destination := route.CIDR.Prefix()
		element := libvirtxml.NetworkRoute{
			Family: familyName(destination.Addr()), Address: destination.Addr().String(),
			Prefix: uint(destination.Bits()), Gateway: string(route.Gateway),
		}
		if route.Metric != 0 {
			element.Metric = strconv.Itoa(route.Metric)
		}
		def.Routes = append(def.Routes, element)
	}
}

func applyDnsmasqOptions(def *libvirtxml.Network, args spec.NetworkArgs) {
	lines := args.DnsmasqOptions
	// The option is there even while DHCP is off, so that turning DHCP on needs no restart.
	if len(args.Addresses) > 0 && !field.OrDefaults(args.DHCP).PingCheck {
		lines = slices.Concat([]string{spec.NoPingOption}, lines)
	}
	def.DnsmasqOptions = nil
	if len(lines) > 0 {
		def.DnsmasqOptions = &libvirtxml.NetworkDnsmasqOptions{}
	}
	for _, line := range lines {
		def.DnsmasqOptions.Option = append(def.DnsmasqOptions.Option, libvirtxml.NetworkDnsmasqOption{Value: line})
	}
}
