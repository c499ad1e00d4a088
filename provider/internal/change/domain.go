package change

import (
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// Domain plans the change from old to next. It also returns next settled: with what it omits and old has chosen
// filled in, such as the memory, disk targets and MACs. Only new devices are left without a target or a MAC.
func Domain(old, next spec.DomainArgs, unknown field.Paths) (Plan, spec.DomainArgs) {
	next = continuePlatform(old, Keep(old, next))
	plan := Between(explicit(old), explicit(next), unknown).Without("disks", "interfaces")
	plan = withoutSpelledOutBootOrder(plan, old, next, unknown)
	if next.Machine == spec.MachineFamily(old.Machine) {
		plan = plan.Without("machine")
	}
	plan = refineGrowth(plan, unknown, "vcpus", "maxVcpus",
		amount{value: uint64(old.VCPUs), limit: uint64(old.VCPULimit())}, amount{value: uint64(next.VCPUs), limit: uint64(next.VCPULimit())})
	if old.Arch == spec.AArch64 {
		plan.Set("vcpus", Restart, "") // QEMU cannot plug a CPU into that machine.
	}
	plan = refineGrowth(plan, unknown, "memory", "maxMemory",
		amount{value: old.Memory.WholeMiB(), limit: old.MemoryLimitMiB()}, amount{value: next.Memory.WholeMiB(), limit: next.MemoryLimitMiB()})

	var disks, interfaces []ItemChange
	disks, next.Disks = Disks(old, next, unknown)
	interfaces, next.Interfaces = Interfaces(old.Interfaces, next.Interfaces, unknown)
	return slices.Concat(plan, planOf("disks", disks, unknown), planOf("interfaces", interfaces, unknown)), next
}

// explicit spells out what an omitted CPU setting or firmware stands for, so that two spellings of one are no change.
func explicit(d spec.DomainArgs) spec.DomainArgs {
	d.CPU, d.Firmware = new(d.EffectiveCPU()), new(d.EffectiveFirmware())
	return d
}

// amount is something that can grow in a running VM, up to the limit that it booted with.
type amount struct{ value, limit uint64 }

func refineGrowth(plan Plan, unknown field.Paths, value, limit string, old, next amount) Plan {
	switch {
	case unknown.Covers(value):
		plan.Set(value, Restart, "")
		return plan
	case next.value == old.value:
		plan = plan.Without(value)
	case next.value < old.value:
		plan.Set(value, Restart, "")
	case next.value > old.limit:
		plan.Set(value, Restart, "set "+limit+" higher than "+value+", and later growth up to it is live")
	}
	if next.limit == old.limit && !unknown.Covers(limit) {
		plan.Set(limit, None, "")
	}
	return plan
}
