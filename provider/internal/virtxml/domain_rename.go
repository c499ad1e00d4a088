package virtxml

import (
	"path"

	"libvirt.org/go/libvirtxml"
)

// PinNVRAM gives a definition that names no file for its UEFI variables this one, and reports whether it did. Before
// 9.2, libvirt works the path out from the name at each start, so a renamed domain would get new variables.
func PinNVRAM(def *libvirtxml.Domain, file string) bool {
	if file == "" || nvramOf(def) != "" {
		return false
	}
	ensure(&def.OS.NVRam).NVRam = file
	keepNVRAMOnLibvirt8(def.OS)
	return true
}

// RenameConsoleLog gives the default console log of a domain the name that the domain is about to get, and reports whether
// there is such a log. A later domain with the old name would otherwise share it.
func RenameConsoleLog(def *libvirtxml.Domain, name string) (renamed bool) {
	rename := func(log *libvirtxml.DomainChardevLog) {
		if log != nil && log.Append != "on" && path.Base(log.File) == def.Name+consoleLogSuffix {
			log.File, renamed = defaultConsoleLog(path.Dir(log.File), name, def.UUID).File, true
		}
	}
	for _, serial := range def.Devices.Serials {
		rename(serial.Log)
	}
	for _, console := range def.Devices.Consoles {
		rename(console.Log)
	}
	return renamed
}
