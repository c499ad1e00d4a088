package virtxml

import (
	"cmp"
	"strings"

	"libvirt.org/go/libvirtxml"
)

// A disk is known by its slot, which is its target, and not by its source. External snapshots and block jobs put other
// files in a slot, and the guest's newest data is then in those. This file tells which declared source each slot stands
// for.

// isSourceOf reports whether the recorded source is the disk's own, or in its backing chain. A definition need not show
// the chain, so false proves nothing.
func (r RecordedDisk) isSourceOf(disk *libvirtxml.DomainDisk) bool {
	for layer := disk.BackingStore; layer != nil && layer.Source != nil; layer = layer.BackingStore {
		if SourceKey(layer.Source) == r.Source {
			return true
		}
	}
	return r.isTopOf(disk)
}

// isTopOf reports whether the recorded source is the file that the guest writes to.
func (r RecordedDisk) isTopOf(disk *libvirtxml.DomainDisk) bool {
	return SourceKey(disk.Source) == r.Source
}

// standsFor reports whether the disk at the recorded target holds the recorded source's data. A hard disk does, whatever
// its file, unless a VolumeAttachment has put it there. Another medium in a CD drive does not.
func (r RecordedDisk) standsFor(disk *libvirtxml.DomainDisk) bool {
	return r.isSourceOf(disk) || (r.Source != "" && isHardDisk(disk) && !IsAttachment(disk))
}

func isHardDisk(disk *libvirtxml.DomainDisk) bool { return disk.Device == "" || disk.Device == "disk" }

func isCDDrive(disk *libvirtxml.DomainDisk) bool { return disk.Device == "cdrom" }

// In finds the disk at the recorded target that shows the recorded source, as its own or in its chain. def may be nil.
func (r RecordedDisk) In(def *libvirtxml.Domain) *libvirtxml.DomainDisk {
	if disk := DiskAt(def, r.Target); disk != nil && r.isSourceOf(disk) {
		return disk
	}
	return nil
}

// Disk finds the record of a managed disk. That of a CD drive with another medium names the medium, and that of a slot with
// another slot's declared file names that file, which is no copy of its own.
//
// An instance's record may have two entries for a slot: the disk that is to be plugged there, and last the one that
// it has.
func (r Record) Disk(disk *libvirtxml.DomainDisk) (RecordedDisk, bool) {
	atTarget := without(r.Disks, func(d RecordedDisk) bool { return d.Target != orZero(disk.Target).Dev })
	if len(atTarget) == 0 {
		return RecordedDisk{}, false
	}
	if recorded, ok := find(atTarget, func(d RecordedDisk) bool { return d.isTopOf(disk) }); ok {
		return recorded, true
	}
	moved, isMoved := find(r.Disks, func(d RecordedDisk) bool { return d.Source != "" && d.isTopOf(disk) })
	switch last := atTarget[len(atTarget)-1]; {
	case isMoved && !last.isSourceOf(disk) && isHardDisk(disk) && !IsAttachment(disk):
		return RecordedDisk{Target: last.Target, Source: moved.Source, VolumeID: moved.VolumeID}, true
	case last.standsFor(disk):
		return last, true
	case isCDDrive(disk):
		return RecordedDisk{Target: last.Target, Source: SourceKey(disk.Source)}, true
	default:
		return RecordedDisk{}, false
	}
}

// slot is a disk of a definition, with the declared source that it stands for. That is empty for an attachment that
// the metadata does not list.
type slot struct {
	RecordedDisk
	disk *libvirtxml.DomainDisk
}

// slotsOf lists the hard disks that a Domain's disks or a VolumeAttachment declares. Each has a copy of the disk, so it
// outlasts an edit of def, which may be nil.
func slotsOf(def *libvirtxml.Domain, record Record) (slots []slot) {
	attachments := AttachmentsOf(def)
	for _, disk := range orZero(orZero(def).Devices).Disks {
		recorded, declared := record.Disk(&disk)
		if !declared {
			attachment, listed := find(attachments, func(a RecordedAttachment) bool { return a.MayBe(&disk) })
			recorded = RecordedDisk{Target: orZero(disk.Target).Dev, Source: attachment.File(), VolumeID: attachment.VolumeID}
			declared = listed || IsAttachment(&disk)
		}
		if declared && !isCDDrive(&disk) {
			CopyDiskImage(&disk, new(disk))
			slots = append(slots, slot{RecordedDisk: recorded, disk: &disk})
		}
	}
	return slots
}

// displaced reports whether the slot holds another file than the declared one. The overlay that libvirt lays over a
// transient disk does not count, because it is discarded when the VM stops.
func (s slot) displaced() bool { return !s.isTopOf(s.disk) && !s.discarded() }

func (s slot) discarded() bool {
	return s.disk.Transient != nil && strings.Contains(SourceKey(s.disk.Source), ".TRANSIENT-")
}

// sameDisk reports whether two definitions' slots stand for one declared disk.
func (s slot) sameDisk(other slot) bool {
	if IsAttachment(s.disk) && AliasOf(s.disk) == AliasOf(other.disk) {
		return true
	}
	return s.Source != "" && s.Source == other.Source
}

// counterpart finds the same disk among another definition's slots, at the same target if it can.
func (s slot) counterpart(others []slot) (slot, bool) {
	if other, ok := find(others, func(o slot) bool { return s.sameDisk(o) && o.Target == s.Target }); ok {
		return other, true
	}
	return find(others, s.sameDisk)
}

// CopyDiskImage gives a disk the source, the format and the backing chain of another.
func CopyDiskImage(to, from *libvirtxml.DomainDisk) {
	driver := orZero(to.Driver)
	driver.Name, driver.Type = cmp.Or(driver.Name, orZero(from.Driver).Name), orZero(from.Driver).Type
	to.Driver, to.Source, to.BackingStore, to.Auth, to.Encryption = &driver, nil, from.BackingStore, from.Auth, from.Encryption
	if from.Source == nil {
		return
	}
	to.Source = new(*from.Source)
	if from.Source.Network != nil {
		to.Source.Network = new(*from.Source.Network) // SetDiskOptions edits it.
	}
}

// Displacement is a declared disk whose slot holds another file than the declared one, because another tool has laid a
// snapshot over it or copied it. Both files are given as SourceKey spells them.
type Displacement struct{ Target, Declared, Current string }

// Placement says where the newest data of a declared disk is: in Current, which may be the declared file itself.
type Placement struct {
	Displacement
	// Format is that of Current.
	Format string
	// Overlay is set if the definition shows the declared file under Current.
	Overlay bool
}

// Placements lists the declared disks that the definition has written to, or has displaced.
func (d Definition) Placements() (placements []Placement) {
	for _, s := range slotsOf(d.XML, d.Record) {
		if s.Source == "" || s.discarded() || (s.disk.ReadOnly != nil && !s.displaced()) {
			continue
		}
		placements = append(placements, Placement{
			Displacement: Displacement{Target: s.Target, Declared: s.Source, Current: SourceKey(s.disk.Source)},
			Format:       s.disk.Driver.Type, Overlay: s.displaced() && s.isSourceOf(s.disk),
		})
	}
	return placements
}

// MergeCommand is the advice on how to merge a running VM's overlays back into a file. Without a base, libvirt would
// merge them into the bottom of the chain, which may be an image that other VMs share.
func MergeCommand(file string) string {
	return "`virsh blockcommit DOMAIN TARGET --active --pivot --base " + file + "`"
}

// Displacements lists a definition's displaced disks, those of VolumeAttachments too.
func Displacements(def *libvirtxml.Domain) []Displacement {
	record, _ := RecordOf(def) // A record that cannot be read declares nothing.
	return record.Displacements(def)
}

// Displacements lists the displaced disks of a definition, which may be nil, by this record in place of its own.
func (r Record) Displacements(def *libvirtxml.Domain) (displaced []Displacement) {
	for _, s := range slotsOf(def, r) {
		if s.Source != "" && s.displaced() {
			displaced = append(displaced, Displacement{Target: s.Target, Declared: s.Source, Current: SourceKey(s.disk.Source)})
		}
	}
	return displaced
}

// Definition is a domain's saved definition or its instance, with the record that says which devices are managed.
type Definition struct {
	XML    *libvirtxml.Domain
	Record Record
}

// FollowInstance gives a saved definition the files that the running VM has moved on to, so that its next boot does not
// go back in time. It reports whether there were any.
//
// libvirt does that itself only while both have the same file at the same target. A saved definition that alone has
// another file is left as it is, since that is how one edits a disk for the next boot, unless that file is an overlay on
// the one that the VM writes to, and so is stale.
func (d Definition) FollowInstance(instance Definition) bool {
	return d.takeImages(instance, func(own, live slot) bool {
		stale := live.disk.ReadOnly == nil && RecordedDisk{Source: SourceKey(live.disk.Source)}.isSourceOf(own.disk)
		return (live.displaced() || live.Target != own.Target || stale) && SourceKey(live.disk.Source) != SourceKey(own.disk.Source)
	})
}

// Divergence is a declared disk for which the instance writes to one file, and the saved definition has another.
type Divergence struct{ Target, Declared, Live, Saved string }

// DivergencesFrom lists the disks that a saved definition's next boot would not go on with. The targets are the instance's.
func (d Definition) DivergencesFrom(instance Definition) (diverged []Divergence) {
	saved := slotsOf(d.XML, d.Record)
	for _, live := range slotsOf(instance.XML, instance.Record) {
		own, found := live.counterpart(saved)
		if found && !live.discarded() && live.disk.ReadOnly == nil && SourceKey(live.disk.Source) != SourceKey(own.disk.Source) {
			diverged = append(diverged, Divergence{
				Target: live.Target, Declared: live.Source, Live: SourceKey(live.disk.Source), Saved: SourceKey(own.disk.Source),
			})
		}
	}
	return diverged
}

// TakeImagesOf gives each declared disk the file, the format and the chain that it has in a later definition.
func (d Definition) TakeImagesOf(later Definition) {
	d.takeImages(later, func(_, _ slot) bool { return true })
}

func (d Definition) takeImages(from Definition, wanted func(own, other slot) bool) (took bool) {
	others := slotsOf(from.XML, from.Record)
	for _, own := range slotsOf(d.XML, d.Record) {
		if other, ok := own.counterpart(others); ok && !other.discarded() && wanted(own, other) {
			CopyDiskImage(DiskAt(d.XML, own.Target), other.disk)
			took = true
		}
	}
	return took
}

// TargetsWith lists the disks that have a source as their file, or that stand for it.
func (d Definition) TargetsWith(source string) (targets []string) {
	for _, disk := range orZero(orZero(d.XML).Devices).Disks {
		if SourceKey(disk.Source) == source {
			targets = append(targets, orZero(disk.Target).Dev)
		}
	}
	for _, displaced := range d.Record.Displacements(d.XML) {
		if displaced.Declared == source {
			targets = append(targets, displaced.Target)
		}
	}
	return targets
}
