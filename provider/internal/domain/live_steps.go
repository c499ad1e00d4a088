package domain

import (
	"context"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
)

// liveStep applies one input without a restart. Saving the definition does not reach a running VM, so every input whose
// effect is `live` needs a step, and a test fails for one that has none.
type liveStep struct {
	input string

	// apply runs at its stage of every update, and does nothing if the VM already has what is wanted.
	apply func(*update, context.Context) error
	stage stage

	// plug takes the place of apply for hardware, which the guest may refuse. It runs only while its input is pending,
	// and a refusal leaves that pending for the next boot.
	plug func(*hotplug, context.Context) error
	// limit is the input, if there is one, that says how far plug can go.
	limit string
}

// stage is when in an update a step's apply runs.
type stage int

const (
	afterSave stage = iota + 1 // whether or not the VM is on
	whileOn                    // after those, if the VM is on
)

// liveSteps lists the steps in the order that they run in.
func liveSteps() []liveStep {
	return []liveStep{
		{input: "tags", stage: afterSave, apply: (*update).applyTags},
		{input: "autostart", stage: afterSave, apply: (*update).applyAutostart},
		{input: "running", stage: afterSave, apply: (*update).applyPower},
		{input: "description", stage: whileOn, apply: (*update).applyDescription},
		{input: "vcpus", limit: "maxVcpus", plug: (*hotplug).addVCPUs},
		{input: "memory", limit: "maxMemory", plug: (*hotplug).addMemory},
		{input: "disks", plug: (*hotplug).changeDisks},
		{input: "interfaces", plug: (*hotplug).changeInterfaces},
	}
}

// hotpluggedInputs lists the inputs that are compared with the running VM itself: those of the plug steps, and their limits.
func hotpluggedInputs() []string {
	var inputs []string
	for _, step := range liveSteps() {
		if step.plug != nil {
			inputs = append(inputs, step.input)
		}
		if step.limit != "" {
			inputs = append(inputs, step.limit)
		}
	}
	return inputs
}

func (u *update) takeLiveSteps(ctx context.Context, at stage) error {
	for _, step := range liveSteps() {
		if step.stage != at {
			continue
		}
		if err := step.apply(u, ctx); err != nil {
			return err
		}
	}
	return nil
}

// applyTags gives the instance's record the saved tags. They usually came with the note of what is pending, and then
// this makes no call.
func (u *update) applyTags(ctx context.Context) error {
	v := u.vm
	if slices.Equal(v.instanceRecord.Tags, v.record.Tags) {
		return nil
	}
	return v.setInstanceRecord(ctx, v.record, v.instanceRecord.PendingInputs())
}

func (u *update) applyAutostart(ctx context.Context) error {
	if !u.changes.Has("autostart") {
		return nil
	}
	return u.vm.SetAutostart(ctx, u.want.Autostart)
}

// applyPower stops, starts or wakes the VM. It only warns of one that was started or stopped outside Pulumi, because
// the preview did not show that change.
func (u *update) applyPower(ctx context.Context) (err error) {
	v, previewed := u.vm, u.previewed.changes.Has("running")
	if u.want.Running && v.power.On() && v.instanceRecord.Stopping && !u.restartsFor(planHotplug(v, &u.before, u.want)) {
		if err := v.awaitEarlierShutdown(ctx, u.want.ShutdownTimeout); err != nil {
			return err
		}
	}
	switch {
	case !u.want.Running && v.power.On() && !previewed:
		infer.GetLogger(ctx).Warningf("domain %q was started outside Pulumi, and this edit does not stop it; "+
			"the next update will, unless running is set to true", v.Name)
		return nil
	case !u.want.Running:
		if err := v.shutDown(ctx, u.want.ShutdownTimeout, true); err != nil {
			return err
		}
		return v.takeNewName(ctx)
	case !v.power.On() && !v.record.Unfinished:
		infer.GetLogger(ctx).Warningf("domain %q was stopped outside Pulumi, and this edit does not start it; "+
			"the next update will, unless running is set to false", v.Name)
		return v.takeNewName(ctx)
	case !v.power.On():
		if err := v.takeNewName(ctx); err != nil {
			return err
		}
		if err := v.warnOfOverlays(ctx); err != nil {
			return err
		}
		u.started = true
		err = v.start(ctx)
	case v.power.Asleep() && previewed:
		err = v.Wake(ctx, v.power)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	return v.readInstance(ctx)
}

func (u *update) applyDescription(ctx context.Context) error {
	if !u.changes.Has("description") && u.vm.instance.Description == u.vm.saved.Description {
		return nil
	}
	return u.vm.SetLiveDescription(ctx, u.want.Description)
}
