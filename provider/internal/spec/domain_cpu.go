package spec

import (
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// DomainCPU is the processor that a guest sees.
type DomainCPU struct {
	// How the model is chosen. Defaults to `custom` when `model` is set.
	Mode CPUMode `pulumi:"mode,optional"`
	// A model that libvirt knows, such as `Skylake-Server`. `virsh cpu-models ARCH` lists them.
	Model string `pulumi:"model,optional"`
	// The number of sockets. With `cores` and `threads`, each 1 when omitted, it must multiply to `maxVcpus`, or to
	// `vcpus` if that is not set.
	Sockets int `pulumi:"sockets,optional" range:"1,4096"`
	// The number of cores in a socket.
	Cores int `pulumi:"cores,optional" range:"1,4096"`
	// The number of threads in a core.
	Threads int `pulumi:"threads,optional" range:"1,4096"`
	// Flags to add to the model, or to take from it.
	Features []DomainCPUFeature `pulumi:"features,optional" order:"any"`
	// The host's CPUs that the VM may run on, such as `4-7,12`. `pins` and `emulatorCpus` override it.
	HostCPUs CPUSet `pulumi:"hostCpus,optional"`
	// The host's CPUs for single vCPUs.
	Pins []DomainCPUPin `pulumi:"pins,optional" order:"any"`
	// The host's CPUs for QEMU's own threads.
	EmulatorCPUs CPUSet `pulumi:"emulatorCpus,optional"`
}

// TotalThreads is the number of vCPUs that the topology holds, or zero when there is no topology.
func (c DomainCPU) TotalThreads() int {
	if c.Sockets+c.Cores+c.Threads == 0 {
		return 0
	}
	return max(c.Sockets, 1) * max(c.Cores, 1) * max(c.Threads, 1)
}

// Validate checks that the mode and the model agree, and that no feature or pin is repeated.
func (c DomainCPU) Validate(r field.Report) {
	validateLine(r, "model", c.Model)
	c.validateTuning(r)
	if c.Model != "" && c.Mode != "" && c.Mode != CPUCustom && field.Known(c.Mode) {
		r.Failf("model", "cannot be combined with mode %q; remove one of them", c.Mode)
	}
	if c.Model == "" && c.Mode == CPUCustom {
		r.Failf("model", "is required with mode \"custom\"; name a model, or choose another mode")
	}
}

// CPUMode says how a guest's CPU model is chosen.
type CPUMode string

// The CPU modes that the provider picks by itself.
const (
	CPUCustom          CPUMode = "custom"
	CPUMaximum         CPUMode = "maximum"
	CPUHostPassthrough CPUMode = "host-passthrough"
)

// Values lists the values that a CPUMode can have.
func (CPUMode) Values() []field.EnumValue {
	return []field.EnumValue{
		{Name: "HostPassthrough", Value: string(CPUHostPassthrough), Description: "The host's own CPU. It is the fastest, and needs KVM."},
		{Name: "HostModel", Value: "host-model", Description: "The named model that is closest to the host's CPU, which is safer to migrate."},
		{Name: "Maximum", Value: string(CPUMaximum), Description: "Everything that the hypervisor offers, under emulation too."},
		{Name: "Custom", Value: string(CPUCustom), Description: "The model that `model` names."},
	}
}

// EffectiveCPU returns the CPU with its defaults applied. The provider has defaults of its own because QEMU's for
// x86-64 lacks instructions that current distributions need, and that for aarch64 is a 32-bit CPU.
func (d DomainArgs) EffectiveCPU() DomainCPU {
	cpu := field.OrDefaults(d.CPU)
	switch {
	case cpu.Mode != "":
	case cpu.Model != "":
		cpu.Mode = CPUCustom
	case d.Type != QEMU:
		cpu.Mode = CPUHostPassthrough
	case d.Arch == AArch64:
		cpu.Mode, cpu.Model = CPUCustom, "cortex-a57"
	case d.Arch == "x86_64" && d.EmulatedCPU != "":
		cpu.Mode = d.EmulatedCPU
	case d.Arch == "x86_64":
		cpu.Mode, cpu.Model = CPUCustom, "qemu64"
	}
	if cpu.TotalThreads() != 0 {
		cpu.Sockets, cpu.Cores, cpu.Threads = max(cpu.Sockets, 1), max(cpu.Cores, 1), max(cpu.Threads, 1)
	}
	return cpu
}
