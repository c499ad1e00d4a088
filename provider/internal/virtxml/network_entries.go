package virtxml

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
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

// Parts splits an entry into its reservation and its DNS name, which can have different owners.
func (e HostEntry) Parts() (parts []HostEntry) {
	if e.Reserved {
		parts = append(parts, HostEntry{MAC: e.MAC, IP: e.IP, Hostname: e.Hostname, Reserved: true, DHCPOnly: true})
	}
	if e.inDNS() {
		parts = append(parts, HostEntry{IP: e.IP, Hostname: e.Hostname})
	}
	return parts
}

// PartName describes a part. It is the same for two parts that give one address to one guest, or to one name.
// Stored notes have it as a key, so its wording never changes.
func (e HostEntry) PartName() string {
	ip := spec.IP(e.IP).Addr()
	if !e.Reserved {
		return fmt.Sprintf("the DNS name %s of %s", strings.ToLower(e.Hostname), ip)
	}
	want := e.reservation()
	return fmt.Sprintf("the reservation of %s for %s", ip, strings.ToLower(cmp.Or(want.MAC, want.Name)))
}

// HasPart reports whether the network has a part of an entry. A reservation counts under any host name.
func HasPart(def *libvirtxml.Network, part HostEntry) bool {
	if part.Reserved {
		return slices.ContainsFunc(reservations(def), part.reservedBy)
	}
	return hasDNSName(def, part.IP, part.Hostname)
}

// DisplacedNames lists the DNS names that both definitions have, and that are gone for a moment while NetworkEdits turns
// one into the other. libvirt can change an address's names only by removing them all and adding them again.
func DisplacedNames(from, to *libvirtxml.Network) (displaced []HostEntry) {
	for _, record := range dnsOf(from).Host {
		if slices.Equal(DNSNamesOf(from, record.IP), DNSNamesOf(to, record.IP)) {
			continue
		}
		for _, name := range record.Hostnames {
			if hasDNSName(to, record.IP, name.Hostname) {
				displaced = append(displaced, HostEntry{IP: record.IP, Hostname: name.Hostname})
			}
		}
	}
	return displaced
}
