package domain

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

// hotplug makes the changes to its hardware that a running guest can take, to match its new saved definition.
type hotplug struct {
	vm            *vm
	running, want spec.DomainArgs
	edited        change.Pending // what the instance's record lists as pending
	pending       change.Pending // what needs a restart, whatever is plugged
	refused       bool           // whether libvirt or the guest has refused a step
}

// planHotplug compares the running VM with want. It compares only inputs that were edited, and of the disks and
// interfaces only what was edited, so that it never undoes what virsh did to the running VM alone.
func planHotplug(v, before *vm, want spec.DomainArgs) *hotplug {
	p := &hotplug{vm: v, want: want, edited: v.instanceRecord.PendingInputs(), pending: change.Pending{}}
	p.running = virtxml.DomainArgs(v.instance, v.instanceRecord, before.args)
	p.running.Memory = p.edited.Memory(want.Memory)
	p.running.MaxMemory = spec.SizeOf(uint64(v.instance.Memory.Value) * spec.KiB)
	// An earlier update does not say which of them it left pending.
	earlier := before.instanceRecord.PendingInputs().Inputs()
	if !slices.Contains(earlier, "disks") {
		p.want.Disks = change.NamedDisks(before.args, want, p.running)
	}
	if !slices.Contains(earlier, "interfaces") {
		p.want.Interfaces = change.NamedInterfaces(before.args.Interfaces, want.Interfaces, p.running.Interfaces)
	}
	changes, _ := change.Domain(p.running, p.want, nil)
	maps.Copy(p.pending, v.withPendingName(p.edited))
	for _, input := range hotpluggedInputs() {
		if !changes.Only(change.Restart).Has(input) {
			delete(p.pending, input)
		}
	}
	return p
}

func (p *hotplug) isEdited(input string) bool {
	_, edited := p.edited[input]
	return edited
}

// minReleaseTimeout is how long libvirt itself waits for a device to be released.
const minReleaseTimeout = 5 * time.Second

// releaseTimeout is how long the guest gets to release a device. It has a floor, because a short shutdownTimeout could
// pass before a busy or distant host has even been asked.
func (p *hotplug) releaseTimeout() time.Duration {
	return max(p.want.ShutdownTimeout.Value(), minReleaseTimeout)
}

// run takes the plug step of each edited input, and records what is still pending. A refusal by the guest or by libvirt
// is a warning, not a failure: the change is saved, and stays pending.
func (p *hotplug) run(ctx context.Context) error {
	if !slices.ContainsFunc(hotpluggedInputs(), p.isEdited) {
		return nil
	}
	var failure error
	for _, step := range liveSteps() {
		if step.plug == nil || !p.isEdited(step.input) {
			continue
		}
		err := step.plug(p, ctx)
		if host.IsConnection(err) || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		if errors.Is(err, errNotForwarded) {
			failure = fmt.Errorf("%s: %w", step.input, err)
		} else if err != nil {
			infer.GetLogger(ctx).Warningf("%s could not be changed in the running VM: %v", step.input, err)
		}
		if err != nil {
			p.pending[step.input], p.refused = p.edited[step.input], true
		}
	}
	var err error
	if p.vm.instance, err = p.vm.LiveAsDefined(ctx); err != nil {
		return err
	}
	return errors.Join(failure, p.vm.setInstanceRecord(ctx, p.vm.record, p.pending))
}

func (p *hotplug) addVCPUs(ctx context.Context) error {
	if p.want.VCPUs <= p.running.VCPUs || p.want.VCPUs > p.running.VCPULimit() {
		return nil
	}
	if err := p.vm.SetLiveVCPUs(ctx, p.want.VCPUs); err != nil {
		return err
	}
	// The agent refuses until the guest's kernel has noticed the new vCPUs.
	return p.followUp(ctx, "to use its new vCPUs", func(ctx context.Context, live *libvirtxml.Domain) bool {
		return !virtxml.AgentConnected(live) || p.vm.BringVCPUsOnline(ctx, p.want.VCPUs) == nil
	})
}

func (p *hotplug) addMemory(ctx context.Context) error {
	mib := p.want.Memory.WholeMiB()
	if mib <= p.running.Memory.WholeMiB() || mib > p.running.MemoryLimitMiB() {
		return nil
	}
	if err := p.vm.SetLiveMemory(ctx, mib*spec.KiB); err != nil {
		return err
	}
	return p.followUp(ctx, "to take its new memory", func(_ context.Context, live *libvirtxml.Domain) bool {
		return uint64(live.CurrentMemory.Value) >= mib*spec.KiB
	})
}

const followUpTimeout = 15 * time.Second

// followUp waits a moment for the guest to use what it has been given. If it does not, that is only a warning, because
// the VM has it either way.
func (p *hotplug) followUp(ctx context.Context, what string, done func(context.Context, *libvirtxml.Domain) bool) error {
	err := awaitLive(ctx, p.vm.Domain, what, followUpTimeout, func(ctx context.Context, live *libvirtxml.Domain) (bool, error) {
		return done(ctx, live), nil
	})
	if waiter.IsTimeout(err) && ctx.Err() == nil {
		infer.GetLogger(ctx).Warningf("domain %q has yet %s; check inside the guest", p.vm.Name, what)
		return nil
	}
	return err
}
