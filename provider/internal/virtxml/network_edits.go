package virtxml

import (
	"encoding/xml"
	"errors"
	"fmt"
	"slices"

	"libvirt.org/go/libvirtxml"
)

// NetworkSection is a kind of entry that libvirt can add to, or remove from, a running network.
type NetworkSection int

// The sections that can change live.
const (
	SectionDHCPRange NetworkSection = iota
	SectionDHCPHost
	SectionDNSHost
	SectionDNSTXT
	SectionDNSSRV
)

// NetworkEdit adds or removes one entry.
type NetworkEdit struct {
	Remove  bool
	Section NetworkSection
	// Subnet is the index of the ip element that holds the entry, or -1 for DNS entries.
	Subnet int32
	XML    string
}

// NetworkEdits lists the live updates that turn the DHCP ranges, reservations and DNS records of from into those of to.
// Removals come first, since libvirt refuses an entry that resembles one it has.
func NetworkEdits(from, to *libvirtxml.Network) ([]NetworkEdit, error) {
	var e networkEditor
	var subnet int32
	for _, ip := range from.IPs {
		if i := slices.IndexFunc(to.IPs, func(t libvirtxml.NetworkIP) bool { return ipPrefix(t) == ipPrefix(ip) }); i >= 0 {
			have, want := dhcpOf(ip), dhcpOf(to.IPs[i])
			editSection(&e, SectionDHCPRange, subnet, have.Ranges, want.Ranges, nil)
			editSection(&e, SectionDHCPHost, subnet, have.Hosts, want.Hosts, nil)
		}
		subnet++
	}
	have, want := dnsOf(from), dnsOf(to)
	// A removal matches by address or by name, and fails on two matches, as when a name has an address in each family.
	byAddress := func(h libvirtxml.NetworkDNSHost) libvirtxml.NetworkDNSHost {
		return libvirtxml.NetworkDNSHost{IP: h.IP}
	}
	editSection(&e, SectionDNSHost, -1, have.Host, want.Host, byAddress)
	editSection(&e, SectionDNSTXT, -1, have.TXTs, want.TXTs, nil)
	editSection(&e, SectionDNSSRV, -1, have.SRVs, want.SRVs, nil)
	if e.err != nil {
		return nil, fmt.Errorf("write the entries of network %q: %w", from.Name, e.err)
	}
	return slices.Concat(e.removals, e.additions), nil
}

type networkEditor struct {
	removals, additions []NetworkEdit
	err                 error
}

func (e *networkEditor) marshal(entry any) string {
	doc, err := xml.Marshal(entry)
	e.err = errors.Join(e.err, err)
	return string(doc)
}

// editSection adds the removals and additions that turn have into want, comparing entries by their XML. selector, if
// given, cuts an entry down to what its removal names.
func editSection[T any](e *networkEditor, section NetworkSection, subnet int32, have, want []T, selector func(T) T) {
	wanted, held := map[string]bool{}, map[string]bool{}
	for _, entry := range want {
		wanted[e.marshal(entry)] = true
	}
	for _, entry := range have {
		doc := e.marshal(entry)
		held[doc] = true
		if wanted[doc] {
			continue
		}
		if selector != nil {
			doc = e.marshal(selector(entry))
		}
		e.removals = append(e.removals, NetworkEdit{Remove: true, Section: section, Subnet: subnet, XML: doc})
	}
	for _, entry := range want {
		if doc := e.marshal(entry); !held[doc] {
			e.additions = append(e.additions, NetworkEdit{Section: section, Subnet: subnet, XML: doc})
		}
	}
}
