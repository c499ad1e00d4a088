package virtxml

import (
	"fmt"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// This file tells the shared folders, host devices, displays, consoles and watchdogs that the provider manages from
// those that something else attached. Each has a key, and the record lists the keys of ours.

const (
	videoKey       = "video"
	firstSerialKey = "console serial 0"
)

func folderKey(target string) string                    { return "filesystem " + target }
func hostDeviceKey(device spec.DomainHostDevice) string { return "hostdev " + device.Source() }
func graphicsKey(protocol spec.GraphicsType) string     { return "graphics " + string(protocol) }

// consoleKeys numbers the consoles of each type as they come.
type consoleKeys map[spec.ConsoleType]int

func (c consoleKeys) next(kind spec.ConsoleType) string {
	c[kind]++
	return fmt.Sprintf("console %s %d", kind, c[kind]-1)
}

// watchdogKey sets apart the watchdog that libvirt 9.1 and later list on every q35 machine.
func watchdogKey(model string) string {
	if model == builtInWatchdog {
		return "watchdog " + model
	}
	return "watchdog"
}

func declaredDevices(args spec.DomainArgs) (keys []string) {
	for _, folder := range args.Filesystems {
		keys = append(keys, folderKey(folder.Target))
	}
	for _, device := range args.HostDevices {
		keys = append(keys, hostDeviceKey(device))
	}
	consoles := consoleKeys{}
	for _, console := range args.Consoles {
		keys = append(keys, consoles.next(console.Type))
	}
	if args.Graphics != nil {
		keys = append(keys, graphicsKey(args.Graphics.Type))
	}
	if args.Video != nil {
		keys = append(keys, videoKey)
	}
	if args.Watchdog != nil {
		keys = append(keys, watchdogKey(string(args.Watchdog.Model)))
	}
	return keys
}

// withoutDevices returns the list less the devices whose key is dropped. One that no input describes has an empty key.
func withoutDevices(list libvirtxml.DomainDeviceList, drop func(key string) bool) *libvirtxml.DomainDeviceList {
	dropIf := func(modelled bool, key func() string) bool { return modelled && drop(key()) || !modelled && drop("") }
	list.Filesystems = without(list.Filesystems, func(f libvirtxml.DomainFilesystem) bool {
		folder, modelled := folderOf(f)
		return dropIf(modelled, func() string { return folderKey(folder.Target) })
	})
	list.Hostdevs = without(list.Hostdevs, func(h libvirtxml.DomainHostdev) bool {
		device := hostDeviceOf(h)
		return dropIf(device.Source() != "", func() string { return hostDeviceKey(device) })
	})
	list.Graphics = without(list.Graphics, func(g libvirtxml.DomainGraphic) bool {
		graphics, modelled := graphicsOf(g)
		return dropIf(modelled, func() string { return graphicsKey(graphics.Type) })
	})
	consoles, cards := consoleKeys{}, 0
	list.Serials = without(list.Serials, func(s libvirtxml.DomainSerial) bool {
		return dropIf(isSerialConsole(s), func() string { return consoles.next(spec.SerialConsole) })
	})
	list.Consoles = without(list.Consoles, func(c libvirtxml.DomainConsole) bool {
		return dropIf(isVirtioConsole(c), func() string { return consoles.next(spec.VirtioConsole) })
	})
	list.Videos = without(list.Videos, func(libvirtxml.DomainVideo) bool {
		cards++
		return dropIf(cards == 1, func() string { return videoKey })
	})
	list.Watchdogs = without(list.Watchdogs, func(w libvirtxml.DomainWatchdog) bool { return drop(watchdogKey(w.Model)) })
	return &list
}

// withManagedDevices is the definition as the sections read it.
func withManagedDevices(def *libvirtxml.Domain, record Record) *libvirtxml.Domain {
	view := *def
	view.Devices = withoutDevices(*def.Devices, func(key string) bool { return !slices.Contains(record.Devices, key) })
	return &view
}

// AdoptDevices adds the devices that known declares to the record. An import takes over all that the inputs can
// describe, except those that a domain gets without asking.
func (r *Record) AdoptDevices(def *libvirtxml.Domain, known spec.DomainArgs, importing bool) {
	if importing {
		view := *def
		view.Devices = withoutDevices(*def.Devices, func(key string) bool { return key == "" })
		view.Devices.Watchdogs = without(view.Devices.Watchdogs, func(w libvirtxml.DomainWatchdog) bool {
			return w.Model == builtInWatchdog && (w.Action == "reset" || len(def.Devices.Watchdogs) > 1)
		})
		for _, section := range domainSections {
			section.read(&view, &known)
		}
		if video := orZero(known.Video); (video.Model == "vga" || video.Model == "cirrus") && video.VRAM == "" && video.Heads == 1 {
			known.Video = nil
		}
		if slices.Equal(known.Consoles, []spec.DomainConsole{{Type: spec.SerialConsole}}) {
			known.Consoles = nil
		}
	}
	for _, key := range declaredDevices(known) {
		if !slices.Contains(r.Devices, key) {
			r.Devices = append(r.Devices, key)
		}
	}
}

// releaseDevices takes away what old declares and next does not. The default console and card come back.
func (e *DomainEdit) releaseDevices(old, next spec.DomainArgs) {
	was, now := declaredDevices(old), declaredDevices(next)
	released := func(key string) bool { return slices.Contains(was, key) && !slices.Contains(now, key) }
	devices := withoutDevices(*e.Def.Devices, func(key string) bool { return released(key) && key != firstSerialKey })
	if released(videoKey) && isX86(next.Arch) {
		devices.Videos = slices.Insert(devices.Videos, 0, libvirtxml.DomainVideo{Model: libvirtxml.DomainVideoModel{Type: "vga"}})
	}
	if released(graphicsKey(spec.SPICE)) {
		dropSpiceDevices(devices)
	}
	if i := slices.IndexFunc(devices.Serials, isSerialConsole); i >= 0 && firstSerialLog(old) != "" && firstSerialLog(next) == "" {
		devices.Serials[i].Log = defaultConsoleLog(e.LogDir, e.Def.Name, e.Def.UUID)
	}
	e.Def.Devices, e.Record.Devices = devices, now
}
