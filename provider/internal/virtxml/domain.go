// Package virtxml converts between inputs and libvirt's XML, both ways. It edits definitions in place, so that what
// the inputs do not describe survives. It is pure.
package virtxml

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/extraxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// domainSection is the part of a definition that some inputs decide.
type domainSection struct {
	inputs []string
	// write edits the definition in place. It runs only when one of the inputs changes, so whatever else the section
	// holds survives other edits.
	write func(*libvirtxml.Domain, spec.DomainArgs)
	// read corrects args where the definition says something else, and keeps their spelling where it does not.
	read func(*libvirtxml.Domain, *spec.DomainArgs)
}

// domainSections lists the sections in the order in which they are written. The platform comes first, because the
// defaults of later sections depend on it.
var domainSections = append([]domainSection{
	{inputs: []string{"type", "machine"}, write: writePlatform, read: readPlatform},
	{inputs: []string{"description"}, write: writeDescription, read: readDescription},
	{inputs: []string{"vcpus", "maxVcpus"}, write: writeVCPUs, read: readVCPUs},
	{inputs: []string{"memory", "maxMemory"}, write: writeMemory, read: readMemory},
	{inputs: []string{"cpu.mode", "cpu.model", "cpu.sockets", "cpu.cores", "cpu.threads", "cpu.features"}, write: writeCPU, read: readCPU},
	{inputs: []string{"cpu.hostCpus", "cpu.pins", "cpu.emulatorCpus"}, write: writePinning, read: readCPUTuning},
	{inputs: []string{"hugePages"}, write: writeHugePages, read: readHugePages},
	{inputs: []string{"tpm"}, write: writeTPM, read: readTPM},
	{inputs: []string{"smbios"}, write: writeSMBIOS, read: readSMBIOS},
	{inputs: []string{"ignition"}, write: writeIgnition, read: readIgnition},
	{inputs: []string{"qemuArgs"}, write: writeQEMUArgs, read: readQEMUArgs},
	{inputs: []string{"kernel", "initrd", "cmdline"}, write: writeKernel, read: readKernel},
}, deviceSections()...)

// DomainEdit makes a definition and its record match new inputs.
type DomainEdit struct {
	Def    *libvirtxml.Domain
	Record Record
	// Instance is the running VM, if there is one. A new disk avoids the targets that it has.
	Instance *libvirtxml.Domain
	// Image looks up what a disk's inputs point at.
	Image func(spec.DomainDisk) (DiskImage, error)
	// MovedFile returns the path of the volume with an ID, or the ID itself if there is none. It may be nil.
	MovedFile func(string) (string, error)
	// CheckWritable fails if a guest must not write to a source. It may be nil.
	CheckWritable func(string) error
	// NetworkName looks up a network by name or UUID.
	NetworkName func(string) (string, error)
	// RequireFilter fails unless there is a network filter of the name.
	RequireFilter func(string) error
	// RequirePortForwards fails if the host's libvirt would drop port forwards. It may be nil.
	RequirePortForwards func() error
	// MACSource returns what new MACs are derived from, given the source of the first writable disk. If it is nil, they
	// are random.
	MACSource func(disk string) (MACSource, error)
	// LogDir is where a new domain logs its console. Without it there is no log.
	LogDir string
	// NVRAMDir is where libvirt keeps UEFI variables, if that is known.
	NVRAMDir string
}

// Create fills in a new definition. It returns args with the targets and MACs that it chose.
func (e *DomainEdit) Create(uuid string, args spec.DomainArgs) (spec.DomainArgs, error) {
	e.Def = newDomain(uuid, e.LogDir, args)
	return e.apply(spec.DomainArgs{}, args, func(...string) bool { return true })
}

// Update edits the definition that old was read from. next must have its omitted values filled in from old, as
// change.Domain returns it.
func (e *DomainEdit) Update(old, next spec.DomainArgs, plan change.Plan) (spec.DomainArgs, error) {
	return e.apply(old, next, plan.Has)
}

func (e *DomainEdit) apply(old, next spec.DomainArgs, changes func(inputs ...string) bool) (_ spec.DomainArgs, err error) {
	fragment, err := extraxml.WithPresentImages(e.Def, old.ExtraXML, next.ExtraXML)
	if err != nil {
		return next, extraError(err)
	}
	if err := e.unmergeExtra(old, next); err != nil {
		return next, err
	}
	if err := e.writeSections(old, next, changes); err != nil {
		return next, err
	}
	if changes("firmware") {
		if next.Firmware, err = e.writeFirmware(old, next); err != nil {
			return next, err
		}
	}
	if next.Disks, err = e.writeEditedDisks(old, next); err != nil {
		return next, err
	}
	if changes("cloudInit", "cloudInitBus") {
		if err := e.writeSeed(next); err != nil {
			return next, fmt.Errorf("cloudInit: %w", err)
		}
	}
	if next.Interfaces, err = e.writeInterfaces(old.Interfaces, next.Interfaces); err != nil {
		return next, err
	}
	if changes("bootOrder") || bootsAnotherDisk(old.Disks, next.Disks) || bootsAnotherInterface(old.Interfaces, next.Interfaces) ||
		lostBootDevice(e.Def, next) {
		writeBootOrder(e.Def, next)
	}
	if spec.MachineFamily(old.Machine) != spec.MachineFamily(next.Machine) {
		addSparePorts(e.Def, math.MaxInt)
	} else {
		addSparePorts(e.Def, len(next.Disks)+len(next.Interfaces)-len(old.Disks)-len(old.Interfaces))
	}
	e.finishDevices(next)
	e.Record.Tags, e.Record.NewName, e.Record.NeverRestart = tagsOf(next.Tags), "", next.RestartPolicy == spec.RestartNever
	if string(next.Name) != e.Def.Name {
		e.Record.NewName = string(next.Name)
	}
	if err := e.noteOrigins(old.ExtraXML, next.ExtraXML); err != nil {
		return next, err
	}
	merging := next
	merging.ExtraXML = fragment
	return next, extraError(e.mergeExtra(merging))
}

// writeSections releases the cold devices that are no longer declared, and writes each section whose inputs change.
func (e *DomainEdit) writeSections(old, next spec.DomainArgs, changes func(inputs ...string) bool) error {
	foreign := countForeignDevices(e.Def, e.Record.Devices)
	e.releaseDevices(old, next)
	for _, section := range domainSections {
		if changes(section.inputs...) {
			section.write(e.Def, next)
		}
	}
	if changes("ignition") {
		if err := e.writeMovedIgnition(next.Ignition); err != nil {
			return fmt.Errorf("ignition: %w", err)
		}
	}
	return e.checkNoneTakenOver(foreign, old.ExtraXML)
}

// writeEditedDisks is writeDisks, except that a disk which is not edited stays as it is, even where the provider would
// have written it in another way. Taking out a fragment may remove what the inputs decide, so then all are written.
func (e *DomainEdit) writeEditedDisks(old, next spec.DomainArgs) ([]spec.DomainDisk, error) {
	before, err := CloneDomain(e.Def)
	if err != nil {
		return nil, err
	}
	disks, err := e.writeDisks(old.Disks, next)
	if err != nil || (old.ExtraXML != "" && !change.Same(old.ExtraXML, next.ExtraXML)) {
		return disks, err
	}
	for _, disk := range disks {
		was, now := DiskAt(before, string(disk.Target)), DiskAt(e.Def, string(disk.Target))
		same := func(d spec.DomainDisk) bool { return d.Target == disk.Target && change.Same(d, disk) }
		if was != nil && slices.ContainsFunc(old.Disks, same) && SourceKey(was.Source) == SourceKey(now.Source) {
			*now = *was
		}
	}
	return disks, nil
}

// DomainArgs reads the inputs that a definition stands for. What no definition shows, such as the restart policy,
// comes from known, as do the order of lists and the spelling of values.
func DomainArgs(def *libvirtxml.Domain, record Record, known spec.DomainArgs) spec.DomainArgs {
	args := known
	args.Name, args.Tags = spec.Name(cmp.Or(record.NewName, def.Name)), mapOf(record.Tags)
	managed := withManagedDevices(def, record)
	for _, section := range domainSections {
		section.read(managed, &args)
	}
	args.Ignition = record.ignitionID(args.Ignition)
	args.ExtraXML = extraxml.Read(def, known.ExtraXML)
	args.Disks = readDisks(def, record, known.Disks)
	args.CloudInit, args.CloudInitBus = readSeed(def, record), readSeedBus(def, record, known)
	args.Interfaces = readInterfaces(def, record, known.Interfaces)
	readFirmware(def, &args)
	readBootOrder(def, &args, known)
	readBootInterface(def, &args, known)
	return args
}

// ParseDomain reads a definition, and makes sure that the elements which every domain has are there.
func ParseDomain(doc string) (*libvirtxml.Domain, error) {
	def := &libvirtxml.Domain{}
	if err := def.Unmarshal(doc); err != nil {
		return nil, fmt.Errorf("parse the domain's XML: %w", err)
	}
	ensure(&def.Devices)
	ensure(&ensure(&def.OS).Type)
	return def, nil
}

// CloneDomain returns a copy that shares nothing with def.
func CloneDomain(def *libvirtxml.Domain) (*libvirtxml.Domain, error) {
	doc, err := marshalDomain(def)
	if err != nil {
		return nil, err
	}
	return ParseDomain(doc)
}

func marshalDomain(def *libvirtxml.Domain) (string, error) {
	doc, err := def.Marshal()
	if err != nil {
		return "", fmt.Errorf("write the XML of domain %q: %w", def.Name, err)
	}
	return doc, nil
}

// IsLive reports whether a definition is that of a running domain. libvirt returns the saved one for a stopped domain,
// even when asked for the live one.
func IsLive(def *libvirtxml.Domain) bool { return orZero(def.ID) > 0 }
