package domain

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// Update moves the domain if its host changes, edits the saved definition in place, and then brings the running VM up to it. It
// never defines the domain anew, so the UUID, MACs, PCI addresses and other tools' XML all survive.
func (Domain) Update(
	ctx context.Context, req infer.UpdateRequest[spec.DomainArgs, DomainState],
) (infer.UpdateResponse[DomainState], error) {
	plan := planFor(fleet.From(ctx), req)
	plan.warnOfLostState(ctx, req.Unknown)
	warning, err := plan.restartNotice()
	if err != nil {
		return infer.UpdateResponse[DomainState]{}, err
	}
	for _, notice := range append(plan.moveNotices(req.Unknown), warning) {
		if notice != "" {
			infer.GetLogger(ctx).Warningf("%s", notice)
		}
	}
	if req.DryRun {
		return plan.preview(req.Unknown), nil
	}
	disturbs := plan.restarts() || plan.moves()
	if req.Inputs.RestartGroup == "" || (!disturbs && !req.State.Unfinished) {
		return updateOnItsHost(ctx, req, plan)
	}
	member := groupMember{name: string(req.State.Name), restarts: disturbs, unready: req.State.Unfinished}
	turn, err := awaitTurn(ctx, req.Inputs.RestartGroup, member)
	if err != nil {
		return infer.UpdateResponse[DomainState]{}, err
	}
	updated, err := updateOnItsHost(ctx, req, plan)
	turn.end(err, updated.Output.Unfinished)
	return updated, err
}

func planFor(hosts *fleet.Fleet, req updateRequest) updatePlan {
	plan := planUpdate(hosts.Defaults, req.State, req.Inputs, req.Unknown)
	if req.Ignored.Covers("running") {
		plan.changes = plan.changes.Without("running") // or a paused guest would be woken
	}
	return plan
}

// update takes a domain from what it is to what is wanted, within what the preview announced.
type update struct {
	vm        *vm // as it is now
	before    vm  // as the update found it
	previewed updatePlan
	// want is the domain as it was found, with the changes that the preview named. It has every target and MAC.
	want spec.DomainArgs
	// unnamed are the differences between want and the inputs.
	unnamed change.Plan
	// changes are planned again from the saved definition, because an earlier run may have stopped halfway.
	changes change.Plan

	// arrival is set if the domain has just come from another host.
	arrival *arrival

	started bool
	defined bool              // whether libvirt has the new definition
	lagging []spec.MAC        // the interfaces that get no lease here for now
	seen    observedAddresses // by the last wait
}

func updateDomain(
	ctx context.Context, h *host.Host, req updateRequest, previewed updatePlan, came *arrival,
) (updated infer.UpdateResponse[DomainState], _ error) {
	domain, err := h.Domain(ctx, req.ID)
	if host.IsNotFound(err) {
		return updated, lifecycle.NoLongerExists("domain", req.State.Name)
	}
	if err != nil {
		return updated, err
	}
	unlock, err := domain.Lock(ctx)
	if err != nil {
		return updated, err
	}
	defer unlock()
	for attempt := 1; ; attempt++ {
		updated, err = attemptUpdate(ctx, domain, req, previewed, came)
		if !errors.Is(err, errChangedMeanwhile) || attempt == maxAttempts {
			return updated, err
		}
	}
}

// maxAttempts is how often an update is planned while other tools edit the domain.
const maxAttempts = 5

func attemptUpdate(
	ctx context.Context, domain host.Domain, req updateRequest, previewed updatePlan, came *arrival,
) (updated infer.UpdateResponse[DomainState], _ error) {
	v, err := readVM(ctx, domain, req.State.DomainArgs, false)
	if err != nil {
		return updated, err
	}
	u := &update{vm: v, before: *v, previewed: previewed, arrival: came}
	inputs := infer.KeepIgnored(req.Ignored, v.args, req.Inputs)
	if req.Ignored.Covers("running") && v.record.Unfinished {
		inputs.Running = true // An earlier update stopped it, and did not get to start it again.
	}
	edit, err := u.draft(ctx, inputs)
	if err != nil {
		return updated, err
	}
	if err := u.releaseDataDisks(ctx); err != nil {
		return updated, err
	}
	err = u.apply(ctx, edit)
	if !u.defined {
		u.want.ExtraXML = u.before.args.ExtraXML // Only the state knows which elements a later update must take away.
	}
	updated.Output, err = v.finalState(ctx, u.want, u.finalAddresses(), err)
	updated.Output.keepArrival(req.State)
	return updated, err
}

// draft works out the new definition, and changes nothing.
func (u *update) draft(ctx context.Context, inputs spec.DomainArgs) (_ *virtxml.DomainEdit, err error) {
	v := u.vm
	u.changes, u.want = change.Domain(v.args, change.OnlyNamed(u.previewed.state.DomainArgs, inputs, v.args), nil)
	if u.changes.Has("machine") {
		if err := checkMachine(ctx, v.Host(), u.want); err != nil {
			return nil, err
		}
	}
	if u.changes.Has("name") {
		if err := v.checkNameFree(ctx, string(u.want.Name)); err != nil {
			return nil, err
		}
	}
	edit := newDomainEdit(ctx, v.Host())
	edit.Record, edit.Instance = v.record, v.instance
	if edit.Def, err = virtxml.CloneDomain(v.saved); err != nil {
		return nil, err
	}
	if u.want, err = edit.Update(v.args, u.want, u.changes); err != nil {
		return nil, err
	}
	u.unnamed, _ = change.Domain(u.want, inputs, nil)
	edit.Record.Entries, err = plannedEntries(ctx, v.Host(), edit.Def, u.want, v.record.Entries)
	edit.Record.Unfinished = u.want.Running && (v.record.Unfinished || v.instanceRecord.Stopping || u.previewed.starts())
	edit.Record.Stopping = false // It is here if someone has defined the domain from its live XML.
	return edit, err
}

// apply saves the draft, takes the live steps, restarts the VM if that was announced, and waits until it is ready.
func (u *update) apply(ctx context.Context, edit *virtxml.DomainEdit) (err error) {
	if err := u.save(ctx, edit); err != nil {
		return err
	}
	if len(u.unnamed) > 0 {
		infer.GetLogger(ctx).Warningf("%s of domain %q was changed outside Pulumi, and stays so because the preview did not show "+
			"it; the next update will change it back, unless the program adopts it", lifecycle.ShortList(u.unnamed.Inputs()), u.vm.Name)
	}
	if err := u.takeLiveSteps(ctx, afterSave); err != nil {
		return err
	}
	// A guest that was started and is off again goes on to the wait, which reports that.
	if !u.vm.power.On() && !u.started {
		return nil
	}
	if u.vm.instance != nil {
		if err := u.takeLiveSteps(ctx, whileOn); err != nil {
			return err
		}
		if err := u.hotplugOrRestart(ctx); err != nil {
			return err
		}
	}
	renewed, err := u.renewLeases(ctx)
	if err != nil {
		return err
	}
	if renewed || u.vm.record.Unfinished || u.changes.Has("interfaces", "waitFor") || u.previewed.changes.Has("interfaces", "waitFor") {
		u.seen, err = u.vm.finishStart(ctx, u.awaitable())
	}
	return err
}

// awaitable is want without the waits for leases that cannot come before the next boot.
func (u *update) awaitable() spec.DomainArgs {
	args := u.want
	args.Interfaces = slices.Clone(args.Interfaces)
	for i, nic := range args.Interfaces {
		if slices.Contains(u.lagging, nic.MAC) {
			args.Interfaces[i].WaitForLease, args.Interfaces[i].Hostname = false, ""
		}
	}
	return args
}

// save writes the new definition, which is also libvirt's check of it, before anything is stopped or unplugged. It first
// notes in the instance what that will lack, so that the next run can finish an update that is cut off.
func (u *update) save(ctx context.Context, edit *virtxml.DomainEdit) error {
	v := u.vm
	pending := v.instanceRecord.PendingInputs().After(u.changes, v.args, u.want, hotpluggedInputs())
	if err := v.setInstanceRecord(ctx, edit.Record, pending); err != nil {
		return err
	}
	if err := u.defineAndCheck(ctx, edit); err != nil {
		return errors.Join(err, v.setInstanceRecord(ctx, v.record, u.before.instanceRecord.PendingInputs()))
	}
	return nil
}

// defineAndCheck saves an edit, and takes it back unless libvirt has kept all of it.
func (u *update) defineAndCheck(ctx context.Context, edit *virtxml.DomainEdit) error {
	v := u.vm
	staying := virtxml.Definition{XML: edit.Def, Record: edit.Record}.Placements()
	leaves := func(p virtxml.Placement) bool {
		return !slices.ContainsFunc(staying, func(s virtxml.Placement) bool { return s.Declared == p.Declared })
	}
	if err := v.noteLeaving(ctx, leaves); err != nil {
		return err
	}
	if err := v.defineUnlessChanged(ctx, edit.Def, edit.Record); err != nil {
		return withHostHint(edit.Def, err)
	}
	if lost := virtxml.CheckKept(v.saved, v.record, u.want); lost != nil {
		return errors.Join(lost, v.define(ctx, u.before.saved, u.before.record))
	}
	u.defined = true
	return nil
}

// hotplugOrRestart brings the running VM's hardware up to its saved definition: live as far as it can, and by a restart
// only if the preview announced one.
func (u *update) hotplugOrRestart(ctx context.Context) error {
	plug := planHotplug(u.vm, &u.before, u.want)
	if !u.restartsFor(plug) {
		if err := plug.run(ctx); err != nil {
			return err
		}
	}
	if len(plug.pending) == 0 {
		return nil
	}
	if u.previewed.restarts() {
		return u.restart(ctx)
	}
	u.lagging = plug.laggingInterfaces()
	if u.previewed.policy == spec.RestartIfNeeded || plug.refused {
		infer.GetLogger(ctx).Warningf("the change to %s is saved for the next boot of domain %q, which is not "+
			"restarted because the preview announced no restart", strings.Join(plug.pending.Inputs(), ", "), u.vm.Name)
	}
	return nil
}

// restartsFor reports whether the preview announced a restart, and the running VM still lacks something.
func (u *update) restartsFor(plug *hotplug) bool {
	return u.previewed.restarts() && len(plug.pending) > 0
}

// finalAddresses returns the addresses for the new state. The preview promised that some interfaces keep theirs, so
// those keep the old ones, unless the guest was started again and then waited for or seen with others.
func (u *update) finalAddresses() observedAddresses {
	old := u.previewed.state
	seen := u.seen.ordered(u.want.Interfaces)
	for i, nic := range u.want.Interfaces {
		looked := (u.started || u.arrival.isStranded(nic.MAC)) && (nic.WaitsForAddress() || len(seen.statuses[i].Addresses) > 0)
		if !u.previewed.mayChangeAddress(nic) && !looked {
			seen.statuses[i] = old.statusOf(nic.MAC)
		}
	}
	if !u.started {
		seen.instance = old.Instance
	}
	return seen
}
