package spec

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

const (
	// libvirt refuses a DHCP range that spans more than the last 16 bits.
	maxRangeBits = 16
	// dnsmasq refuses DHCPv6 on a larger subnet.
	minDHCPv6Prefix = 64
)

// NetworkAddress is a subnet, and the host's address in it.
type NetworkAddress string

// Gateway is the host's address with the subnet's length, or the zero Prefix for an invalid value.
func (a NetworkAddress) Gateway() netip.Prefix {
	prefix := CIDR(a).Prefix()
	if prefix.IsValid() && prefix == prefix.Masked() {
		return netip.PrefixFrom(prefix.Addr().Next(), prefix.Bits())
	}
	return prefix
}

// Normalize checks that the CIDR can be a network's subnet, and returns its standard form.
func (a NetworkAddress) Normalize() (string, error) {
	normal, err := CIDR(a).Normalize()
	if err != nil {
		return "", err
	}
	switch prefix := CIDR(a).Prefix(); {
	case prefix.Bits() > prefix.Addr().BitLen()-2:
		return "", fmt.Errorf("%q has no room for a gateway and a guest; use a shorter prefix, such as /24 or /64", a)
	case prefix.Bits() == 0, prefix.Addr().Is4In6(), prefix.Addr().IsLoopback(), prefix.Addr().IsMulticast():
		return "", fmt.Errorf("%q cannot be a network's subnet; use a private one, such as \"10.0.0.0/24\"", a)
	case prefix.Addr().Is4() && !prefix.Contains(prefix.Addr().Next()):
		return "", fmt.Errorf("%q would make the broadcast address the gateway; write %q", a, prefix.Masked())
	}
	return normal, nil
}

// Key returns the gateway with the prefix length, so that 10.0.0.0/24 and 10.0.0.1/24 are the same.
func (a NetworkAddress) Key() string {
	if !a.Gateway().IsValid() {
		return string(a)
	}
	return a.Gateway().String()
}

// Gateways lists the host's address in each subnet.
func (n NetworkArgs) Gateways() []string {
	gateways := make([]string, len(n.Addresses))
	for i, address := range n.Addresses {
		gateways[i] = address.Gateway().Addr().String()
	}
	return gateways
}

// DHCPRanges lists the ranges that the network leases from: those given, or else the default ones.
func (n NetworkArgs) DHCPRanges() []NetworkDHCPRange {
	dhcp := field.OrDefaults(n.DHCP)
	if !dhcp.Enabled {
		return nil
	}
	if len(dhcp.Ranges) > 0 {
		return dhcp.Ranges
	}
	return n.DefaultDHCPRanges()
}

// DefaultDHCPRanges returns a range over the first subnet of each family that can have DHCP.
func (n NetworkArgs) DefaultDHCPRanges() []NetworkDHCPRange {
	var ranges []NetworkDHCPRange
	for _, address := range n.Addresses {
		gateway := address.Gateway()
		sameFamily := func(r NetworkDHCPRange) bool { return r.Start.Addr().Is4() == gateway.Addr().Is4() }
		if canServeDHCP(gateway) && !slices.ContainsFunc(ranges, sameFamily) {
			ranges = append(ranges, defaultRange(gateway))
		}
	}
	return ranges
}

func canServeDHCP(subnet netip.Prefix) bool {
	return subnet.IsValid() && (subnet.Addr().Is4() || subnet.Bits() >= minDHCPv6Prefix)
}

// defaultRange returns the largest DHCP range that libvirt allows in a subnet. It may include a gateway in the middle
// of the subnet, since dnsmasq never leases its own address.
func defaultRange(gateway netip.Prefix) NetworkDHCPRange {
	block := netip.PrefixFrom(gateway.Masked().Addr(), max(gateway.Bits(), gateway.Addr().BitLen()-maxRangeBits))
	start, end := block.Addr().Next(), lastAddress(block)
	if end.Is4() {
		end = end.Prev()
	}
	if start == gateway.Addr() {
		start = start.Next()
	} else if end == gateway.Addr() {
		end = end.Prev()
	}
	return NetworkDHCPRange{Start: IP(start.String()), End: IP(end.String())}
}

func lastAddress(subnet netip.Prefix) netip.Addr {
	octets := subnet.Addr().AsSlice()
	for bit := subnet.Bits(); bit < len(octets)*8; bit++ {
		octets[bit/8] |= 0x80 >> (bit % 8)
	}
	last, _ := netip.AddrFromSlice(octets)
	return last
}

// subnetOf returns the subnet that holds addr.
func (n NetworkArgs) subnetOf(addr netip.Addr) (netip.Prefix, bool) {
	for _, address := range n.Addresses {
		if subnet := address.Gateway().Masked(); subnet.Contains(addr) {
			return subnet, true
		}
	}
	return netip.Prefix{}, false
}
