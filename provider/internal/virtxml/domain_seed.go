package virtxml

import (
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// seedTargets has the seed's target on each bus. Each is the last on its controller, which leaves the first names for
// data disks.
var seedTargets = map[spec.Token]spec.Token{spec.BusVirtio: "vdz", spec.BusSCSI: "sdz", spec.BusSATA: "sdf", spec.BusIDE: "hdd"}

// seedOf finds the disk in the seed's slot. A CD drive counts, whatever its medium.
func seedOf(def *libvirtxml.Domain, record Record) *libvirtxml.DomainDisk {
	if disk := DiskAt(def, orZero(record.Seed).Target); disk != nil && record.Seed != nil && (isCDDrive(disk) || isSeed(disk, record)) {
		return disk
	}
	return nil
}

// isSeed reports whether the disk in the seed's slot is the seed, or a copy or a snapshot of it. Those are read-only as
// the seed is, so a writable disk with another file is someone's data.
func isSeed(disk *libvirtxml.DomainDisk, record Record) bool {
	return record.Seed.isSourceOf(disk) || (record.Seed.standsFor(disk) && disk.ReadOnly != nil)
}

func readSeed(def *libvirtxml.Domain, record Record) string {
	if disk := seedOf(def, record); disk != nil && isSeed(disk, record) {
		return record.Seed.VolumeID
	}
	return ""
}

// SeedDisplacement says which file has taken the place of a definition's seed, if one has.
func (r Record) SeedDisplacement(def *libvirtxml.Domain) (Displacement, bool) {
	disk := seedOf(def, r)
	if disk == nil || !isSeed(disk, r) || r.Seed.isTopOf(disk) {
		return Displacement{}, false
	}
	return Displacement{Target: r.Seed.Target, Declared: r.Seed.Source, Current: SourceKey(disk.Source)}, true
}

func readSeedBus(def *libvirtxml.Domain, record Record, known spec.DomainArgs) spec.Token {
	if disk := seedOf(def, record); disk != nil && disk.Target.Bus != string(known.SeedBus()) {
		return spec.Token(disk.Target.Bus)
	}
	return known.CloudInitBus
}

// RemoveSeed takes the cloud-init seed, if there is one, out of a definition and its record.
func RemoveSeed(def *libvirtxml.Domain, record *Record) {
	if disk := seedOf(def, *record); disk != nil {
		removeDisk(def, disk.Target.Dev)
	}
	record.Seed = nil
}

// writeSeed attaches, changes or removes the cloud-init seed. By default it is a virtio disk and not a CD: that works
// on every machine type, cloud kernels lack the SATA driver, and cloud-init gives up on a CD drive that is found late.
func (e *DomainEdit) writeSeed(args spec.DomainArgs) error {
	if args.CloudInit == "" {
		RemoveSeed(e.Def, &e.Record)
		return nil
	}
	disk := seedOf(e.Def, e.Record)
	bus := args.SeedBus()
	seed := spec.DomainDisk{VolumeID: args.CloudInit, Target: seedTargets[bus], Bus: bus, Device: spec.DeviceCDROM, ReadOnly: true}
	if bus == spec.BusVirtio {
		seed.Device = spec.DeviceDisk
	}
	image, err := e.Image(seed)
	if err != nil {
		return err
	}
	if disk == nil || disk.Target.Bus != string(bus) {
		RemoveSeed(e.Def, &e.Record)
		e.addController(bus)
		if DiskAt(e.Def, string(seed.Target)) != nil {
			seed.Target = FreeTarget(seed.Bus, nil, e.Def, e.Instance)
		}
		disk = e.addDisk()
		SetDiskOptions(disk, seed)
	}
	SetDiskImage(disk, image)
	e.Record.Seed = &RecordedDisk{Target: disk.Target.Dev, Source: SourceKey(image.Source), VolumeID: args.CloudInit}
	return nil
}
