package resources

import (
	"context"
	"fmt"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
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
	Placement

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

// Diff implements infer.CustomResource.
func (DNSRecord) Diff(_ context.Context, req infer.DiffRequest[spec.DNSRecordArgs, DNSRecordState]) (infer.DiffResponse, error) {
	plan := change.Between(req.State.DNSRecordArgs, req.Inputs, req.Unknown)
	diff := diffOfChild(plan, "network", req.Inputs.Network, req.ID, req.State.NetworkName)
	diff.HasChanges = !req.State.Applied
	return diff, nil
}

// Create implements infer.CustomResource.
func (DNSRecord) Create(ctx context.Context, req infer.CreateRequest[spec.DNSRecordArgs]) (infer.CreateResponse[DNSRecordState], error) {
	var created infer.CreateResponse[DNSRecordState]
	err := withEntryNetwork(ctx, req.Inputs.Network, func(network entryNetwork) error {
		created.ID = network.entryID(req.Inputs.IP)
		created.Output = DNSRecordState{DNSRecordArgs: req.Inputs, Applied: true, NetworkName: network.Name}
		return network.changeNames(ctx, spec.DNSRecordArgs{}, req.Inputs)
	})
	return created, explainMissingNetwork(err, req.Inputs.Network)
}

// changeNames refuses a new name even if it has the same address, or it would come to delete it from under its owner.
func (n entryNetwork) changeNames(ctx context.Context, old, next spec.DNSRecordArgs) error {
	for _, def := range n.definitions {
		for _, name := range next.Hostnames {
			address, taken := virtxml.ResolveName(def, string(name), next.IP.Addr())
			if taken && !hasHostname(old.Hostnames, name) {
				return fmt.Errorf("hostnames: %q already resolves to %s on network %q; choose another name, or adopt that record with "+
					"`pulumi import libvirt-native:index:DnsRecord RESOURCE_NAME %[3]s/%[2]s`", name, address, n.Name)
			}
		}
	}
	return n.change(ctx, dnsEntries(old), dnsEntries(next))
}

// Read looks only for the record's own names, unless it imports.
func (DNSRecord) Read(ctx context.Context, req infer.ReadRequest[DNSRecordState]) (infer.ReadResponse[DNSRecordState], error) {
	var read infer.ReadResponse[DNSRecordState]
	name, ip, err := splitEntryID("DnsRecord", req.ID)
	if err != nil {
		return read, err
	}
	err = withEntryNetwork(ctx, name, func(network entryNetwork) error {
		args := spec.DNSRecordArgs{Network: network.Name, IP: ip, Hostnames: network.namesOf(ip)}
		if held := args.Hostnames; req.State != nil {
			args.Network = req.State.Network
			args.Hostnames = slices.DeleteFunc(slices.Clone(req.State.Hostnames), func(own spec.Hostname) bool { return !hasHostname(held, own) })
		}
		if len(args.Hostnames) > 0 {
			read.ID = network.entryID(ip)
			read.State = DNSRecordState{DNSRecordArgs: args, Applied: network.holds(dnsEntries(args)), NetworkName: network.Name}
		}
		return nil
	})
	return read, unlessGone(err)
}

// namesOf lists the names that an address has in either definition.
func (n entryNetwork) namesOf(ip spec.IP) []spec.Hostname {
	var names []spec.Hostname
	for _, def := range n.definitions {
		for _, name := range virtxml.DNSNamesOf(def, string(ip)) {
			if !hasHostname(names, spec.Hostname(name)) {
				names = append(names, spec.Hostname(name))
			}
		}
	}
	return names
}

// Update notes the names that it adds as a creation does. After an interruption they would look like another owner's.
func (DNSRecord) Update(
	ctx context.Context, req infer.UpdateRequest[spec.DNSRecordArgs, DNSRecordState],
) (infer.UpdateResponse[DNSRecordState], error) {
	updated := infer.UpdateResponse[DNSRecordState]{Output: req.State}
	updated.Output.DNSRecordArgs, updated.Output.Applied = req.Inputs, true
	if req.DryRun {
		return updated, nil
	}
	if err := undoLeftoversOf(ctx, req.URN); err != nil {
		return updated, err
	}
	ctx, creation := beginCreation(ctx, req.URN)
	defer creation.entry.Abandon()
	err := withEntryNetwork(ctx, parentOf(req.ID), func(network entryNetwork) error {
		return network.changeNames(ctx, req.State.DNSRecordArgs, req.Inputs)
	})
	return updated, creation.end(ctx, explainMissingNetwork(err, req.Inputs.Network))
}

// Delete implements infer.CustomResource.
func (DNSRecord) Delete(ctx context.Context, req infer.DeleteRequest[DNSRecordState]) error {
	return syncHostEntries(ctx, hostOf(ctx), parentOf(req.ID), dnsEntries(req.State.DNSRecordArgs), nil)
}
