package domain

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/storage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// withLockedVM reads a domain under its lock and runs fn. The lock makes attachments that are made in parallel choose
// different targets.
func withLockedVM(ctx context.Context, h *host.Host, nameOrUUID string, fn func(*vm) error) error {
	domain, err := h.Domain(ctx, nameOrUUID)
	if err != nil {
		return err
	}
	unlock, err := domain.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	v, err := readVM(ctx, domain, spec.DomainArgs{}, false)
	if err != nil {
		return err
	}
	return fn(v)
}

func (v *vm) definitions() []*libvirtxml.Domain {
	if v.instance == nil {
		return []*libvirtxml.Domain{v.saved}
	}
	return []*libvirtxml.Domain{v.saved, v.instance}
}

// likelyDisks returns the disks of the saved definition and of the instance that are the attachment's, or may be. In doubt
// a disk counts as present, because attaching its volume again could bring back older data.
func (v *vm) likelyDisks(recorded virtxml.RecordedAttachment) (saved, live *libvirtxml.DomainDisk) {
	in := func(def virtxml.Definition) *libvirtxml.DomainDisk {
		disk := virtxml.DiskAt(def.XML, recorded.Target)
		if disk == nil || !recorded.MayBe(disk) {
			return nil
		}
		if _, managed := def.Record.Disk(disk); managed && !recorded.Is(disk) {
			return nil
		}
		return disk
	}
	return in(v.savedDefinition()), in(v.instanceDefinition())
}

// checkPluggable fails if the instance can neither gain nor lose the disk: it is a managed save, or the bus has no hot-plug.
func (v *vm) checkPluggable(disk *libvirtxml.DomainDisk) error {
	switch bus := spec.Token(disk.Target.Bus); {
	case v.power == spec.ShutOff:
		return fmt.Errorf("domain %q has a managed save, whose disks cannot change; resume it with `virsh start`, "+
			"or discard its memory with `virsh managedsave-remove`", v.Name)
	case !spec.HotPluggable(bus):
		return fmt.Errorf("bus: a %s disk cannot be attached or detached while domain %q runs; stop it first, "+
			"or use the virtio or scsi bus", bus, v.Name)
	default:
		return nil
	}
}

// attach adds the disk to each definition that lacks it. The saved one is first, because it chooses the address.
func (v *vm) attach(ctx context.Context, planned attachmentPlan) error {
	slot := planned.recorded
	if planned.moves() {
		if err := v.followInstance(ctx); err != nil {
			return err
		}
		if err := v.unplugAttachment(ctx, *planned.earlier); err != nil {
			return err
		}
	}
	saved, err := v.saveAttachment(ctx, planned)
	if err != nil {
		return err
	}
	if _, live := v.likelyDisks(slot); v.instance == nil || live != nil {
		return nil
	}
	if err := plugDisk(ctx, v.Domain, *saved); err != nil {
		return err
	}
	return awaitLive(ctx, v.Domain, "to take disk "+slot.Target, 0, func(_ context.Context, live *libvirtxml.Domain) (bool, error) {
		return virtxml.DiskAt(live, slot.Target) != nil, nil
	})
}

// saveAttachment puts the disk in the saved definition, and returns it as libvirt has it there. It lists the disk in the
// metadata first, so that an attached disk always has a record of its volume.
func (v *vm) saveAttachment(ctx context.Context, planned attachmentPlan) (_ *libvirtxml.DomainDisk, err error) {
	if err := v.listAttachment(ctx, planned.recorded); err != nil {
		return nil, err
	}
	if saved, _ := v.likelyDisks(planned.recorded); saved != nil {
		return saved, nil
	}
	if controller := virtxml.MissingController(v.saved, spec.Token(planned.disk.Target.Bus)); controller != nil {
		if err := v.Attach(ctx, controller, host.InSaved); err != nil {
			return nil, err
		}
	}
	if planned.moves() {
		err = v.moveSavedDisk(ctx, planned)
	} else {
		err = v.Attach(ctx, planned.disk, host.InSaved)
	}
	if err != nil {
		return nil, err
	}
	if v.saved, err = v.Saved(ctx); err != nil {
		return nil, err
	}
	saved, _ := v.likelyDisks(planned.recorded)
	if saved == nil {
		return nil, fmt.Errorf("something else removed disk %s from domain %q while it was being attached", planned.recorded.Target, v.Name)
	}
	if planned.moves() {
		err = v.unlistAttachment(ctx, *planned.earlier)
	}
	return saved, err
}

// moveSavedDisk puts the planned disk in the place of the earlier one. That is one call, so that no interruption loses
// the name of a snapshot or a copy that is in the slot.
func (v *vm) moveSavedDisk(ctx context.Context, planned attachmentPlan) error {
	if err := v.readSaved(ctx); err != nil {
		return err
	}
	return v.editSaved(ctx, func(def *libvirtxml.Domain) bool {
		if earlier := planned.earlier.In(def); earlier != nil {
			virtxml.CopyDiskImage(planned.disk, earlier) // It may have changed while the guest let go.
		}
		def.Devices.Disks = slices.DeleteFunc(def.Devices.Disks, func(d libvirtxml.DomainDisk) bool { return planned.earlier.Is(&d) })
		def.Devices.Disks = append(def.Devices.Disks, *planned.disk)
		return true
	})
}

// detach removes a disk from the running VM, and then from the saved definition. In that order, a guest that will not
// let go keeps the disk across a restart.
func (v *vm) detach(ctx context.Context, slot virtxml.RecordedAttachment) (err error) {
	leaves := func(p virtxml.Placement) bool {
		return p.Target == slot.Target && p.Declared == slot.File() && cmp.Or(slot.In(v.saved), slot.In(v.instance)) != nil
	}
	if err := v.noteLeaving(ctx, leaves); err != nil {
		return err
	}
	if err := v.unplugAttachment(ctx, slot); err != nil {
		return err
	}
	if v.saved, err = v.Saved(ctx); err != nil {
		return err
	}
	if disk := slot.In(v.saved); disk != nil {
		if err := v.Detach(ctx, disk, host.InSaved); err != nil {
			return err
		}
	}
	return v.unlistAttachment(ctx, slot)
}

// listAttachment notes in the domain's metadata which volume a disk stands for.
func (v *vm) listAttachment(ctx context.Context, slot virtxml.RecordedAttachment) error {
	return v.editAttachments(ctx, func(listed virtxml.Attachments) virtxml.Attachments { return listed.With(slot) })
}

func (v *vm) unlistAttachment(ctx context.Context, slot virtxml.RecordedAttachment) error {
	return v.editAttachments(ctx, func(listed virtxml.Attachments) virtxml.Attachments { return listed.Without(slot) })
}

func (v *vm) editAttachments(ctx context.Context, edit func(virtxml.Attachments) virtxml.Attachments) (err error) {
	listed := virtxml.AttachmentsOf(v.saved)
	if edited := edit(listed); !v.transient && !slices.Equal(edited, listed) {
		if err := v.SetMetadata(ctx, virtxml.AttachmentsPrefix, virtxml.AttachmentsNamespace, edited.XML(v.ID())); err != nil {
			return err
		}
		v.saved, err = v.Saved(ctx)
	}
	return err
}

// unplugAttachment takes the disk from the instance, if that has it.
func (v *vm) unplugAttachment(ctx context.Context, slot virtxml.RecordedAttachment) error {
	disk := slot.In(v.instance)
	if disk == nil {
		return nil
	}
	if err := v.checkPluggable(disk); err != nil {
		return err
	}
	if v.power.Asleep() {
		return fmt.Errorf("domain %q is %s, so its guest cannot release disk %s; wake it or stop it first", v.Name, v.power, slot.Target)
	}
	return unplug(ctx, v.Domain, "disk "+slot.Target, 0, func(live *libvirtxml.Domain) host.Device {
		if disk := slot.In(live); disk != nil {
			return disk
		}
		return nil
	})
}

// importAttachment names the volume at a target. It returns the zero state if nothing is there.
func (v *vm) importAttachment(ctx context.Context, target string) (state VolumeAttachmentState, _ error) {
	for _, def := range v.definitions() {
		disk := virtxml.DiskAt(def, target)
		if disk == nil {
			continue
		}
		if _, managed := v.record.Disk(disk); managed || hasSeedAt(v.record, target) {
			return state, fmt.Errorf("disk %s of domain %q belongs to its Domain resource; remove it there, and "+
				"then create the attachment", target, v.Name)
		}
		state.Source, state.Alias, state.DomainName = virtxml.SourceKey(disk.Source), virtxml.AliasOf(disk), v.Name
		for _, listed := range virtxml.AttachmentsOf(def) {
			if listed.Is(disk) {
				state.Source, state.MovedTo = listed.Source, listed.MovedTo
			}
		}
		volumeID, err := storage.VolumeIDAt(ctx, v.Host(), state.recorded().File())
		if err != nil {
			return state, err
		}
		if volumeID == "" || disk.Device != string(spec.DeviceDisk) {
			return state, fmt.Errorf("%s of domain %q is not a hard disk on a volume of a running pool; start its pool, or "+
				"list it in the Domain's disks instead", target, v.Name)
		}
		has := virtxml.DiskOptions(disk, spec.DomainDisk{})
		state.VolumeAttachmentArgs = spec.VolumeAttachmentArgs{
			DomainID: v.ID(), VolumeID: volumeID, Target: has.Target, Bus: has.Bus, ReadOnly: has.ReadOnly, Serial: has.Serial,
		}
		if failures := field.Validate(state.VolumeAttachmentArgs, nil); len(failures) > 0 {
			err = fmt.Errorf("disk %s of domain %q cannot be imported, because no program could declare it: %s: %s",
				target, v.Name, failures[0].Property, failures[0].Reason)
		}
		return state, err
	}
	return state, nil
}
