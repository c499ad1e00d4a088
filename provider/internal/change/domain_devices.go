package change

import (
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func planDisks(oldDomain, nextDomain spec.DomainArgs, unknown field.Paths) (Plan, []spec.DomainDisk) {
	old, next := oldDomain.Disks, slices.Clone(nextDomain.Disks)
	if unknown.Covers("disks") {
		return Plan{{Path: "disks", Effect: Restart}}, next
	}
	for i := range next {
		next[i].Bus = next[i].BusOn(nextDomain.Machine)
	}
	pairs := pairDisks(old, next)
	plugEffect := func(disks []spec.DomainDisk) func(int) Effect {
		return func(i int) Effect {
			if i > 0 && spec.HotPluggable(disks[i].Bus) {
				return Live
			}
			return Restart
		}
	}
	plan := pairs.membership("disks", len(old), plugEffect(next), plugEffect(old))
	for n, o := range pairs {
		if o == unpaired {
			continue
		}
		if next[n].Target == "" && strings.HasPrefix(string(old[o].Target), spec.TargetPrefix(next[n].Bus)) && !targetClaimed(next, old[o].Target) {
			next[n].Target = old[o].Target
		}
		at := field.Index("disks", n)
		if n == 0 && o != 0 {
			plan = append(plan.Without(at), Change{Path: at, Effect: Restart})
			continue
		}
		plan = append(plan, planDisk(at, old[o], next[n], plugEffect(next)(n), unknown)...)
	}
	return plan, next
}

func pairDisks(old, next []spec.DomainDisk) pairing {
	sameDevice := func(o, n int) bool { return old[o].Device == next[n].Device }
	return pair(len(old), len(next),
		func(o, n int) bool { return old[o].Target == next[n].Target },
		func(o, n int) bool { return sameDevice(o, n) && old[o].Source() == next[n].Source() },
		// A drive with another medium is the same drive, and a new boot disk takes the old one's place.
		func(o, n int) bool {
			return sameDevice(o, n) && next[n].Target == "" && (next[n].Device == spec.DeviceCDROM || o == 0 && n == 0)
		},
	)
}

func targetClaimed(disks []spec.DomainDisk, target spec.Token) bool {
	return slices.ContainsFunc(disks, func(d spec.DomainDisk) bool { return d.Target == target })
}

// planDisk compares a disk with what it continues. swap is the effect of giving it another source.
func planDisk(at string, old, next spec.DomainDisk, swap Effect, unknown field.Paths) Plan {
	if next.Device == spec.DeviceCDROM {
		old.ReadOnly, swap = next.ReadOnly, Live
	}
	if old.Source() == next.Source() {
		old.VolumeID, old.Path = next.VolumeID, next.Path
	}
	plan := entry(at, old, next, unknown)
	plan.Set(at+".volumeId", swap, "")
	plan.Set(at+".path", swap, "")
	if next.Format == "" && !unknown.Covers(at+".format") {
		plan = plan.Without(at + ".format")
	}
	return plan
}

func planInterfaces(old, next []spec.DomainInterface, unknown field.Paths) (Plan, []spec.DomainInterface) {
	if unknown.Covers("interfaces") {
		return Plan{{Path: "interfaces", Effect: Restart}}, next
	}
	next = slices.Clone(next)
	pairs := pairInterfaces(old, next)
	live := func(int) Effect { return Live }
	plan := pairs.membership("interfaces", len(old), live, live)
	for n, o := range pairs {
		if o == unpaired {
			continue
		}
		claimed := slices.ContainsFunc(next, func(other spec.DomainInterface) bool { return other.MAC == old[o].MAC })
		if next[n].MAC == "" && !claimed {
			next[n].MAC = old[o].MAC
		}
		plan = append(plan, entry(field.Index("interfaces", n), old[o], next[n], unknown)...)
	}
	return plan, next
}

func pairInterfaces(old, next []spec.DomainInterface) pairing {
	// Two entries with names of their own are two interfaces, however alike they are otherwise.
	related := func(o, n int) bool { return old[o].Name == "" || next[n].Name == "" }
	sameSource := func(o, n int) bool { return old[o].Source() == next[n].Source() }
	return pair(len(old), len(next),
		func(o, n int) bool { return next[n].Name != "" && old[o].Name == next[n].Name },
		func(o, n int) bool { return old[o].MAC == next[n].MAC },
		func(o, n int) bool {
			return related(o, n) && sameSource(o, n) && Same(old[o].Addresses, next[n].Addresses) && old[o].Hostname == next[n].Hostname
		},
		sameSource,
		func(o, n int) bool { return related(o, n) && o == n },
	)
}
