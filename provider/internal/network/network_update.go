package network

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// Update edits the network live where it can, and otherwise restarts it and reconnects its guests.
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
	h := fleet.Current(ctx).Host
	err := withNetwork(ctx, h, req.ID, func(network *openNetwork) error {
		update := &networkUpdate{network: network, old: req.State.NetworkArgs, inputs: req.Inputs, mayRestart: mayRestart}
		if err := update.run(ctx); err != nil {
			return err
		}
		warnOfDrift(ctx, "network", network.Name, change.Between(update.next, infer.KeepIgnored(req.Ignored, update.next, req.Inputs), nil))
		var err error
		state, err = appliedNetworkState(ctx, network.Network, update.next)
		return err
	})
	if host.IsNotFound(err) {
		err = lifecycle.NoLongerExists("network", req.State.Name)
	}
	return infer.UpdateResponse[NetworkState]{Output: state}, err
}

// warnOfDrift reports the differences from the program that an update has found and left.
func warnOfDrift(ctx context.Context, kind, name string, drift change.Plan) {
	if len(drift) > 0 {
		infer.GetLogger(ctx).Warningf("something else has changed %s of %s %q; this update leaves that as it is, and the next "+
			"preview shows it", strings.Join(drift.Inputs(), ", "), kind, name)
	}
}

func warnOfNetworkRestart(ctx context.Context, name spec.Name, restarts change.Plan) {
	consequence := "its guests are cut off for a moment, then reconnected"
	if restarts.Has("addresses") {
		consequence += ", and keep their old addresses until they renew their leases"
	}
	infer.GetLogger(ctx).Warningf("%sa change to %s restarts network %q; %s",
		lifecycle.RestartRequired, strings.Join(restarts.Inputs(), ", "), name, consequence)
}

// previewNetworkUpdate predicts the outputs. It keeps them known where it can, so that dependents show no false
// changes.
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

// networkUpdate makes the changes that lead from the old inputs to the program's, and no others. Its caller holds the
// network's lock.
type networkUpdate struct {
	network     *openNetwork
	old, inputs spec.NetworkArgs
	// actual is what the saved definition stood for before the update, and next is that with the changes.
	actual, next spec.NetworkArgs
	// mayRestart is what the preview said. The update never does more.
	mayRestart bool
}

func (u *networkUpdate) run(ctx context.Context) (err error) {
	if u.actual, err = virtxml.ReadNetwork(u.network.saved, u.old); err != nil {
		return err
	}
	u.actual.Autostart = u.network.status.Autostart
	if u.next, err = change.RebaseNetwork(u.old, u.actual, u.inputs); err != nil {
		return err
	}
	// DNS names need a DNS server, so they go before it does, and come after it.
	steps := []func(context.Context) error{u.changeDefinition, u.changeNames}
	if !field.OrDefaults(u.next.DNS).Enabled || len(u.next.Addresses) == 0 {
		slices.Reverse(steps)
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if u.next.Autostart == u.actual.Autostart {
		return nil
	}
	return u.network.SetAutostart(ctx, u.next.Autostart)
}

// changeNames edits dns.hosts, whose names may have other owners too.
func (u *networkUpdate) changeNames(ctx context.Context) error {
	if !change.Between(u.old, u.inputs, nil).Has("dns.hosts") {
		return nil
	}
	if err := u.network.read(ctx); err != nil {
		return err
	}
	had, want := virtxml.DNSHostEntries(field.OrDefaults(u.old.DNS).Hosts), virtxml.DNSHostEntries(field.OrDefaults(u.inputs.DNS).Hosts)
	if _, err := u.network.update(ctx, EntryChange{Owner: theNetwork, Had: had, Inherited: had, Want: want, Shares: true}); err != nil {
		return err
	}
	return u.network.read(ctx)
}

// changeDefinition makes all other changes.
func (u *networkUpdate) changeDefinition(ctx context.Context) error {
	after, err := virtxml.EditNetwork(u.network.saved, u.actual, u.next)
	if err != nil {
		return err
	}
	original, err := u.network.SavedXML(ctx)
	if err != nil {
		return err
	}
	return retryBridgeName(after, func() error { return u.saveAndActivate(ctx, original, after) })
}

// saveAndActivate saves a definition and then applies it, or goes back to the original. libvirt checks a definition when it
// is saved, so a bad one stops nothing.
func (u *networkUpdate) saveAndActivate(ctx context.Context, original string, after *libvirtxml.Network) error {
	failure := u.save(ctx, after)
	cleanup, cancel := lifecycle.CleanupContext(ctx)
	defer cancel()
	saved, err := u.network.SavedXML(cleanup)
	if err != nil {
		return cmp.Or(failure, err)
	}
	if failure != nil {
		return errors.Join(failure, u.restore(ctx, saved, original))
	}
	if err := u.activate(ctx); err != nil {
		return u.rollBack(ctx, saved, original, err)
	}
	if lost := virtxml.LostReservations(u.network.saved, after); len(lost) > 0 {
		infer.GetLogger(ctx).Warningf("removed the DHCP reservations of %s, which are outside the new addresses", strings.Join(lost, ", "))
	}
	return nil
}

// save writes the changes to the saved definition, with targeted calls if they suffice, and checks that libvirt kept them.
func (u *networkUpdate) save(ctx context.Context, after *libvirtxml.Network) (err error) {
	changes := change.Between(u.actual, u.next, nil).Without("autostart", "dns.hosts")
	switch {
	case changes.Effect() == change.Restart || !u.network.status.Persistent:
		err = u.patch(ctx, after)
	case len(changes) > 0:
		err = editEntries(ctx, u.network.Network, host.InSaved, u.network.saved, after)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	saved, err := u.network.Saved(ctx)
	if err != nil {
		return err
	}
	return virtxml.CheckNetworkKept(saved, u.next, changes)
}

// patch redefines the network. It compares after with an edit that changes no input, so that whatever every edit
// respells or drops stays as it was.
func (u *networkUpdate) patch(ctx context.Context, after *libvirtxml.Network) error {
	unchanged, err := virtxml.EditNetwork(u.network.saved, u.actual, u.actual)
	if err != nil {
		return err
	}
	from, fromErr := unchanged.Marshal()
	to, toErr := after.Marshal()
	if err := cmp.Or(fromErr, toErr); err != nil {
		return fmt.Errorf("write network %q: %w", u.network.Name, err)
	}
	return u.network.Patch(ctx, from, to)
}

// restore takes back what was saved.
func (u *networkUpdate) restore(ctx context.Context, saved, original string) error {
	if saved == original {
		return nil
	}
	ctx, cancel := lifecycle.CleanupContext(ctx)
	defer cancel()
	return u.network.Patch(ctx, saved, original)
}

// activate makes the running network match the next inputs. It plans from what is really running, since an earlier
// update may have stopped halfway.
func (u *networkUpdate) activate(ctx context.Context) error {
	network := u.network.Network
	status, err := network.Status(ctx)
	if err != nil {
		return err
	}
	if !status.Active {
		return startNetwork(ctx, network)
	}
	live, err := network.Live(ctx)
	if err != nil {
		return err
	}
	restarts, err := u.restartsNeeded(live)
	if err != nil {
		return err
	}
	if len(restarts) > 0 && u.mayRestart {
		return restartNetwork(ctx, network)
	}
	if u.mayRestart {
		// An earlier run may have been cut off between the restart and this.
		if err := reconnectGuests(ctx, network); err != nil {
			return err
		}
	}
	if len(restarts) > 0 {
		infer.GetLogger(ctx).Warningf("network %q runs with other values of %s; the saved ones wait for "+
			"its next start, because this update was not planned as a restart", network.Name, strings.Join(restarts.Inputs(), ", "))
	}
	return u.editLive(ctx, live)
}

// editLive gives the running network the changes to its ranges and records. It keeps those that only it has.
func (u *networkUpdate) editLive(ctx context.Context, live *libvirtxml.Network) error {
	running, err := virtxml.ReadNetwork(live, u.old)
	if err != nil {
		return err
	}
	next, _ := change.RebaseNetwork(u.old, running, u.inputs) // Only lists that need a restart can conflict.
	want, err := virtxml.EditNetwork(live, running, next)
	if err != nil {
		return err
	}
	return editEntries(ctx, u.network.Network, host.InLive, live, want)
}

// restartsNeeded lists the changes that the running network lacks and cannot take live.
func (u *networkUpdate) restartsNeeded(live *libvirtxml.Network) (change.Plan, error) {
	running, err := virtxml.ReadNetwork(live, u.next)
	if err != nil {
		return nil, err
	}
	if !change.Same(u.old.ExtraXML, u.inputs.ExtraXML) {
		running.ExtraXML = u.old.ExtraXML // Reading finds what a network lacks of a fragment, not what is left of the old one.
	}
	return change.Network(running, u.next, nil).Only(change.Restart), nil
}

// rollBack puts the old definition back, so that a bad edit does not leave guests without their network.
func (u *networkUpdate) rollBack(ctx context.Context, saved, original string, cause error) error {
	err := u.restore(ctx, saved, original)
	if err == nil {
		ctx, cancel := lifecycle.CleanupContext(ctx)
		defer cancel()
		back := networkUpdate{network: u.network, old: u.inputs, inputs: u.old, next: u.actual, mayRestart: u.mayRestart}
		err = back.activate(ctx)
	}
	if err != nil && err.Error() == cause.Error() {
		return cause // The edit was not to blame.
	}
	if err != nil {
		return errors.Join(cause, fmt.Errorf("restore the previous definition: %w", err))
	}
	return fmt.Errorf("%w; the network runs with its previous definition", cause)
}

// restartNetwork stops a network and starts it. It leaves alone one whose new bridge could not be made.
func restartNetwork(ctx context.Context, network host.Network) error {
	if err := requireFreeBridge(ctx, network); err != nil {
		return err
	}
	infer.GetLogger(ctx).InfoStatus("restarting the network")
	if err := network.Stop(ctx); err != nil {
		return err
	}
	return startNetwork(ctx, network)
}

// startNetwork starts a network, and reconnects the guests that were running while it was not.
func startNetwork(ctx context.Context, network host.Network) error {
	if err := requireFreeBridge(ctx, network); err != nil {
		return err
	}
	err := network.Start(ctx)
	if network.Host().IsSession() && host.HasCode(err, host.CodeSystemError) {
		return fmt.Errorf("%w; a session daemon may not make a bridge, so %s", err, sessionFix)
	}
	if err != nil {
		return err
	}
	return reconnectGuests(ctx, network)
}

func reconnectGuests(ctx context.Context, network host.Network) error {
	// Only this run knows that the guests are loose, so it finishes even after Ctrl-C.
	err := network.ReconnectGuests(context.WithoutCancel(ctx))
	if err != nil && !host.IsConnection(err) {
		infer.GetLogger(ctx).Warningf("%v; a guest that was not reconnected has no network until it is restarted",
			err)
		return nil
	}
	return err
}
