package domain

import (
	"context"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/extraxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// Adopt goes on with the VM that an interrupted run defined, under the name that it has. Its guest may have booted, and
// tied its disk to the VM's UUID, MACs or TPM. Nothing shows that a VM which is off never ran, so that is kept too.
func (Domain) Adopt(
	ctx context.Context, req infer.CreateRequest[spec.DomainArgs], left lifecycle.Leftover,
) (adopted infer.CreateResponse[DomainState], _ error) {
	domain, err := fleet.Current(ctx).Domain(ctx, left.Work.CreatedID())
	if err != nil {
		return adopted, host.IgnoreNotFound(err)
	}
	v, err := readVM(ctx, domain, req.Inputs, false)
	if err != nil {
		return adopted, err
	}
	// Create checks this before it starts the VM, so one that fails it has never run.
	if !left.Finished && !v.power.On() && extraxml.CheckKept(v.saved, req.Inputs.ExtraXML) != nil {
		return adopted, nil //nolint:nilerr // Create makes the VM afresh, and reports that.
	}
	// An undo that met a late start, and was then cut off, has left the VM running without a definition.
	if v.transient {
		if err := v.Redefine(ctx, v.savedXML); err != nil {
			return adopted, err
		}
		v.transient = false
	}
	req.Inputs.Name = v.args.Name
	_, want := change.Domain(v.args, req.Inputs, nil)
	seen, err := v.finishCreation(ctx, want)
	state, err := v.finalState(ctx, want, seen, err)
	state.Unfinished = state.Unfinished || err != nil
	return infer.CreateResponse[DomainState]{ID: v.ID(), Output: state}, err
}

// finishCreation takes the steps of Create that follow the definition, and repeats those that do no harm.
func (v *vm) finishCreation(ctx context.Context, want spec.DomainArgs) (seen observedAddresses, _ error) {
	v.args.Autostart, v.args.Running = want.Autostart, want.Running && !v.power.On()
	if err := v.bringUp(ctx); err != nil || !want.Running {
		return seen, err
	}
	return v.finishStart(ctx, want)
}
