package resources

import (
	"cmp"
	"context"
	"fmt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// Domain is a virtual machine. A name, a disk and a network are enough to boot one.
//
// An edit is made live where libvirt can, else by a clean stop and start of the same VM, which the preview announces
// with a warning that begins `restart required:`. Only `name` and `arch` replace it. Import one by its UUID or name.
type Domain struct{}

// DomainState is a Domain's outputs.
type DomainState struct {
	spec.DomainArgs
	Placement

	// The VM's power state.
	State spec.PowerState `pulumi:"state"`
	// The first address of the first interface that has one, or an empty string. Set `waitForLease` to be sure of one.
	IPAddress string `pulumi:"ipAddress"`
	// The addresses of all interfaces, without loopback and link-local ones.
	IPAddresses []string `pulumi:"ipAddresses"`
	// The MAC and addresses of each entry of `interfaces`, in that order.
	InterfaceStatus []DomainInterfaceStatus `pulumi:"interfaceStatus"`
	// The inputs that are saved, but that the running VM will take only when it is next stopped and started.
	PendingRestart []string `pulumi:"pendingRestart"`
	// The path on the host of the firmware's code, or an empty string for the built-in one. Before libvirt 9.2, one
	// that libvirt picks is known only while the VM runs.
	LoaderPath string `pulumi:"loaderPath"`
	// The path on the host of the VM's UEFI variables, or an empty string.
	NVRAMPath string `pulumi:"nvramPath"`

	// Unfinished keeps an update owed across a refresh, which erases the engine's own note of a failure.
	Unfinished bool `pulumi:"__unfinished,optional"`
	// ManagedSave is set when starting the VM would resume it with the hardware that it was saved with.
	ManagedSave bool `pulumi:"__managedSave,optional"`
	// Instance is libvirt's number for the QEMU process that the addresses were seen in.
	Instance int `pulumi:"__instance,optional"`
}

// Check refuses limits that contradict a value which is kept because it was omitted.
func (Domain) Check(_ context.Context, req infer.CheckRequest[spec.DomainArgs, DomainState]) (infer.CheckResponse[spec.DomainArgs], error) {
	kept := spec.DomainArgs{VCPUs: spec.DefaultVCPUs, Memory: spec.DefaultMemory}
	if req.State != nil {
		kept = req.State.DomainArgs
	}
	req.Inputs.DisksUnknownAtCheck = req.Unknown.Covers("disks")
	failures := field.Apply(change.Keep(kept, req.Inputs).ValidateLimits, req.Unknown)
	failures = append(failures, virtxml.CheckDomainExtra(change.Keep(kept, req.Inputs))...)
	return infer.CheckResponse[spec.DomainArgs]{Inputs: req.Inputs, Failures: failures}, nil
}

// Diff always deletes first, because two VMs cannot share disks.
func (Domain) Diff(ctx context.Context, req infer.DiffRequest[spec.DomainArgs, DomainState]) (infer.DiffResponse, error) {
	if req.Unknown.Covers("disks") && !req.Inputs.DisksUnknownAtCheck {
		return diffForDeletedVolume(ctx, req.State)
	}
	forecast := forecastDomain(ctx, req.State, req.Inputs, req.Unknown)
	diff := diffOf(forecast.plan, true)
	diff.HasChanges = req.State.Unfinished || forecast.restarts()
	return diff, nil
}

// diffForDeletedVolume answers the engine when it must delete a volume before it can replace it. It asks dependents
// with their disks unknown and without a Check, and deletes first those that answer "replace".
func diffForDeletedVolume(ctx context.Context, state DomainState) (infer.DiffResponse, error) {
	if policy := restartPolicyOf(ctx, state.DomainArgs); policy != spec.RestartIfNeeded && state.Running {
		return infer.DiffResponse{}, fmt.Errorf("disks: a volume of domain %q must be deleted before it can be replaced, which "+
			"takes the VM with it, but its restartPolicy is %q; first deploy restartPolicy \"ifNeeded\", or give the "+
			"new volume another name", state.Name, policy)
	}
	return diffOf(change.Plan{{Path: "disks", Effect: change.Replace}}, true), nil
}

func restartPolicyOf(ctx context.Context, args spec.DomainArgs) spec.RestartPolicy {
	return cmp.Or(args.RestartPolicy, configOf(ctx).RestartPolicy, spec.RestartIfNeeded)
}

// Read compares with the saved definition. What libvirt works out for a running VM is never drift.
func (Domain) Read(ctx context.Context, req infer.ReadRequest[DomainState]) (infer.ReadResponse[DomainState], error) {
	known := DomainState{DomainArgs: field.Defaults[spec.DomainArgs]()}
	if req.State != nil {
		known = *req.State
	}
	domain, err := known.find(ctx, req.ID)
	var vm *domainView
	if err == nil {
		vm, err = viewDomain(ctx, domain, known.DomainArgs, known.State == "")
	}
	if host.IsNotFound(err) {
		return infer.ReadResponse[DomainState]{}, nil
	}
	if err != nil {
		return infer.ReadResponse[DomainState]{}, err
	}
	seen, err := vm.lookForAddresses(ctx)
	if err != nil {
		return infer.ReadResponse[DomainState]{}, err
	}
	return infer.ReadResponse[DomainState]{ID: vm.ID(), State: vm.state(seen.orRemembered(known))}, nil
}

// Delete shuts the guest down cleanly, since its disks may outlive it.
func (Domain) Delete(ctx context.Context, req infer.DeleteRequest[DomainState]) error {
	domain, err := req.State.find(ctx, req.ID)
	if err == nil {
		err = removeDomain(ctx, domain, req.State.DomainArgs)
	}
	if host.IsNotFound(err) {
		return releaseEntriesOf(ctx, req.State)
	}
	return err
}

func removeDomain(ctx context.Context, domain host.Domain, known spec.DomainArgs) error {
	unlock, err := domain.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	vm, err := viewDefinition(ctx, domain, known, false)
	if err != nil {
		return err
	}
	if vm.power, err = vm.Power(ctx); err != nil {
		return err
	}
	if err := vm.shutDown(ctx, known.ShutdownTimeout, true); err != nil {
		return err
	}
	// The entries go first, because the record of them goes with the domain.
	if err := syncEntries(ctx, vm.record.Entries, nil); err != nil {
		return err
	}
	if err := vm.deleteRetiredNVRAM(ctx); err != nil {
		return err
	}
	if err := domain.Undefine(ctx, virtxml.NVRAMOutlives(vm.saved)); err != nil {
		return err
	}
	return vm.awaitGone(ctx)
}

// find looks the domain up only for an import, whose ID may be a name.
func (s DomainState) find(ctx context.Context, id string) (host.Domain, error) {
	if uuid, isUUID := host.ParseUUID(id); isUUID && s.State != "" {
		return hostOf(ctx).KnownDomain(uuid, string(s.Name)), nil
	}
	return hostOf(ctx).Domain(ctx, id)
}

func findManagedDomain(ctx context.Context, id string, name spec.Name) (host.Domain, error) {
	domain, err := hostOf(ctx).Domain(ctx, id)
	if host.IsNotFound(err) {
		return domain, fmt.Errorf("domain %q no longer exists; run `pulumi refresh`, and the next update creates it again", name)
	}
	return domain, err
}
