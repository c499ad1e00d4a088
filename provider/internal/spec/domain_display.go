package spec

import (
	"math/bits"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// DomainGraphics is a server that shows the guest's screen.
type DomainGraphics struct {
	// The protocol.
	Type GraphicsType `pulumi:"type,optional" default:"vnc"`
	// The host's address to listen on. The traffic is not encrypted, so prefer an SSH tunnel to another address.
	Listen IP `pulumi:"listen,optional" default:"127.0.0.1"`
	// The TCP port. Defaults to a free one at each start, which `virsh domdisplay` shows.
	Port int `pulumi:"port,optional" range:"1,65535"`
	// The password that a viewer must give. VNC allows 8 bytes, and SPICE 60.
	Password string `pulumi:"password,optional" provider:"secret"`
	// The keyboard's layout, such as `de`, for viewers that do not send raw key codes.
	Keymap Token `pulumi:"keymap,optional"`
}

// Validate checks the password and the port against the protocol's limits.
func (g DomainGraphics) Validate(r field.Report) {
	validateLine(r, "password", g.Password)
	if longest, known := map[GraphicsType]int{VNC: 8, SPICE: 60}[g.Type]; known && len(g.Password) > longest {
		r.Failf("password", "is longer than the %d bytes that %s allows; shorten it", longest, g.Type)
	}
	const firstVNCPort = 5900
	if g.Type == VNC && g.Port != 0 && g.Port < firstVNCPort {
		r.Failf("port", "%d is below %d, where VNC's ports begin; raise it, or omit it", g.Port, firstVNCPort)
	}
}

// GraphicsType is the protocol of a remote screen.
type GraphicsType string

// The protocols.
const (
	VNC   GraphicsType = "vnc"
	SPICE GraphicsType = "spice"
)

// Values lists the values that a GraphicsType can have.
func (GraphicsType) Values() []field.EnumValue {
	return []field.EnumValue{
		{Name: "Vnc", Value: string(VNC), Description: "VNC, which every common build of QEMU has."},
		{Name: "Spice", Value: string(SPICE), Description: "SPICE, which some distributions leave out of QEMU."},
	}
}

// DomainVideo is the guest's first graphics card.
type DomainVideo struct {
	// The card, such as `vga`, `virtio`, `qxl` or `bochs`, or `none`.
	Model Token `pulumi:"model"`
	// The card's memory, a power of two such as `64MiB`. Defaults to libvirt's choice for the model.
	VRAM Size `pulumi:"vram,optional"`
	// The number of screens, for `virtio` and `qxl`.
	Heads int `pulumi:"heads,optional" default:"1" range:"1,16"`
}

// Validate refuses a vram that libvirt would round, and settings on the model "none".
func (v DomainVideo) Validate(r field.Report) {
	if v.VRAM != "" && (v.VRAM.Bytes() < MiB || bits.OnesCount64(v.VRAM.Bytes()) != 1) {
		r.Failf("vram", "libvirt would round %s; give a power of two from 1MiB up, such as \"64MiB\"", v.VRAM)
	}
	if v.Model == "none" && (v.VRAM != "" || v.Heads > 1) {
		r.Failf("model", "\"none\" has no vram or heads; remove them, or name a card")
	}
}

// DomainConsole is a text console, which `virsh console` connects to.
type DomainConsole struct {
	// The device that the guest sees.
	Type ConsoleType `pulumi:"type,optional" default:"serial"`
	// The path on the host of a file that gets all that the guest writes. The first serial console has one by default.
	LogFile HostPath `pulumi:"logFile,optional"`
	// Whether `logFile` keeps the text of earlier starts.
	LogAppend bool `pulumi:"logAppend,optional"`
}

// Validate refuses logAppend without logFile.
func (c DomainConsole) Validate(r field.Report) {
	if c.LogAppend && c.LogFile == "" {
		r.Failf("logAppend", "is only used with logFile; set logFile too, or remove it")
	}
}

func (d DomainArgs) validateConsoles(r field.Report) {
	logs := map[HostPath]bool{}
	for i, console := range d.Consoles {
		if logs[console.LogFile] {
			r.Failf(field.Index("consoles", i)+".logFile", "is the log of an earlier console too; give each its own")
		}
		logs[console.LogFile] = console.LogFile != ""
	}
}

// ConsoleType is the device behind a console.
type ConsoleType string

// The devices.
const (
	SerialConsole ConsoleType = "serial"
	VirtioConsole ConsoleType = "virtio"
)

// Values lists the values that a ConsoleType can have.
func (ConsoleType) Values() []field.EnumValue {
	return []field.EnumValue{
		{Name: "Serial", Value: string(SerialConsole), Description: "A serial port, such as Linux's ttyS0, which firmware can use too."},
		{Name: "Virtio", Value: string(VirtioConsole), Description: "A virtio console, such as Linux's hvc0."},
	}
}

// DomainWatchdog is a timer that acts when the guest has started it and then stops resetting it.
type DomainWatchdog struct {
	// The device, such as `i6300esb` or `ib700`. `itco` is the one built into q35, from libvirt 9.1.
	Model Token `pulumi:"model,optional" default:"i6300esb"`
	// What happens: `reset`, `shutdown`, `poweroff`, `pause`, `dump`, `inject-nmi` or `none`.
	Action Token `pulumi:"action,optional" default:"reset"`
}
