package network

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// DNSRecord gives an address names in the DNS of a network, which the stack need not own.
//
// It changes the running network and its saved definition, and interrupts nothing. Other names of the same address are
// left alone, and a name that already has an address of that family is refused. Import one by `NETWORK/IP`, with the
// network's UUID or name; that takes over all the names of the address.
type DNSRecord struct{}

// DNSRecordState is a DnsRecord's outputs.
type DNSRecordState struct {
	spec.DNSRecordArgs
	lifecycle.Stamp
	EntryOwner

	// Whether both the running network and its saved definition have the names. After a refresh finds one in only one of
	// them, the next update adds it to the other.
	Applied bool `pulumi:"applied"`

	NetworkName string `pulumi:"__networkName,optional"`
}

func dnsEntries(args spec.DNSRecordArgs) []virtxml.HostEntry {
	entries := make([]virtxml.HostEntry, len(args.Hostnames))
	for i, name := range args.Hostnames {
		entries[i] = virtxml.HostEntry{IP: string(args.IP), Hostname: string(name)}
	}
	return entries
}

func hasHostname(names []spec.Hostname, name spec.Hostname) bool {
	return slices.ContainsFunc(names, func(other spec.Hostname) bool { return other.Key() == name.Key() })
}

// Diff plans the changes, and asks for an update of names that only one definition has.
func (DNSRecord) Diff(ctx context.Context, req infer.DiffRequest[spec.DNSRecordArgs, DNSRecordState]) (infer.DiffResponse, error) {
	plan := change.Between(req.State.DNSRecordArgs, req.Inputs, req.Unknown)
	diff := lifecycle.DiffOfChild(ctx, plan, "network", req.Inputs.Network, req.ID, req.State.NetworkName)
	diff.HasChanges = !req.State.Applied
	return diff, nil
}

// Create adds the names to both definitions.
func (DNSRecord) Create(ctx context.Context, req infer.CreateRequest[spec.DNSRecordArgs]) (infer.CreateResponse[DNSRecordState], error) {
	var created infer.CreateResponse[DNSRecordState]
	creation := lifecycle.CreationFrom(ctx)
	err := withNetwork(ctx, creation.Host(), req.Inputs.Network, func(network *openNetwork) (err error) {
		created.ID = network.entryID(req.Inputs.IP)
		created.Output = DNSRecordState{DNSRecordArgs: req.Inputs, Applied: true, NetworkName: network.Name}
		if err := network.checkNamesFree(nil, req.Inputs); err != nil {
			return err
		}
		created.Output.EntryOwner, err = network.create(ctx, creation, dnsEntries(req.Inputs))
		return err
	})
	return created, explainMissingNetwork(err, req.Inputs.Network)
}

// checkNamesFree refuses a name that already resolves, even to the same address, unless it is among the record's own.
func (n *openNetwork) checkNamesFree(own []virtxml.HostEntry, next spec.DNSRecordArgs) error {
	for _, def := range n.definitions() {
		for _, name := range next.Hostnames {
			address, taken := virtxml.ResolveName(def, string(name), next.IP.Addr())
			if taken && !hasPart(own, virtxml.HostEntry{IP: string(next.IP), Hostname: string(name)}) {
				return fmt.Errorf("hostnames: %q already resolves to %s on network %q; choose another name, or adopt that record with "+
					"`pulumi import libvirt-native:index:DnsRecord RESOURCE_NAME %[3]s/%[2]s`", name, address, n.Name)
			}
		}
	}
	return nil
}

// Read finds which of the record's names the address still has. An import takes all of its names.
func (DNSRecord) Read(ctx context.Context, req infer.ReadRequest[DNSRecordState]) (infer.ReadResponse[DNSRecordState], error) {
	var read infer.ReadResponse[DNSRecordState]
	name, ip, err := splitEntryID("DnsRecord", req.ID)
	if err != nil {
		return read, err
	}
	state := field.OrDefaults(req.State)
	network, err := readBetweenEdits(ctx, fleet.Current(ctx).Host, name, dnsEntries(state.DNSRecordArgs))
	if err != nil {
		return read, host.IgnoreNotFound(err)
	}
	args := spec.DNSRecordArgs{Network: cmp.Or(state.Network, network.Name), IP: ip, Hostnames: network.namesOf(ip)}
	if state.NetworkName == "" {
		state.EntryOwner = network.importedOwner(dnsEntries(args))
	}
	if req.State != nil {
		args.Hostnames = network.ownNames(state, state.token(ctx, req.URN, req.ID), args)
	}
	if len(args.Hostnames) == 0 {
		return read, nil
	}
	state.DNSRecordArgs, state.Applied, state.NetworkName = args, network.holds(dnsEntries(args)), network.Name
	return infer.ReadResponse[DNSRecordState]{ID: network.entryID(ip), State: state}, nil
}

// ownNames picks a record's names from all that its address has: those of its state that are still its own, and then any
// that a killed update added.
func (n *openNetwork) ownNames(state DNSRecordState, token string, all spec.DNSRecordArgs) []spec.Hostname {
	ownersOf := func(name spec.Hostname) []string {
		return n.note.Parts.of(virtxml.HostEntry{IP: string(all.IP), Hostname: string(name)})
	}
	own := slices.DeleteFunc(slices.Clone(state.Hostnames), func(name spec.Hostname) bool {
		return !hasHostname(all.Hostnames, name) || state.lostTo(ownersOf(name), token)
	})
	for _, name := range all.Hostnames {
		if !hasHostname(own, name) && slices.Contains(ownersOf(name), token) {
			own = append(own, name)
		}
	}
	return own
}

// namesOf lists the names that an address has in either definition.
func (n *openNetwork) namesOf(ip spec.IP) []spec.Hostname {
	var names []spec.Hostname
	for _, def := range n.definitions() {
		for _, name := range virtxml.DNSNamesOf(def, string(ip)) {
			if !hasHostname(names, spec.Hostname(name)) {
				names = append(names, spec.Hostname(name))
			}
		}
	}
	return names
}

// Update adds and removes names. It runs as a creation to undo an earlier release's interrupted update, which noted its
// names in the journal.
func (DNSRecord) Update(
	ctx context.Context, req infer.UpdateRequest[spec.DNSRecordArgs, DNSRecordState],
) (infer.UpdateResponse[DNSRecordState], error) {
	updated := infer.UpdateResponse[DNSRecordState]{Output: req.State}
	updated.Output.DNSRecordArgs, updated.Output.Applied = req.Inputs, true
	if req.DryRun {
		return updated, nil
	}
	c := req.State.change(req.State.token(ctx, req.URN, req.ID), dnsEntries(req.State.DNSRecordArgs), dnsEntries(req.Inputs))
	err := lifecycle.RunCreation(ctx, fleet.Current(ctx), WorkKinds(), req.URN, func(creation *lifecycle.Creation) error {
		return withNetwork(ctx, creation.Host(), lifecycle.ParentOf(req.ID), func(network *openNetwork) (err error) {
			if err := network.checkNamesFree(slices.Concat(c.Had, network.note.Parts.heldBy(c.Owner)), req.Inputs); err != nil {
				return err
			}
			updated.Output.EntryOwner, err = network.update(ctx, c)
			return err
		})
	})
	return updated, explainMissingNetwork(err, req.Inputs.Network)
}

// Delete removes the record's own names from both definitions.
func (DNSRecord) Delete(ctx context.Context, req infer.DeleteRequest[DNSRecordState]) error {
	c := req.State.change(req.State.token(ctx, req.URN, req.ID), dnsEntries(req.State.DNSRecordArgs), nil)
	return changeEntries(ctx, fleet.Current(ctx).Host, lifecycle.ParentOf(req.ID), req.State.NetworkName, c)
}
