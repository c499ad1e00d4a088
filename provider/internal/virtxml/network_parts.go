package virtxml

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// dnsOf returns the dns element, or an empty one that is not part of def.
func dnsOf(def *libvirtxml.Network) *libvirtxml.NetworkDNS {
	if def.DNS == nil {
		return &libvirtxml.NetworkDNS{}
	}
	return def.DNS
}

func dnsDisabled(def *libvirtxml.Network) bool { return dnsOf(def).Enable == "no" }

// dhcpOf returns the dhcp element, or an empty one that is not part of ip.
func dhcpOf(ip libvirtxml.NetworkIP) *libvirtxml.NetworkDHCP {
	if ip.DHCP == nil {
		return &libvirtxml.NetworkDHCP{}
	}
	return ip.DHCP
}

// ipPrefix returns the host's address with the subnet's length.
func ipPrefix(ip libvirtxml.NetworkIP) netip.Prefix {
	return readPrefix(ip.Address, ip.Netmask, ip.Prefix)
}

// readPrefix returns an address with its prefix length. As in libvirt, that is the given prefix, else the netmask's,
// else that of the address's class.
func readPrefix(address, netmask string, prefix uint) netip.Prefix {
	addr, err := netip.ParseAddr(address)
	if err != nil {
		return netip.Prefix{}
	}
	bits := int(min(prefix, 128))
	switch {
	case bits != 0:
	case netmask != "":
		bits, _ = net.IPMask(net.ParseIP(netmask).To4()).Size()
	case addr.IsUnspecified():
	case addr.Is4():
		bits, _ = net.IP(addr.AsSlice()).DefaultMask().Size()
	default:
		bits = 64
	}
	return netip.PrefixFrom(addr, bits)
}

func subnetContaining(def *libvirtxml.Network, addr netip.Addr) *libvirtxml.NetworkIP {
	for i, ip := range def.IPs {
		if ipPrefix(ip).Contains(addr) {
			return &def.IPs[i]
		}
	}
	return nil
}

func describeSubnets(def *libvirtxml.Network) string {
	subnets := make([]string, len(def.IPs))
	for i, ip := range def.IPs {
		subnets[i] = ipPrefix(ip).Masked().String()
	}
	return strings.Join(subnets, " or ")
}

func cloneNetwork(def *libvirtxml.Network) (*libvirtxml.Network, error) {
	clone := &libvirtxml.Network{}
	doc, err := def.Marshal()
	if err == nil {
		err = clone.Unmarshal(doc)
	}
	if err != nil {
		return nil, fmt.Errorf("copy the definition of network %q: %w", def.Name, err)
	}
	return clone, nil
}

// OnlyIPv6 reports whether a network has addresses, none of which is IPv4.
func OnlyIPv6(network *libvirtxml.Network) bool {
	return len(network.IPs) > 0 && !slices.ContainsFunc(network.IPs, func(ip libvirtxml.NetworkIP) bool { return ip.Family != "ipv6" })
}

// OwnBridge names the bridge that libvirt makes for a network, and removes with it. It is empty for a host's bridge.
func OwnBridge(network *libvirtxml.Network) string {
	if networkMode(network) == spec.NetworkBridged {
		return ""
	}
	return orZero(network.Bridge).Name
}
