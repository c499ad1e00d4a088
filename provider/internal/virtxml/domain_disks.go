package virtxml

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// is reports whether a disk at the recorded target is still the recorded one. A CD drive is, whatever its medium, and
// so is a disk that an external snapshot has put a new layer on.
func (r RecordedDisk) is(disk *libvirtxml.DomainDisk) bool {
	return disk.Device == "cdrom" || r.heldBy(disk)
}

func (r RecordedDisk) heldBy(disk *libvirtxml.DomainDisk) bool {
	for layer := disk.BackingStore; layer != nil && layer.Source != nil; layer = layer.BackingStore {
		if SourceKey(layer.Source) == r.Source {
			return true
		}
	}
	return SourceKey(disk.Source) == r.Source
}

// Disk finds the record of a managed disk or seed.
func (r Record) Disk(disk *libvirtxml.DomainDisk) (RecordedDisk, bool) {
	here := slices.DeleteFunc(slices.Clone(r.Disks), func(d RecordedDisk) bool { return d.Target != orZero(disk.Target).Dev })
	if recorded, ok := find(here, func(d RecordedDisk) bool { return d.heldBy(disk) }); ok {
		return recorded, true
	}
	if len(here) > 0 && here[0].is(disk) {
		return RecordedDisk{Target: here[0].Target, Source: SourceKey(disk.Source)}, true
	}
	return RecordedDisk{}, false
}

// Modelled reports whether the inputs can describe a disk.
func Modelled(disk *libvirtxml.DomainDisk) bool {
	empty := disk.Device == "cdrom" && orZero(disk.Source).Network == nil
	return (disk.Device == "disk" || disk.Device == "cdrom") && (SourceKey(disk.Source) != "" || empty)
}

func readDisks(def *libvirtxml.Domain, record Record, known []spec.DomainDisk) []spec.DomainDisk {
	var disks []spec.DomainDisk
	for i := range def.Devices.Disks {
		disk := &def.Devices.Disks[i]
		recorded, managed := record.Disk(disk)
		if !managed {
			continue
		}
		hint, isKnown := find(known, func(d spec.DomainDisk) bool { return string(d.Target) == recorded.Target })
		if !isKnown && recorded.VolumeID == "" && recorded.Source != "" {
			// Nothing else says what a file outside any pool holds, so a program for it may well name the format.
			hint.Format = spec.Token(orZero(disk.Driver).Type)
		}
		disks = append(disks, recorded.withSource(DiskOptions(disk, hint), disk))
	}
	sortLike(disks, known, func(d spec.DomainDisk) spec.Token { return d.Target })
	if first := bootDiskIndex(def, disks, len(known) == 0); first > 0 {
		disks = slices.Concat(disks[first:first+1], disks[:first], disks[first+1:])
	}
	return disks
}

// withSource corrects the source in args, unless that is a spelling of the recorded one.
func (r RecordedDisk) withSource(args spec.DomainDisk, disk *libvirtxml.DomainDisk) spec.DomainDisk {
	if r.SpelledAs(args.Source()) {
		if args.RBD != nil {
			args.RBD = cmp.Or(rbdOf(disk), args.RBD)
		}
		return args
	}
	args.VolumeID, args.Path, args.URL, args.RBD = r.VolumeID, "", "", nil
	switch image, isCeph := strings.CutPrefix(r.Source, spec.RBDPrefix); {
	case r.VolumeID != "":
	case isCeph:
		args.RBD = cmp.Or(rbdOf(disk), &spec.DomainDiskRBD{Image: image})
	case spec.DiskURL(r.Source).Parts() != nil:
		args.URL = spec.DiskURL(r.Source)
	default:
		args.Path = spec.HostPath(r.Source)
	}
	return args
}

// SpelledAs reports whether a source from the inputs names the recorded one.
func (r RecordedDisk) SpelledAs(source string) bool {
	return source == cmp.Or(r.VolumeID, r.Source) || source != "" && (source == r.Source || path.Clean(source) == r.Source)
}

func (e *DomainEdit) writeDisks(old []spec.DomainDisk, args spec.DomainArgs) ([]spec.DomainDisk, error) {
	disks := slices.Clone(args.Disks)
	var targets []spec.Token
	for _, disk := range disks {
		targets = append(targets, disk.Target)
	}
	var records []RecordedDisk
	for i := range disks {
		disks[i].Bus = disks[i].BusOn(args.Machine)
		if disks[i].Target == "" {
			disks[i].Target = e.targetFor(disks[i], targets)
			targets[i] = disks[i].Target
		}
		recorded, err := e.writeDisk(disks[i])
		if err != nil {
			return nil, fmt.Errorf("%s%w", field.Index("disks", i), err)
		}
		records = append(records, recorded)
	}
	for _, disk := range old {
		if !slices.Contains(targets, disk.Target) {
			removeDisk(e.Def, string(disk.Target))
		}
	}
	e.Record.Disks = records
	return disks, nil
}

// targetFor gives a disk that the running VM still has its target there, so that putting it back needs no restart.
func (e *DomainEdit) targetFor(args spec.DomainDisk, reserved []spec.Token) spec.Token {
	for _, disk := range orZero(orZero(e.Instance).Devices).Disks {
		has := DiskOptions(&disk, spec.DomainDisk{})
		same := has.Bus == args.Bus && has.Device == args.Device && RecordedDisk{Source: SourceKey(disk.Source)}.SpelledAs(args.Source())
		if same && !IsAttachment(&disk) && DiskAt(e.Def, string(has.Target)) == nil && !slices.Contains(reserved, has.Target) {
			return has.Target
		}
	}
	return FreeTarget(args.Bus, reserved, e.Def, e.Instance)
}

// writeDisk returns errors that begin with the path of the input within the disk.
func (e *DomainEdit) writeDisk(args spec.DomainDisk) (RecordedDisk, error) {
	disk := DiskAt(e.Def, string(args.Target))
	recorded, managed := RecordedDisk{}, false
	if disk == nil {
		disk = e.addDisk()
	} else if recorded, managed = e.Record.Disk(disk); !managed {
		return recorded, fmt.Errorf(".target: %s is taken by a disk that is not in disks (%s); choose another, or omit it",
			args.Target, SourceKey(disk.Source))
	}
	if !managed || !recorded.SpelledAs(args.Source()) {
		image, err := e.imageOf(args)
		if err != nil {
			return recorded, fmt.Errorf(".volumeId: %w", err)
		}
		SetDiskImage(disk, image)
		recorded = RecordedDisk{Target: string(args.Target), Source: SourceKey(image.Source), VolumeID: args.VolumeID}
	}
	SetDiskOptions(disk, args)
	e.addController(args.Bus)
	return recorded, nil
}

func (e *DomainEdit) addController(bus spec.Token) {
	if controller := MissingController(e.Def, bus); controller != nil {
		e.Def.Devices.Controllers = append(e.Def.Devices.Controllers, *controller)
	}
}

func (e *DomainEdit) imageOf(disk spec.DomainDisk) (DiskImage, error) {
	switch {
	case disk.Source() == "":
		return DiskImage{}, nil
	case disk.URL != "" || disk.RBD != nil:
		return remoteImage(disk), nil
	default:
		return e.Image(disk)
	}
}

func (e *DomainEdit) addDisk() *libvirtxml.DomainDisk {
	e.Def.Devices.Disks = append(e.Def.Devices.Disks, libvirtxml.DomainDisk{})
	return &e.Def.Devices.Disks[len(e.Def.Devices.Disks)-1]
}

func removeDisk(def *libvirtxml.Domain, target string) {
	def.Devices.Disks = slices.DeleteFunc(def.Devices.Disks, func(d libvirtxml.DomainDisk) bool { return orZero(d.Target).Dev == target })
}
