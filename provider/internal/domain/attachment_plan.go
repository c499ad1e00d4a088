package domain

import (
	"cmp"
	"context"
	"fmt"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/storage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// attachmentPlan is the disk that a VolumeAttachment is to have.
type attachmentPlan struct {
	disk     *libvirtxml.DomainDisk
	recorded virtxml.RecordedAttachment
	// earlier is the resource's disk that the domain already has, if there is one.
	earlier *virtxml.RecordedAttachment
}

// moves reports whether the earlier disk has other settings, and so has to be detached and attached again. It then gets
// another alias, by which the deletion of the replaced state knows that the disk is no longer its own.
func (p attachmentPlan) moves() bool { return p.earlier != nil && p.earlier.Alias != p.recorded.Alias }

// planAttachment returns the disk to attach, or says why the domain cannot take it. It changes nothing. owned is the disk
// that the state has, if there is a state.
func (v *vm) planAttachment(
	ctx context.Context, urn string, args spec.VolumeAttachmentArgs, owned *virtxml.RecordedAttachment,
) (planned attachmentPlan, err error) {
	planned.disk, planned.earlier = &libvirtxml.DomainDisk{}, owned
	if owned == nil {
		planned.earlier = v.listedAttachment(urn, args.VolumeID)
	}
	earlier, token := v.newestDisk(planned.earlier), lifecycle.NewToken()
	if earlier == nil {
		image, err := diskImage(ctx, v.Host(), args.Disk())
		if err != nil {
			return planned, fmt.Errorf("volumeId: %w", err)
		}
		virtxml.SetDiskImage(planned.disk, image)
		planned.recorded.Source = virtxml.SourceKey(image.Source)
		planned.recorded.Alias = cmp.Or(field.OrDefaults(owned).Alias, virtxml.AttachmentAlias(urn, planned.recorded.Source, token))
		planned.earlier = v.markedAttachment(urn, planned.recorded.Source)
		earlier = v.newestDisk(planned.earlier)
	}
	options := args.Disk()
	if earlier != nil {
		planned.recorded = *planned.earlier
		has := virtxml.DiskOptions(earlier, spec.DomainDisk{})
		options = inheritOptions(has, options)
		if err := v.continueDisk(ctx, planned.disk, earlier, options); err != nil {
			return planned, err
		}
		edited := options.Target != has.Target || options.Bus != has.Bus || options.ReadOnly != has.ReadOnly || options.Serial != has.Serial
		if edited && owned == nil {
			planned.recorded.Alias = virtxml.AttachmentAlias(urn, planned.recorded.Source, token)
		}
	}
	options.Bus = options.BusOn("")
	if options.Target == "" {
		options.Target = virtxml.FreeTarget(options.Bus, v.recordedTargets(), v.definitions()...)
	}
	virtxml.SetDiskOptions(planned.disk, options)
	planned.recorded.Target, planned.recorded.VolumeID = string(options.Target), args.VolumeID
	if planned.recorded.Alias != "" {
		planned.disk.Alias = &libvirtxml.DomainAlias{Name: planned.recorded.Alias}
	}
	return planned, cmp.Or(v.checkSoleUse(planned), v.checkRoomFor(planned))
}

// continueDisk makes disk the earlier one, with what other tools have set on it, unless the options would let the guest
// write to a file that it must not.
func (v *vm) continueDisk(ctx context.Context, disk, earlier *libvirtxml.DomainDisk, options spec.DomainDisk) error {
	if earlier.ReadOnly != nil && !options.ReadOnly {
		if err := storage.CheckWritable(ctx, v.Host(), virtxml.SourceKey(earlier.Source)); err != nil {
			return fmt.Errorf("readOnly: %w", err)
		}
	}
	virtxml.MoveDisk(disk, earlier, options.BusOn(""))
	return nil
}

// inheritOptions fills in the target and the bus that next omits from a disk that it replaces, as far as they still fit,
// and the options that an attachment has no input for.
func inheritOptions(has, next spec.DomainDisk) spec.DomainDisk {
	if next.Target == "" && (next.Bus == "" || spec.TargetPrefix(next.Bus) == spec.TargetPrefix(has.Bus)) {
		next.Target = has.Target
	}
	if next.Bus == "" && next.Target == has.Target {
		next.Bus = has.Bus
	}
	next.Cache, next.Discard, next.WWN, next.Limits = has.Cache, has.Discard, has.WWN, has.Limits
	if next.BusOn("") != has.Bus {
		next.WWN = "" // Not every bus can have one.
	}
	return next
}

// listedAttachment finds the resource's disk by the domain's metadata. That needs no look at the volume, whose file
// another tool may have moved.
func (v *vm) listedAttachment(urn, volumeID string) *virtxml.RecordedAttachment {
	for _, listed := range virtxml.AttachmentsOf(v.saved) {
		if listed.VolumeID == volumeID && isMarkedFor(listed.Alias, urn, listed.Source) {
			marked := v.markedAttachment(urn, listed.Source)
			if marked != nil {
				marked.MovedTo = listed.MovedTo
			}
			return marked
		}
	}
	return nil
}

// markedAttachment finds the resource's disk of a source by its alias.
func (v *vm) markedAttachment(urn, source string) *virtxml.RecordedAttachment {
	for _, def := range v.definitions() {
		for _, disk := range def.Devices.Disks {
			if alias := virtxml.AliasOf(&disk); isMarkedFor(alias, urn, source) {
				return &virtxml.RecordedAttachment{Target: disk.Target.Dev, Source: source, Alias: alias}
			}
		}
	}
	return nil
}

// newestDisk returns the attachment's disk from the definition whose file has the newest data. recorded may be nil.
func (v *vm) newestDisk(recorded *virtxml.RecordedAttachment) *libvirtxml.DomainDisk {
	if recorded == nil {
		return nil
	}
	saved, live := v.likelyDisks(*recorded)
	if saved != nil && live != nil && live.Transient == nil && virtxml.SourceKey(live.Source) != recorded.File() {
		newest := *saved
		virtxml.CopyDiskImage(&newest, live)
		return &newest
	}
	return cmp.Or(saved, live)
}

// checkSoleUse refuses a volume that the domain has in another slot, even if another file has taken its place there.
func (v *vm) checkSoleUse(planned attachmentPlan) error {
	for _, def := range []virtxml.Definition{v.savedDefinition(), v.instanceDefinition()} {
		for _, target := range def.TargetsWith(planned.recorded.File()) {
			if planned.earlier == nil || target != planned.earlier.Target {
				return fmt.Errorf("volumeId: domain %q already has this volume as %s; detach it there, or adopt it with "+
					"`pulumi import libvirt-native:index:VolumeAttachment RESOURCE_NAME %s/%[2]s`", v.Name, target, v.ID())
			}
		}
	}
	return nil
}

// recordedTargets lists the targets of the Domain's own disks, including missing ones, which its next update puts back.
func (v *vm) recordedTargets() []spec.Token {
	var targets []spec.Token
	for _, disk := range v.record.Disks {
		targets = append(targets, spec.Token(disk.Target))
	}
	return targets
}

// checkRoomFor refuses a disk whose target is taken, or that the instance cannot gain.
func (v *vm) checkRoomFor(planned attachmentPlan) error {
	var saved, live *libvirtxml.DomainDisk
	if planned.earlier != nil {
		saved, live = v.likelyDisks(*planned.earlier)
	}
	target := planned.recorded.Target
	for _, def := range v.definitions() {
		if other := virtxml.DiskAt(def, target); other != nil && other != saved && other != live {
			return fmt.Errorf("target: %s of domain %q is taken by another disk (%s); choose another, or omit it",
				target, v.Name, virtxml.SourceKey(other.Source))
		}
	}
	if v.instance == nil || (live != nil && !planned.moves()) {
		return nil
	}
	return v.checkPluggable(planned.disk)
}
