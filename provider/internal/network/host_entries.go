package network

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// openNetwork is a network with its definitions and the note of who owns its entries.
type openNetwork struct {
	host.Network
	status host.NetworkStatus
	// saved and live are the same for a network that is stopped, or has no saved definition. Otherwise they can differ,
	// after an interrupted run or a virsh edit.
	saved, live *libvirtxml.Network
	note        entryNote
}

// readNetwork reads a network without its lock, for a caller that changes nothing.
func readNetwork(ctx context.Context, h *host.Host, nameOrUUID string) (*openNetwork, error) {
	network, err := h.Network(ctx, nameOrUUID)
	if err != nil {
		return nil, err
	}
	n := &openNetwork{Network: network}
	return n, n.read(ctx)
}

// readBetweenEdits is readNetwork for a caller that expects entries. An edit takes an address's names out for a moment,
// so if one is missing, it reads again under the lock.
func readBetweenEdits(ctx context.Context, h *host.Host, nameOrUUID string, expected []virtxml.HostEntry) (*openNetwork, error) {
	n, err := readNetwork(ctx, h, nameOrUUID)
	if err != nil || n.holds(expected) {
		return n, err
	}
	err = withNetwork(ctx, h, nameOrUUID, func(locked *openNetwork) error {
		n = locked
		return nil
	})
	return n, err
}

// withNetwork reads a network under its lock and runs fn, so that no other update changes it in between.
func withNetwork(ctx context.Context, h *host.Host, nameOrUUID string, fn func(*openNetwork) error) error {
	network, err := h.Network(ctx, nameOrUUID)
	if err != nil {
		return err
	}
	unlock, err := network.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	n := &openNetwork{Network: network}
	if err := n.read(ctx); err != nil {
		return err
	}
	return fn(n)
}

func (n *openNetwork) read(ctx context.Context) (err error) {
	if n.status, err = n.Status(ctx); err != nil {
		return err
	}
	if n.saved, err = n.Saved(ctx); err != nil {
		return err
	}
	if n.live, err = n.Live(ctx); err != nil {
		return err
	}
	n.note, err = readEntryNote(ctx, n.Network)
	return err
}

func (n *openNetwork) definitions() []*libvirtxml.Network {
	return []*libvirtxml.Network{n.saved, n.live}
}

// has reports whether either definition has a part of an entry, or is about to get it back.
func (n *openNetwork) has(part virtxml.HostEntry) bool {
	return virtxml.HasPart(n.saved, part) || virtxml.HasPart(n.live, part) || hasPart(n.note.Displaced, part)
}

// ChangeEntries gives an owner its wanted entries on a network, and removes those that it alone had besides. It is safe
// to repeat. A network that is gone has nothing left to remove.
func ChangeEntries(ctx context.Context, h *host.Host, name string, c EntryChange) error {
	return changeEntries(ctx, h, name, name, c)
}

func changeEntries(ctx context.Context, h *host.Host, nameOrUUID, name string, c EntryChange) error {
	err := withNetwork(ctx, h, nameOrUUID, func(n *openNetwork) error {
		edit, err := n.prepare(ctx, c)
		if err != nil {
			return err
		}
		return n.apply(ctx, edit)
	})
	if host.IsNotFound(err) && len(c.Want) == 0 {
		return forgetNetwork(ctx, h, name)
	}
	return err
}

// CheckEntries says why ChangeEntries would refuse a change, and changes nothing.
func CheckEntries(ctx context.Context, h *host.Host, name string, c EntryChange) error {
	return withNetwork(ctx, h, name, func(n *openNetwork) error {
		_, err := n.prepare(ctx, c)
		return err
	})
}

// entryEdit is a change that has been checked against a network.
type entryEdit struct {
	entryPlan
	// saved and live are what the definitions become.
	saved, live *libvirtxml.Network
}

// plan decides what a change does to the owners of the network's entries.
func (n *openNetwork) plan(ctx context.Context, c EntryChange) (entryPlan, error) {
	if n.Host().RefusesSecrets() {
		// With no note, an owner's word is all that there is, and nothing could say that an entry is only shared.
		c.Inherited, c.InheritedFrom, c.Shares = c.Had, nil, false
	}
	before, err := n.ownersBefore(ctx, c)
	if err != nil {
		return entryPlan{}, err
	}
	plan, err := planEntries(before, c)
	if err != nil {
		return plan, fmt.Errorf("on network %q, %w", n.Name, n.withDomainNames(ctx, err))
	}
	return plan, n.checkNoOtherGuest(ctx, c.Owner, plan.joined)
}

// withDomainNames puts the names of domains in a refusal, in place of their UUIDs.
func (n *openNetwork) withDomainNames(ctx context.Context, refusal error) error {
	if taken, ok := errors.AsType[*takenError](refusal); ok {
		for i, owner := range taken.owners {
			if !isDomain(owner) {
				continue
			}
			if domain, err := n.Host().Domain(ctx, strings.TrimPrefix(owner, domainPrefix)); err == nil {
				taken.owners[i] = DomainOwner(strconv.Quote(domain.Name))
			}
		}
	}
	return refusal
}

// checkNoOtherGuest keeps a domain from sharing a reservation whose MAC another domain has.
func (n *openNetwork) checkNoOtherGuest(ctx context.Context, owner string, joined []virtxml.HostEntry) error {
	reservations := slices.DeleteFunc(slices.Clone(joined), func(part virtxml.HostEntry) bool { return !part.Reserved })
	if !isDomain(owner) || len(reservations) == 0 {
		return nil
	}
	index, err := usage.Domains(ctx, n.Host())
	if err != nil {
		return err
	}
	for _, part := range reservations {
		index.WarnOfUnread(ctx, "address "+part.IP)
		for _, use := range index.Of(usage.Key{Kind: usage.MAC, Name: part.MAC}) {
			if DomainOwner(use.Domain.ID()) != owner {
				return fmt.Errorf("on network %q, %s belongs to %s; choose another address", n.Name, part.PartName(), use)
			}
		}
	}
	return nil
}

// prepare checks that both definitions can take a change.
func (n *openNetwork) prepare(ctx context.Context, c EntryChange) (edit entryEdit, err error) {
	if edit.entryPlan, err = n.plan(ctx, c); err != nil {
		return edit, err
	}
	add := n.displacedToRestore(edit.remove)
	for _, entry := range c.Want {
		if parts := entry.Parts(); c.Shares && entry.Reserved && hasPart(edit.shared, parts[0]) {
			add = append(append(add, n.existingReservation(parts[0])), parts[1:]...)
		} else {
			add = append(add, entry)
		}
	}
	if edit.saved, err = virtxml.WithHostEntries(n.saved, edit.remove, add); err != nil {
		return edit, err
	}
	edit.live, err = virtxml.WithHostEntries(n.live, edit.remove, add)
	return edit, err
}

// displacedToRestore lists the names that a killed edit took out, and that should be put back.
func (n *openNetwork) displacedToRestore(remove []virtxml.HostEntry) []virtxml.HostEntry {
	return slices.DeleteFunc(slices.Clone(n.note.Displaced), func(name virtxml.HostEntry) bool {
		return hasPart(remove, name) || virtxml.CheckHostEntry(n.saved, name) != nil
	})
}

// existingReservation returns a reservation with the host name that its first owner gave it.
func (n *openNetwork) existingReservation(part virtxml.HostEntry) virtxml.HostEntry {
	for _, def := range n.definitions() {
		if held, found := virtxml.ReservationAt(def, part.IP); found && part.SameGuest(held) {
			return held
		}
	}
	return part
}

// apply notes what an edit adds, makes it in both definitions, and notes what it has removed.
func (n *openNetwork) apply(ctx context.Context, edit entryEdit) error {
	displaced := slices.Concat(n.displacedToRestore(edit.remove), virtxml.DisplacedNames(n.saved, edit.saved))
	if err := n.writeNote(ctx, edit.during, displaced); err != nil {
		return err
	}
	if n.status.Persistent {
		if err := editEntries(ctx, n.Network, host.InSaved, n.saved, edit.saved); err != nil {
			return err
		}
	}
	if n.status.Active {
		if err := editEntries(ctx, n.Network, host.InLive, n.live, edit.live); err != nil {
			return err
		}
	}
	edit.warn(ctx, n.Name)
	return n.writeNote(ctx, edit.after, nil)
}

func (p entryPlan) warn(ctx context.Context, network string) {
	for _, part := range p.joined {
		infer.GetLogger(ctx).Warningf("network %q already has %s; it is used as it is, and stays when this resource goes",
			network, part.PartName())
	}
	for _, part := range p.unproven {
		infer.GetLogger(ctx).Warningf("%s stays on network %q, because nothing shows that this resource added it; "+
			"`virsh net-update` removes it", part.PartName(), network)
	}
}

// editEntries takes the ranges, reservations and DNS records of the live or the saved definition from have to want.
func editEntries(ctx context.Context, network host.Network, scope host.Scope, have, want *libvirtxml.Network) error {
	edits, err := virtxml.NetworkEdits(have, want)
	if err != nil {
		return err
	}
	return network.Edit(ctx, scope, edits)
}

// Saved finds a network by name or UUID, and returns its saved definition.
func Saved(ctx context.Context, h *host.Host, nameOrUUID string) (*libvirtxml.Network, error) {
	network, err := h.Network(ctx, nameOrUUID)
	if err != nil {
		return nil, err
	}
	return network.Saved(ctx)
}

// SavedWith is Saved for a caller that expects entries. It waits for another edit that has taken one out for a moment,
// and counts those that a killed edit has yet to put back.
func SavedWith(ctx context.Context, h *host.Host, nameOrUUID string, expected []virtxml.HostEntry) (*libvirtxml.Network, error) {
	def, err := Saved(ctx, h, nameOrUUID)
	if err != nil || !slices.ContainsFunc(partsOf(expected), func(part virtxml.HostEntry) bool { return !virtxml.HasPart(def, part) }) {
		return def, err
	}
	err = withNetwork(ctx, h, nameOrUUID, func(n *openNetwork) (err error) {
		def, err = virtxml.WithHostEntries(n.saved, nil, n.displacedToRestore(nil))
		return err
	})
	return def, err
}
