package resources

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// Update implements infer.CustomResource.
func (Network) Update(
	ctx context.Context, req infer.UpdateRequest[spec.NetworkArgs, NetworkState],
) (infer.UpdateResponse[NetworkState], error) {
	restarts := change.Network(req.State.NetworkArgs, req.Inputs, req.Unknown).Only(change.Restart)
	mayRestart := len(restarts) > 0 && req.State.Active
	if mayRestart {
		warnOfNetworkRestart(ctx, req.Inputs.Name, restarts)
	}
	if req.DryRun {
		return previewNetworkUpdate(req), nil
	}

	var state NetworkState
	h := hostOf(ctx)
	err := withNetwork(ctx, h, req.ID, func(network libvirt.Network, status host.NetworkStatus) error {
		next, err := wantedNetwork(ctx, network, status, req)
		if err != nil {
			return err
		}
		update := networkUpdate{h, network, req.State.NetworkArgs, next, mayRestart}
		if err := update.run(ctx); err != nil {
			return err
		}
		state, err = appliedNetworkState(ctx, h, network, next)
		return err
	})
	if host.IsNotFound(err) {
		err = fmt.Errorf("network %q no longer exists; run `pulumi up --refresh` to create it again", req.State.Name)
	}
	return infer.UpdateResponse[NetworkState]{Output: state}, err
}

// wantedNetwork gives the inputs that the program ignores the values that the network has now.
func wantedNetwork(
	ctx context.Context, network libvirt.Network, status host.NetworkStatus, req infer.UpdateRequest[spec.NetworkArgs, NetworkState],
) (spec.NetworkArgs, error) {
	if len(req.Ignored) == 0 {
		return req.Inputs, nil
	}
	def, err := hostOf(ctx).NetworkDefinition(ctx, network)
	if err != nil {
		return req.Inputs, err
	}
	actual, err := virtxml.ReadNetwork(def, req.State.NetworkArgs)
	actual.Autostart = status.Autostart
	return infer.KeepIgnored(req.Ignored, actual, req.Inputs), err
}

func warnOfNetworkRestart(ctx context.Context, name spec.Name, restarts change.Plan) {
	consequence := "its guests are cut off for a moment, then reconnected"
	if restarts.Has("addresses") {
		consequence += ", and keep their old addresses until they renew their leases"
	}
	infer.GetLogger(ctx).Warningf("%sa change to %s restarts network %q; %s",
		restartRequired, strings.Join(restarts.Inputs(), ", "), name, consequence)
}

// previewNetworkUpdate keeps outputs known where it can, so that dependents show no false changes.
func previewNetworkUpdate(req infer.UpdateRequest[spec.NetworkArgs, NetworkState]) infer.UpdateResponse[NetworkState] {
	next := change.Keep(req.State.NetworkArgs, req.Inputs)
	var unknown field.Paths
	leavesHostBridge := req.State.Mode == spec.NetworkBridged && req.Inputs.Bridge == ""
	if req.Unknown.Touches("bridge") || leavesHostBridge || next.Bridge == "" {
		unknown = append(unknown, "bridge", "bridgeName")
	}
	if req.Unknown.Touches("addresses") {
		unknown = append(unknown, "gateways")
	}
	return infer.UpdateResponse[NetworkState]{Output: networkState(next, next.Bridge, true), Unknown: unknown}
}

// networkUpdate takes one network from the old inputs to the next. Its caller holds the network's lock.
type networkUpdate struct {
	host      *host.Host
	network   libvirt.Network
	old, next spec.NetworkArgs
	// mayRestart is what the preview said. The update never does more.
	mayRestart bool
}

// run saves the new definition before it stops anything, because that is when libvirt checks it.
func (u networkUpdate) run(ctx context.Context) error {
	before, err := u.host.NetworkDefinition(ctx, u.network)
	if err != nil {
		return err
	}
	after, err := virtxml.ApplyNetwork(before, u.old, u.next)
	if err != nil {
		return err
	}
	if _, err := u.host.DefineNetwork(ctx, after); err != nil {
		return err
	}
	if err := u.checkExtra(ctx, before); err != nil {
		return err
	}
	if err := u.activate(ctx); err != nil {
		return u.rollBack(ctx, before, err)
	}
	if lost := virtxml.LostReservations(before, after); len(lost) > 0 {
		infer.GetLogger(ctx).Warningf("removed the DHCP reservations of %s, which are outside the new addresses",
			strings.Join(lost, ", "))
	}
	return u.host.SetNetworkAutostart(ctx, u.network, u.next.Autostart)
}

// activate makes the running network match the next inputs. It plans from what is really running, since an earlier
// update may have stopped halfway.
func (u networkUpdate) activate(ctx context.Context) error {
	status, err := u.host.NetworkStatus(ctx, u.network)
	if err != nil {
		return err
	}
	if !status.Active {
		return startNetwork(ctx, u.host, u.network)
	}
	restarts, err := u.restartsNeeded(ctx)
	if err != nil {
		return err
	}
	if len(restarts) > 0 && u.mayRestart {
		infer.GetLogger(ctx).InfoStatus("restarting the network")
		if err := u.host.StopNetwork(ctx, u.network); err != nil {
			return err
		}
		return startNetwork(ctx, u.host, u.network)
	}
	if u.mayRestart {
		// An earlier run may have been cut off between the restart and this.
		if err := reconnectGuests(ctx, u.host, u.network); err != nil {
			return err
		}
	}
	if len(restarts) > 0 {
		infer.GetLogger(ctx).Warningf("network %q runs with other values of %s; the declared ones are saved for "+
			"its next start, because this update was not planned as a restart",
			u.network.Name, strings.Join(restarts.Inputs(), ", "))
	}
	return editNetworkEntries(ctx, u.host, u.network, libvirt.NetworkUpdateAffectLive,
		func(live *libvirtxml.Network) (*libvirtxml.Network, error) {
			return virtxml.ApplyNetwork(live, u.old, u.next)
		})
}

func (u networkUpdate) restartsNeeded(ctx context.Context) (change.Plan, error) {
	live, err := u.host.LiveNetworkDefinition(ctx, u.network)
	if err != nil {
		return nil, err
	}
	running, err := virtxml.ReadNetwork(live, u.next)
	if err != nil {
		return nil, err
	}
	if !change.Same(u.old.ExtraXML, u.next.ExtraXML) {
		running.ExtraXML = u.old.ExtraXML // Reading finds what a network lacks of a fragment, not what is left of the old one.
	}
	return change.Network(running, u.next, nil).Only(change.Restart), nil
}

// rollBack puts the old definition back, so that a bad edit does not leave guests without their network.
func (u networkUpdate) rollBack(ctx context.Context, before *libvirtxml.Network, cause error) error {
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	_, err := u.host.DefineNetwork(ctx, before)
	if err == nil {
		u.old, u.next = u.next, u.old
		err = u.activate(ctx)
	}
	if err != nil {
		return errors.Join(cause, fmt.Errorf("restore the previous definition: %w", err))
	}
	return fmt.Errorf("%w; the network runs with its previous definition", cause)
}

// startNetwork also reconnects the guests that were running while the network was not.
func startNetwork(ctx context.Context, h *host.Host, network libvirt.Network) error {
	if err := h.StartNetwork(ctx, network); err != nil {
		return err
	}
	return reconnectGuests(ctx, h, network)
}

func reconnectGuests(ctx context.Context, h *host.Host, network libvirt.Network) error {
	// Only this run knows that the guests are loose, so it finishes even after Ctrl-C.
	err := h.ReconnectGuests(context.WithoutCancel(ctx), network)
	if err != nil && !host.IsConnection(err) {
		infer.GetLogger(ctx).Warningf("%v; a guest that was not reconnected has no network until it is restarted",
			err)
		return nil
	}
	return err
}
