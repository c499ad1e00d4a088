package resources

import (
	"context"
	"fmt"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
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
	Placement

	// Whether both the running network and its saved definition have the reservation. After a refresh finds it in only
	// one of them, the next update adds it to the other.
	Applied bool `pulumi:"applied"`

	NetworkName string `pulumi:"__networkName,optional"`
}

func reservationEntries(args spec.DhcpReservationArgs) []virtxml.HostEntry {
	return []virtxml.HostEntry{{MAC: string(args.MAC), IP: string(args.IP), Hostname: string(args.Hostname), Reserved: true, DHCPOnly: true}}
}

// Diff implements infer.CustomResource.
func (DhcpReservation) Diff(
	_ context.Context, req infer.DiffRequest[spec.DhcpReservationArgs, DhcpReservationState],
) (infer.DiffResponse, error) {
	plan := change.Between(req.State.DhcpReservationArgs, req.Inputs, req.Unknown)
	diff := diffOfChild(plan, "network", req.Inputs.Network, req.ID, req.State.NetworkName)
	diff.HasChanges = !req.State.Applied
	return diff, nil
}

// Create refuses even an identical entry, which it would otherwise come to delete from under its owner.
func (DhcpReservation) Create(
	ctx context.Context, req infer.CreateRequest[spec.DhcpReservationArgs],
) (infer.CreateResponse[DhcpReservationState], error) {
	var created infer.CreateResponse[DhcpReservationState]
	want := reservationEntries(req.Inputs)
	err := withEntryNetwork(ctx, req.Inputs.Network, func(network entryNetwork) error {
		created.ID = network.entryID(req.Inputs.IP)
		created.Output = DhcpReservationState{DhcpReservationArgs: req.Inputs, Applied: true, NetworkName: network.Name}
		for _, def := range network.definitions {
			if held, found := virtxml.ReservationAt(def, want[0].IP); found && want[0].SameGuest(held) {
				return fmt.Errorf("ip: network %q already has this reservation; remove it there, or adopt it with "+
					"`pulumi import libvirt-native:index:DhcpReservation RESOURCE_NAME %s`", network.Name, created.ID)
			}
		}
		return network.change(ctx, nil, want)
	})
	return created, explainMissingNetwork(err, req.Inputs.Network)
}

// Read reports an address that is now reserved for another guest as deleted: that entry is someone else's.
func (DhcpReservation) Read(
	ctx context.Context, req infer.ReadRequest[DhcpReservationState],
) (infer.ReadResponse[DhcpReservationState], error) {
	var read infer.ReadResponse[DhcpReservationState]
	name, ip, err := splitEntryID("DhcpReservation", req.ID)
	if err != nil {
		return read, err
	}
	err = withEntryNetwork(ctx, name, func(network entryNetwork) error {
		for _, def := range network.definitions {
			held, found := virtxml.ReservationAt(def, string(ip))
			args := spec.DhcpReservationArgs{Network: network.Name, IP: ip}
			if req.State != nil {
				args.Network = req.State.Network
				found = found && reservationEntries(req.State.DhcpReservationArgs)[0].SameGuest(held)
			}
			if !found {
				continue
			}
			if ip.Addr().Is4() && held.MAC == "" || ip.Addr().Is6() && held.Hostname == "" {
				return fmt.Errorf("the reservation of %s cannot be imported, since it names its guest neither by MAC (IPv4) "+
					"nor by host name (IPv6)", ip)
			}
			args.MAC, args.Hostname = spec.MAC(strings.ToLower(held.MAC)), spec.Hostname(held.Hostname)
			read.ID = network.entryID(ip)
			read.State = DhcpReservationState{DhcpReservationArgs: args, Applied: network.holds(reservationEntries(args)), NetworkName: network.Name}
			break
		}
		return nil
	})
	return read, unlessGone(err)
}

// Update implements infer.CustomResource.
func (DhcpReservation) Update(
	ctx context.Context, req infer.UpdateRequest[spec.DhcpReservationArgs, DhcpReservationState],
) (infer.UpdateResponse[DhcpReservationState], error) {
	updated := infer.UpdateResponse[DhcpReservationState]{Output: req.State}
	updated.Output.DhcpReservationArgs, updated.Output.Applied = req.Inputs, true
	if req.DryRun {
		return updated, nil
	}
	err := withEntryNetwork(ctx, parentOf(req.ID), func(network entryNetwork) error {
		return network.change(ctx, reservationEntries(req.State.DhcpReservationArgs), reservationEntries(req.Inputs))
	})
	return updated, explainMissingNetwork(err, req.Inputs.Network)
}

// Delete implements infer.CustomResource.
func (DhcpReservation) Delete(ctx context.Context, req infer.DeleteRequest[DhcpReservationState]) error {
	return syncHostEntries(ctx, hostOf(ctx), parentOf(req.ID), reservationEntries(req.State.DhcpReservationArgs), nil)
}
