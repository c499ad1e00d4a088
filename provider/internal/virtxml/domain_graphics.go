package virtxml

import (
	"cmp"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func graphicsKey(protocol spec.GraphicsType) string { return "graphics " + string(protocol) }

func declaredGraphics(args spec.DomainArgs) []string {
	if args.Graphics == nil {
		return nil
	}
	return []string{graphicsKey(args.Graphics.Type)}
}

func removeGraphics(devices *libvirtxml.DomainDeviceList, drop func(key string) bool) {
	devices.Graphics = without(devices.Graphics, func(g libvirtxml.DomainGraphic) bool {
		if graphics, modelled := graphicsOf(g); modelled {
			return drop(graphicsKey(graphics.Type))
		}
		return drop("")
	})
}

// graphicsOf converts a server to its inputs, which can describe only VNC or SPICE on an address. Without an address,
// libvirt listens on loopback.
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

// writeGraphics adds or edits the server. Its port and its addresses stay as they are if they say what the inputs do.
func writeGraphics(def *libvirtxml.Domain, args spec.DomainArgs) {
	want := args.Graphics
	if want == nil {
		return
	}
	g := findOrAppend(&def.Devices.Graphics, func(g libvirtxml.DomainGraphic) bool {
		return (want.Type == spec.SPICE && g.Spice != nil) || (want.Type != spec.SPICE && g.VNC != nil)
	})
	has, modelled := graphicsOf(*g)
	write := func(port *int, auto, listen *string, listeners *[]libvirtxml.DomainGraphicListener, password, keymap *string) {
		if !modelled || has.Port != want.Port {
			*port, *auto = want.Port, yesOrNo[want.Port == 0]
		}
		if !modelled || !change.Same(has.Listen, want.Listen) {
			address := &libvirtxml.DomainGraphicListenerAddress{Address: string(want.Listen)}
			*listen, *listeners = "", []libvirtxml.DomainGraphicListener{{Address: address}}
		}
		*password, *keymap = want.Password, string(want.Keymap)
	}
	if want.Type == spec.SPICE {
		s := ensure(&g.Spice)
		write(&s.Port, &s.AutoPort, &s.Listen, &s.Listeners, &s.Passwd, &s.Keymap)
		return
	}
	v := ensure(&g.VNC)
	write(&v.Port, &v.AutoPort, &v.Listen, &v.Listeners, &v.Passwd, &v.Keymap)
}

func readGraphics(def *libvirtxml.Domain, args *spec.DomainArgs) {
	args.Graphics = nil
	if len(def.Devices.Graphics) > 0 {
		graphics, _ := graphicsOf(def.Devices.Graphics[0])
		args.Graphics = &graphics
	}
}

// removeSpiceDevices follows the release of a SPICE server by removing the devices that libvirt refuses without one.
// Among them is an audio backend that libvirt added by itself.
func removeSpiceDevices(e *DomainEdit, release deviceRelease) {
	if !release.has(graphicsKey(spec.SPICE)) {
		return
	}
	devices := e.Def.Devices
	overSpice := func(source *libvirtxml.DomainChardevSource) bool { return orZero(source).SpiceVMC != nil }
	devices.Channels = without(devices.Channels, func(c libvirtxml.DomainChannel) bool { return overSpice(c.Source) })
	devices.RedirDevs = without(devices.RedirDevs, func(r libvirtxml.DomainRedirDev) bool { return overSpice(r.Source) })
	for i, audio := range devices.Audios {
		if audio.SPICE != nil {
			devices.Audios[i] = libvirtxml.DomainAudio{ID: audio.ID, None: &libvirtxml.DomainAudioNone{}}
		}
	}
}
