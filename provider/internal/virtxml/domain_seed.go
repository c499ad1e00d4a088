package virtxml

import (
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// seedTargets come last on their controllers, to leave the first names for data disks.
var seedTargets = map[spec.Token]spec.Token{spec.BusVirtio: "vdz", spec.BusSCSI: "sdz", spec.BusSATA: "sdf", spec.BusIDE: "hdd"}

func seedOf(def *libvirtxml.Domain, record Record) *libvirtxml.DomainDisk {
	if disk := DiskAt(def, orZero(record.Seed).Target); disk != nil && record.Seed != nil && record.Seed.is(disk) {
		return disk
	}
	return nil
}

func readSeed(def *libvirtxml.Domain, record Record) string {
	if disk := seedOf(def, record); disk != nil && record.Seed.heldBy(disk) {
		return record.Seed.VolumeID
	}
	return ""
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

// writeSeed defaults to a virtio disk, not a CD: it works on every machine type, cloud kernels lack the SATA driver, and a
// CD drive that is found late makes cloud-init give up.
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
