package virtxml

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// outline is a definition of args that needs no host. Of disks and interfaces it has only what identifies them.
func outline(args spec.DomainArgs, logDir string) *DomainEdit {
	args.Type, args.Arch, args.Machine = cmp.Or(args.Type, spec.KVM), cmp.Or(args.Arch, "x86_64"), cmp.Or(args.Machine, "q35")
	e := &DomainEdit{Def: newDomain("", logDir, args), Record: Record{Devices: declaredDevices(args)}}
	for _, section := range domainSections {
		section.write(e.Def, args)
	}
	e.shareMemory(args)
	devices := e.Def.Devices
	for _, disk := range args.Disks {
		devices.Disks = append(devices.Disks, libvirtxml.DomainDisk{Target: &libvirtxml.DomainDiskTarget{Dev: string(disk.Target)}})
	}
	for _, nic := range args.Interfaces {
		devices.Interfaces = append(devices.Interfaces, libvirtxml.DomainInterface{MAC: &libvirtxml.DomainInterfaceMAC{Address: string(nic.MAC)}})
	}
	return e
}

// CheckDomainExtra finds what is wrong with a fragment without a host.
func CheckDomainExtra(args spec.DomainArgs) []field.Failure {
	return extraFailures(args.ExtraXML, func() error {
		e := outline(args, "")
		// An outline's disks and interfaces are too bare to add to, so additions to those are judged by the update.
		_, want, err := trees(e.Def, args.ExtraXML)
		if err != nil {
			return err
		}
		for _, device := range slices.Concat(want.FindElements("devices/disk"), want.FindElements("devices/interface")) {
			if device.SelectAttr("type") == nil {
				device.Parent().RemoveChild(device)
			}
		}
		args.ExtraXML, e.Def.Devices.Disks, e.Def.Devices.Interfaces = spec.ExtraXML(textOfTree(want)), nil, nil
		return e.mergeExtra(args)
	})
}

// unmergeExtra takes a fragment away that has changed.
func (e *DomainEdit) unmergeExtra(old, next spec.DomainArgs) error {
	if old.ExtraXML == "" || change.Same(old.ExtraXML, next.ExtraXML) {
		return nil
	}
	base := outline(old, e.LogDir).Def
	setFirmware(base, old.EffectiveFirmware())
	base.Devices.Disks = e.ownDisks()
	// libvirt would put a controller of another model in the place of one that disks still need.
	hasSCSI := slices.ContainsFunc(e.Def.Devices.Disks, func(d libvirtxml.DomainDisk) bool { return orZero(d.Target).Bus == "scsi" })
	for _, c := range e.Def.Devices.Controllers {
		if c.Type == "scsi" && hasSCSI {
			base.Devices.Controllers = append(base.Devices.Controllers, libvirtxml.DomainController{Type: c.Type, Index: c.Index, Model: c.Model})
		}
	}
	def, err := withoutExtra(e.Def, base, old.ExtraXML, next.ExtraXML)
	if err == nil {
		e.Def, err = CloneDomain(def)
	}
	return extraError(err)
}

// ownDisks are the disks that a fragment can only have added to, with what must outlast it even if it says the same.
// Without its format, for one, a qcow2 image would be opened as raw.
func (e *DomainEdit) ownDisks() (disks []libvirtxml.DomainDisk) {
	seed := seedOf(e.Def, e.Record)
	for i := range e.Def.Devices.Disks {
		disk := &e.Def.Devices.Disks[i]
		if _, managed := e.Record.Disk(disk); !managed && disk != seed && !IsAttachment(disk) {
			continue
		}
		driver := orZero(disk.Driver)
		disks = append(disks, libvirtxml.DomainDisk{
			Device: disk.Device, Source: bareSource(orZero(disk.Source)), ReadOnly: disk.ReadOnly,
			Driver: &libvirtxml.DomainDiskDriver{Name: driver.Name, Type: driver.Type},
			Target: &libvirtxml.DomainDiskTarget{Dev: disk.Target.Dev, Bus: disk.Target.Bus},
		})
	}
	return disks
}

// bareSource says only where the data is.
func bareSource(source libvirtxml.DomainDiskSource) *libvirtxml.DomainDiskSource {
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

// mergeExtra runs after every edit, since a section that is written again may lose what the fragment added to it.
func (e *DomainEdit) mergeExtra(args spec.DomainArgs) error {
	if args.ExtraXML == "" {
		return nil
	}
	if strings.Contains(string(args.ExtraXML), RecordNamespace) {
		return errors.New("has the provider's own metadata; remove it")
	}
	merged, err := withExtra(e.Def, args.ExtraXML)
	if err != nil {
		return err
	}
	args.ExtraXML = ""
	fight, _ := change.Domain(DomainArgs(e.Def, e.Record, args), DomainArgs(merged, e.Record, args), nil)
	e.Def = merged
	return fightWith(fight.Inputs())
}
