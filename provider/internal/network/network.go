// Package network holds the resources of virtual networks: Network, NetworkFilter, DhcpReservation and DnsRecord.
package network

import (
	"context"
	"maps"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/extraxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// Network is a virtual network: a bridge on the host, with optional DHCP, DNS and NAT.
//
// DNS records, DHCP ranges and `autostart` change without interrupting anything. Other edits restart the network and
// reconnect its guests; the preview warns of that. Only a new `name` replaces it, and it cannot be deleted under a
// running guest. Import it by UUID or by name.
type Network struct{}

// NetworkState is a network's inputs and outputs.
type NetworkState struct {
	spec.NetworkArgs
	lifecycle.Stamp
	// The bridge device on the host.
	BridgeName string `pulumi:"bridgeName"`
	// The host's address in each of the subnets, in the order of `addresses`.
	Gateways []string `pulumi:"gateways"`
	// Whether the network is running. After a refresh finds it stopped, the next update starts it.
	Active bool `pulumi:"active"`
}

// WorkKinds lists what this package's creations write to the journal.
func WorkKinds() lifecycle.Registry {
	return lifecycle.Registry{&networkWork{}, &filterWork{}, &entriesWork{}}
}

func networkState(args spec.NetworkArgs, bridge string, active bool) NetworkState {
	args.Bridge = bridge
	return NetworkState{NetworkArgs: args, BridgeName: bridge, Gateways: args.Gateways(), Active: active}
}

// Check refuses an extraXml that is malformed or contradicts the inputs.
func (Network) Check(
	_ context.Context, req infer.CheckRequest[spec.NetworkArgs, NetworkState],
) (infer.CheckResponse[spec.NetworkArgs], error) {
	return infer.CheckResponse[spec.NetworkArgs]{Inputs: req.Inputs, Failures: virtxml.CheckNetworkExtra(req.Inputs, req.Unknown)}, nil
}

// Diff plans the changes, and asks for an update of a stopped network. A replacement deletes first if the two could not
// run side by side.
func (Network) Diff(
	_ context.Context, req infer.DiffRequest[spec.NetworkArgs, NetworkState],
) (infer.DiffResponse, error) {
	old, next := req.State.NetworkArgs, req.Inputs
	deleteFirst := change.NetworksCollide(old, next, req.Unknown) || (old.Name == next.Name && !req.Autonamed)
	diff := lifecycle.DiffOf(change.Network(old, next, req.Unknown), deleteFirst)
	diff.HasChanges = !req.State.Active
	return diff, nil
}

// Create defines and starts the network.
func (Network) Create(
	ctx context.Context, req infer.CreateRequest[spec.NetworkArgs],
) (infer.CreateResponse[NetworkState], error) {
	var none infer.CreateResponse[NetworkState]
	creation := lifecycle.CreationFrom(ctx)
	h, name := creation.Host(), string(req.Inputs.Name)
	if existing, err := h.Network(ctx, name); err == nil {
		return none, lifecycle.WithReplaceHint(lifecycle.NameTaken("Network", name, existing.ID()))
	} else if !host.IsNotFound(err) {
		return none, err
	}

	// With a UUID of our own, libvirt cannot redefine a namesake that has just appeared, and cleanup cannot remove it.
	id := lifecycle.NewMarkedUUID()
	if err := creation.RecordIntent(ctx, &networkWork{UUIDWork: lifecycle.UUIDWork{UUID: id}, Name: name}); err != nil {
		return none, err
	}
	state, err := createNetwork(ctx, h, id, req.Inputs)
	return infer.CreateResponse[NetworkState]{ID: id, Output: state}, err
}

// networkWork is a network that is being created.
type networkWork struct {
	lifecycle.UUIDWork
	// Name is the key of its note. An earlier release's work has none.
	Name string `json:"name,omitempty"`
}

func (*networkWork) Kind() string { return "network" }

func (w *networkWork) Undo(ctx context.Context, h *host.Host) error {
	return deleteNetwork(ctx, h, w.UUID, w.Name, func(*openNetwork) error { return nil })
}

func createNetwork(ctx context.Context, h *host.Host, id string, args spec.NetworkArgs) (NetworkState, error) {
	def, err := virtxml.NewNetwork(args, id)
	if err != nil {
		return NetworkState{}, err
	}
	// A domain that refers to an earlier network of this name sees no change, so it gets no update in which to add its
	// entries again.
	recorded, err := recordedEntries(ctx, h, def.Name)
	if err != nil {
		return NetworkState{}, err
	}
	def, carried := withGuestEntries(ctx, def, recorded)
	network, err := defineAndStartNetwork(ctx, h, def)
	if err != nil {
		return NetworkState{}, err
	}
	if err := noteCarriedEntries(ctx, network, carried); err != nil {
		return NetworkState{}, err
	}
	if err := network.SetAutostart(ctx, args.Autostart); err != nil {
		return NetworkState{}, err
	}
	return appliedNetworkState(ctx, network, args)
}

func defineAndStartNetwork(ctx context.Context, h *host.Host, def *libvirtxml.Network) (network host.Network, _ error) {
	err := retryBridgeName(def, func() (err error) {
		if network, err = h.DefineNetwork(ctx, def); err != nil {
			return err
		}
		return startNetwork(ctx, network)
	})
	return network, err
}

// withGuestEntries gives a new network those of the domains' entries that it can hold, and returns their owners.
func withGuestEntries(ctx context.Context, def *libvirtxml.Network, recorded []domainEntry) (*libvirtxml.Network, ownerships) {
	declared, carried := def, ownerships{}
	for _, entry := range recorded {
		with, err := virtxml.WithHostEntries(def, nil, []virtxml.HostEntry{entry.HostEntry()})
		if err != nil {
			infer.GetLogger(ctx).Warningf("the reservation of %s was not carried over: %v", entry.MAC, err)
			continue
		}
		def = with
		for _, part := range entry.HostEntry().Parts() {
			carried.add(part, entry.owner)
			if virtxml.HasPart(declared, part) {
				carried.add(part, theNetwork)
			}
		}
	}
	return def, carried
}

func noteCarriedEntries(ctx context.Context, network host.Network, carried ownerships) error {
	if len(carried) == 0 {
		return nil
	}
	return withNetwork(ctx, network.Host(), network.ID(), func(n *openNetwork) error {
		maps.Copy(carried, n.note.Parts)
		return n.writeNote(ctx, carried, nil)
	})
}

// appliedNetworkState reads back the bridge that libvirt chose, and checks that it kept the extraXml.
func appliedNetworkState(ctx context.Context, network host.Network, args spec.NetworkArgs) (NetworkState, error) {
	def, err := network.Saved(ctx)
	if err != nil {
		return NetworkState{}, err
	}
	return networkState(args, def.Bridge.Name, true), extraxml.CheckKept(def, args.ExtraXML)
}

// Read finds the network by UUID or, for an import, by name.
func (Network) Read(
	ctx context.Context, req infer.ReadRequest[NetworkState],
) (infer.ReadResponse[NetworkState], error) {
	network, err := fleet.Current(ctx).Network(ctx, req.ID)
	var state NetworkState
	if err == nil {
		state, err = readNetworkState(ctx, network, req.State)
	}
	if err != nil {
		return infer.ReadResponse[NetworkState]{}, host.IgnoreNotFound(err)
	}
	return infer.ReadResponse[NetworkState]{ID: network.ID(), State: state}, nil
}

// BearsMark reports whether the UUID is one that Create has chosen.
func (Network) BearsMark(id string, _ NetworkState) bool { return lifecycle.IsMarkedUUID(id) }

func readNetworkState(ctx context.Context, network host.Network, known *NetworkState) (NetworkState, error) {
	status, err := network.Status(ctx)
	if err != nil {
		return NetworkState{}, err
	}
	names := virtxml.DNSHostEntries(field.OrDefaults(field.OrDefaults(known).DNS).Hosts)
	def, err := SavedWith(ctx, network.Host(), network.ID(), names)
	if err != nil {
		return NetworkState{}, err
	}
	var args spec.NetworkArgs
	if known == nil {
		args, err = virtxml.ImportNetwork(def)
	} else {
		args, err = virtxml.ReadNetwork(def, known.NetworkArgs)
	}
	args.Autostart = status.Autostart
	return networkState(args, args.Bridge, status.Active), err
}
