package virtxml

import (
	"cmp"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func writeVCPUs(def *libvirtxml.Domain, args spec.DomainArgs) {
	vcpu := ensure(&def.VCPU)
	vcpu.Current, vcpu.Value = uint(args.VCPUs), uint(args.VCPULimit())
	def.VCPUs = nil // A list of single vCPUs would contradict the new counts.
}

func readVCPUs(def *libvirtxml.Domain, args *spec.DomainArgs) {
	vcpu := orZero(def.VCPU)
	args.VCPUs = int(cmp.Or(vcpu.Current, vcpu.Value))
	if args.MaxVCPUs != 0 || int(vcpu.Value) > args.VCPUs {
		args.MaxVCPUs = int(vcpu.Value)
	}
}

func writeMemory(def *libvirtxml.Domain, args spec.DomainArgs) {
	limit := ensure(&def.Memory)
	limit.Value, limit.Unit = uint(args.MemoryLimitMiB()*spec.KiB), "KiB"
	def.CurrentMemory = &libvirtxml.DomainCurrentMemory{Value: uint(args.Memory.WholeMiB() * spec.KiB), Unit: "KiB"}
}

// readMemory relies on libvirt, which always reports memory in KiB.
func readMemory(def *libvirtxml.Domain, args *spec.DomainArgs) {
	size := func(known spec.Size, kib uint) spec.Size {
		if actual := spec.SizeOf(uint64(kib) * spec.KiB); actual.WholeMiB() != known.WholeMiB() {
			return actual
		}
		return known
	}
	limit := size(args.MaxMemory, orZero(def.Memory).Value)
	args.Memory = size(args.Memory, cmp.Or(orZero(def.CurrentMemory).Value, orZero(def.Memory).Value))
	if args.MaxMemory != "" || limit.WholeMiB() > args.Memory.WholeMiB() {
		args.MaxMemory = limit
	}
}

func writeCPU(def *libvirtxml.Domain, args spec.DomainArgs) {
	want, cpu := args.EffectiveCPU(), ensure(&def.CPU)
	if have := cpuOf(def); have.Mode != want.Mode || have.Model != want.Model {
		// Each mode has attributes of its own, which libvirt refuses under another.
		*cpu = libvirtxml.DomainCPU{Mode: string(want.Mode), Features: cpu.Features, Numa: cpu.Numa}
		if want.Model != "" {
			cpu.Model = &libvirtxml.DomainCPUModel{Value: want.Model}
		}
	}
	cpu.Topology = nil
	if want.TotalThreads() != 0 {
		cpu.Topology = &libvirtxml.DomainCPUTopology{Sockets: want.Sockets, Cores: want.Cores, Threads: want.Threads}
	}
}

func cpuOf(def *libvirtxml.Domain) spec.DomainCPU {
	cpu := orZero(def.CPU)
	topology := orZero(cpu.Topology)
	return spec.DomainCPU{
		Mode: spec.CPUMode(cpu.Mode), Model: orZero(cpu.Model).Value,
		Sockets: topology.Sockets, Cores: topology.Cores * max(topology.Dies, 1) * max(topology.Clusters, 1), Threads: topology.Threads,
	}
}

func readCPU(def *libvirtxml.Domain, args *spec.DomainArgs) {
	actual, known := cpuOf(def), args.EffectiveCPU()
	if actual.Mode != spec.CPUCustom {
		actual.Model = ""
	}
	// Where no model is named, on either side, QEMU picks it.
	if known.Mode == "" || actual.Mode == "" || actual.Mode == spec.CPUCustom && actual.Model == "" {
		actual.Mode, actual.Model = known.Mode, known.Model
	}
	if actual == known {
		return
	}
	if actual.Mode == known.Mode && actual.Model == known.Model {
		actual.Mode, actual.Model = field.OrDefaults(args.CPU).Mode, field.OrDefaults(args.CPU).Model
	}
	args.CPU = &actual
}
