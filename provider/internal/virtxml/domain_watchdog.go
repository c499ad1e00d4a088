package virtxml

import (
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// builtInWatchdog is the model that libvirt 9.1 and later list on every q35 machine.
const builtInWatchdog = "itco"

// watchdogKey gives the built-in watchdog a key of its own, so that it stays unmanaged beside a declared one.
func watchdogKey(model string) string {
	if model == builtInWatchdog {
		return "watchdog " + model
	}
	return "watchdog"
}

func declaredWatchdog(args spec.DomainArgs) []string {
	if args.Watchdog == nil {
		return nil
	}
	return []string{watchdogKey(string(args.Watchdog.Model))}
}

func removeWatchdogs(devices *libvirtxml.DomainDeviceList, drop func(key string) bool) {
	devices.Watchdogs = without(devices.Watchdogs, func(w libvirtxml.DomainWatchdog) bool { return drop(watchdogKey(w.Model)) })
}

func writeWatchdog(def *libvirtxml.Domain, args spec.DomainArgs) {
	if args.Watchdog == nil {
		return
	}
	model := string(args.Watchdog.Model)
	w := findOrAppend(&def.Devices.Watchdogs, func(w libvirtxml.DomainWatchdog) bool { return watchdogKey(w.Model) == watchdogKey(model) })
	if w.Model != model {
		*w = libvirtxml.DomainWatchdog{Model: model}
	}
	w.Action = string(args.Watchdog.Action)
}

func readWatchdog(def *libvirtxml.Domain, args *spec.DomainArgs) {
	args.Watchdog = nil
	if all := def.Devices.Watchdogs; len(all) > 0 {
		args.Watchdog = &spec.DomainWatchdog{Model: spec.Token(all[0].Model), Action: spec.Token(all[0].Action)}
	}
}

// importWatchdog is readWatchdog, except that it leaves out the built-in watchdog if that has its default action or
// is not the only one.
func importWatchdog(def *libvirtxml.Domain, args *spec.DomainArgs) {
	chosen := without(def.Devices.Watchdogs, func(w libvirtxml.DomainWatchdog) bool {
		return w.Model == builtInWatchdog && (w.Action == "reset" || len(def.Devices.Watchdogs) > 1)
	})
	readWatchdog(&libvirtxml.Domain{Devices: &libvirtxml.DomainDeviceList{Watchdogs: chosen}}, args)
}

// removeBuiltInWatchdog removes q35's own watchdog, which libvirt refuses on any other machine type.
func removeBuiltInWatchdog(devices *libvirtxml.DomainDeviceList) {
	devices.Watchdogs = slices.DeleteFunc(devices.Watchdogs, func(w libvirtxml.DomainWatchdog) bool { return w.Model == builtInWatchdog })
}
