package virtxml

import (
	"cmp"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

const builtInWatchdog = "itco"

// graphicsOf models a VNC or SPICE server that listens on one address. Without one, libvirt's default is loopback.
func graphicsOf(g libvirtxml.DomainGraphic) (_ spec.DomainGraphics, modelled bool) {
	server, protocol := orZero(g.VNC), spec.VNC
	if s := g.Spice; s != nil {
		protocol = spec.SPICE
		server = libvirtxml.DomainGraphicVNC{Port: s.Port, AutoPort: s.AutoPort, Passwd: s.Passwd, Keymap: s.Keymap, Listeners: s.Listeners}
	}
	graphics := spec.DomainGraphics{Type: protocol, Listen: "127.0.0.1", Password: server.Passwd, Keymap: spec.Token(server.Keymap)}
	if server.AutoPort != "yes" {
		graphics.Port = max(server.Port, 0)
	}
	for _, listener := range server.Listeners {
		if listener.Address == nil {
			return graphics, false
		}
		graphics.Listen = cmp.Or(spec.IP(listener.Address.Address), graphics.Listen)
	}
	return graphics, g.VNC != nil || g.Spice != nil
}

func writeGraphics(def *libvirtxml.Domain, args spec.DomainArgs) {
	want := args.Graphics
	if want == nil {
		return
	}
	auto := yesOrNo[want.Port == 0]
	listeners := []libvirtxml.DomainGraphicListener{{Address: &libvirtxml.DomainGraphicListenerAddress{Address: string(want.Listen)}}}
	if want.Type == spec.SPICE {
		s := ensure(&entryFor(&def.Devices.Graphics, func(g libvirtxml.DomainGraphic) bool { return g.Spice != nil }).Spice)
		s.Port, s.AutoPort, s.Listen, s.Listeners, s.Passwd, s.Keymap = want.Port, auto, "", listeners, want.Password, string(want.Keymap)
		return
	}
	v := ensure(&entryFor(&def.Devices.Graphics, func(g libvirtxml.DomainGraphic) bool { return g.VNC != nil }).VNC)
	v.Port, v.AutoPort, v.Listen, v.Listeners, v.Passwd, v.Keymap = want.Port, auto, "", listeners, want.Password, string(want.Keymap)
	v.Socket = ""
}

func readGraphics(def *libvirtxml.Domain, args *spec.DomainArgs) {
	args.Graphics = nil
	if len(def.Devices.Graphics) > 0 {
		graphics, _ := graphicsOf(def.Devices.Graphics[0])
		args.Graphics = &graphics
	}
}

// dropSpiceDevices removes what libvirt refuses without a SPICE server. libvirt adds the audio backend by itself.
func dropSpiceDevices(devices *libvirtxml.DomainDeviceList) {
	overSpice := func(source *libvirtxml.DomainChardevSource) bool { return orZero(source).SpiceVMC != nil }
	devices.Channels = without(devices.Channels, func(c libvirtxml.DomainChannel) bool { return overSpice(c.Source) })
	devices.RedirDevs = without(devices.RedirDevs, func(r libvirtxml.DomainRedirDev) bool { return overSpice(r.Source) })
	for i, audio := range devices.Audios {
		if audio.SPICE != nil {
			devices.Audios[i] = libvirtxml.DomainAudio{ID: audio.ID, None: &libvirtxml.DomainAudioNone{}}
		}
	}
}

func writeVideo(def *libvirtxml.Domain, args spec.DomainArgs) {
	if args.Video == nil {
		return
	}
	card := entryFor(&def.Devices.Videos, func(libvirtxml.DomainVideo) bool { return true })
	if card.Model.Type != string(args.Video.Model) {
		*card = libvirtxml.DomainVideo{Model: libvirtxml.DomainVideoModel{Type: string(args.Video.Model)}}
	}
	if args.Video.Model != "none" {
		card.Model.VRam, card.Model.Heads = uint(args.Video.VRAM.Bytes()/spec.KiB), uint(args.Video.Heads)
	}
}

// defaultVRAM is what libvirt gives each model, in KiB.
var defaultVRAM = map[string]uint{"vga": 16 << 10, "cirrus": 16 << 10, "vmvga": 16 << 10, "bochs": 16 << 10, "qxl": 64 << 10}

func readVideo(def *libvirtxml.Domain, args *spec.DomainArgs) {
	known := orZero(args.Video)
	if args.Video = nil; len(def.Devices.Videos) == 0 {
		return
	}
	model := def.Devices.Videos[0].Model
	args.Video = &spec.DomainVideo{Model: spec.Token(model.Type), Heads: int(max(model.Heads, 1))}
	if model.VRam != 0 && (known.VRAM != "" || model.VRam != defaultVRAM[model.Type]) {
		args.Video.VRAM = spelledAs(known.VRAM, spec.SizeOf(uint64(model.VRam)*spec.KiB))
	}
}

func writeWatchdog(def *libvirtxml.Domain, args spec.DomainArgs) {
	if args.Watchdog == nil {
		return
	}
	model := string(args.Watchdog.Model)
	w := entryFor(&def.Devices.Watchdogs, func(w libvirtxml.DomainWatchdog) bool { return watchdogKey(w.Model) == watchdogKey(model) })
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
