package virtxml

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/extraxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// ImportNetwork reads the inputs of a network that the stack has not seen before. Autostart is not in the XML.
func ImportNetwork(def *libvirtxml.Network) (spec.NetworkArgs, error) {
	return ReadNetwork(def, spec.NetworkArgs{DNS: importableDNS(def)})
}

// ReadNetwork reads the inputs that def now matches. Known says which DNS records are the resource's own,
// and gives the spelling of whatever has not changed.
func ReadNetwork(def *libvirtxml.Network, known spec.NetworkArgs) (spec.NetworkArgs, error) {
	args := spec.NetworkArgs{Name: spec.Name(def.Name), Mode: networkMode(def), Autostart: known.Autostart}
	if def.Bridge == nil || def.Bridge.Name == "" {
		return args, fmt.Errorf("network %q hands out host devices (forward mode %q) instead of using a bridge, which "+
			"Network cannot describe; leave it to virsh, and refer to it by name in a domain's interfaces", def.Name, args.Mode)
	}
	args.Bridge = def.Bridge.Name
	args.STP = args.Mode != spec.NetworkBridged && def.Bridge.STP != "off"
	if def.MTU != nil {
		args.MTU = int(def.MTU.Size)
	}
	if def.Domain != nil {
		args.Domain = spelledAs(known.Domain, spec.Hostname(def.Domain.Name))
	}
	args.Addresses = spelledAs(known.Addresses, readSubnets(def))
	args.Routes = spelledAs(known.Routes, readRoutes(def))
	args.DnsmasqOptions = slices.DeleteFunc(dnsmasqOptions(def), func(o string) bool { return o == spec.NoPingOption })
	args.DHCP = objectSpelledAs(known.DHCP, readDHCP(def, args, field.OrDefaults(known.DHCP)))
	args.DNS = objectSpelledAs(known.DNS, readDNS(def, field.OrDefaults(known.DNS)))
	args.ExtraXML = extraxml.Read(def, known.ExtraXML)
	return args, nil
}

func networkMode(def *libvirtxml.Network) spec.NetworkMode {
	if def.Forward == nil || def.Forward.Mode == "none" {
		return spec.NetworkIsolated
	}
	return cmp.Or(spec.NetworkMode(def.Forward.Mode), spec.NetworkNAT)
}

func readSubnets(def *libvirtxml.Network) []spec.NetworkAddress {
	var addresses []spec.NetworkAddress
	for _, ip := range def.IPs {
		gateway := ipPrefix(ip)
		addresses = append(addresses,
			spelledAs(spec.NetworkAddress(gateway.Masked().String()), spec.NetworkAddress(gateway.String())))
	}
	return addresses
}

func readRoutes(def *libvirtxml.Network) []spec.NetworkRoute {
	var routes []spec.NetworkRoute
	for _, route := range def.Routes {
		metric, _ := strconv.Atoi(route.Metric) // It is absent or a number.
		routes = append(routes, spec.NetworkRoute{
			CIDR:    spec.CIDR(readPrefix(route.Address, route.Netmask, route.Prefix).String()),
			Gateway: spec.IP(route.Gateway),
			Metric:  metric,
		})
	}
	return routes
}

func dnsmasqOptions(def *libvirtxml.Network) []string {
	if def.DnsmasqOptions == nil {
		return nil
	}
	var lines []string
	for _, option := range def.DnsmasqOptions.Option {
		lines = append(lines, option.Value)
	}
	return lines
}

func readDHCP(def *libvirtxml.Network, args spec.NetworkArgs, known spec.NetworkDHCP) spec.NetworkDHCP {
	dhcp := spec.NetworkDHCP{PingCheck: len(def.IPs) > 0 && !slices.Contains(dnsmasqOptions(def), spec.NoPingOption)}
	for _, ip := range def.IPs {
		served := dhcpOf(ip)
		for _, r := range served.Ranges {
			dhcp.Ranges = append(dhcp.Ranges, spec.NetworkDHCPRange{Start: spec.IP(r.Start), End: spec.IP(r.End)})
		}
		if len(served.Ranges) > 0 && len(served.Bootp) > 0 {
			dhcp.BootFile = served.Bootp[0].File
		}
	}
	defaults := args.DefaultDHCPRanges()
	// Where no subnet can have a range, the XML is the same with DHCP on or off.
	dhcp.Enabled = len(dhcp.Ranges) > 0 || (len(defaults) == 0 && known.Enabled)
	if len(known.Ranges) == 0 && slices.Equal(dhcp.Ranges, defaults) {
		dhcp.Ranges = nil
	}
	return dhcp
}
