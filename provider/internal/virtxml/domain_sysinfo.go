package virtxml

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// This file holds what the guest's firmware is told: SMBIOS strings and fw_cfg files.

type sysinfoEntries = []libvirtxml.DomainSysInfoEntry

// sysinfoOf returns the <sysinfo> of the same type as blank for editing, after adding blank if there is none.
func sysinfoOf(def *libvirtxml.Domain, blank libvirtxml.DomainSysInfo) libvirtxml.DomainSysInfo {
	if section, ok := find(def.SysInfo, func(s libvirtxml.DomainSysInfo) bool { return (s.FWCfg == nil) == (blank.FWCfg == nil) }); ok {
		return section
	}
	def.SysInfo = append(def.SysInfo, blank)
	return blank
}

func withSysinfoValue(entries sysinfoEntries, name, value string) sysinfoEntries {
	named := func(e libvirtxml.DomainSysInfoEntry) bool { return e.Name == name }
	if value == "" {
		return slices.DeleteFunc(entries, named)
	}
	*findOrAppend(&entries, named) = libvirtxml.DomainSysInfoEntry{Name: name, Value: value}
	return entries
}

func sysinfoValue(entries sysinfoEntries, name string) string {
	entry, _ := find(entries, func(e libvirtxml.DomainSysInfoEntry) bool { return e.Name == name })
	return entry.Value
}

func systemStrings(s *spec.DomainSMBIOS) map[string]*string {
	return map[string]*string{
		"manufacturer": &s.Manufacturer, "product": &s.Product, "version": &s.Version, "serial": &s.Serial, "sku": &s.SKU, "family": &s.Family,
	}
}

func writeSMBIOS(def *libvirtxml.Domain, args spec.DomainArgs) {
	want, tables := orZero(args.SMBIOS), sysinfoOf(def, libvirtxml.DomainSysInfo{SMBIOS: &libvirtxml.DomainSysInfoSMBIOS{}}).SMBIOS
	system, chassis := orZero(tables.System).Entry, withSysinfoValue(orZero(tables.Chassis).Entry, "asset", want.AssetTag)
	for name, value := range systemStrings(&want) {
		system = withSysinfoValue(system, name, *value)
	}
	tables.System, tables.Chassis, tables.OEMStrings = nil, nil, nil
	if len(system) > 0 {
		tables.System = &libvirtxml.DomainSysInfoSystem{Entry: system}
	}
	if len(chassis) > 0 {
		tables.Chassis = &libvirtxml.DomainSysInfoChassis{Entry: chassis}
	}
	if len(want.OEMStrings) > 0 {
		tables.OEMStrings = &libvirtxml.DomainSysInfoOEMStrings{Entry: want.OEMStrings}
	}
	def.OS.SMBios = &libvirtxml.DomainSMBios{Mode: "sysinfo"}
	if reflect.ValueOf(*tables).IsZero() {
		def.OS.SMBios = nil
		def.SysInfo = slices.DeleteFunc(def.SysInfo, func(s libvirtxml.DomainSysInfo) bool { return s.SMBIOS == tables })
	}
}

func readSMBIOS(def *libvirtxml.Domain, args *spec.DomainArgs) {
	var actual spec.DomainSMBIOS
	// Under any other mode the guest does not see the strings.
	if section, ok := find(def.SysInfo, func(s libvirtxml.DomainSysInfo) bool { return s.SMBIOS != nil }); ok &&
		orZero(def.OS.SMBios).Mode == "sysinfo" {
		tables := section.SMBIOS
		for name, value := range systemStrings(&actual) {
			*value = sysinfoValue(orZero(tables.System).Entry, name)
		}
		actual.AssetTag, actual.OEMStrings = sysinfoValue(orZero(tables.Chassis).Entry, "asset"), orZero(tables.OEMStrings).Entry
	}
	if args.SMBIOS != nil || !reflect.ValueOf(actual).IsZero() {
		args.SMBIOS = &actual
	}
}

// The names under which guests look for their config.
const (
	ignitionKey   = "opt/com.coreos/config"
	flatcarKey    = "opt/org.flatcar-linux/config"
	combustionKey = "opt/org.opensuse.combustion/script"
)

func isIgnitionEntry(entry libvirtxml.DomainSysInfoEntry) bool {
	return entry.File != "" && (entry.Name == ignitionKey || entry.Name == flatcarKey || entry.Name == combustionKey)
}

// writeIgnition passes the Ignition config to the guest through fw_cfg. It uses libvirt's own element and not QEMU's
// -fw_cfg, so that AppArmor and SELinux learn of the file.
func writeIgnition(def *libvirtxml.Domain, args spec.DomainArgs) {
	RemoveIgnition(def)
	if args.Ignition == "" {
		return
	}
	keys := []string{ignitionKey, flatcarKey}
	if strings.HasSuffix(args.Ignition, spec.CombustionSuffix) {
		keys = []string{combustionKey}
	}
	files := sysinfoOf(def, libvirtxml.DomainSysInfo{FWCfg: &libvirtxml.DomainSysInfoFWCfg{}}).FWCfg
	for _, key := range keys {
		files.Entry = append(withSysinfoValue(files.Entry, key, ""), libvirtxml.DomainSysInfoEntry{Name: key, File: args.Ignition})
	}
}

// RemoveIgnition takes the Ignition config, if there is one, out of a definition.
func RemoveIgnition(def *libvirtxml.Domain) {
	for _, section := range def.SysInfo {
		if section.FWCfg != nil {
			section.FWCfg.Entry = slices.DeleteFunc(section.FWCfg.Entry, isIgnitionEntry)
		}
	}
	def.SysInfo = slices.DeleteFunc(def.SysInfo, func(s libvirtxml.DomainSysInfo) bool { return s.FWCfg != nil && len(s.FWCfg.Entry) == 0 })
}

func readIgnition(def *libvirtxml.Domain, args *spec.DomainArgs) { args.Ignition = IgnitionFile(def) }

// IgnitionFile is the path of a definition's Ignition config, or empty. That is its volume's ID too, unless it has moved.
func IgnitionFile(def *libvirtxml.Domain) string {
	for _, section := range def.SysInfo {
		if entry, ok := find(orZero(section.FWCfg).Entry, isIgnitionEntry); ok {
			return entry.File
		}
	}
	return ""
}

// NoteIgnition puts a definition's Ignition config on record, so that a Relocation can keep its ID there.
func (r *Record) NoteIgnition(def *libvirtxml.Domain) {
	if file := IgnitionFile(def); file == "" {
		r.Ignition = nil
	} else if orZero(r.Ignition).Source != file {
		r.Ignition = &RecordedDisk{Source: file}
	}
}

// ignitionID returns the ID of the Ignition config at a path.
func (r Record) ignitionID(file string) string {
	if recorded := orZero(r.Ignition); recorded.Source == file {
		return cmp.Or(recorded.VolumeID, file)
	}
	return file
}

// writeMovedIgnition corrects the path of an Ignition config that has moved from another host.
func (e *DomainEdit) writeMovedIgnition(id string) error {
	e.Record.Ignition = nil
	if id == "" || e.MovedFile == nil {
		return nil
	}
	file, err := e.MovedFile(id)
	if err == nil && file != id {
		writeIgnition(e.Def, spec.DomainArgs{Ignition: file})
		e.Record.Ignition = &RecordedDisk{Source: file, VolumeID: id}
	}
	return err
}
