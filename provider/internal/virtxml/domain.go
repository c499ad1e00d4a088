// Package virtxml converts between inputs and libvirt's XML, both ways. It edits definitions in place, so that what
// the inputs do not describe survives. It is pure.
package virtxml

import (
	"fmt"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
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

// The platform comes first, because the defaults of later sections depend on it.
var domainSections = []domainSection{
	{[]string{"type", "machine"}, writePlatform, readPlatform},
	{[]string{"description"}, writeDescription, readDescription},
	{[]string{"vcpus", "maxVcpus"}, writeVCPUs, readVCPUs},
	{[]string{"memory", "maxMemory"}, writeMemory, readMemory},
	{[]string{"cpu.mode", "cpu.model", "cpu.sockets", "cpu.cores", "cpu.threads", "cpu.features"}, writeCPU, readCPU},
	{[]string{"cpu.hostCpus", "cpu.pins", "cpu.emulatorCpus"}, writePinning, readCPUTuning},
	{[]string{"hugePages"}, writeHugePages, readHugePages},
	{[]string{"tpm"}, writeTPM, readTPM},
	{[]string{"smbios"}, writeSMBIOS, readSMBIOS},
	{[]string{"ignition"}, writeIgnition, readIgnition},
	{[]string{"qemuArgs"}, writeQEMUArgs, readQEMUArgs},
	{[]string{"kernel", "initrd", "cmdline"}, writeKernel, readKernel},
	{[]string{"filesystems"}, writeFilesystems, readFilesystems},
	{[]string{"hostDevices"}, writeHostDevices, readHostDevices},
	{[]string{"graphics"}, writeGraphics, readGraphics},
	{[]string{"video"}, writeVideo, readVideo},
	{[]string{"consoles"}, writeConsoles, readConsoles},
	{[]string{"watchdog", "machine"}, writeWatchdog, readWatchdog},
}

// DomainEdit makes a definition and its record match new inputs.
type DomainEdit struct {
	Def    *libvirtxml.Domain
	Record Record
	// Instance is the running VM, if there is one. A new disk avoids the targets that it has.
	Instance *libvirtxml.Domain
	// Image looks up what a disk's inputs point at.
	Image func(spec.DomainDisk) (DiskImage, error)
	// NetworkName looks up a network by name or UUID.
	NetworkName func(string) (string, error)
	// RequireFilter fails unless there is a network filter of the name.
	RequireFilter func(string) error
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

// Update edits the definition that old was read from. next must be settled against old, as change.Domain returns it.
func (e *DomainEdit) Update(old, next spec.DomainArgs, plan change.Plan) (spec.DomainArgs, error) {
	return e.apply(old, next, plan.Has)
}

func (e *DomainEdit) apply(old, next spec.DomainArgs, changes func(inputs ...string) bool) (_ spec.DomainArgs, err error) {
	if err := e.unmergeExtra(old, next); err != nil {
		return next, err
	}
	e.releaseDevices(old, next)
	for _, section := range domainSections {
		if changes(section.inputs...) {
			section.write(e.Def, next)
		}
	}
	if changes("firmware") {
		if next.Firmware, err = e.writeFirmware(old, next); err != nil {
			return next, err
		}
	}
	if next.Disks, err = e.writeDisks(old.Disks, next); err != nil {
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
	if changes("bootOrder") || bootsAnotherDisk(old.Disks, next.Disks) || lostBootDevice(e.Def, next) {
		writeBootOrder(e.Def, next)
	}
	if changes("machine", "disks", "interfaces") {
		addSparePorts(e.Def)
	}
	e.shareMemory(next)
	e.Record.Tags = tagsOf(next.Tags)
	return next, extraError(e.mergeExtra(next))
}

// DomainArgs reads the inputs that a definition stands for. What no definition shows, such as the restart policy,
// comes from known, as do the order of lists and the spelling of values.
func DomainArgs(def *libvirtxml.Domain, record Record, known spec.DomainArgs) spec.DomainArgs {
	args := known
	args.Name, args.Tags = spec.Name(def.Name), mapOf(record.Tags)
	managed := withManagedDevices(def, record)
	for _, section := range domainSections {
		section.read(managed, &args)
	}
	args.ExtraXML = ReadExtra(def, known.ExtraXML)
	args.Disks = readDisks(def, record, known.Disks)
	args.CloudInit, args.CloudInitBus = readSeed(def, record), readSeedBus(def, record, known)
	args.Interfaces = readInterfaces(def, record, known.Interfaces)
	readFirmware(def, &args)
	readBootOrder(def, &args, known)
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
	doc, err := def.Marshal()
	if err != nil {
		return nil, fmt.Errorf("write the XML of domain %q: %w", def.Name, err)
	}
	return ParseDomain(doc)
}

// IsLive reports whether XML that was asked of the running domain came from one, and not from a stopped one.
func IsLive(def *libvirtxml.Domain) bool { return orZero(def.ID) > 0 }
