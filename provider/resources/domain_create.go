package resources

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// Create leaves nothing behind when the VM cannot start. One that starts but never gets ready is kept, with its
// console to look at, and the next update goes on waiting.
func (Domain) Create(ctx context.Context, req infer.CreateRequest[spec.DomainArgs]) (infer.CreateResponse[DomainState], error) {
	vm, err := defineNewDomain(ctx, req.Inputs)
	if err != nil {
		return infer.CreateResponse[DomainState]{}, err
	}
	want := vm.args
	if err = vm.bringUp(ctx); err != nil {
		cleanup, cancel := cleanupContext(ctx)
		defer cancel()
		// The guest has at most just begun to boot. If this fails, the undo asks it to shut down.
		_ = vm.ForceOff(cleanup)
		return infer.CreateResponse[DomainState]{}, vm.explainBusyDisk(cleanup, err)
	}
	var seen addressSighting
	if want.Running {
		seen, err = vm.finishStart(ctx, want)
	}
	state, err := vm.finalState(ctx, want, seen, err)
	return infer.CreateResponse[DomainState]{ID: vm.ID(), Output: state}, err
}

func defineNewDomain(ctx context.Context, inputs spec.DomainArgs) (*domainView, error) {
	h := hostOf(ctx)
	if existing, err := h.Domain(ctx, string(inputs.Name)); err == nil {
		return nil, nameTaken("Domain", string(inputs.Name), existing.ID())
	} else if !host.IsNotFound(err) {
		return nil, err
	}
	args, err := withHostDefaults(ctx, inputs)
	if err != nil {
		return nil, err
	}
	edit := newDomainEdit(ctx)
	if args, err = edit.Create(uuid.NewString(), args); err != nil {
		return nil, err
	}
	edit.Record.Unfinished = args.Running
	if edit.Record.Entries, err = plannedEntries(ctx, edit.Def, args, nil); err != nil {
		return nil, err
	}
	if err := edit.Record.WriteTo(edit.Def); err != nil {
		return nil, err
	}
	if err := intend(ctx, work{Domain: &domainWork{UUID: edit.Def.UUID, ShutdownTimeout: args.ShutdownTimeout}}); err != nil {
		return nil, err
	}
	domain, err := h.DefineDomain(ctx, edit.Def)
	if err == nil {
		err = checkDomainExtra(ctx, domain, args.ExtraXML)
	}
	return &domainView{Domain: domain, saved: edit.Def, record: edit.Record, args: args, power: spec.ShutOff, unstarted: !args.Running}, err
}

func withHostDefaults(ctx context.Context, inputs spec.DomainArgs) (spec.DomainArgs, error) {
	caps, err := hostOf(ctx).Capabilities(ctx)
	if err != nil {
		return inputs, err
	}
	args, err := virtxml.WithHostDefaults(inputs, caps)
	if err == nil && inputs.Type == "" && args.Type == spec.QEMU {
		infer.GetLogger(ctx).Warningf("the host has no KVM for %s guests, so this VM is emulated and slow; "+
			"set type to \"qemu\" if that is intended", args.Arch)
	}
	return args, err
}

func checkMachine(ctx context.Context, args spec.DomainArgs) error {
	caps, err := hostOf(ctx).Capabilities(ctx)
	if err != nil {
		return err
	}
	return virtxml.CheckMachine(args, caps)
}

func (vm *domainView) bringUp(ctx context.Context) error {
	if err := syncEntries(ctx, nil, vm.record.Entries); err != nil {
		return err
	}
	if vm.args.Autostart {
		if err := vm.SetAutostart(ctx, true); err != nil {
			return err
		}
	}
	if !vm.args.Running {
		return nil
	}
	return vm.start(ctx)
}

// explainBusyDisk adds to a failed start the running domain that has one of its disks, if there is one.
func (vm *domainView) explainBusyDisk(ctx context.Context, failure error) error {
	for _, disk := range vm.args.Disks {
		if disk.VolumeID == "" || disk.ReadOnly || !host.IsRefusal(failure) {
			continue
		}
		volume, err := hostOf(ctx).Volume(ctx, disk.VolumeID)
		if err != nil {
			continue
		}
		uses, _ := hostOf(ctx).DiskUses(ctx, volume, disk.VolumeID) // Without them, the failure stands as it is.
		for _, use := range uses {
			if use.Live && use.Domain.UUID != vm.UUID {
				return fmt.Errorf("%w; the running domain %q has volume %q; stop it, or if this is its --replace, set the "+
					"deleteBeforeReplace option", failure, use.Domain.Name, volume.Name)
			}
		}
	}
	return failure
}

type domainWork struct {
	UUID            string        `json:"uuid"`
	ShutdownTimeout spec.Duration `json:"shutdownTimeout"`
}

func (w *domainWork) makes(id string) bool { return id == w.UUID }

func (w *domainWork) undo(ctx context.Context, _ period) error {
	state := DomainState{DomainArgs: spec.DomainArgs{ShutdownTimeout: w.ShutdownTimeout}}
	return Domain{}.Delete(ctx, infer.DeleteRequest[DomainState]{ID: w.UUID, State: state})
}

// finalState reads back what a create or an update has made, whether or not it got to the end.
func (vm *domainView) finalState(ctx context.Context, want spec.DomainArgs, seen addressSighting, failure error) (DomainState, error) {
	reading, cancel := cleanupContext(ctx)
	defer cancel()
	view := viewDomain
	if vm.unstarted {
		view = viewDefinition
	}
	actual, err := view(reading, vm.Domain, want, false)
	if err != nil {
		state := vm.state(seen.ordered(vm.args.Interfaces))
		state.Unfinished = true
		if failure == nil {
			failure = fmt.Errorf("read the result back: %w", err)
		}
		return state, infer.Partial(failure)
	}
	if !actual.power.On() {
		seen = addressSighting{}
	}
	if lost, _ := change.Domain(actual.args, want, nil); failure == nil && len(lost.Without("running")) > 0 {
		infer.GetLogger(ctx).Warningf("libvirt did not keep %s as given, so it will show in the next preview; look in "+
			"`virsh dumpxml --inactive` for a setting that overrides it", shortList(lost.Without("running").Inputs()))
	}
	return actual.state(seen.ordered(actual.args.Interfaces)), infer.Partial(failure)
}
