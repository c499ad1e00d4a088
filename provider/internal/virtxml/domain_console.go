package virtxml

import (
	"fmt"
	"path"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

const (
	consoleLogSuffix = "-serial0.log"
	// maxLogName leaves room in a file's name for the number that rotation adds.
	maxLogName = 250
)

// defaultConsoleLog returns the log of a new domain's serial console, or nil without a directory. Each start empties
// it, so it never shows an earlier VM of the same name.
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

func isSerialConsole(s libvirtxml.DomainSerial) bool { return s.Source == nil || s.Source.Pty != nil }

func isVirtioConsole(c libvirtxml.DomainConsole) bool {
	return orZero(c.Target).Type == "virtio" && (c.Source == nil || c.Source.Pty != nil)
}

func firstSerialLog(args spec.DomainArgs) spec.HostPath {
	console, _ := find(args.Consoles, func(c spec.DomainConsole) bool { return c.Type == spec.SerialConsole })
	return console.LogFile
}

// firstSerialKey is the key of the console that every new domain has.
const firstSerialKey = "console serial 0"

// consoleKeys makes the keys of consoles, by numbering those of each type in order.
type consoleKeys map[spec.ConsoleType]int

func (c consoleKeys) next(kind spec.ConsoleType) string {
	c[kind]++
	return fmt.Sprintf("console %s %d", kind, c[kind]-1)
}

func declaredConsoles(args spec.DomainArgs) (keys []string) {
	numbered := consoleKeys{}
	for _, console := range args.Consoles {
		keys = append(keys, numbered.next(console.Type))
	}
	return keys
}

func removeConsoles(devices *libvirtxml.DomainDeviceList, drop func(key string) bool) {
	numbered := consoleKeys{}
	devices.Serials = without(devices.Serials, func(s libvirtxml.DomainSerial) bool {
		if isSerialConsole(s) {
			return drop(numbered.next(spec.SerialConsole))
		}
		return drop("")
	})
	devices.Consoles = without(devices.Consoles, func(c libvirtxml.DomainConsole) bool {
		if isVirtioConsole(c) {
			return drop(numbered.next(spec.VirtioConsole))
		}
		return drop("")
	})
}

func addDefaultConsole(def *libvirtxml.Domain, logDir string) {
	def.Devices.Serials = []libvirtxml.DomainSerial{{
		Source: &libvirtxml.DomainChardevSource{Pty: &libvirtxml.DomainChardevSourcePty{}},
		Log:    defaultConsoleLog(logDir, def.Name, def.UUID),
	}}
}

// restoreDefaultConsoleLog gives the first serial console its default log back once the inputs stop naming one.
func restoreDefaultConsoleLog(e *DomainEdit, release deviceRelease) {
	serials := e.Def.Devices.Serials
	if i := slices.IndexFunc(serials, isSerialConsole); i >= 0 && firstSerialLog(release.old) != "" && firstSerialLog(release.next) == "" {
		serials[i].Log = defaultConsoleLog(e.LogDir, e.Def.Name, e.Def.UUID)
	}
}

func writeConsoles(def *libvirtxml.Domain, args spec.DomainArgs) {
	var serials, virtios int
	for _, console := range args.Consoles {
		pty := &libvirtxml.DomainChardevSource{Pty: &libvirtxml.DomainChardevSourcePty{}}
		var log *libvirtxml.DomainChardevLog
		if console.LogFile != "" {
			log = &libvirtxml.DomainChardevLog{File: string(console.LogFile), Append: onOrOff[console.LogAppend]}
		}
		if console.Type == spec.VirtioConsole {
			c := findOrAppend(&def.Devices.Consoles, nth(virtios, isVirtioConsole))
			c.Source, c.Log, ensure(&c.Target).Type = pty, log, "virtio"
			virtios++
			continue
		}
		s := findOrAppend(&def.Devices.Serials, nth(serials, isSerialConsole))
		s.Source = pty
		if log != nil || serials > 0 {
			s.Log = log
		}
		serials++
	}
}

func readConsoles(def *libvirtxml.Domain, args *spec.DomainArgs) {
	var found []spec.DomainConsole
	add := func(kind spec.ConsoleType, log libvirtxml.DomainChardevLog) {
		found = append(found, spec.DomainConsole{Type: kind, LogFile: spec.HostPath(log.File), LogAppend: log.Append == "on"})
	}
	for i, serial := range def.Devices.Serials {
		log := orZero(serial.Log)
		byDefault := slices.Contains([]string{def.Name + consoleLogSuffix, def.UUID + consoleLogSuffix}, path.Base(log.File))
		if i == 0 && byDefault && log.Append != "on" && firstSerialLog(*args) == "" {
			log = libvirtxml.DomainChardevLog{}
		}
		add(spec.SerialConsole, log)
	}
	for _, console := range def.Devices.Consoles {
		add(spec.VirtioConsole, orZero(console.Log))
	}
	args.Consoles = inKnownOrder(args.Consoles, found,
		func(a, b spec.DomainConsole) bool { return a.Type == b.Type }, func(spec.DomainConsole, *spec.DomainConsole) {})
}

// importConsoles is readConsoles, except that it leaves out the default console if there is no other.
func importConsoles(def *libvirtxml.Domain, args *spec.DomainArgs) {
	readConsoles(def, args)
	if slices.Equal(args.Consoles, []spec.DomainConsole{{Type: spec.SerialConsole}}) {
		args.Consoles = nil
	}
}
