package change

import (
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// Disks says what becomes of each disk, and returns the new list with its buses and kept targets filled in.
func Disks(oldDomain, nextDomain spec.DomainArgs, unknown field.Paths) ([]ItemChange, []spec.DomainDisk) {
	old, next := oldDomain.Disks, slices.Clone(nextDomain.Disks)
	for i := range next {
		next[i].Bus = next[i].BusOn(nextDomain.Machine)
	}
	plug := func(disks []spec.DomainDisk) func(int) Effect {
		return func(i int) Effect {
			if i > 0 && spec.HotPluggable(disks[i].Bus) {
				return Live
			}
			return Restart
		}
	}
	add := func(n int) Effect {
		// Either may turn out to choose a bus that cannot be plugged, and a preview must not promise too little.
		if at := field.Index("disks", n); unknown.Covers(at+".target") || unknown.Covers(at+".device") {
			return Restart
		}
		return plug(next)(n)
	}
	items := pairDisks(old, next).changes("disks", len(old), add, plug(old), func(at string, o, n int) Plan {
		fits := strings.HasPrefix(string(old[o].Target), spec.TargetPrefix(next[n].Bus))
		if next[n].Target == "" && fits && !targetClaimed(next, old[o].Target) {
			next[n].Target = old[o].Target
		}
		if n == 0 && o != 0 {
			return Plan{{Path: at, Effect: Restart}}
		}
		plan := planDisk(at, old[o], next[n], max(plug(next)(n), plug(old)(o)), unknown)
		if next[n].Target == "" && !plan.Has(at+".bus") {
			plan = append(plan, Change{Path: at + ".target", Effect: Restart})
		}
		return plan
	})
	return items, next
}

func pairDisks(old, next []spec.DomainDisk) pairing {
	sameDevice := func(o, n int) bool { return old[o].Device == next[n].Device }
	return pair(len(old), len(next),
		func(o, n int) bool { return old[o].Target == next[n].Target },
		func(o, n int) bool { return sameDevice(o, n) && old[o].Source() == next[n].Source() },
		// A drive with another medium is the same drive, and a new boot disk takes the old one's place.
		func(o, n int) bool {
			return sameDevice(o, n) && next[n].Target == "" && (next[n].Device == spec.DeviceCDROM || (o == 0 && n == 0))
		},
	)
}

func targetClaimed(disks []spec.DomainDisk, target spec.Token) bool {
	return slices.ContainsFunc(disks, func(d spec.DomainDisk) bool { return d.Target == target })
}

// planDisk compares a disk with what it continues. swap is the effect of giving it another source.
func planDisk(at string, old, next spec.DomainDisk, swap Effect, unknown field.Paths) Plan {
	if next.Device == spec.DeviceCDROM {
		swap = Live
	}
	if next.AlwaysReadOnly() {
		old.ReadOnly = next.ReadOnly
	}
	if old.Source() == next.Source() {
		old.VolumeID, old.Path = next.VolumeID, next.Path
	}
	plan := compareItems(at, old, next, unknown)
	for _, source := range []string{".volumeId", ".path", ".url"} {
		plan.Set(at+source, swap, "")
	}
	// Another way to the same Ceph image is no reason to pull the disk from under the guest, and an unknown image may be the same.
	if old.RBD != nil && (old.Source() == next.Source() || unknown.Covers(at+".rbd.image")) {
		swap = Restart
	}
	plan.Set(at+".rbd", swap, "")
	if next.Format == "" && !unknown.Covers(at+".format") {
		plan = plan.Without(at + ".format")
	}
	return plan
}

// Interfaces says what becomes of each interface, and returns the new list with its kept MACs filled in.
func Interfaces(old, next []spec.DomainInterface, unknown field.Paths) ([]ItemChange, []spec.DomainInterface) {
	next = slices.Clone(next)
	live := func(int) Effect { return Live }
	add := func(n int) Effect {
		if next[n].Boot || unknown.Covers(field.Index("interfaces", n)+".boot") {
			return Restart // QEMU takes its boot order when it starts.
		}
		return Live
	}
	items := pairInterfaces(old, next).changes("interfaces", len(old), add, live, func(at string, o, n int) Plan {
		if next[n].MAC != "" {
			return compareItems(at, old[o], next[n], unknown)
		}
		if slices.ContainsFunc(next, func(other spec.DomainInterface) bool { return other.MAC == old[o].MAC }) {
			return Plan{{Path: at, Effect: Restart}}
		}
		next[n].MAC = old[o].MAC
		return compareItems(at, old[o], next[n], unknown)
	})
	return items, next
}

func pairInterfaces(old, next []spec.DomainInterface) pairing {
	sameSource := func(o, n int) bool { return old[o].Source() == next[n].Source() }
	return pair(len(old), len(next),
		func(o, n int) bool { return next[n].Name != "" && old[o].Name == next[n].Name },
		func(o, n int) bool { return old[o].MAC == next[n].MAC },
		// Among interfaces on one network, the likeliest goes first, and one that would change its MAC goes last.
		func(o, n int) bool {
			return sameSource(o, n) && next[n].MAC == "" && old[o].Name == next[n].Name &&
				Same(old[o].Addresses, next[n].Addresses) && old[o].Hostname == next[n].Hostname && old[o].Model == next[n].Model
		},
		func(o, n int) bool { return sameSource(o, n) && next[n].MAC == "" },
		sameSource,
		// Two entries with names of their own are two interfaces.
		func(o, n int) bool { return o == n && (old[o].Name == "" || next[n].Name == "") },
	)
}
