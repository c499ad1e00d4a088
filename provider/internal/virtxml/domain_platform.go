package virtxml

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

const agentChannel = "org.qemu.guest_agent.0"

// WithHostDefaults gives a new domain's omitted inputs the best that the host offers.
func WithHostDefaults(args spec.DomainArgs, caps *libvirtxml.Caps) (spec.DomainArgs, error) {
	args.VCPUs, args.Memory = cmp.Or(args.VCPUs, spec.DefaultVCPUs), cmp.Or(args.Memory, spec.DefaultMemory)
	args.EmulatedCPU = spec.CPUMaximum
	args.Arch = cmp.Or(args.Arch, spec.Token(orZero(caps.Host.CPU).Arch))
	guest, ok := guestCapabilities(caps, args.Arch)
	if !ok {
		return args, fmt.Errorf("arch: the host cannot run %s guests; install QEMU for that architecture there, or choose another", args.Arch)
	}
	for _, best := range []spec.DomainType{cmp.Or(args.Type, spec.KVM), cmp.Or(args.Type, spec.HVF), cmp.Or(args.Type, spec.QEMU)} {
		if slices.ContainsFunc(guest.Arch.Domains, func(d libvirtxml.CapsGuestDomain) bool { return d.Type == string(best) }) {
			args.Type, args.Machine = best, cmp.Or(args.Machine, bestMachine(guest.Arch.Machines))
			return args, CheckMachine(args, caps)
		}
	}
	return args, fmt.Errorf("type: the host offers no %s for %s guests; enable virtualisation there, or omit type", args.Type, args.Arch)
}

// CheckMachine refuses a machine type that the host lacks. libvirt's own error would only speak of missing PCI buses.
func CheckMachine(args spec.DomainArgs, caps *libvirtxml.Caps) error {
	guest, _ := guestCapabilities(caps, args.Arch)
	machines := guest.Arch.Machines
	for _, domain := range guest.Arch.Domains {
		machines = slices.Concat(machines, domain.Machines)
	}
	offered := func(m libvirtxml.CapsGuestMachine) bool {
		return m.Name == string(args.Machine) || m.Canonical == string(args.Machine)
	}
	if len(machines) == 0 || slices.ContainsFunc(machines, offered) {
		return nil
	}
	return fmt.Errorf("machine: the host's QEMU has no %q for %s guests; choose one that `virsh capabilities` lists", args.Machine, args.Arch)
}

func guestCapabilities(caps *libvirtxml.Caps, arch spec.Token) (libvirtxml.CapsGuest, bool) {
	return find(caps.Guests, func(g libvirtxml.CapsGuest) bool { return g.OSType == "hvm" && g.Arch.Name == string(arch) })
}

func bestMachine(machines []libvirtxml.CapsGuestMachine) spec.Token {
	best, _ := find(machines, func(m libvirtxml.CapsGuestMachine) bool { return m.Name == "q35" || m.Name == "virt" })
	return spec.Token(best.Name)
}

func isX86(arch spec.Token) bool { return arch == "x86_64" || arch == "i686" }

func newDomain(uuid, logDir string, args spec.DomainArgs) *libvirtxml.Domain {
	def := &libvirtxml.Domain{
		Name: string(args.Name),
		UUID: uuid,
		OS:   &libvirtxml.DomainOS{Type: &libvirtxml.DomainOSType{Type: "hvm", Arch: string(args.Arch)}},
		Devices: &libvirtxml.DomainDeviceList{
			Channels: []libvirtxml.DomainChannel{{
				Source: &libvirtxml.DomainChardevSource{UNIX: &libvirtxml.DomainChardevSourceUNIX{}},
				Target: &libvirtxml.DomainChannelTarget{VirtIO: &libvirtxml.DomainChannelTargetVirtIO{Name: agentChannel}},
			}},
			RNGs: []libvirtxml.DomainRNG{{
				Model:   "virtio",
				Backend: &libvirtxml.DomainRNGBackend{Random: &libvirtxml.DomainRNGBackendRandom{Device: "/dev/urandom"}},
			}},
			MemBalloon: &libvirtxml.DomainMemBalloon{Model: "virtio"},
		},
	}
	if isX86(args.Arch) {
		def.Features = &libvirtxml.DomainFeatureList{ACPI: &libvirtxml.DomainFeature{}, APIC: &libvirtxml.DomainFeatureAPIC{}}
	}
	addDefaultDevices(def, logDir)
	return def
}

// AgentConnected reports whether a guest agent is listening in a running domain.
func AgentConnected(live *libvirtxml.Domain) bool {
	return slices.ContainsFunc(live.Devices.Channels, func(channel libvirtxml.DomainChannel) bool {
		target := orZero(orZero(channel.Target).VirtIO)
		return target.Name == agentChannel && target.State == "connected"
	})
}

// HasAgentChannel reports whether a domain has the device that a guest agent talks through.
func HasAgentChannel(def *libvirtxml.Domain) bool {
	return slices.ContainsFunc(def.Devices.Channels, func(channel libvirtxml.DomainChannel) bool {
		return orZero(orZero(channel.Target).VirtIO).Name == agentChannel
	})
}

func writePlatform(def *libvirtxml.Domain, args spec.DomainArgs) {
	def.Type = string(args.Type)
	present := spec.Token(def.OS.Type.Machine)
	if spec.MachineFamily(present) != spec.MachineFamily(args.Machine) {
		forgetBusLayout(def.Devices)
	}
	if args.Machine != spec.MachineFamily(present) {
		def.OS.Type.Machine = string(args.Machine)
	}
}

func readPlatform(def *libvirtxml.Domain, args *spec.DomainArgs) {
	args.Type, args.Arch = spec.DomainType(def.Type), spec.Token(def.OS.Type.Arch)
	if machine := spec.Token(def.OS.Type.Machine); args.Machine != spec.MachineFamily(machine) {
		args.Machine = machine
	}
}

func writeDescription(def *libvirtxml.Domain, args spec.DomainArgs) {
	def.Description = args.Description
}

// lineEnds turns every line ending into a line feed. libvirt writes a carriage return unescaped, and XML reads that as
// a line feed.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func readDescription(def *libvirtxml.Domain, args *spec.DomainArgs) {
	if lineEnds.Replace(args.Description) != lineEnds.Replace(def.Description) {
		args.Description = def.Description
	}
}

func writeKernel(def *libvirtxml.Domain, args spec.DomainArgs) {
	def.OS.Kernel, def.OS.Initrd, def.OS.Cmdline = string(args.Kernel), string(args.Initrd), args.Cmdline
}

// readKernel ignores an initrd and a command line that have no kernel, as the guest does.
func readKernel(def *libvirtxml.Domain, args *spec.DomainArgs) {
	if def.OS.Kernel == "" {
		args.Kernel, args.Initrd, args.Cmdline = "", "", ""
		return
	}
	args.Kernel, args.Initrd = spec.HostPath(def.OS.Kernel), spec.HostPath(def.OS.Initrd)
	if lineEnds.Replace(args.Cmdline) != lineEnds.Replace(def.OS.Cmdline) {
		args.Cmdline = def.OS.Cmdline
	}
}

func writeQEMUArgs(def *libvirtxml.Domain, args spec.DomainArgs) {
	line := ensure(&def.QEMUCommandline)
	line.Args = nil
	for _, arg := range args.QEMUArgs {
		line.Args = append(line.Args, libvirtxml.DomainQEMUCommandlineArg{Value: arg})
	}
	if len(line.Args)+len(line.Envs) == 0 {
		def.QEMUCommandline = nil
	}
}

func readQEMUArgs(def *libvirtxml.Domain, args *spec.DomainArgs) {
	args.QEMUArgs = nil
	for _, arg := range orZero(def.QEMUCommandline).Args {
		args.QEMUArgs = append(args.QEMUArgs, arg.Value)
	}
}
