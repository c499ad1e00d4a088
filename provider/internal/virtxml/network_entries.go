package virtxml

import (
	"net/netip"

	"libvirt.org/go/libvirtxml"
)

// ReservationAt returns the reservation of an address, whoever it is for.
func ReservationAt(def *libvirtxml.Network, ip string) (HostEntry, bool) {
	held, found := find(reservations(def), func(held libvirtxml.NetworkDHCPHost) bool { return sameIP(held.IP, ip) })
	return HostEntry{MAC: held.MAC, IP: ip, Hostname: held.Name, Reserved: true, DHCPOnly: true}, found
}

// SameGuest reports whether other reserves e's address for e's guest.
func (e HostEntry) SameGuest(other HostEntry) bool { return e.reservedBy(other.reservation()) }

// DNSNamesOf lists the names that resolve to an address.
func DNSNamesOf(def *libvirtxml.Network, ip string) []string {
	var names []string
	for _, record := range dnsOf(def).Host {
		for _, name := range record.Hostnames {
			if sameIP(record.IP, ip) {
				names = append(names, name.Hostname)
			}
		}
	}
	return names
}

// ResolveName returns the address that a name has in the family of like.
func ResolveName(def *libvirtxml.Network, name string, like netip.Addr) (netip.Addr, bool) {
	for _, record := range dnsOf(def).Host {
		if address, err := netip.ParseAddr(record.IP); err == nil && address.Is4() == like.Is4() && hasDNSName(def, record.IP, name) {
			return address, true
		}
	}
	return netip.Addr{}, false
}

// ReservationsOf lists the entries that a network already has for a MAC, as an import takes them over.
func ReservationsOf(network *libvirtxml.Network, mac string) []RecordedEntry {
	var entries []RecordedEntry
	for _, held := range reservations(network) {
		if held.IP == "" || !sameHardwareAddr(held.MAC, mac) {
			continue
		}
		entry := RecordedEntry{Network: network.Name, MAC: mac, IP: held.IP}
		if hasDNSName(network, held.IP, held.Name) {
			entry.Hostname = held.Name
		}
		entries = append(entries, entry)
	}
	return entries
}
