package virtxml

import (
	"path"

	"libvirt.org/go/libvirtxml"
)

const (
	consoleLogSuffix = "-serial0.log"
	// maxLogName leaves room in a file's name for the number that rotation adds.
	maxLogName = 250
)

// defaultConsoleLog starts afresh with each QEMU process, so it never shows an earlier VM of the same name.
func defaultConsoleLog(dir, name, uuid string) *libvirtxml.DomainChardevLog {
	if dir == "" {
		return nil
	}
	if len(name+consoleLogSuffix) > maxLogName {
		name = uuid
	}
	return &libvirtxml.DomainChardevLog{File: path.Join(dir, name+consoleLogSuffix), Append: "off"}
}

// DropDefaultConsoleLog removes the log that a new domain is given in dir. It returns its path, or nothing.
func DropDefaultConsoleLog(def *libvirtxml.Domain, dir string) (dropped string) {
	ours := orZero(defaultConsoleLog(dir, def.Name, def.UUID)).File
	drop := func(log **libvirtxml.DomainChardevLog) {
		if *log != nil && (*log).File == ours {
			*log, dropped = nil, ours
		}
	}
	for i := range def.Devices.Serials {
		drop(&def.Devices.Serials[i].Log)
	}
	// libvirt repeats the first serial port as a console.
	for i := range def.Devices.Consoles {
		drop(&def.Devices.Consoles[i].Log)
	}
	return dropped
}

// ConsoleLog is the file on the hypervisor that has the text of the domain's console, or empty.
func ConsoleLog(def *libvirtxml.Domain) string {
	for _, serial := range def.Devices.Serials {
		if file := outputFile(serial.Log, serial.Source); file != "" {
			return file
		}
	}
	for _, console := range def.Devices.Consoles {
		if file := outputFile(console.Log, console.Source); file != "" {
			return file
		}
	}
	return ""
}

func outputFile(log *libvirtxml.DomainChardevLog, source *libvirtxml.DomainChardevSource) string {
	if log != nil {
		return log.File
	}
	return orZero(orZero(source).File).Path
}
