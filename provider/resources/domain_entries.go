package resources

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// plannedEntries lists the DHCP and DNS entries that a definition's interfaces ask for, and checks that their
// networks can hold them. A host name that points at a leased address keeps the address that it has, for as long as
// the network can hold that.
func plannedEntries(
	ctx context.Context, def *libvirtxml.Domain, args spec.DomainArgs, owned []virtxml.RecordedEntry,
) ([]virtxml.RecordedEntry, error) {
	var entries []virtxml.RecordedEntry
	for i, nic := range args.Interfaces {
		network, addresses := virtxml.NetworkOf(def, string(nic.MAC)), nic.Addresses
		if len(addresses) == 0 && nic.Hostname != "" {
			addresses = addressesOf(entriesOf(owned, network, nic.MAC))
		}
		for _, address := range addresses {
			entry := virtxml.RecordedEntry{Network: network, MAC: string(nic.MAC), IP: string(address), Hostname: string(nic.Hostname)}
			switch err := checkEntry(ctx, entry, owned); {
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

// checkEntry leaves the domain's own entries out of account, since they make way.
func checkEntry(ctx context.Context, entry virtxml.RecordedEntry, owned []virtxml.RecordedEntry) error {
	network, err := savedNetwork(ctx, entry.Network)
	if err != nil {
		return err
	}
	if network, err = virtxml.WithHostEntries(network, byNetwork(owned)[entry.Network], nil); err != nil {
		return err
	}
	return virtxml.CheckHostEntry(network, entry.HostEntry())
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

func syncEntries(ctx context.Context, old, want []virtxml.RecordedEntry) error {
	olds, wants := byNetwork(old), byNetwork(want)
	for _, network := range slices.Sorted(maps.Keys(byNetwork(slices.Concat(old, want)))) {
		if err := syncHostEntries(ctx, hostOf(ctx), network, olds[network], wants[network]); err != nil {
			return err
		}
	}
	return nil
}

// setEntries has the record list an entry for as long as its network may hold it.
func (vm *domainView) setEntries(ctx context.Context, want []virtxml.RecordedEntry) error {
	record := func(entries []virtxml.RecordedEntry) error {
		if slices.Equal(entries, vm.record.Entries) {
			return nil
		}
		vm.record.Entries = entries
		return vm.SetRecord(ctx, vm.record, libvirt.DomainAffectConfig)
	}
	if err := record(entriesOfEither(vm.record.Entries, want)); err != nil {
		return err
	}
	if err := syncEntries(ctx, vm.record.Entries, want); err != nil {
		return err
	}
	return record(want)
}

// mapLeasedHostnames points each host name that has no addresses at the leased one, and reserves it so that the
// name stays right.
func (vm *domainView) mapLeasedHostnames(ctx context.Context, want spec.DomainArgs, seen addressSighting) error {
	entries := slices.Clone(vm.record.Entries)
	for i, nic := range want.Interfaces {
		addresses := seen.statuses[i].Addresses
		if nic.Hostname == "" || len(nic.Addresses) > 0 || len(addresses) == 0 {
			continue
		}
		entries = slices.DeleteFunc(entries, func(e virtxml.RecordedEntry) bool { return e.MAC == string(nic.MAC) })
		entries = append(entries, virtxml.RecordedEntry{
			Network: virtxml.NetworkOf(vm.saved, string(nic.MAC)), MAC: string(nic.MAC), IP: addresses[0], Hostname: string(nic.Hostname),
		})
	}
	if slices.Equal(entries, vm.record.Entries) {
		return nil
	}
	return vm.setEntries(ctx, entries)
}

// readEntries corrects each interface's addresses and host name by what its network really holds.
func (vm *domainView) readEntries(ctx context.Context, importing bool) error {
	for i := range vm.args.Interfaces {
		nic := &vm.args.Interfaces[i]
		name := virtxml.NetworkOf(vm.saved, string(nic.MAC))
		owned := entriesOf(vm.record.Entries, name, nic.MAC)
		adopting := len(owned) == 0 && (importing || len(nic.Addresses) > 0)
		if name == "" || len(owned) == 0 && !adopting {
			continue
		}
		network, err := savedNetwork(ctx, name)
		if host.IsNotFound(err) {
			network, err = &libvirtxml.Network{}, nil
		}
		if err != nil {
			return err
		}
		if adopting {
			owned = virtxml.ReservationsOf(network, string(nic.MAC))
			vm.record.Entries = append(vm.record.Entries, owned...)
		}
		held := slices.DeleteFunc(owned, func(e virtxml.RecordedEntry) bool { return !virtxml.HasHostEntry(network, e.HostEntry()) })
		correctInterface(nic, held)
	}
	return nil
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

// releaseEntriesOf removes the entries of a domain that something else has deleted, and with it their record.
func releaseEntriesOf(ctx context.Context, state DomainState) error {
	var entries []virtxml.RecordedEntry
	for _, nic := range state.Interfaces {
		addresses := nic.Addresses
		if leased := state.statusOf(nic.MAC).Addresses; len(addresses) == 0 && nic.Hostname != "" && len(leased) > 0 {
			addresses = []spec.IP{spec.IP(leased[0])}
		}
		for _, address := range addresses {
			entries = append(entries, virtxml.RecordedEntry{
				Network: nic.Network, MAC: string(nic.MAC), IP: string(address), Hostname: string(nic.Hostname),
			})
		}
	}
	return syncEntries(ctx, entries, nil)
}
