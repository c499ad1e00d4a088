package change

import (
	"cmp"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// Domain plans the change from old to next. It also returns next settled: with what it omits and old has chosen
// filled in, such as the memory, disk targets and MACs. Only new devices are left without a target or a MAC.
func Domain(old, next spec.DomainArgs, unknown field.Paths) (Plan, spec.DomainArgs) {
	next = Keep(old, next)
	plan := Between(explicitCPU(old), explicitCPU(next), unknown).Without("disks", "interfaces", "__disksUnknownAtCheck")
	if next.Machine == spec.MachineFamily(old.Machine) {
		plan = plan.Without("machine")
	}
	plan = refineGrowth(plan, unknown, "vcpus", "maxVcpus",
		amount{uint64(old.VCPUs), uint64(old.VCPULimit())}, amount{uint64(next.VCPUs), uint64(next.VCPULimit())})
	plan = refineGrowth(plan, unknown, "memory", "maxMemory",
		amount{old.Memory.WholeMiB(), old.MemoryLimitMiB()}, amount{next.Memory.WholeMiB(), next.MemoryLimitMiB()})

	var disks, interfaces Plan
	disks, next.Disks = planDisks(old, next, unknown)
	interfaces, next.Interfaces = planInterfaces(old.Interfaces, next.Interfaces, unknown)
	return slices.Concat(plan, disks, interfaces), next
}

// explicitCPU spells out what an omitted CPU setting stands for, so that two spellings of one CPU are no change.
func explicitCPU(d spec.DomainArgs) spec.DomainArgs {
	cpu := d.EffectiveCPU()
	d.CPU = &cpu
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

// pairing gives, for each new entry of a list, the index of the old entry that it continues.
type pairing []int

const unpaired = -1

// pair tries each rule on all entries before the next, so that a weak match never takes an entry from a strong one.
func pair(oldCount, nextCount int, rules ...func(old, next int) bool) pairing {
	pairs := slices.Repeat(pairing{unpaired}, nextCount)
	for _, matches := range rules {
		for next := range pairs {
			for old := 0; old < oldCount && pairs[next] == unpaired; old++ {
				if !slices.Contains(pairs, old) && matches(old, next) {
					pairs[next] = old
				}
			}
		}
	}
	return pairs
}

// membership lists the entries that come and go. A new order is only recorded, and moves nothing.
func (p pairing) membership(list string, oldCount int, add, remove func(i int) Effect) Plan {
	var plan Plan
	for old := range oldCount {
		if !slices.Contains(p, old) {
			plan = append(plan, Change{Path: field.Index(list, old), Kind: Delete, Effect: remove(old)})
		}
	}
	for next, old := range p {
		if old != unpaired {
			continue
		}
		added := Change{Path: field.Index(list, next), Kind: Add, Effect: add(next)}
		if i := slices.IndexFunc(plan, func(c Change) bool { return c.Path == added.Path }); i >= 0 {
			plan[i].Kind, plan[i].Effect = Update, max(plan[i].Effect, added.Effect)
		} else {
			plan = append(plan, added)
		}
	}
	if kept := slices.DeleteFunc(slices.Clone(p), func(old int) bool { return old == unpaired }); !slices.IsSortedFunc(kept, cmp.Compare) {
		plan = append(plan, Change{Path: list})
	}
	return plan
}
