package change

import (
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// deviceList is a list of disks or interfaces in its three versions.
type deviceList[T any] struct {
	name string
	// next has the identities that it continues from state filled in.
	state, next, actual []T
	identity            func(T) string
	// compare says what becomes of each item between two versions.
	compare func(old, next []T) []ItemChange
}

// onlyNamed is OnlyNamed for the list. items are the changes from state to next.
func (l deviceList[T]) onlyNamed(items []ItemChange) (want []T) {
	for _, item := range items {
		if item.Next == Absent {
			continue
		}
		at, next, present := field.Index(l.name, item.Next), l.next[item.Next], Absent
		if item.Old != Absent {
			present = l.indexIn(l.actual, l.state[item.Old])
		}
		switch {
		case present != Absent:
			has := l.actual[present]
			want = append(want, namedItem(at, item.Plan, compareItems(at, has, next, nil), has, next))
		case len(item.Plan) > 0:
			want = append(want, next)
		}
	}
	// A device that neither the state nor the inputs know stays until a preview has shown its removal.
	for _, item := range l.compare(l.actual, want) {
		if item.Next == Absent && l.indexIn(l.state, l.actual[item.Old]) == Absent {
			want = append(want, l.actual[item.Old])
		}
	}
	return want
}

func (l deviceList[T]) indexIn(items []T, item T) int {
	return slices.IndexFunc(items, func(other T) bool { return l.identity(other) == l.identity(item) })
}

// NamedDisks is OnlyNamed for the disks alone.
func NamedDisks(state, next, actual spec.DomainArgs) []spec.DomainDisk {
	items, settled := Disks(state, next, nil)
	list := deviceList[spec.DomainDisk]{
		name: "disks", state: state.Disks, next: settled, actual: actual.Disks,
		identity: func(d spec.DomainDisk) string { return string(d.Target) },
		compare: func(old, disks []spec.DomainDisk) []ItemChange {
			changes, _ := Disks(spec.DomainArgs{Disks: old}, spec.DomainArgs{Machine: next.Machine, Disks: disks}, nil)
			return changes
		},
	}
	want := list.onlyNamed(items)
	// The first disk boots, so another one that was made to boot stays first.
	sameBootDisk := slices.ContainsFunc(items, func(item ItemChange) bool { return item.Old == 0 && item.Next == 0 })
	if sameBootDisk && len(actual.Disks) > 0 && list.indexIn(state.Disks, actual.Disks[0]) > 0 {
		if first := list.indexIn(want, actual.Disks[0]); first > 0 {
			want = slices.Concat(want[first:first+1], want[:first], want[first+1:])
		}
	}
	return want
}

// NamedInterfaces is OnlyNamed for the interfaces alone.
func NamedInterfaces(state, next, actual []spec.DomainInterface) []spec.DomainInterface {
	items, settled := Interfaces(state, next, nil)
	return deviceList[spec.DomainInterface]{
		name: "interfaces", state: state, next: settled, actual: actual,
		identity: func(n spec.DomainInterface) string { return string(n.MAC) },
		compare: func(old, nics []spec.DomainInterface) []ItemChange {
			changes, _ := Interfaces(old, nics, nil)
			return changes
		},
	}.onlyNamed(items)
}
