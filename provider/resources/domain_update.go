package resources

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// Update plans again from the real domain, because an earlier run may have stopped halfway. It edits the saved
// definition in place and never undefines, so the UUID, MACs, PCI addresses and other tools' XML all survive.
func (Domain) Update(
	ctx context.Context, req infer.UpdateRequest[spec.DomainArgs, DomainState],
) (infer.UpdateResponse[DomainState], error) {
	forecast := forecastDomain(ctx, req.State, req.Inputs, req.Unknown)
	if req.Ignored.Covers("running") {
		forecast.plan = forecast.plan.Without("running") // or a paused guest would be woken
	}
	forecast.warnOfLostState(ctx, req.Unknown)
	if err := forecast.announce(ctx); err != nil || req.DryRun {
		return forecast.preview(req.Unknown), err
	}
	if !forecast.restarts() && !req.State.Unfinished || req.Inputs.RestartGroup == "" {
		return updateDomain(ctx, req, forecast)
	}
	turn, err := awaitTurn(ctx, req.Inputs.RestartGroup, groupMember{string(req.State.Name), forecast.restarts(), req.State.Unfinished})
	if err != nil {
		return infer.UpdateResponse[DomainState]{}, err
	}
	updated, err := updateDomain(ctx, req, forecast)
	turn.end(err, updated.Output.Unfinished)
	return updated, err
}

// domainUpdate takes a domain from what it is to what is wanted, within what the forecast allows.
type domainUpdate struct {
	*domainView
	forecast domainForecast
	want     spec.DomainArgs // with every target and MAC
	plan     change.Plan     // from the real saved definition
	before   domainView
	started  bool
	defined  bool            // whether libvirt has the new definition
	lagging  []spec.MAC      // the interfaces that the running VM takes only at its next boot
	seen     addressSighting // by the last wait
}

func updateDomain(
	ctx context.Context, req infer.UpdateRequest[spec.DomainArgs, DomainState], forecast domainForecast,
) (updated infer.UpdateResponse[DomainState], _ error) {
	domain, err := findManagedDomain(ctx, req.ID, req.State.Name)
	if err != nil {
		return updated, err
	}
	unlock, err := domain.Lock(ctx)
	if err != nil {
		return updated, err
	}
	defer unlock()
	vm, err := viewDomain(ctx, domain, req.State.DomainArgs, false)
	if err != nil {
		return updated, err
	}
	u := &domainUpdate{domainView: vm, forecast: forecast, before: *vm}
	inputs := infer.KeepIgnored(req.Ignored, vm.args, req.Inputs)
	if req.Ignored.Covers("running") && vm.record.Unfinished {
		inputs.Running = true // It was an update that stopped it, and that still owes the start.
	}
	edit, err := u.draft(ctx, inputs)
	if err != nil {
		return updated, err
	}
	err = u.carryOut(ctx, edit)
	if !u.defined {
		u.want.ExtraXML = u.before.args.ExtraXML // Only the state knows which elements a later update must take away.
	}
	updated.Output, err = vm.finalState(ctx, u.want, u.withKeptAddresses(), err)
	return updated, err
}

// draft works out the new definition, and changes nothing.
func (u *domainUpdate) draft(ctx context.Context, inputs spec.DomainArgs) (_ *virtxml.DomainEdit, err error) {
	u.plan, u.want = change.Domain(u.args, inputs, nil)
	if u.plan.Has("machine") {
		if err := checkMachine(ctx, u.want); err != nil {
			return nil, err
		}
	}
	edit := newDomainEdit(ctx)
	edit.Record, edit.Instance = u.record, u.instance
	if edit.Def, err = virtxml.CloneDomain(u.saved); err != nil {
		return nil, err
	}
	if u.want, err = edit.Update(u.args, u.want, u.plan); err != nil {
		return nil, err
	}
	edit.Record.Entries, err = plannedEntries(ctx, edit.Def, u.want, u.record.Entries)
	edit.Record.Unfinished = u.want.Running && (u.record.Unfinished || u.forecast.starts())
	return edit, err
}

func (u *domainUpdate) carryOut(ctx context.Context, edit *virtxml.DomainEdit) (err error) {
	if err := u.save(ctx, edit); err != nil {
		return err
	}
	switch {
	case !u.want.Running && u.power.On() && !u.forecast.plan.Has("running"):
		infer.GetLogger(ctx).Warningf("domain %q was started outside Pulumi, and this edit does not stop it; "+
			"the next update will, unless running is set to true", u.Name)
	case !u.want.Running:
		return u.shutDown(ctx, u.want.ShutdownTimeout, true)
	case !u.power.On() && !u.record.Unfinished:
		infer.GetLogger(ctx).Warningf("domain %q was stopped outside Pulumi, and this edit does not start it; "+
			"the next update will, unless running is set to false", u.Name)
		return nil
	}
	if err := u.powerOn(ctx); err != nil {
		return err
	}
	if err := u.updateInstance(ctx); err != nil {
		return err
	}
	if u.record.Unfinished || u.plan.Has("interfaces", "waitFor") || u.forecast.plan.Has("interfaces", "waitFor") {
		u.seen, err = u.finishStart(ctx, u.awaitable())
	}
	return err
}

// awaitable is want without the waits for leases that cannot come before the next boot.
func (u *domainUpdate) awaitable() spec.DomainArgs {
	args := u.want
	args.Interfaces = slices.Clone(args.Interfaces)
	for i, nic := range args.Interfaces {
		if slices.Contains(u.lagging, nic.MAC) {
			args.Interfaces[i].WaitForLease, args.Interfaces[i].Hostname = false, ""
		}
	}
	return args
}

// save writes the new definition, which is also libvirt's check of it, before anything is stopped or unplugged.
// Each step is recorded before it is taken, so that the next run can finish one that is cut off.
func (u *domainUpdate) save(ctx context.Context, edit *virtxml.DomainEdit) error {
	if err := u.setPending(ctx, edit.Record, u.instanceRecord.PendingInputs().After(u.plan, u.args, u.want)); err != nil {
		return err
	}
	if err := u.defineWithExtra(ctx, edit); err != nil {
		return errors.Join(err, u.setPending(ctx, u.record, u.before.instanceRecord.PendingInputs()))
	}
	if u.plan.Has("autostart") {
		return u.SetAutostart(ctx, u.want.Autostart)
	}
	return nil
}

// define saves a definition, and gives its networks the entries that the record lists.
func (vm *domainView) define(ctx context.Context, def *libvirtxml.Domain, record virtxml.Record) (err error) {
	owned, wanted := vm.record.Entries, record.Entries
	record.Entries = entriesOfEither(owned, wanted)
	if err := record.WriteTo(def); err != nil {
		return err
	}
	if _, err := hostOf(ctx).DefineDomain(ctx, def); err != nil {
		return err
	}
	vm.record = record
	if vm.saved, err = vm.Saved(ctx); err != nil {
		return err
	}
	return vm.setEntries(ctx, wanted)
}

// setPending writes the instance's copy of a record.
func (vm *domainView) setPending(ctx context.Context, record virtxml.Record, pending change.Pending) error {
	if vm.instance == nil {
		return nil
	}
	vm.instanceRecord = record.ForInstance(vm.instanceRecord, vm.instance, pending)
	if vm.power != spec.ShutOff {
		return vm.SetRecord(ctx, vm.instanceRecord, libvirt.DomainAffectLive)
	}
	if err := vm.instanceRecord.WriteTo(vm.instance); err != nil {
		return err
	}
	return vm.RedefineManagedSave(ctx, vm.instance)
}

func (u *domainUpdate) powerOn(ctx context.Context) error {
	var err error
	switch {
	case !u.power.On():
		u.started = true
		err = u.start(ctx)
	case u.power.Asleep() && u.forecast.plan.Has("running"):
		err = u.Wake(ctx, u.power)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	return u.viewInstance(ctx)
}

// updateInstance brings the running VM up to its saved definition: live as far as it can, and by a restart only if
// the forecast announced one.
func (u *domainUpdate) updateInstance(ctx context.Context) error {
	if u.plan.Has("description") || u.instance.Description != u.saved.Description {
		if err := u.SetLiveDescription(ctx, u.want.Description); err != nil {
			return err
		}
	}
	plug := u.planPlugging()
	if !u.forecast.restarts() || len(plug.pending) == 0 {
		if err := plug.run(ctx); err != nil {
			return err
		}
	}
	if len(plug.pending) == 0 {
		return nil
	}
	if u.forecast.restarts() {
		return u.restart(ctx)
	}
	u.lagging = plug.laggingInterfaces()
	if u.forecast.policy == spec.RestartIfNeeded || plug.refused {
		infer.GetLogger(ctx).Warningf("the change to %s is saved for the next boot of domain %q, which is not "+
			"restarted because the preview announced no restart", strings.Join(plug.pending.Inputs(), ", "), u.Name)
	}
	return nil
}

func (u *domainUpdate) restart(ctx context.Context) error {
	if err := u.setUnfinished(ctx, true); err != nil {
		return err
	}
	if err := u.shutDown(ctx, u.want.ShutdownTimeout, u.want.ForceStop); err != nil {
		return err
	}
	u.started = true
	err := u.start(ctx)
	if !host.IsRefusal(err) {
		return err
	}
	if restoreErr := u.restore(context.WithoutCancel(ctx)); restoreErr != nil {
		return fmt.Errorf("%w; and the old definition could not be started either: %w", err, restoreErr)
	}
	// The caller may hand the turn to the next VM of a group, or return an address, so the old guest must be back.
	var readyErr error
	u.seen, readyErr = u.finishStart(ctx, u.before.args)
	return errors.Join(fmt.Errorf("%w; the VM runs again with its old definition", err), readyErr)
}

// restore starts the definition that last ran. The one that was saved then may hold deferred changes, which never did.
func (u *domainUpdate) restore(ctx context.Context) error {
	def, record := u.before.saved, u.before.record
	if len(u.before.instanceRecord.Pending) > 0 {
		ran := u.before.instanceRecord
		def, record.Disks, record.Interfaces = u.before.instance, ran.Disks, ran.Interfaces
		record.Devices, record.SharedMemory = ran.Devices, ran.SharedMemory
	}
	record.Unfinished, u.defined = true, false
	if u.plan.Has("cloudInit") && u.before.args.CloudInit != "" {
		// The engine may have deleted the old seed already, and the guest is better off without one than off.
		if _, err := hostOf(ctx).Volume(ctx, u.before.args.CloudInit); host.IsNotFound(err) {
			virtxml.RemoveSeed(def, &record)
		}
	}
	if u.plan.Has("ignition") && u.before.args.Ignition != "" {
		if _, err := hostOf(ctx).Volume(ctx, u.before.args.Ignition); host.IsNotFound(err) {
			virtxml.RemoveIgnition(def)
		}
	}
	if err := u.define(ctx, def, record); err != nil {
		return err
	}
	return u.start(ctx)
}

// withKeptAddresses makes good on the preview, which kept the addresses of undisturbed interfaces known. Only a guest
// that was started again, and then waited for or seen with other ones, overrides that.
func (u *domainUpdate) withKeptAddresses() addressSighting {
	old := u.forecast.state
	seen := u.seen.ordered(u.want.Interfaces)
	for i, nic := range u.want.Interfaces {
		looked := u.started && (nic.WaitsForAddress() || len(seen.statuses[i].Addresses) > 0)
		if !u.forecast.disturbs(nic) && !looked {
			seen.statuses[i] = old.statusOf(nic.MAC)
		}
	}
	if !u.started {
		seen.instance = old.Instance
	}
	return seen
}
