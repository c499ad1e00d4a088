package domain

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/extraxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/storage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// Create defines the domain, starts it and waits until it is ready. It leaves nothing behind when the VM cannot start.
// One that starts but never gets ready is kept, with its console to look at, and the next update goes on waiting.
func (Domain) Create(ctx context.Context, req infer.CreateRequest[spec.DomainArgs]) (infer.CreateResponse[DomainState], error) {
	creation, work := lifecycle.CreationFrom(ctx), &domainWork{}
	v, err := defineNewDomain(ctx, creation, work, req.Inputs)
	if err != nil {
		return infer.CreateResponse[DomainState]{}, err
	}
	want := v.args
	noteHost(ctx, v.ID(), want.Name)
	if err = v.bringUp(ctx); err != nil {
		cleanup, cancel := lifecycle.CleanupContext(ctx)
		defer cancel()
		// The guest has at most just begun to boot. If this fails, the undo asks it to shut down.
		_ = v.ForceOff(cleanup)
		return infer.CreateResponse[DomainState]{}, v.explainBusyDisk(cleanup, err)
	}
	var seen observedAddresses
	if want.Running && v.hasIdentity() {
		work.Booted = true
		err = creation.RecordIntent(ctx, work)
	}
	if want.Running && err == nil {
		seen, err = v.finishStart(ctx, want)
	}
	state, err := v.finalState(ctx, want, seen, err)
	return infer.CreateResponse[DomainState]{ID: v.ID(), Output: state}, err
}

func defineNewDomain(ctx context.Context, creation *lifecycle.Creation, work *domainWork, inputs spec.DomainArgs) (*vm, error) {
	h := creation.Host()
	namesake, err := h.Domain(ctx, string(inputs.Name))
	if err := lifecycle.CheckNameFree("Domain", string(inputs.Name), namesake.ID(), err); err != nil {
		return nil, err
	}
	args, err := withHostDefaults(ctx, h, inputs)
	if err != nil {
		return nil, err
	}
	edit := newDomainEdit(ctx, h)
	if args, err = edit.Create(uuid.NewString(), args); err != nil {
		return nil, err
	}
	if err := avoidSharedNVRAM(ctx, h, edit.Def); err != nil {
		return nil, err
	}
	edit.Record.Unfinished = args.Running
	if edit.Record.Entries, err = plannedEntries(ctx, h, edit.Def, args, nil); err != nil {
		return nil, err
	}
	if err := edit.Record.WriteTo(edit.Def); err != nil {
		return nil, err
	}
	work.UUID, work.ShutdownTimeout = edit.Def.UUID, args.ShutdownTimeout
	if err := work.record(ctx, creation, edit.Def); err != nil {
		return nil, err
	}
	domain, err := h.DefineDomain(ctx, edit.Def)
	err = withHostHint(edit.Def, err)
	if err == nil {
		err = checkDomainExtra(ctx, domain, args.ExtraXML)
	}
	return &vm{Domain: domain, saved: edit.Def, record: edit.Record, args: args, power: spec.ShutOff, unstarted: !args.Running}, err
}

// checkDomainExtra reads a new definition back, because libvirt drops elements of the extraXml that it does not know.
func checkDomainExtra(ctx context.Context, domain host.Domain, extra spec.ExtraXML) error {
	if extra == "" {
		return nil
	}
	saved, err := domain.Saved(ctx)
	if err != nil {
		return err
	}
	return extraxml.CheckKept(saved, extra)
}

// withHostDefaults fills in the omitted inputs that depend on the host, and warns of a VM that will be emulated.
func withHostDefaults(ctx context.Context, h *host.Host, inputs spec.DomainArgs) (spec.DomainArgs, error) {
	caps, err := h.Capabilities(ctx)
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

func checkMachine(ctx context.Context, h *host.Host, args spec.DomainArgs) error {
	caps, err := h.Capabilities(ctx)
	if err != nil {
		return err
	}
	return virtxml.CheckMachine(args, caps)
}

// bringUp adds a new domain's DHCP and DNS entries, sets its autostart, and starts it if it is to run.
func (v *vm) bringUp(ctx context.Context) error {
	if err := syncEntries(ctx, v.Host(), v.ID(), nil, v.record.Entries); err != nil {
		return err
	}
	if v.args.Autostart {
		if err := v.SetAutostart(ctx, true); err != nil {
			return err
		}
	}
	if !v.args.Running {
		return nil
	}
	return v.start(ctx)
}

// explainBusyDisk adds to a failed start the running domain that has one of its disks, if there is one.
func (v *vm) explainBusyDisk(ctx context.Context, failure error) error {
	for _, disk := range v.args.Disks {
		if disk.VolumeID == "" || disk.ReadOnly || !host.IsRefusal(failure) {
			continue
		}
		volume, err := storage.VolumeByID(ctx, v.Host(), disk.VolumeID)
		if err != nil {
			continue
		}
		users, _ := storage.RunningUsers(ctx, volume, disk.VolumeID) // Without them, the failure stands as it is.
		for _, user := range users {
			if user.UUID != v.UUID {
				return fmt.Errorf("%w; the running domain %q has volume %q; stop it, or if this is its --replace, set the "+
					"deleteBeforeReplace option", failure, user.Name, volume.Name)
			}
		}
	}
	return failure
}

// finalState reads back what a create or an update has made, whether or not it got to the end.
func (v *vm) finalState(ctx context.Context, want spec.DomainArgs, seen observedAddresses, failure error) (DomainState, error) {
	reading, cancel := lifecycle.CleanupContext(ctx)
	defer cancel()
	read := readVM
	if v.unstarted {
		read = readDefinition
	}
	actual, err := read(reading, v.Domain, want, false)
	if err != nil {
		state := v.state(seen.ordered(v.args.Interfaces))
		state.Unfinished = true
		if failure == nil {
			failure = fmt.Errorf("read the result back: %w", err)
		}
		return state, infer.Partial(failure)
	}
	if !actual.power.On() {
		seen = observedAddresses{}
	}
	if lost, _ := change.Domain(actual.args, want, nil); failure == nil && len(lost.Without("running")) > 0 {
		infer.GetLogger(ctx).Warningf("libvirt did not keep %s as given, so it will show in the next preview; look in "+
			"`virsh dumpxml --inactive` for a setting that overrides it", lifecycle.ShortList(lost.Without("running").Inputs()))
	}
	return actual.state(seen.ordered(actual.args.Interfaces)), infer.Partial(failure)
}
