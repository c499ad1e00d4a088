package network

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// DhcpReservation gives one guest a fixed address on a network, which the stack need not own. For a Domain in the same
// stack, use its interface's `addresses` instead.
//
// It changes the running network and its saved definition, interrupts nothing, and leaves other entries alone. A guest
// takes the address at its next renewal. Import one by `NETWORK/IP`, with the network's UUID or name.
type DhcpReservation struct{}

// DhcpReservationState is a DhcpReservation's outputs.
type DhcpReservationState struct {
	spec.DhcpReservationArgs
	lifecycle.Stamp
	EntryOwner

	// Whether both the running network and its saved definition have the reservation. After a refresh finds it in only
	// one of them, the next update adds it to the other.
	Applied bool `pulumi:"applied"`

	NetworkName string `pulumi:"__networkName,optional"`
}

func reservationEntries(args spec.DhcpReservationArgs) []virtxml.HostEntry {
	return []virtxml.HostEntry{{MAC: string(args.MAC), IP: string(args.IP), Hostname: string(args.Hostname), Reserved: true, DHCPOnly: true}}
}

// Diff plans the changes, and asks for an update of a reservation that only one definition has.
func (DhcpReservation) Diff(
	ctx context.Context, req infer.DiffRequest[spec.DhcpReservationArgs, DhcpReservationState],
) (infer.DiffResponse, error) {
	plan := change.Between(req.State.DhcpReservationArgs, req.Inputs, req.Unknown)
	diff := lifecycle.DiffOfChild(ctx, plan, "network", req.Inputs.Network, req.ID, req.State.NetworkName)
	diff.HasChanges = !req.State.Applied
	return diff, nil
}

// Create adds the reservation. It refuses an identical one that is already there, because Delete would later take that
// from its owner.
func (DhcpReservation) Create(
	ctx context.Context, req infer.CreateRequest[spec.DhcpReservationArgs],
) (infer.CreateResponse[DhcpReservationState], error) {
	var created infer.CreateResponse[DhcpReservationState]
	want := reservationEntries(req.Inputs)
	creation := lifecycle.CreationFrom(ctx)
	err := withNetwork(ctx, creation.Host(), req.Inputs.Network, func(network *openNetwork) (err error) {
		created.ID = network.entryID(req.Inputs.IP)
		created.Output = DhcpReservationState{DhcpReservationArgs: req.Inputs, Applied: true, NetworkName: network.Name}
		if network.has(want[0]) {
			return fmt.Errorf("ip: network %q already has this reservation; remove it there, or adopt it with "+
				"`pulumi import libvirt-native:index:DhcpReservation RESOURCE_NAME %s`", network.Name, created.ID)
		}
		created.Output.EntryOwner, err = network.create(ctx, creation, want)
		return err
	})
	return created, explainMissingNetwork(err, req.Inputs.Network)
}

// Read finds the reservation. One that is now for another guest, or that another owner has added anew, counts as deleted.
func (DhcpReservation) Read(
	ctx context.Context, req infer.ReadRequest[DhcpReservationState],
) (infer.ReadResponse[DhcpReservationState], error) {
	var read infer.ReadResponse[DhcpReservationState]
	name, ip, err := splitEntryID("DhcpReservation", req.ID)
	if err != nil {
		return read, err
	}
	network, err := readNetwork(ctx, fleet.Current(ctx).Host, name)
	if err != nil {
		return read, host.IgnoreNotFound(err)
	}
	state := field.OrDefaults(req.State)
	held, found := network.reservationAt(ip, req.State)
	switch {
	case !found:
		return read, nil
	case (ip.Addr().Is4() && held.MAC == "") || (ip.Addr().Is6() && held.Hostname == ""):
		return read, fmt.Errorf("the reservation of %s cannot be imported, since it names its guest neither by MAC (IPv4) "+
			"nor by host name (IPv6)", ip)
	case state.NetworkName == "":
		state.EntryOwner = network.importedOwner([]virtxml.HostEntry{held})
	case state.lostTo(network.note.Parts.of(held), state.token(ctx, req.URN, req.ID)):
		return read, nil
	}
	state.DhcpReservationArgs = spec.DhcpReservationArgs{
		Network: cmp.Or(state.Network, network.Name), IP: ip, MAC: spec.MAC(strings.ToLower(held.MAC)), Hostname: spec.Hostname(held.Hostname),
	}
	state.Applied, state.NetworkName = network.holds(reservationEntries(state.DhcpReservationArgs)), network.Name
	return infer.ReadResponse[DhcpReservationState]{ID: network.entryID(ip), State: state}, nil
}

// reservationAt finds an address's reservation in either definition. With a known state, it must be for that guest.
func (n *openNetwork) reservationAt(ip spec.IP, known *DhcpReservationState) (virtxml.HostEntry, bool) {
	for _, def := range n.definitions() {
		held, found := virtxml.ReservationAt(def, string(ip))
		if found && (known == nil || reservationEntries(known.DhcpReservationArgs)[0].SameGuest(held)) {
			return held, true
		}
	}
	return virtxml.HostEntry{}, false
}

// Update gives both definitions the reservation as the inputs have it.
func (DhcpReservation) Update(
	ctx context.Context, req infer.UpdateRequest[spec.DhcpReservationArgs, DhcpReservationState],
) (infer.UpdateResponse[DhcpReservationState], error) {
	updated := infer.UpdateResponse[DhcpReservationState]{Output: req.State}
	updated.Output.DhcpReservationArgs, updated.Output.Applied = req.Inputs, true
	if req.DryRun {
		return updated, nil
	}
	old, want := reservationEntries(req.State.DhcpReservationArgs), reservationEntries(req.Inputs)
	err := withNetwork(ctx, fleet.Current(ctx).Host, lifecycle.ParentOf(req.ID), func(network *openNetwork) (err error) {
		updated.Output.EntryOwner, err = network.update(ctx, req.State.change(req.State.token(ctx, req.URN, req.ID), old, want))
		return err
	})
	return updated, explainMissingNetwork(err, req.Inputs.Network)
}

// Delete removes the reservation from both definitions, unless it has another owner too.
func (DhcpReservation) Delete(ctx context.Context, req infer.DeleteRequest[DhcpReservationState]) error {
	c := req.State.change(req.State.token(ctx, req.URN, req.ID), reservationEntries(req.State.DhcpReservationArgs), nil)
	return changeEntries(ctx, fleet.Current(ctx).Host, lifecycle.ParentOf(req.ID), req.State.NetworkName, c)
}
