package virtxml

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"unicode"

	"libvirt.org/go/libvirtxml"
)

// HostEntry is one address that a guest owns on a network. With Reserved it is a DHCP host entry,
// matched by MAC for IPv4 and by Hostname for IPv6. With a Hostname it is also a DNS host entry.
type HostEntry struct {
	MAC      string `json:"mac,omitempty"`
	IP       string `json:"ip"`
	Hostname string `json:"hostname,omitempty"`
	Reserved bool   `json:"reserved,omitempty"`
	// DHCPOnly keeps the Hostname out of the DNS entries.
	DHCPOnly bool `json:"dhcpOnly,omitempty"`
}

func (e HostEntry) inDNS() bool { return e.Hostname != "" && !e.DHCPOnly }

// CheckHostEntry says why the network cannot hold e. An entry that it already holds passes.
func CheckHostEntry(def *libvirtxml.Network, e HostEntry) error {
	addr, err := netip.ParseAddr(e.IP)
	if err != nil {
		return fmt.Errorf("%q is not an IP address; write it like 192.168.100.10, without a prefix length", e.IP)
	}
	if len(def.IPs) == 0 {
		return fmt.Errorf("network %q has no addresses, so libvirt runs no DHCP or DNS on it; "+
			"set the address and the host name inside the guest instead", def.Name)
	}
	if e.inDNS() && dnsDisabled(def) {
		return fmt.Errorf("network %q has DNS turned off, so it cannot resolve %q; enable its dns, or remove the hostname",
			def.Name, e.Hostname)
	}
	if !e.Reserved {
		return nil // A name may point anywhere.
	}
	ip := subnetContaining(def, addr)
	if ip == nil {
		return fmt.Errorf("address %s is outside network %q; choose one in %s", addr, def.Name, describeSubnets(def))
	}
	subnet := ipPrefix(*ip)
	switch {
	case addr == subnet.Addr():
		return fmt.Errorf("address %s is the host's own (the gateway) on network %q; choose another in %s",
			addr, def.Name, subnet.Masked())
	case addr == subnet.Masked().Addr(), addr.Is4() && !subnet.Contains(addr.Next()):
		return fmt.Errorf("address %s is the network or broadcast address of %s; choose another", addr, subnet.Masked())
	}
	return checkReservation(def.Name, *ip, e)
}

func checkReservation(network string, ip libvirtxml.NetworkIP, e HostEntry) error {
	if ip.DHCP == nil {
		return fmt.Errorf("network %q runs no DHCP on %s, so it cannot reserve %s; enable its dhcp, "+
			"or set the address inside the guest", network, ipPrefix(ip).Masked(), e.IP)
	}
	want := e.reservation()
	if want.MAC == "" && want.Name == "" {
		return fmt.Errorf("DHCPv6 knows a guest by its host name, so reserving %s needs a hostname "+
			"that starts with a letter", e.IP)
	}
	for _, held := range ip.DHCP.Hosts {
		switch {
		case e.reservedBy(held):
		case sameIP(held.IP, e.IP):
			return fmt.Errorf("address %s on network %q is already reserved for %s; choose another, or remove that reservation",
				e.IP, network, cmp.Or(held.MAC, held.Name, held.ID))
		case want.MAC != "" && sameHardwareAddr(held.MAC, want.MAC):
			return fmt.Errorf("MAC %s already has %s reserved on network %q, and DHCP gives it one IPv4 address; "+
				"use that address or another MAC, or remove that reservation", e.MAC, held.IP, network)
		case want.Name != "" && strings.EqualFold(held.Name, want.Name):
			return fmt.Errorf("hostname %q already has %s reserved on network %q; "+
				"choose another name, or remove that reservation", e.Hostname, held.IP, network)
		}
	}
	return nil
}

// HasHostEntry reports whether the network holds all of e.
func HasHostEntry(def *libvirtxml.Network, e HostEntry) bool {
	return (!e.Reserved || hasReservation(def, e)) && (!e.inDNS() || hasDNSName(def, e.IP, e.Hostname))
}

// WithHostEntries returns a copy of def that has lost the entries of old and gained those of want.
// Entries in both keep their place, and so does everything that others own.
func WithHostEntries(def *libvirtxml.Network, old, want []HostEntry) (*libvirtxml.Network, error) {
	out, err := cloneNetwork(def)
	if err != nil {
		return nil, err
	}
	for _, e := range old {
		removeHostEntry(out, e, want)
	}
	for _, e := range want {
		if err := CheckHostEntry(out, e); err != nil {
			return nil, err
		}
		if e.Reserved && !hasReservation(out, e) {
			dhcp := subnetContaining(out, netip.MustParseAddr(e.IP)).DHCP
			dhcp.Hosts = append(slices.DeleteFunc(dhcp.Hosts, e.reservedBy), e.reservation())
		}
		if e.inDNS() {
			addDNSName(out, e.IP, e.Hostname)
		}
	}
	return out, nil
}

func removeHostEntry(def *libvirtxml.Network, e HostEntry, keep []HostEntry) {
	keepsReservation := func(k HostEntry) bool { return k.Reserved && k.reservation() == e.reservation() }
	if e.Reserved && !slices.ContainsFunc(keep, keepsReservation) {
		for _, ip := range def.IPs {
			if ip.DHCP != nil {
				ip.DHCP.Hosts = slices.DeleteFunc(ip.DHCP.Hosts, e.reservedBy)
			}
		}
	}
	keepsName := func(k HostEntry) bool { return sameIP(k.IP, e.IP) && strings.EqualFold(k.Hostname, e.Hostname) }
	if e.inDNS() && !slices.ContainsFunc(keep, keepsName) {
		removeDNSName(def, e.IP, e.Hostname)
	}
}

func (e HostEntry) reservation() libvirtxml.NetworkDHCPHost {
	reservation := libvirtxml.NetworkDHCPHost{IP: e.IP}
	if !strings.Contains(e.IP, ":") {
		reservation.MAC = e.MAC
	}
	// libvirt refuses other names here. The DNS entry still resolves them.
	if e.Hostname != "" && unicode.IsLetter(rune(e.Hostname[0])) {
		reservation.Name = e.Hostname
	}
	return reservation
}

// reservedBy reports whether held gives e's address to e's guest.
func (e HostEntry) reservedBy(held libvirtxml.NetworkDHCPHost) bool {
	want := e.reservation()
	if want.MAC != "" {
		return sameIP(held.IP, want.IP) && sameHardwareAddr(held.MAC, want.MAC)
	}
	return sameIP(held.IP, want.IP) && strings.EqualFold(held.Name, want.Name)
}

func hasReservation(def *libvirtxml.Network, e HostEntry) bool {
	name := e.reservation().Name
	anyName := name == "" && !e.DHCPOnly
	return slices.ContainsFunc(reservations(def), func(held libvirtxml.NetworkDHCPHost) bool {
		return e.reservedBy(held) && (anyName || strings.EqualFold(held.Name, name))
	})
}

func reservations(def *libvirtxml.Network) []libvirtxml.NetworkDHCPHost {
	var all []libvirtxml.NetworkDHCPHost
	for _, ip := range def.IPs {
		all = append(all, dhcpOf(ip).Hosts...)
	}
	return all
}

// libvirt can edit DNS hosts live only while each address has one element. Several owners may have
// names for one address, so the unit of ownership is the pair of address and name.

func hasDNSName(def *libvirtxml.Network, ip, name string) bool {
	return slices.ContainsFunc(dnsOf(def).Host, func(h libvirtxml.NetworkDNSHost) bool {
		return sameIP(h.IP, ip) && slices.ContainsFunc(h.Hostnames, isHostname(name))
	})
}

func addDNSName(def *libvirtxml.Network, ip, name string) {
	if hasDNSName(def, ip, name) {
		return
	}
	def.DNS = dnsOf(def)
	i := slices.IndexFunc(def.DNS.Host, func(h libvirtxml.NetworkDNSHost) bool { return sameIP(h.IP, ip) })
	if i < 0 {
		i = len(def.DNS.Host)
		def.DNS.Host = append(def.DNS.Host, libvirtxml.NetworkDNSHost{IP: ip})
	}
	def.DNS.Host[i].Hostnames = append(def.DNS.Host[i].Hostnames, libvirtxml.NetworkDNSHostHostname{Hostname: name})
}

func removeDNSName(def *libvirtxml.Network, ip, name string) {
	dns := dnsOf(def)
	for i, h := range dns.Host {
		if sameIP(h.IP, ip) {
			dns.Host[i].Hostnames = slices.DeleteFunc(h.Hostnames, isHostname(name))
		}
	}
	dns.Host = slices.DeleteFunc(dns.Host, func(h libvirtxml.NetworkDNSHost) bool { return len(h.Hostnames) == 0 })
}

func isHostname(name string) func(libvirtxml.NetworkDNSHostHostname) bool {
	return func(h libvirtxml.NetworkDNSHostHostname) bool { return strings.EqualFold(h.Hostname, name) }
}

func sameIP(a, b string) bool {
	x, errX := netip.ParseAddr(a)
	y, errY := netip.ParseAddr(b)
	return errX == nil && errY == nil && x == y
}

func sameHardwareAddr(a, b string) bool {
	x, errX := net.ParseMAC(a)
	y, errY := net.ParseMAC(b)
	return errX == nil && errY == nil && slices.Equal(x, y)
}
