package network

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file decides who owns a network's DHCP reservations and DNS names. It is pure.

// The owners that are not the token of a DhcpReservation or a DnsRecord.
const (
	// unmarked owns whatever no note mentions: an entry that was made by hand, or by a release that kept no notes.
	unmarked = "unmarked"
	// theNetwork owns the names of the Network's dns.hosts.
	theNetwork = "network"
	// domainPrefix and its UUID stand for a Domain.
	domainPrefix = "domain "
)

// DomainOwner is the owner of a Domain's entries.
func DomainOwner(uuid string) string { return domainPrefix + uuid }

func isDomain(owner string) bool { return strings.HasPrefix(owner, domainPrefix) }

// ownership says who owns one reservation or one DNS name. It stays on the network until its last owner lets go.
type ownership struct {
	Part   virtxml.HostEntry `json:"part"`
	Owners []string          `json:"owners"`
}

// ownerships holds the ownership of parts by their PartName.
type ownerships map[string]ownership

func (o ownerships) of(part virtxml.HostEntry) []string { return o[part.PartName()].Owners }

func (o ownerships) set(part virtxml.HostEntry, owners ...string) {
	o[part.PartName()] = ownership{Part: part, Owners: slices.Compact(slices.Sorted(slices.Values(owners)))}
}

func (o ownerships) add(part virtxml.HostEntry, owner string) {
	o.set(part, slices.Concat(o.of(part), []string{owner})...)
}

// heldBy lists an owner's parts.
func (o ownerships) heldBy(owner string) (parts []virtxml.HostEntry) {
	for _, name := range slices.Sorted(maps.Keys(o)) {
		if slices.Contains(o[name].Owners, owner) {
			parts = append(parts, o[name].Part)
		}
	}
	return parts
}

// withoutUnmarked returns the parts that have an owner besides unmarked. A note need not list the others.
func (o ownerships) withoutUnmarked() ownerships {
	noted := maps.Clone(o)
	maps.DeleteFunc(noted, func(_ string, held ownership) bool { return len(without(held.Owners, unmarked)) == 0 })
	return noted
}

func without(owners []string, unwanted ...string) []string {
	return slices.DeleteFunc(slices.Clone(owners), func(owner string) bool { return slices.Contains(unwanted, owner) })
}

func partsOf(entries []virtxml.HostEntry) (parts []virtxml.HostEntry) {
	for _, entry := range entries {
		parts = append(parts, entry.Parts()...)
	}
	return parts
}

func hasPart(entries []virtxml.HostEntry, part virtxml.HostEntry) bool {
	return slices.ContainsFunc(partsOf(entries), func(other virtxml.HostEntry) bool { return other.PartName() == part.PartName() })
}

// EntryChange asks that an owner have exactly the wanted entries on a network.
type EntryChange struct {
	Owner string
	// Had is what the owner's state or record lists. Only the network's note proves that an entry is its own.
	Had, Want []virtxml.HostEntry
	// Inherited is the part of Had that the owner got without such a note, by an import or from an earlier release.
	Inherited []virtxml.HostEntry
	// InheritedFrom are the owners whose place it takes there. By default that is unmarked.
	InheritedFrom []string
	// Shares lets the owner use an entry that is there already, which then stays when it lets go.
	Shares bool
}

// entryPlan is what a change does.
type entryPlan struct {
	// during is noted before the network is edited, and after once that is done. So whenever a run is killed, the note
	// covers all that the owner may have on the network.
	during, after ownerships
	// remove is taken out of the network before the wanted entries are put in.
	remove []virtxml.HostEntry
	// joined are the parts that others had first, and shared all the wanted ones that have other owners too.
	joined, shared []virtxml.HostEntry
	// unproven are the parts that stay although the owner listed them, because no note says whose they are.
	unproven []virtxml.HostEntry
}

// takenError refuses a part that has other owners.
type takenError struct {
	part   virtxml.HostEntry
	owners []string
}

func (e *takenError) Error() string {
	if i := slices.IndexFunc(e.owners, isDomain); i >= 0 {
		return fmt.Sprintf("%s belongs to %s; choose another address, or take it from that domain first", e.part.PartName(), e.owners[i])
	}
	return e.part.PartName() + " exists, and is not this resource's; choose another, or remove it from the network first"
}

// planEntries works out a change. before must have the owners of every part of the change that is on the network, and
// none for those that are not.
func planEntries(before ownerships, c EntryChange) (entryPlan, error) {
	plan := entryPlan{during: maps.Clone(before)}
	for _, part := range partsOf(c.Inherited) {
		owners := plan.during.of(part)
		others := without(owners, c.inheritedFrom()...)
		if len(others) < len(owners) && !slices.Contains(owners, c.Owner) {
			plan.during.set(part, append(others, c.Owner)...)
		}
	}
	for _, part := range partsOf(c.Want) {
		if err := plan.acquire(part, c); err != nil {
			return plan, err
		}
	}
	plan.release(c)
	return plan, nil
}

func (c EntryChange) inheritedFrom() []string {
	if len(c.InheritedFrom) == 0 {
		return []string{unmarked}
	}
	return c.InheritedFrom
}

func (p *entryPlan) acquire(part virtxml.HostEntry, c EntryChange) error {
	owners := p.during.of(part)
	others := without(owners, c.Owner)
	if joins := len(others) > 0 && len(others) == len(owners); joins {
		// Two guests with one reservation would have one address.
		twoGuests := part.Reserved && isDomain(c.Owner) && slices.ContainsFunc(others, isDomain)
		noteWasLost := hasPart(c.Had, part) && slices.Equal(others, []string{unmarked})
		if twoGuests || (!c.Shares && !noteWasLost) {
			return &takenError{part: part, owners: others}
		}
		p.joined = append(p.joined, part)
	}
	if len(others) > 0 {
		p.shared = append(p.shared, part)
	}
	p.during.set(part, append(others, c.Owner)...)
	return nil
}

// release lets go of all that the owner has and does not want, including what a killed run added.
func (p *entryPlan) release(c EntryChange) {
	p.after = maps.Clone(p.during)
	for _, part := range p.during.heldBy(c.Owner) {
		if hasPart(c.Want, part) {
			continue
		}
		p.after.set(part, without(p.during.of(part), c.Owner)...)
		if len(p.after.of(part)) == 0 {
			p.remove = append(p.remove, part)
		}
	}
	for _, part := range partsOf(c.Had) {
		switch owners := p.during.of(part); {
		case hasPart(c.Want, part) && len(owners) == 1:
			p.remove = append(p.remove, part) // It keeps its place unless its host name changes.
		case slices.Equal(owners, []string{unmarked}):
			p.unproven = append(p.unproven, part)
		}
	}
}
