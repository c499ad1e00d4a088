package resources

import (
	"context"
	"fmt"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// VolumeAttachment adds a volume to a domain as a data disk: at once if the VM is running, and for its later boots.
//
// The Domain shows no diff for it and keeps it through its own updates, so do not list the volume in `disks` too.
// Any edit detaches the disk and attaches it again; the data stays. Import one by `DOMAIN/TARGET`, with the domain's
// UUID or name.
type VolumeAttachment struct{}

// VolumeAttachmentState is a VolumeAttachment's outputs.
type VolumeAttachmentState struct {
	spec.VolumeAttachmentArgs
	Placement

	// Whether both the saved definition and the running VM, if there is one, have the disk. After a refresh finds it in
	// only one of them, the next update adds it to the other.
	Attached bool `pulumi:"attached"`

	DomainName string `pulumi:"__domainName,optional"`
	// Source tells the disk from another that has taken its target.
	Source string `pulumi:"__source,optional"`
}

func (s VolumeAttachmentState) recorded() virtxml.RecordedDisk {
	return virtxml.RecordedDisk{Target: string(s.Target), Source: s.Source}
}

// Diff implements infer.CustomResource.
func (VolumeAttachment) Diff(
	_ context.Context, req infer.DiffRequest[spec.VolumeAttachmentArgs, VolumeAttachmentState],
) (infer.DiffResponse, error) {
	plan := change.Between(req.State.VolumeAttachmentArgs, req.Inputs, req.Unknown)
	diff := diffOfChild(plan, "domainId", req.Inputs.DomainID, req.ID, req.State.DomainName)
	diff.HasChanges = !req.State.Attached
	return diff, nil
}

// Create takes over a disk that has its alias, as the one that it replaces under --replace has.
func (VolumeAttachment) Create(
	ctx context.Context, req infer.CreateRequest[spec.VolumeAttachmentArgs],
) (infer.CreateResponse[VolumeAttachmentState], error) {
	var created infer.CreateResponse[VolumeAttachmentState]
	err := withDomainDisks(ctx, req.Inputs.DomainID, func(vm *domainView) error {
		disk, err := vm.planAttachment(ctx, req.URN, req.Inputs, false)
		if err != nil {
			return err
		}
		state := VolumeAttachmentState{VolumeAttachmentArgs: req.Inputs, DomainName: vm.Name, Source: virtxml.SourceKey(disk.Source)}
		state.Target, state.Bus = spec.Token(disk.Target.Dev), spec.Token(disk.Target.Bus)
		state.Attached = true
		created.ID, created.Output = vm.ID()+"/"+disk.Target.Dev, state
		// A disk that is taken over may be in the state, so a failure must not detach it.
		if state.recorded().In(vm.saved) == nil {
			if err := intend(ctx, work{Attachment: &attachmentWork{vm.ID(), disk.Target.Dev, state.Source}}); err != nil {
				return err
			}
		}
		if err := vm.attach(ctx, disk); err != nil {
			return err
		}
		configOf(ctx).attached.Store(req.URN+created.ID, true)
		return nil
	})
	if host.IsNotFound(err) && created.ID == "" {
		err = fmt.Errorf("domainId: there is no domain %q; give the id of a Domain, or a name that `virsh list --all` shows",
			req.Inputs.DomainID)
	}
	return created, err
}

type attachmentWork struct {
	Domain string `json:"domain"`
	Target string `json:"target"`
	Source string `json:"source"`
}

func (w *attachmentWork) makes(id string) bool { return id == w.Domain+"/"+w.Target }

func (w *attachmentWork) undo(ctx context.Context, _ period) error {
	state := VolumeAttachmentState{VolumeAttachmentArgs: spec.VolumeAttachmentArgs{Target: spec.Token(w.Target)}, Source: w.Source}
	return VolumeAttachment{}.Delete(ctx, infer.DeleteRequest[VolumeAttachmentState]{ID: w.Domain, State: state})
}

// Read reports a disk that is gone, or that another has taken the place of, as deleted.
func (VolumeAttachment) Read(
	ctx context.Context, req infer.ReadRequest[VolumeAttachmentState],
) (infer.ReadResponse[VolumeAttachmentState], error) {
	var read infer.ReadResponse[VolumeAttachmentState]
	domain, target, _ := strings.Cut(req.ID, "/")
	if domain == "" || target == "" {
		return read, fmt.Errorf("%q is not the ID of a VolumeAttachment; write DOMAIN/TARGET, such as \"web/vdb\"", req.ID)
	}
	err := withDomainDisks(ctx, domain, func(vm *domainView) (err error) {
		if req.State != nil && req.State.Source != "" {
			read.State = *req.State
		} else if read.State, err = vm.importAttachment(ctx, target); err != nil {
			return err
		}
		saved, running := read.State.recorded().In(vm.saved), read.State.recorded().In(vm.instance)
		read.State.Attached = saved != nil && (running != nil || vm.instance == nil)
		if saved != nil {
			running = saved
		}
		if running != nil {
			options := virtxml.DiskOptions(running, spec.DomainDisk{})
			read.ID = vm.ID() + "/" + target
			read.State.Bus, read.State.ReadOnly, read.State.Serial = options.Bus, options.ReadOnly, options.Serial
		}
		return nil
	})
	if host.IsNotFound(err) {
		return infer.ReadResponse[VolumeAttachmentState]{}, nil
	}
	return read, err
}

// Update puts the disk back where it is missing.
func (VolumeAttachment) Update(
	ctx context.Context, req infer.UpdateRequest[spec.VolumeAttachmentArgs, VolumeAttachmentState],
) (infer.UpdateResponse[VolumeAttachmentState], error) {
	updated := infer.UpdateResponse[VolumeAttachmentState]{Output: req.State}
	state := &updated.Output
	state.VolumeAttachmentArgs, state.Attached = change.Keep(req.State.VolumeAttachmentArgs, req.Inputs), true
	if req.DryRun || req.State.Attached {
		return updated, nil
	}
	return updated, withDomainDisks(ctx, parentOf(req.ID), func(vm *domainView) error {
		disk, err := vm.planAttachment(ctx, req.URN, state.VolumeAttachmentArgs, true)
		if err != nil {
			return err
		}
		return vm.attach(ctx, disk)
	})
}

// Delete counts a disk or a domain that is already gone as detached.
func (VolumeAttachment) Delete(ctx context.Context, req infer.DeleteRequest[VolumeAttachmentState]) error {
	// With --replace the engine creates first, and the replacement has then taken over this very disk.
	if _, replaced := configOf(ctx).attached.Load(req.URN + req.ID); replaced {
		return nil
	}
	err := withDomainDisks(ctx, parentOf(req.ID), func(vm *domainView) error { return vm.detach(ctx, req.State.recorded()) })
	return unlessGone(err)
}
