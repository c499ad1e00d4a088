package domain

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/network"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// plannedEntries lists the DHCP and DNS entries that a definition's interfaces ask for, and checks that their
// networks can hold them. A host name that points at a leased address keeps the address that it has, for as long as
// the network can hold that.
func plannedEntries(
	ctx context.Context, h *host.Host, def *libvirtxml.Domain, args spec.DomainArgs, owned []virtxml.RecordedEntry,
) ([]virtxml.RecordedEntry, error) {
	var entries []virtxml.RecordedEntry
	for i, nic := range args.Interfaces {
		network, addresses := virtxml.NetworkOf(def, string(nic.MAC)), nic.Addresses
		if len(addresses) == 0 && nic.Hostname != "" {
			addresses = addressesOf(entriesOf(owned, network, nic.MAC))
		}
		for _, address := range addresses {
			entry := newEntry(network, nic, address)
			switch err := checkEntry(ctx, h, def.UUID, entry, owned); {
			case err == nil:
				entries = append(entries, entry)
			case len(nic.Addresses) > 0 || host.IsConnection(err) || ctx.Err() != nil:
				return nil, fmt.Errorf("%s.addresses: %w", field.Index("interfaces", i), err)
			default:
				infer.GetLogger(ctx).Warningf("%s.hostname: %q no longer points at %s, which network %q cannot reserve; it is "+
					"mapped again when an update next waits for the lease", field.Index("interfaces", i), nic.Hostname, address, network)
			}
		}
	}
	return entries, nil
}

func newEntry(network string, nic spec.DomainInterface, address spec.IP) virtxml.RecordedEntry {
	return virtxml.RecordedEntry{Network: network, MAC: string(nic.MAC), IP: string(address), Hostname: string(nic.Hostname), Noted: true}
}

// checkEntry checks that an entry's network can take it, and that it is not another domain's. The entries that the domain
// owns do not count as conflicts, because the update replaces them.
func checkEntry(ctx context.Context, h *host.Host, id string, entry virtxml.RecordedEntry, owned []virtxml.RecordedEntry) error {
	def, err := network.Saved(ctx, h, entry.Network)
	if err != nil {
		return err
	}
	if def, err = virtxml.WithHostEntries(def, byNetwork(owned)[entry.Network], nil); err != nil {
		return err
	}
	if err := virtxml.CheckHostEntry(def, entry.HostEntry()); err != nil {
		return err
	}
	if !slices.ContainsFunc(entry.HostEntry().Parts(), func(part virtxml.HostEntry) bool { return virtxml.HasPart(def, part) }) {
		return nil
	}
	return network.CheckEntries(ctx, h, entry.Network, entryChange(id, entry.Network, owned, []virtxml.RecordedEntry{entry}))
}

func entriesOf(entries []virtxml.RecordedEntry, network string, mac spec.MAC) []virtxml.RecordedEntry {
	return slices.DeleteFunc(slices.Clone(entries), func(e virtxml.RecordedEntry) bool { return e.Network != network || e.MAC != string(mac) })
}

func addressesOf(entries []virtxml.RecordedEntry) []spec.IP {
	var addresses []spec.IP
	for _, entry := range entries {
		if !slices.Contains(addresses, spec.IP(entry.IP)) {
			addresses = append(addresses, spec.IP(entry.IP))
		}
	}
	return addresses
}

func entriesOfEither(a, b []virtxml.RecordedEntry) []virtxml.RecordedEntry {
	onlyA := slices.DeleteFunc(slices.Clone(a), func(e virtxml.RecordedEntry) bool { return slices.Contains(b, e) })
	return append(onlyA, b...)
}

func byNetwork(entries []virtxml.RecordedEntry) map[string][]virtxml.HostEntry {
	grouped := map[string][]virtxml.HostEntry{}
	for _, entry := range entries {
		grouped[entry.Network] = append(grouped[entry.Network], entry.HostEntry())
	}
	return grouped
}

// entryChange describes a domain's change of its entries on one network.
func entryChange(id, name string, old, want []virtxml.RecordedEntry) network.EntryChange {
	inherited := slices.DeleteFunc(slices.Clone(old), func(e virtxml.RecordedEntry) bool { return e.Noted })
	return network.EntryChange{
		Owner: network.DomainOwner(id), Shares: true,
		Had: byNetwork(old)[name], Inherited: byNetwork(inherited)[name], Want: byNetwork(want)[name],
	}
}

// syncEntries takes each network that either list names from a domain's old entries to the wanted ones.
func syncEntries(ctx context.Context, h *host.Host, id string, old, want []virtxml.RecordedEntry) error {
	for _, name := range slices.Sorted(maps.Keys(byNetwork(slices.Concat(old, want)))) {
		if err := network.ChangeEntries(ctx, h, name, entryChange(id, name, old, want)); err != nil {
			return err
		}
	}
	return nil
}

// setEntries makes the networks hold the wanted entries in place of the recorded ones. The record lists both sets
// meanwhile, so that an interrupted run forgets none.
func (v *vm) setEntries(ctx context.Context, want []virtxml.RecordedEntry) error {
	record := func(entries []virtxml.RecordedEntry) error {
		if slices.Equal(entries, v.record.Entries) {
			return nil
		}
		v.record.Entries = entries
		return v.SetRecord(ctx, v.record, host.InSaved)
	}
	if err := record(entriesOfEither(v.record.Entries, want)); err != nil {
		return err
	}
	if err := syncEntries(ctx, v.Host(), v.ID(), v.record.Entries, want); err != nil {
		return err
	}
	return record(want)
}

// mapLeasedHostnames points each host name that has no addresses at the leased one, and reserves it so that the
// name stays right.
func (v *vm) mapLeasedHostnames(ctx context.Context, want spec.DomainArgs, seen observedAddresses) error {
	entries := slices.Clone(v.record.Entries)
	for i, nic := range want.Interfaces {
		addresses := seen.statuses[i].Addresses
		if nic.Hostname == "" || len(nic.Addresses) > 0 || len(addresses) == 0 {
			continue
		}
		entries = slices.DeleteFunc(entries, func(e virtxml.RecordedEntry) bool { return e.MAC == string(nic.MAC) })
		entries = append(entries, newEntry(virtxml.NetworkOf(v.saved, string(nic.MAC)), nic, spec.IP(addresses[0])))
	}
	if slices.Equal(entries, v.record.Entries) {
		return nil
	}
	return v.setEntries(ctx, entries)
}

// readEntries corrects each interface's addresses and host name by what its network really holds.
func (v *vm) readEntries(ctx context.Context, importing bool) error {
	for i := range v.args.Interfaces {
		nic := &v.args.Interfaces[i]
		name := virtxml.NetworkOf(v.saved, string(nic.MAC))
		owned := entriesOf(v.record.Entries, name, nic.MAC)
		takingOver := len(owned) == 0 && (importing || len(nic.Addresses) > 0)
		if name == "" || (len(owned) == 0 && !takingOver) {
			continue
		}
		def, err := network.SavedWith(ctx, v.Host(), name, byNetwork(owned)[name])
		if host.IsNotFound(err) {
			def, err = &libvirtxml.Network{}, nil
		}
		if err != nil {
			return err
		}
		if takingOver {
			if owned, err = v.importableEntries(ctx, def, *nic, importing); err != nil {
				return err
			}
			v.record.Entries = append(v.record.Entries, owned...)
		}
		correctInterface(nic, slices.DeleteFunc(owned, func(e virtxml.RecordedEntry) bool {
			return slices.ContainsFunc(e.HostEntry().Parts(), func(part virtxml.HostEntry) bool { return !virtxml.HasPart(def, part) })
		}))
	}
	return nil
}

// importableEntries lists the reservations that an import takes over with an interface: those for its MAC that no other
// resource has added. Until the first update records them, later reads take only those that the state has.
func (v *vm) importableEntries(
	ctx context.Context, def *libvirtxml.Network, nic spec.DomainInterface, importing bool,
) ([]virtxml.RecordedEntry, error) {
	entries := slices.DeleteFunc(virtxml.ReservationsOf(def, string(nic.MAC)), func(e virtxml.RecordedEntry) bool {
		return !importing && !slices.Contains(nic.Addresses, spec.IP(e.IP))
	})
	return network.Unclaimed(ctx, v.Host(), def.Name, network.DomainOwner(v.ID()), entries)
}

func correctInterface(nic *spec.DomainInterface, held []virtxml.RecordedEntry) {
	if pointsAtLease := nic.Hostname != "" && len(nic.Addresses) == 0; !pointsAtLease {
		nic.Addresses = addressesOf(held)
	}
	if len(held) == 0 {
		nic.Hostname = ""
	} else {
		nic.Hostname = spec.Hostname(held[len(held)-1].Hostname)
	}
}

// releaseEntriesOf lets go of the entries of a domain that is gone. Its record went with it, so the state says which
// networks to look at, and only their notes say what was the domain's.
func releaseEntriesOf(ctx context.Context, h *host.Host, id string, state DomainState) error {
	if err := h.RemoveDeadLocks(ctx); err != nil {
		return err
	}
	var entries []virtxml.RecordedEntry
	for _, nic := range state.Interfaces {
		addresses := nic.Addresses
		if leased := state.statusOf(nic.MAC).Addresses; len(addresses) == 0 && nic.Hostname != "" && len(leased) > 0 {
			addresses = []spec.IP{spec.IP(leased[0])}
		}
		for _, address := range addresses {
			entries = append(entries, newEntry(nic.Network, nic, address))
		}
	}
	return syncEntries(ctx, h, id, entries, nil)
}
