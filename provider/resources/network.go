package resources

import (
	"context"
	"fmt"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// Network is a virtual network: a bridge on the host, with optional DHCP, DNS and NAT.
//
// DNS records, DHCP ranges and `autostart` change without interrupting anything. Other edits restart the network and
// reconnect its guests; the preview warns of that. Only a new `name` replaces it. Import it by UUID or by name.
type Network struct{}

// NetworkState is a network's inputs and outputs.
type NetworkState struct {
	spec.NetworkArgs
	Placement
	// The bridge device on the host.
	BridgeName string `pulumi:"bridgeName"`
	// The host's address in each of the subnets, in the order of `addresses`.
	Gateways []string `pulumi:"gateways"`
	// Whether the network is running. After a refresh finds it stopped, the next update starts it.
	Active bool `pulumi:"active"`
}

var _ infer.CustomResource[spec.NetworkArgs, NetworkState] = Network{}

func networkState(args spec.NetworkArgs, bridge string, active bool) NetworkState {
	args.Bridge = bridge
	return NetworkState{NetworkArgs: args, BridgeName: bridge, Gateways: args.Gateways(), Active: active}
}

// Check implements infer.CustomCheck.
func (Network) Check(
	_ context.Context, req infer.CheckRequest[spec.NetworkArgs, NetworkState],
) (infer.CheckResponse[spec.NetworkArgs], error) {
	return infer.CheckResponse[spec.NetworkArgs]{Inputs: req.Inputs, Failures: virtxml.CheckNetworkExtra(req.Inputs, req.Unknown)}, nil
}

// Diff implements infer.CustomResource.
func (Network) Diff(
	_ context.Context, req infer.DiffRequest[spec.NetworkArgs, NetworkState],
) (infer.DiffResponse, error) {
	old, next := req.State.NetworkArgs, req.Inputs
	deleteFirst := change.NetworksCollide(old, next, req.Unknown) || old.Name == next.Name && !req.Autonamed
	diff := diffOf(change.Network(old, next, req.Unknown), deleteFirst)
	diff.HasChanges = !req.State.Active
	return diff, nil
}

// Create implements infer.CustomResource.
func (Network) Create(
	ctx context.Context, req infer.CreateRequest[spec.NetworkArgs],
) (infer.CreateResponse[NetworkState], error) {
	var none infer.CreateResponse[NetworkState]
	h, name := hostOf(ctx), string(req.Inputs.Name)
	if existing, err := h.Network(ctx, name); err == nil {
		return none, fmt.Errorf("%w (%s)", nameTaken("Network", name, host.FormatUUID(existing.UUID)), replaceHint)
	} else if !host.IsNotFound(err) {
		return none, err
	}

	// With a UUID of our own, libvirt cannot redefine a namesake that has just appeared, and cleanup cannot remove it.
	network := libvirt.Network{Name: name, UUID: libvirt.UUID(uuid.New())}
	id := host.FormatUUID(network.UUID)
	if err := intend(ctx, work{Network: &networkWork{UUID: id}}); err != nil {
		return none, err
	}
	state, err := createNetwork(ctx, h, network, req.Inputs)
	return infer.CreateResponse[NetworkState]{ID: id, Output: state}, err
}

type networkWork struct {
	UUID string `json:"uuid"`
}

func (w *networkWork) makes(id string) bool { return id == w.UUID }

func (w *networkWork) undo(ctx context.Context, _ period) error {
	return Network{}.Delete(ctx, infer.DeleteRequest[NetworkState]{ID: w.UUID})
}

func createNetwork(
	ctx context.Context, h *host.Host, network libvirt.Network, args spec.NetworkArgs,
) (NetworkState, error) {
	def, err := virtxml.NewNetwork(args, host.FormatUUID(network.UUID))
	if err != nil {
		return NetworkState{}, err
	}
	if def, err = withGuestEntries(ctx, h, def); err != nil {
		return NetworkState{}, err
	}
	if err := defineAndStartNetwork(ctx, h, network, def); err != nil {
		return NetworkState{}, err
	}
	if err := h.SetNetworkAutostart(ctx, network, args.Autostart); err != nil {
		return NetworkState{}, err
	}
	return appliedNetworkState(ctx, h, network, args)
}

const bridgeNameAttempts = 3

// defineAndStartNetwork has libvirt choose the bridge's name again when it cannot make the device. It gives the same
// virbrN to networks that two processes define at the same moment, and only the first of them can start.
func defineAndStartNetwork(ctx context.Context, h *host.Host, network libvirt.Network, def *libvirtxml.Network) error {
	for attempt := 1; ; attempt++ {
		if _, err := h.DefineNetwork(ctx, def); err != nil {
			return err
		}
		err := startNetwork(ctx, h, network)
		if def.Bridge.Name != "" || attempt == bridgeNameAttempts || !host.HasCode(err, libvirt.ErrSystemError) {
			return err
		}
	}
}

// withGuestEntries gives a new network the entries that domains had on an earlier one of its name. A domain that
// refers to it by name sees no change, so it gets no update in which to add them again.
func withGuestEntries(ctx context.Context, h *host.Host, def *libvirtxml.Network) (*libvirtxml.Network, error) {
	entries, err := h.EntriesOwnedOn(ctx, def.Name)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		with, err := virtxml.WithHostEntries(def, nil, []virtxml.HostEntry{entry})
		if err != nil {
			infer.GetLogger(ctx).Warningf("the reservation of %s was not carried over: %v", entry.MAC, err)
			continue
		}
		def = with
	}
	return def, nil
}

func appliedNetworkState(
	ctx context.Context, h *host.Host, network libvirt.Network, args spec.NetworkArgs,
) (NetworkState, error) {
	def, err := h.NetworkDefinition(ctx, network)
	if err != nil {
		return NetworkState{}, err
	}
	return networkState(args, def.Bridge.Name, true), virtxml.CheckExtraKept(def, args.ExtraXML)
}

// Read implements infer.CustomResource.
func (Network) Read(
	ctx context.Context, req infer.ReadRequest[NetworkState],
) (infer.ReadResponse[NetworkState], error) {
	var found infer.ReadResponse[NetworkState]
	h := hostOf(ctx)
	err := withNetwork(ctx, h, req.ID, func(network libvirt.Network, status host.NetworkStatus) error {
		def, err := h.NetworkDefinition(ctx, network)
		if err != nil {
			return err
		}
		var args spec.NetworkArgs
		if req.State == nil {
			args, err = virtxml.ImportNetwork(def)
		} else {
			args, err = virtxml.ReadNetwork(def, req.State.NetworkArgs)
		}
		args.Autostart = status.Autostart
		found.ID, found.State = host.FormatUUID(network.UUID), networkState(args, args.Bridge, status.Active)
		return err
	})
	if host.IsNotFound(err) {
		return infer.ReadResponse[NetworkState]{}, nil
	}
	return found, err
}

// Delete implements infer.CustomResource.
func (Network) Delete(ctx context.Context, req infer.DeleteRequest[NetworkState]) error {
	h := hostOf(ctx)
	err := withNetwork(ctx, h, req.ID, func(network libvirt.Network, _ host.NetworkStatus) error {
		return h.RemoveNetwork(ctx, network)
	})
	return unlessGone(err)
}
