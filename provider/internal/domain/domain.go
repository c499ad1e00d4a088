// Package domain holds the resources of virtual machines: Domain, VolumeAttachment and Snapshot.
package domain

import (
	"context"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/network"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// Domain is a virtual machine. A name, a disk and a network are enough to boot one.
//
// An edit is made live where libvirt can, else by a clean stop and start of the same VM, which the preview announces
// with a warning that begins `restart required:`. Another `host` moves it, live if it can. Only `arch` replaces it,
// which needs `allowReplace` if it has UEFI variables or a TPM. Import one by its UUID or name.
type Domain struct{}

// DomainState is a Domain's outputs.
type DomainState struct {
	spec.DomainArgs
	lifecycle.Stamp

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

	// Unfinished is set when an update failed or the VM never got ready, and makes the next `up` update it. The engine's
	// own note of a failure would not do, because a refresh erases it.
	Unfinished bool `pulumi:"__unfinished,optional"`
	// ManagedSave is set when starting the VM would resume it with the hardware that it was saved with.
	ManagedSave bool `pulumi:"__managedSave,optional"`
	// Instance is libvirt's number for the QEMU process that the addresses were seen in.
	Instance int `pulumi:"__instance,optional"`
	// ArrivedAs is Instance if that has come from another host, and so may have a lease that this one does not show.
	ArrivedAs int `pulumi:"__arrivedAs,optional"`
}

// keepArrival takes over an earlier state's ArrivedAs, for as long as that guest runs.
func (s *DomainState) keepArrival(earlier DomainState) {
	if s.Instance == earlier.ArrivedAs {
		s.ArrivedAs = earlier.ArrivedAs
	}
}

// WorkKinds lists what this package's creations write to the journal.
func WorkKinds() lifecycle.Registry {
	return lifecycle.Registry{&domainWork{}, &attachmentWork{}, &snapshotWork{}, &revertWork{}, &migrationWork{}}
}

// Check refuses limits that contradict a value which is kept because it was omitted, and a replacement that is not allowed.
func (Domain) Check(
	ctx context.Context, req infer.CheckRequest[spec.DomainArgs, DomainState],
) (infer.CheckResponse[spec.DomainArgs], error) {
	kept := spec.DomainArgs{VCPUs: spec.DefaultVCPUs, Memory: spec.DefaultMemory}
	if req.State != nil {
		kept = req.State.DomainArgs
	}
	req.Inputs = stayOnFormerNetwork(kept, req.Inputs)
	req.Inputs.Firmware = checkFirmware(ctx, req.State, req.Inputs.Firmware)
	req.Inputs.DisksUnknownAtCheck = req.Unknown.Covers("disks")
	failures := field.Apply(change.Keep(kept, req.Inputs).ValidateLimits, req.Unknown)
	failures = append(failures, virtxml.CheckDomainExtra(change.Keep(kept, req.Inputs))...)
	if len(failures) == 0 {
		failures = checkReplacement(ctx, fleet.From(ctx), req)
	}
	if h, err := fleet.From(ctx).Named(req.Inputs.HostName); err == nil && h.Drain {
		infer.GetLogger(ctx).Warningf("%s is draining, but only a Placement leaves it by itself; give the VM another host", h)
	}
	if req.Inputs.OfMachine && !req.Unknown.Covers("disks") {
		warnOfLeavingDataDisks(ctx, kept.Disks, req.Inputs.Disks)
	}
	return infer.CheckResponse[spec.DomainArgs]{Inputs: req.Inputs, Failures: failures}, nil
}

// stayOnFormerNetwork keeps a VirtualMachine on the network that it has, in place of the user-mode interface that a new
// one would get. Only the Domain can tell, since a component has no state.
func stayOnFormerNetwork(old, next spec.DomainArgs) spec.DomainArgs {
	if next.FormerNetwork != "" && len(old.Interfaces) > 0 && old.Interfaces[0].Network == next.FormerNetwork {
		nic := field.Defaults[spec.DomainInterface]()
		nic.Network, nic.WaitForLease = next.FormerNetwork, true
		next.Interfaces = []spec.DomainInterface{nic}
	}
	next.FormerNetwork = ""
	return next
}

// Diff plans the changes. A replacement always deletes first, because two VMs cannot share disks.
func (Domain) Diff(ctx context.Context, req infer.DiffRequest[spec.DomainArgs, DomainState]) (infer.DiffResponse, error) {
	hosts := fleet.From(ctx)
	if req.Unknown.Covers("interfaces") {
		network.FollowsReplacement(fleet.Current(ctx).Host, req.ID)
	}
	if req.Unknown.Covers("disks") && !req.Inputs.DisksUnknownAtCheck {
		diff, err := diffForDeletedVolume(hosts.Defaults, req.State)
		if err == nil {
			replacement{old: req.State, input: "disks"}.announceEarly(ctx, hosts, req)
		}
		return diff, err
	}
	lifecycle.PlanName(ctx, req.ID, string(req.Inputs.Name))
	plan := planUpdate(hosts.Defaults, req.State, req.Inputs, req.Unknown)
	notePlannedDomain(hosts, req.ID, plan)
	holdBackReplacement(ctx, hosts, req, plan.changes)
	diff := lifecycle.DiffOf(plan.changes, true)
	hasDeferredMove := slices.Contains(req.State.PendingRestart, "host")
	diff.HasChanges = req.State.Unfinished || plan.restarts() || plan.renamesStoppedVM() || hasDeferredMove || seenElsewhere(ctx, req.ID)
	if !seenElsewhere(ctx, req.ID) {
		noteHost(ctx, req.ID, req.State.Name)
	}
	return diff, nil
}
