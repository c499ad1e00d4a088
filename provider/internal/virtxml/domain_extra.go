package virtxml

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/extraxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// offlineDefinition builds the definition of args as far as that needs no host. Its disks have only a target, and its
// interfaces only a MAC.
func offlineDefinition(args spec.DomainArgs, logDir string) *DomainEdit {
	args.Type, args.Arch, args.Machine = cmp.Or(args.Type, spec.KVM), cmp.Or(args.Arch, "x86_64"), cmp.Or(args.Machine, "q35")
	e := &DomainEdit{Def: newDomain("", logDir, args), Record: Record{Devices: declaredDevices(args)}}
	for _, section := range domainSections {
		section.write(e.Def, args)
	}
	e.finishDevices(args)
	devices := e.Def.Devices
	for _, disk := range args.Disks {
		devices.Disks = append(devices.Disks, libvirtxml.DomainDisk{Target: &libvirtxml.DomainDiskTarget{Dev: string(disk.Target)}})
	}
	for _, nic := range args.Interfaces {
		devices.Interfaces = append(devices.Interfaces, libvirtxml.DomainInterface{MAC: &libvirtxml.DomainInterfaceMAC{Address: string(nic.MAC)}})
	}
	return e
}

// CheckDomainExtra returns what is wrong with a domain's extraXml, as far as that can be told without a host.
func CheckDomainExtra(args spec.DomainArgs) []field.Failure {
	return extraFailures(args.ExtraXML, func() error {
		e := offlineDefinition(args, "")
		// The offline disks and interfaces are too incomplete to add to, so additions to them are checked only when applied.
		want, err := extraxml.Parse(e.Def, args.ExtraXML)
		if err != nil {
			return err
		}
		for _, device := range slices.Concat(want.FindElements("devices/disk"), want.FindElements("devices/interface")) {
			if device.SelectAttr("type") == nil {
				device.Parent().RemoveChild(device)
			}
		}
		args.ExtraXML, e.Def.Devices.Disks, e.Def.Devices.Interfaces = spec.ExtraXML(extraxml.Format(want)), nil, nil
		return e.mergeExtra(args)
	})
}

// unmergeExtra takes the old fragment out of the definition if extraXml has changed.
func (e *DomainEdit) unmergeExtra(old, next spec.DomainArgs) error {
	if old.ExtraXML == "" || change.Same(old.ExtraXML, next.ExtraXML) {
		return nil
	}
	base := offlineDefinition(old, e.LogDir).Def
	setFirmware(base, old.EffectiveFirmware())
	base.Devices.Disks, base.Devices.Interfaces = e.baseDisks(), e.baseInterfaces()
	// libvirt would put a controller of another model in the place of one that disks still need.
	hasSCSI := slices.ContainsFunc(e.Def.Devices.Disks, func(d libvirtxml.DomainDisk) bool { return orZero(d.Target).Bus == "scsi" })
	for _, c := range e.Def.Devices.Controllers {
		if c.Type == "scsi" && hasSCSI {
			base.Devices.Controllers = append(base.Devices.Controllers, libvirtxml.DomainController{Type: c.Type, Index: c.Index, Model: c.Model})
		}
	}
	origins, err := originsOf(e.Def)
	if err != nil {
		return err
	}
	def, origins, err := extraxml.UnmergeDomain(e.Def, base, old.ExtraXML, next.ExtraXML, origins)
	if err != nil {
		return extraError(err)
	}
	if e.Def, err = CloneDomain(def); err != nil {
		return err
	}
	return writeOrigins(e.Def, origins)
}

// noteOrigins records where the devices of a new or changed fragment come from. It runs just before that is merged.
func (e *DomainEdit) noteOrigins(old, next spec.ExtraXML) error {
	if change.Same(old, next) {
		return nil
	}
	origins, err := originsOf(e.Def)
	if err != nil {
		return err
	}
	if origins, err = origins.Before(e.Def, old, next); err != nil {
		return extraError(err)
	}
	return writeOrigins(e.Def, origins)
}

// baseInterfaces is baseDisks for the provider's interfaces.
func (e *DomainEdit) baseInterfaces() (nics []libvirtxml.DomainInterface) {
	for _, recorded := range e.Record.Interfaces {
		if nic := InterfaceWith(e.Def, recorded.MAC); nic != nil {
			nics = append(nics, libvirtxml.DomainInterface{MAC: nic.MAC, Model: nic.Model})
		}
	}
	return nics
}

// baseDisks returns the provider's disks with only the settings that must survive the removal of a fragment, even one
// that repeats them. A qcow2 image that lost its format, for example, would be opened as raw.
func (e *DomainEdit) baseDisks() (disks []libvirtxml.DomainDisk) {
	seed := seedOf(e.Def, e.Record)
	for i := range e.Def.Devices.Disks {
		disk := &e.Def.Devices.Disks[i]
		if _, managed := e.Record.Disk(disk); !managed && disk != seed && !IsAttachment(disk) {
			continue
		}
		driver := orZero(disk.Driver)
		disks = append(disks, libvirtxml.DomainDisk{
			Device: disk.Device, Source: sourceLocation(orZero(disk.Source)), ReadOnly: disk.ReadOnly,
			Driver: &libvirtxml.DomainDiskDriver{Name: driver.Name, Type: driver.Type},
			Target: &libvirtxml.DomainDiskTarget{Dev: disk.Target.Dev, Bus: disk.Target.Bus},
		})
	}
	return disks
}

// sourceLocation returns a copy of a disk's source that says only where the data is.
func sourceLocation(source libvirtxml.DomainDiskSource) *libvirtxml.DomainDiskSource {
	bare := &libvirtxml.DomainDiskSource{}
	switch n := source.Network; {
	case source.File != nil:
		bare.File = &libvirtxml.DomainDiskSourceFile{File: source.File.File}
	case source.Block != nil:
		bare = blockSource(source.Block.Dev)
	case source.Volume != nil:
		bare.Volume = &libvirtxml.DomainDiskSourceVolume{Pool: source.Volume.Pool, Volume: source.Volume.Volume}
	case n != nil:
		bare.Network = &libvirtxml.DomainDiskSourceNetwork{Protocol: n.Protocol, Name: n.Name, Query: n.Query, Hosts: n.Hosts, Auth: n.Auth}
	}
	return bare
}

// mergeExtra merges the fragment into the definition, and refuses one that changes what an input decides. It runs after
// every edit, because rewriting a section may drop what the fragment added to it.
func (e *DomainEdit) mergeExtra(args spec.DomainArgs) error {
	if args.ExtraXML == "" {
		return nil
	}
	if strings.Contains(string(args.ExtraXML), RecordNamespace) {
		return errors.New("has the provider's own metadata; remove it")
	}
	merged, err := extraxml.Merge(e.Def, args.ExtraXML)
	if err != nil {
		return err
	}
	args.ExtraXML = ""
	conflicts, _ := change.Domain(DomainArgs(e.Def, e.Record, args), DomainArgs(merged, e.Record, args), nil)
	e.Def = merged
	return conflictError(conflicts.Inputs())
}
