package virtxml

import (
	"cmp"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func writeVCPUs(def *libvirtxml.Domain, args spec.DomainArgs) {
	vcpu := ensure(&def.VCPU)
	vcpu.Current, vcpu.Value = uint(args.VCPUs), uint(args.VCPULimit())
	def.VCPUs = nil // A list of single vCPUs would contradict the new counts.
	// Under emulation libvirt picks version 2 of ARM's interrupt controller, which serves eight CPUs.
	const gicV2CPUs = 8
	if args.Arch == spec.AArch64 && args.Type == spec.QEMU && args.VCPULimit() > gicV2CPUs {
		ensure(&ensure(&def.Features).GIC).Version = "3"
	}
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

// readMemory sets memory and maxMemory. libvirt always reports both in KiB.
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
		*cpu = libvirtxml.DomainCPU{Mode: string(want.Mode), Numa: cpu.Numa}
		if want.Model != "" {
			cpu.Model = &libvirtxml.DomainCPUModel{Value: want.Model}
		}
	}
	if !sameTopology(cpuOf(def), want) {
		cpu.Topology = nil
		if want.TotalThreads() != 0 {
			cpu.Topology = &libvirtxml.DomainCPUTopology{Sockets: want.Sockets, Cores: want.Cores, Threads: want.Threads}
		}
	}
	writeCPUFeatures(def, args)
}

func sameTopology(a, b spec.DomainCPU) bool {
	return a.Sockets == b.Sockets && a.Cores == b.Cores && a.Threads == b.Threads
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
	actual, declared := cpuOf(def), orZero(args.CPU)
	if actual.Mode == spec.CPUMaximum && declared.Mode == "" && declared.Model == "" {
		args.EmulatedCPU = spec.CPUMaximum // An import, or the adoption of an interrupted creation, has no state that says so.
	}
	known := args.EffectiveCPU()
	if actual.Mode != spec.CPUCustom {
		actual.Model = ""
	}
	// Where no model is named, on either side, QEMU picks it.
	noActualModel := actual.Mode == "" || (actual.Mode == spec.CPUCustom && actual.Model == "")
	if known.Mode == "" || noActualModel {
		actual.Mode, actual.Model = known.Mode, known.Model
	}
	sameModel, cpu := actual.Mode == known.Mode && actual.Model == known.Model, orZero(args.CPU)
	if sameModel && sameTopology(actual, known) {
		return
	}
	if !sameModel {
		cpu.Mode, cpu.Model = actual.Mode, actual.Model
	}
	cpu.Sockets, cpu.Cores, cpu.Threads = actual.Sockets, actual.Cores, actual.Threads
	args.CPU = &cpu
}
