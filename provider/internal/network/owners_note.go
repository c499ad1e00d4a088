package network

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/note"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// entryNotes has a note for each network whose entries have owners, under the network's name. libvirt has no place for
// a mark on an entry. Only the holder of the network's lock writes it.
var entryNotes = note.Kind[entryNote]{
	Name: "entries", Purpose: "pulumi-libvirt-native: who owns this network's DHCP reservations and DNS names",
}

type entryNote struct {
	// Network is a UUID, which tells the note from that of an earlier network of the same name.
	Network string     `json:"network"`
	Parts   ownerships `json:"parts,omitempty"`
	// Displaced are the names that an edit has to take out for a moment. If it is killed, the next one puts them back.
	Displaced []virtxml.HostEntry `json:"displaced,omitempty"`
}

func (e entryNote) isEmpty() bool { return len(e.Parts)+len(e.Displaced) == 0 }

func readEntryNote(ctx context.Context, network host.Network) (entryNote, error) {
	found, _, err := entryNotes.Get(ctx, network.Host(), network.Name)
	if found.Network != network.ID() {
		found = entryNote{Network: network.ID()}
	}
	if found.Parts == nil {
		found.Parts = ownerships{}
	}
	return found, err
}

// writeNote brings the network's note up to date, and erases one that says nothing.
func (n *openNetwork) writeNote(ctx context.Context, parts ownerships, displaced []virtxml.HostEntry) (err error) {
	next := entryNote{Network: n.ID(), Parts: parts.withoutUnmarked(), Displaced: displaced}
	switch {
	case n.Host().RefusesSecrets() || reflect.DeepEqual(next, n.note):
		return nil
	case next.isEmpty():
		err = entryNotes.Delete(ctx, n.Host(), n.Name)
	default:
		err = entryNotes.Put(ctx, n.Host(), n.Name, next)
	}
	n.note = next
	return err
}

// forgetNetwork erases what the provider kept on the host for a network that is gone.
func forgetNetwork(ctx context.Context, h *host.Host, name string) error {
	if err := h.RemoveDeadLocks(ctx); err != nil {
		return err
	}
	found, exists, err := entryNotes.Get(ctx, h, name)
	if !exists {
		return err
	}
	if _, err := h.Network(ctx, found.Network); !host.IsNotFound(err) {
		return err // It is the note of a new network of that name.
	}
	return entryNotes.Delete(ctx, h, name)
}

// ownersBefore completes the note for the parts that a change touches, as planEntries needs it.
func (n *openNetwork) ownersBefore(ctx context.Context, c EntryChange) (ownerships, error) {
	before := maps.Clone(n.note.Parts)
	var unnoted []virtxml.HostEntry
	for _, part := range slices.Concat(partsOf(c.Had), partsOf(c.Want), before.heldBy(c.Owner)) {
		switch noted := n.note.Parts.of(part); {
		case !n.has(part):
			before.set(part)
		case len(noted) == 0:
			unnoted = append(unnoted, part)
		default:
			owners, err := withoutDeletedDomains(ctx, n.Host(), noted, c.Owner)
			if err != nil {
				return nil, err
			}
			before.set(part, owners...)
		}
	}
	if len(unnoted) == 0 {
		return before, nil
	}
	recorded, err := recordedEntries(ctx, n.Host(), n.Name)
	for _, part := range unnoted {
		before.set(part, ownersWithoutNote(recorded, part, c, n.Host().RefusesSecrets())...)
	}
	return before, err
}

// withoutDeletedDomains drops the other owners that are domains which something else has deleted. Their entries are
// then free for the domain that takes their place.
func withoutDeletedDomains(ctx context.Context, h *host.Host, owners []string, asker string) ([]string, error) {
	for _, owner := range without(owners, asker) {
		id, ofDomain := strings.CutPrefix(owner, domainPrefix)
		if !ofDomain {
			continue
		}
		if _, err := h.Domain(ctx, id); host.IsNotFound(err) {
			owners = without(owners, owner)
		} else if err != nil && !host.IsRefusal(err) {
			return nil, err
		}
	}
	return owners, nil
}

// domainEntry is an entry in a domain's record.
type domainEntry struct {
	virtxml.RecordedEntry
	owner string
}

// recordedEntries lists the entries that domains have recorded for their interfaces on the network of that name.
func recordedEntries(ctx context.Context, h *host.Host, network string) ([]domainEntry, error) {
	index, err := usage.Domains(ctx, h)
	if err != nil {
		return nil, err
	}
	index.WarnOfUnread(ctx, fmt.Sprintf("addresses on network %q", network))
	var entries []domainEntry
	for _, found := range index.Definitions {
		record, _ := virtxml.RecordOf(found.Def) // A record that cannot be read must not hold up the network.
		for _, entry := range record.Entries {
			// A copy by virt-clone has the record, but other MACs.
			if found.View == host.ViewSaved && entry.Network == network && virtxml.InterfaceWith(found.Def, entry.MAC) != nil {
				entries = append(entries, domainEntry{RecordedEntry: entry, owner: DomainOwner(found.Domain.ID())})
			}
		}
	}
	return entries, nil
}

// ownersWithoutNote returns the owners of a part that no note mentions: the other domains whose records alone show that
// they own it. If there are none, or the change inherits the part, unmarked is one too.
func ownersWithoutNote(recorded []domainEntry, part virtxml.HostEntry, c EntryChange, hostKeepsNoNotes bool) (owners []string) {
	for _, entry := range recorded {
		if entry.owner != c.Owner && (!entry.Noted || hostKeepsNoNotes) && hasPart([]virtxml.HostEntry{entry.HostEntry()}, part) {
			owners = append(owners, entry.owner)
		}
	}
	if len(owners) == 0 || hasPart(c.Inherited, part) {
		owners = append(owners, unmarked)
	}
	return owners
}

// Unclaimed returns the entries that a domain may take over by an import: those that no other resource has added.
func Unclaimed(
	ctx context.Context, h *host.Host, name, owner string, entries []virtxml.RecordedEntry,
) ([]virtxml.RecordedEntry, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	found, _, err := entryNotes.Get(ctx, h, name)
	return slices.DeleteFunc(entries, func(entry virtxml.RecordedEntry) bool {
		owners := found.Parts.of(entry.HostEntry())
		return len(owners) > 0 && !slices.Contains(owners, owner)
	}), err
}
