package domain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/storage"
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
	lifecycle.Stamp

	// Whether both the saved definition and the running VM, if there is one, have the disk. After a refresh finds it in
	// only one of them, the next update adds it to the other.
	Attached bool `pulumi:"attached"`

	DomainName string `pulumi:"__domainName,optional"`
	// Source is the volume's file, as the domain named it when it was attached.
	Source string `pulumi:"__source,optional"`
	// Alias tells the disk from another that has taken its target. An imported disk may have none, and the state of an
	// earlier release lacks it until a refresh.
	Alias string `pulumi:"__alias,optional"`
	// MovedTo is the volume's file, if it has moved to another pool since it was attached.
	MovedTo string `pulumi:"__movedTo,optional"`
}

func (s *VolumeAttachmentState) recorded() virtxml.RecordedAttachment {
	return virtxml.RecordedAttachment{Target: string(s.Target), Source: s.Source, VolumeID: s.VolumeID, Alias: s.Alias, MovedTo: s.MovedTo}
}

// followMove corrects the state if the volume has moved to another pool. That does not update the attachment, since the
// volume keeps its ID.
func (s *VolumeAttachmentState) followMove(ctx context.Context, v *vm) error {
	disk := cmp.Or(virtxml.DiskAt(v.saved, string(s.Target)), virtxml.DiskAt(v.instance, string(s.Target)))
	if disk != nil && virtxml.SourceKey(disk.Source) == s.recorded().File() {
		return nil
	}
	volume, err := storage.VolumeByID(ctx, v.Host(), s.VolumeID)
	if err != nil {
		return host.IgnoreNotFound(err)
	}
	if volume.Key == s.VolumeID && s.MovedTo == "" && !slices.ContainsFunc(virtxml.AttachmentsOf(v.saved), s.isMovedEntry) {
		return nil
	}
	s.MovedTo, err = volume.Path(ctx)
	return err
}

func (s *VolumeAttachmentState) isMovedEntry(listed virtxml.RecordedAttachment) bool {
	return listed.Target == string(s.Target) && listed.MovedTo != ""
}

// recordedIn returns the state's attachment. If the state has no alias, it takes that of the disk in the definitions.
func (s *VolumeAttachmentState) recordedIn(urn string, defs ...*libvirtxml.Domain) virtxml.RecordedAttachment {
	recorded := s.recorded()
	for _, def := range defs {
		disk := virtxml.DiskAt(def, recorded.Target)
		if recorded.Alias == "" && disk != nil && (recorded.Is(disk) || virtxml.AliasOf(disk) == virtxml.AttachmentMark(urn, s.Source)) {
			recorded.Alias = virtxml.AliasOf(disk)
		}
	}
	return recorded
}

// isMarkedFor reports whether a resource gave a disk of that source its alias.
func isMarkedFor(alias, urn, source string) bool {
	return strings.HasPrefix(alias, virtxml.AttachmentMark(urn, source))
}

// Diff plans the changes, and asks for an update of a disk that only one definition has.
func (VolumeAttachment) Diff(
	ctx context.Context, req infer.DiffRequest[spec.VolumeAttachmentArgs, VolumeAttachmentState],
) (infer.DiffResponse, error) {
	plan := change.Between(req.State.VolumeAttachmentArgs, req.Inputs, req.Unknown)
	diff := lifecycle.DiffOfChild(ctx, plan, "domainId", req.Inputs.DomainID, req.ID, req.State.DomainName)
	diff.HasChanges = !req.State.Attached
	// Create can give its own disk other settings. Deleting first would forget a snapshot or a copy that is in the slot.
	sameDisk := !diff.DetailedDiff["domainId"].Replace && !plan.Has("volumeId")
	if sameDisk && isMarkedFor(req.State.Alias, infer.GetOrigin(ctx).URN, req.State.Source) {
		diff.DeleteBeforeReplace = false
	}
	return diff, nil
}

// Create attaches the disk. It takes over one that already has its alias, which is the case in a replacement.
func (VolumeAttachment) Create(
	ctx context.Context, req infer.CreateRequest[spec.VolumeAttachmentArgs],
) (created infer.CreateResponse[VolumeAttachmentState], _ error) {
	creation := lifecycle.CreationFrom(ctx)
	err := withLockedVM(ctx, creation.Host(), req.Inputs.DomainID, func(v *vm) error {
		planned, err := v.planAttachment(ctx, req.URN, req.Inputs, nil)
		if err != nil {
			return err
		}
		created = v.createdAttachment(req.Inputs, planned.recorded, planned.disk)
		// A disk that is taken over may be in the state, so a failure must not detach it.
		if planned.earlier == nil {
			if err := creation.RecordIntent(ctx, v.workOf(planned.recorded)); err != nil {
				return err
			}
		} else if !planned.moves() {
			creation.TakeOver()
		}
		return v.attach(ctx, planned)
	})
	if host.IsNotFound(err) && created.ID == "" {
		err = fmt.Errorf("domainId: there is no domain %q; give the id of a Domain, or a name that `virsh list --all` shows",
			req.Inputs.DomainID)
	}
	return created, err
}

// Adopt goes on with the disk that an interrupted run attached. The guest may be using it, and another tool may have laid
// a snapshot over it.
func (VolumeAttachment) Adopt(
	ctx context.Context, req infer.CreateRequest[spec.VolumeAttachmentArgs], left lifecycle.Leftover,
) (adopted infer.CreateResponse[VolumeAttachmentState], _ error) {
	work, ok := left.Work.(*attachmentWork)
	if !ok {
		return adopted, nil
	}
	err := withLockedVM(ctx, fleet.Current(ctx).Host, work.Domain, func(v *vm) error {
		if work.recordedIn(v.definitions()...).Alias == "" {
			return nil
		}
		planned, err := v.planAttachment(ctx, req.URN, req.Inputs, nil)
		if err != nil || planned.earlier == nil {
			return err
		}
		adopted = v.createdAttachment(req.Inputs, planned.recorded, planned.disk)
		return v.attach(ctx, planned)
	})
	return adopted, host.IgnoreNotFound(err)
}

func (v *vm) createdAttachment(
	inputs spec.VolumeAttachmentArgs, recorded virtxml.RecordedAttachment, disk *libvirtxml.DomainDisk,
) infer.CreateResponse[VolumeAttachmentState] {
	state := VolumeAttachmentState{
		VolumeAttachmentArgs: inputs, Attached: true, DomainName: v.Name, Source: recorded.Source, Alias: recorded.Alias,
		MovedTo: recorded.MovedTo,
	}
	state.Target, state.Bus = spec.Token(disk.Target.Dev), spec.Token(disk.Target.Bus)
	return infer.CreateResponse[VolumeAttachmentState]{ID: v.ID() + "/" + recorded.Target, Output: state}
}

// attachmentWork is a disk that is being attached.
type attachmentWork struct {
	Domain string `json:"domain"`
	Target string `json:"target"`
	Source string `json:"source"`
	Alias  string `json:"alias,omitempty"`
}

func (v *vm) workOf(recorded virtxml.RecordedAttachment) *attachmentWork {
	return &attachmentWork{Domain: v.ID(), Target: recorded.Target, Source: recorded.Source, Alias: recorded.Alias}
}

func (*attachmentWork) Kind() string { return "attachment" }

func (w *attachmentWork) CreatedID() string { return w.Domain + "/" + w.Target }

func (w *attachmentWork) recorded() virtxml.RecordedAttachment {
	return virtxml.RecordedAttachment{Target: w.Target, Source: w.Source, Alias: w.Alias}
}

// recordedIn returns the attachment, which has an alias only if one of the definitions has the work's disk. The work of
// an earlier release names no alias, so its disk is one with its source that some attachment has made.
func (w *attachmentWork) recordedIn(defs ...*libvirtxml.Domain) virtxml.RecordedAttachment {
	recorded := w.recorded()
	for _, def := range defs {
		if disk := recorded.In(def); disk != nil && virtxml.IsAttachment(disk) {
			recorded.Alias = virtxml.AliasOf(disk)
			return recorded
		}
	}
	recorded.Alias = ""
	return recorded
}

func (w *attachmentWork) Undo(ctx context.Context, h *host.Host) error {
	return host.IgnoreNotFound(withLockedVM(ctx, h, w.Domain, func(v *vm) error {
		if recorded := w.recordedIn(v.definitions()...); recorded.Alias != "" {
			return v.detach(ctx, recorded)
		}
		return v.unlistAttachment(ctx, w.recorded())
	}))
}

// Read reports a disk that is gone, or that another has provably taken the place of, as deleted. A refresh also lists the
// disk in the domain's metadata, if it is not there yet.
func (VolumeAttachment) Read(
	ctx context.Context, req infer.ReadRequest[VolumeAttachmentState],
) (infer.ReadResponse[VolumeAttachmentState], error) {
	var read infer.ReadResponse[VolumeAttachmentState]
	domain, target, _ := strings.Cut(req.ID, "/")
	if domain == "" || target == "" {
		return read, fmt.Errorf("%q is not the ID of a VolumeAttachment; write DOMAIN/TARGET, such as \"web/vdb\"", req.ID)
	}
	refreshing := req.State != nil && req.State.Source != ""
	err := withLockedVM(ctx, fleet.Current(ctx).Host, domain, func(v *vm) (err error) {
		if refreshing {
			read.State = *req.State
			err = read.State.followMove(ctx, v)
		} else {
			read.State, err = v.importAttachment(ctx, target)
		}
		if err != nil {
			return err
		}
		if found := v.observeAttachment(ctx, req.URN, &read.State); !found {
			return nil
		}
		read.ID = v.ID() + "/" + target
		if !refreshing {
			return nil
		}
		// A refresh needs no right to write.
		if err := v.listAttachment(ctx, read.State.recorded()); err != nil && !host.IsRefusal(err) {
			return err
		}
		_, err = v.notePlacements(ctx, func(p virtxml.Placement) bool { return p.Target == target })
		return err
	})
	if host.IsNoDomain(err) {
		return infer.ReadResponse[VolumeAttachmentState]{}, nil
	}
	return read, err
}

// observeAttachment corrects a state by the disk in its slot, and reports whether there is one.
func (v *vm) observeAttachment(ctx context.Context, urn string, state *VolumeAttachmentState) bool {
	recorded := state.recordedIn(urn, v.definitions()...)
	saved, live := v.likelyDisks(recorded)
	disk := cmp.Or(saved, live)
	if disk == nil {
		return false
	}
	options := virtxml.DiskOptions(disk, spec.DomainDisk{})
	state.Bus, state.ReadOnly, state.Serial = options.Bus, options.ReadOnly, options.Serial
	state.Alias, state.Attached = recorded.Alias, saved != nil && (live != nil || v.instance == nil)
	v.warnOfDisplacedAttachment(ctx, recorded, saved, live)
	return true
}

// Update puts the disk back where it is missing.
func (VolumeAttachment) Update(
	ctx context.Context, req infer.UpdateRequest[spec.VolumeAttachmentArgs, VolumeAttachmentState],
) (infer.UpdateResponse[VolumeAttachmentState], error) {
	state := req.State
	state.VolumeAttachmentArgs, state.Attached = change.Keep(req.State.VolumeAttachmentArgs, req.Inputs), true
	if req.DryRun || req.State.Attached {
		return infer.UpdateResponse[VolumeAttachmentState]{Output: state}, nil
	}
	err := withLockedVM(ctx, fleet.Current(ctx).Host, lifecycle.ParentOf(req.ID), func(v *vm) error {
		if err := state.followMove(ctx, v); err != nil {
			return err
		}
		planned, err := v.planAttachment(ctx, req.URN, state.VolumeAttachmentArgs, new(state.recordedIn(req.URN, v.definitions()...)))
		if err != nil {
			return err
		}
		state.Source, state.Alias, state.MovedTo = planned.recorded.Source, planned.recorded.Alias, planned.recorded.MovedTo
		return v.attach(ctx, planned)
	})
	return infer.UpdateResponse[VolumeAttachmentState]{Output: state}, err
}

// Delete detaches the disk, if it is provably the resource's. A disk or a domain that is already gone counts as detached.
func (VolumeAttachment) Delete(ctx context.Context, req infer.DeleteRequest[VolumeAttachmentState]) error {
	h := fleet.Current(ctx).Host
	err := withLockedVM(ctx, h, lifecycle.ParentOf(req.ID), func(v *vm) error {
		if err := req.State.followMove(ctx, v); err != nil {
			return err
		}
		recorded := req.State.recordedIn(req.URN, v.definitions()...)
		saved, live := v.likelyDisks(recorded)
		if disk := cmp.Or(saved, live); disk != nil && !recorded.Is(disk) {
			infer.GetLogger(ctx).Warningf("disk %s of domain %q (%s) stays, because nothing shows that it is this attachment's; "+
				"if it is, remove it with `virsh detach-disk`", recorded.Target, v.Name, fileOf(disk))
		}
		return v.detach(ctx, recorded)
	})
	if host.IsNoDomain(err) {
		return nil
	}
	return err
}

// Release lets a volume that has waited for the domain go to its next host.
func (VolumeAttachment) Release(ctx context.Context, earlier VolumeAttachmentState) error {
	return storage.SendIfWaiting(ctx, earlier.VolumeID)
}
