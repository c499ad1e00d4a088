package virtxml

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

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
		args := DiskOptions(disk, hint)
		if !recorded.isTopOf(disk) {
			args.Format = hint.Format // The definition gives the format of another file than the declared one.
		} else if !isKnown && recorded.VolumeID == "" && recorded.Source != "" {
			// Nothing else says what a file outside any pool holds, so a program for it may well name the format.
			args.Format = spec.Token(orZero(disk.Driver).Type)
		}
		disks = append(disks, recorded.withSource(args, disk))
	}
	sortLike(disks, known, func(d spec.DomainDisk) spec.Token { return d.Target })
	if first := bootDiskIndex(def, disks, len(known) == 0); first > 0 {
		disks = slices.Concat(disks[first:first+1], disks[:first], disks[first+1:])
	}
	return disks
}

// withSource returns args with the recorded source. If args already names that source, it keeps its spelling.
func (r RecordedDisk) withSource(args spec.DomainDisk, disk *libvirtxml.DomainDisk) spec.DomainDisk {
	if r.SpelledAs(args.Source()) {
		if args.RBD != nil && r.isTopOf(disk) {
			args.RBD = cmp.Or(rbdOf(disk), args.RBD)
		}
		return args
	}
	args.VolumeID, args.Path, args.URL, args.RBD = r.VolumeID, "", "", nil
	switch image, isCeph := strings.CutPrefix(r.Source, spec.RBDPrefix); {
	case r.VolumeID != "":
	case isCeph:
		args.RBD = &spec.DomainDiskRBD{Image: image}
		if r.isTopOf(disk) {
			args.RBD = rbdOf(disk)
		}
	case spec.DiskURL(r.Source).Parts() != nil:
		args.URL = spec.DiskURL(r.Source)
	default:
		args.Path = spec.HostPath(r.Source)
	}
	return args
}

// SpelledAs reports whether a source from the inputs names the recorded one.
func (r RecordedDisk) SpelledAs(source string) bool {
	samePath := source != "" && (source == r.Source || path.Clean(source) == r.Source)
	return samePath || source == cmp.Or(r.VolumeID, r.Source)
}

// writeDisks makes the definition's managed disks those of args. It returns them with their buses and targets.
func (e *DomainEdit) writeDisks(old []spec.DomainDisk, args spec.DomainArgs) ([]spec.DomainDisk, error) {
	instance := e.instance()
	Definition{XML: e.Def, Record: e.Record}.FollowInstance(instance)
	before := disksBefore{args: old, saved: slotsOf(e.Def, e.Record), live: slotsOf(instance.XML, instance.Record)}
	disks := slices.Clone(args.Disks)
	var targets []spec.Token
	for _, disk := range disks {
		targets = append(targets, disk.Target)
	}
	var records []RecordedDisk
	for i := range disks {
		disks[i].Bus = disks[i].BusOn(args.Machine)
		if disks[i].Target == "" {
			disks[i].Target = e.targetFor(disks[i], targets, before)
			targets[i] = disks[i].Target
		}
		recorded, err := e.writeDisk(disks[i], before)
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

// instance returns the running VM with its record. That of an imported one is still the saved definition's.
func (e *DomainEdit) instance() Definition {
	if e.Instance != nil {
		if record, err := RecordOf(e.Instance); err == nil && record.Version > 0 {
			return Definition{XML: e.Instance, Record: record}
		}
	}
	return Definition{XML: e.Instance, Record: e.Record}
}

// disksBefore is what an edit found: the inputs, and the slots of the saved definition and of the running VM.
type disksBefore struct {
	args        []spec.DomainDisk
	saved, live []slot
}

// holding finds the slot that has the newest data of a disk's source: one that stands for that source, or else one whose
// present file the source names, and so takes over.
func (b disksBefore) holding(args spec.DomainDisk) (_ slot, found, tookOver bool) {
	slots := without(slices.Concat(b.saved, b.live), slot.discarded)
	if held, ok := find(slots, func(s slot) bool { return s.Source != "" && s.SpelledAs(args.Source()) }); ok {
		return held, true, false
	}
	held, ok := find(slots, func(s slot) bool { return s.isDisplacedBy(args.Source()) })
	held.Source, held.VolumeID = SourceKey(orZero(held.disk).Source), args.VolumeID
	return held, ok, ok
}

// isDisplacedBy reports whether a source from the inputs names the file that has taken the declared one's place.
func (s slot) isDisplacedBy(source string) bool {
	return source != "" && s.displaced() && RecordedDisk{Source: SourceKey(s.disk.Source)}.SpelledAs(source)
}

// targetFor chooses the target of a new disk. One that names the present file of a displaced disk takes over that disk's
// slot. One that the running VM still has gets its target there, so that putting it back needs no restart.
func (e *DomainEdit) targetFor(args spec.DomainDisk, reserved []spec.Token, before disksBefore) spec.Token {
	fits := func(disk *libvirtxml.DomainDisk) bool {
		has := DiskOptions(disk, spec.DomainDisk{})
		return has.Bus == args.Bus && has.Device == args.Device && !IsAttachment(disk) && !slices.Contains(reserved, has.Target)
	}
	for _, s := range before.saved {
		if _, managed := e.Record.Disk(s.disk); managed && fits(s.disk) && s.isDisplacedBy(args.Source()) {
			return spec.Token(s.Target)
		}
	}
	instance := e.instance()
	for _, disk := range orZero(orZero(instance.XML).Devices).Disks {
		recorded, managed := instance.Record.Disk(&disk)
		if !managed {
			recorded.Source = SourceKey(disk.Source)
		}
		if fits(&disk) && recorded.SpelledAs(args.Source()) && DiskAt(e.Def, disk.Target.Dev) == nil {
			return spec.Token(disk.Target.Dev)
		}
	}
	return FreeTarget(args.Bus, reserved, e.Def, e.Instance)
}

// writeDisk adds or edits one disk, and returns its record. Its errors begin with the path of an input within the disk.
func (e *DomainEdit) writeDisk(args spec.DomainDisk, before disksBefore) (recorded RecordedDisk, err error) {
	disk := DiskAt(e.Def, string(args.Target))
	managed := false
	if disk == nil {
		disk = e.addDisk()
	} else if recorded, managed = e.Record.Disk(disk); !managed {
		return recorded, fmt.Errorf(".target: %s is taken by a disk that is not in disks (%s); choose another, or omit it",
			args.Target, SourceKey(disk.Source))
	}
	if !managed || !recorded.SpelledAs(args.Source()) {
		if recorded, err = e.writeDiskImage(disk, args, before); err != nil {
			return recorded, err
		}
	} else if err := e.checkIfUnlocked(disk, args); err != nil {
		return recorded, err
	}
	if !recorded.isTopOf(disk) {
		if err := before.checkKeptWhileDisplaced(args, recorded, disk); err != nil {
			return recorded, err
		}
		args.Format, args.RBD = "", nil // They describe the declared file.
	}
	SetDiskOptions(disk, args)
	e.addController(args.Bus)
	return recorded, nil
}

// writeDiskImage gives a disk its new source, and returns its record. A source that the domain already has comes with the
// file that holds its data now.
func (e *DomainEdit) writeDiskImage(disk *libvirtxml.DomainDisk, args spec.DomainDisk, before disksBefore) (RecordedDisk, error) {
	recorded := RecordedDisk{Target: string(args.Target), VolumeID: args.VolumeID}
	held, isHeld, tookOver := before.holding(args)
	if !isHeld {
		image, err := e.imageOf(args)
		if err != nil {
			return recorded, fmt.Errorf(".%s: %w", sourceInput(args), err)
		}
		SetDiskImage(disk, image)
		recorded.Source = SourceKey(image.Source)
		return recorded, nil
	}
	MoveDisk(disk, held.disk, args.Bus)
	recorded.Source = held.Source
	if _, wasDeclared := before.declared(recorded); !wasDeclared && recorded.isTopOf(disk) && (tookOver || args.Format != "") {
		if err := checkNamesFormat(args, disk); err != nil {
			return recorded, err
		}
	}
	return recorded, e.checkIfUnlocked(held.disk, args)
}

// sourceInput names the input that a disk's source is looked up by.
func sourceInput(args spec.DomainDisk) string {
	if args.Path != "" {
		return "path"
	}
	return "volumeId"
}

// checkNamesFormat refuses inputs for another tool's file that a new domain would attach in another format than this one has.
func checkNamesFormat(args spec.DomainDisk, disk *libvirtxml.DomainDisk) error {
	format := string(args.Format)
	if format == "" && args.Path != "" {
		format = PathImage(string(args.Path)).Format
	}
	if format == "" || format == disk.Driver.Type {
		return nil
	}
	return fmt.Errorf(".format: the domain has %s as %s, not as %s; set format to %[2]q", SourceKey(disk.Source), disk.Driver.Type, format)
}

// checkIfUnlocked checks a read-only disk that the inputs make writable, as a new disk would be checked.
func (e *DomainEdit) checkIfUnlocked(disk *libvirtxml.DomainDisk, args spec.DomainDisk) error {
	if disk.ReadOnly == nil || !args.Writable() || e.CheckWritable == nil {
		return nil
	}
	if err := e.CheckWritable(SourceKey(disk.Source)); err != nil {
		return fmt.Errorf(".readOnly: %w", err)
	}
	return nil
}

// declared finds the inputs that a recorded source had before the edit.
func (b disksBefore) declared(recorded RecordedDisk) (spec.DomainDisk, bool) {
	return find(b.args, func(d spec.DomainDisk) bool { return recorded.SpelledAs(d.Source()) })
}

// checkKeptWhileDisplaced refuses an edit of the inputs that describe a displaced disk's declared file.
func (b disksBefore) checkKeptWhileDisplaced(args spec.DomainDisk, recorded RecordedDisk, disk *libvirtxml.DomainDisk) error {
	old, wasDeclared := b.declared(recorded)
	var input string
	switch {
	case wasDeclared && args.Format != "" && args.Format != old.Format:
		input = "format"
	case wasDeclared && args.RBD != nil && !change.Same(args.RBD, old.RBD):
		input = "rbd"
	default:
		return nil
	}
	return fmt.Errorf(".%s: cannot change while another tool has put %s in the place of %s; undo the edit, or first bring "+
		"the disk back to its own file, as with %s", input, SourceKey(disk.Source), recorded.Source, MergeCommand(recorded.Source))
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
