package change

import (
	"maps"
	"reflect"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// OnlyNamed returns the inputs that take a domain from actual through the changes between state and next, and no
// further. Where actual differs from next in a way that those changes do not name, the result has actual's value.
//
// An interrupted update leaves the state as it was, so whatever it left undone is named again.
func OnlyNamed(state, next, actual spec.DomainArgs) spec.DomainArgs {
	plan, settled := Domain(state, next, nil)
	named := namedPaths(plan, "", domainGroups)
	if state.MemoryLimitMiB() != settled.MemoryLimitMiB() {
		named = append(named, "maxMemory")
	}
	if state.VCPULimit() != settled.VCPULimit() {
		named = append(named, "maxVcpus")
	}
	if state.Kernel != "" && next.Kernel == "" {
		named = append(named, "initrd", "cmdline")
	}
	named = append(named, "running", "disks", "interfaces")
	want := next
	want.Interfaces = NamedInterfaces(state.Interfaces, next.Interfaces, actual.Interfaces)
	// A default can depend on a value that was kept, as the CPU does on the type, so this takes a second round.
	for range 2 {
		want.Disks = NamedDisks(state, spec.DomainArgs{Machine: Keep(actual, want).Machine, Disks: next.Disks}, actual)
		found, _ := Domain(actual, want, nil)
		keeper := keeper{named: named, found: namedPaths(found, "", domainGroups)}
		keeper.structs("", reflect.ValueOf(actual), reflect.ValueOf(&want).Elem())
	}
	want.Filesystems = namedItems(state.Filesystems, next.Filesystems, actual.Filesystems,
		func(f spec.DomainFilesystem) string { return f.Target })
	want.HostDevices = namedItems(state.HostDevices, next.HostDevices, actual.HostDevices, spec.DomainHostDevice.Source)
	want.BootOrder = slices.DeleteFunc(slices.Clone(want.BootOrder), func(kind spec.BootDevice) bool { return !want.HasDevice(kind) })
	return want
}

// Each group lists inputs that only make sense together, so that naming or keeping one does the same to the others.
var (
	domainGroups = []field.Paths{
		{"cpu.mode", "cpu.model"}, {"cpu.sockets", "cpu.cores", "cpu.threads"}, {"firmware"}, {"video"}, {"tpm"},
	}
	itemGroups = []field.Paths{
		{"volumeId", "path", "url", "rbd", "format"},
		{"bus", "target", "device"},
		{"network", "bridge", "direct", "user", "addresses", "hostname"},
		{"filter"},
		{"vlan"},
		{"driver", "accessMode"},
	}
)

// namedPaths returns the paths that a plan changes inside the object at prefix, each with the rest of its group.
func namedPaths(plan Plan, prefix string, groups []field.Paths) (paths field.Paths) {
	for _, c := range plan {
		paths = append(paths, c.Path)
	}
	for _, group := range groups {
		whole := make(field.Paths, len(group))
		for i, path := range group {
			whole[i] = field.Join(prefix, path)
		}
		if plan.Has(whole...) {
			paths = append(paths, whole...)
		}
	}
	return paths
}

// keeper copies the actual values that were found to differ, unless they are named.
type keeper struct{ named, found field.Paths }

func (k keeper) structs(path string, actual, want reflect.Value) {
	for _, f := range field.Of(want.Type()) {
		at, from, to := field.Key(path, f.Property), f.In(actual), f.In(want)
		switch {
		case !k.found.Touches(at) || k.named.Covers(at):
		case !k.named.Touches(at):
			to.Set(from)
		case to.Kind() == reflect.Map:
			k.entries(at, from, to)
		case to.Kind() == reflect.Pointer && (!from.IsNil() || f.Tag.Get("omitted") == "defaults"):
			edited := reflect.New(to.Type().Elem()) // The caller's inputs share the old object.
			edited.Elem().Set(field.ValueOrDefaults(to))
			k.structs(at, field.ValueOrDefaults(from), edited.Elem())
			to.Set(edited)
		}
	}
}

func (k keeper) entries(path string, actual, want reflect.Value) {
	edited := reflect.MakeMap(want.Type())
	for key, value := range actual.Seq2() {
		if !k.named.Covers(field.Key(path, key.String())) {
			edited.SetMapIndex(key, value)
		}
	}
	for key, value := range want.Seq2() {
		if k.named.Covers(field.Key(path, key.String())) {
			edited.SetMapIndex(key, value)
		}
	}
	want.Set(edited)
}

// namedItem returns want with the actual values of the properties that the item's plan does not name. at is the path
// of the item in both plans.
func namedItem[T any](at string, named, found Plan, actual, want T) T {
	k := keeper{named: namedPaths(named, at, itemGroups), found: namedPaths(found, at, itemGroups)}
	k.structs(at, reflect.ValueOf(actual), reflect.ValueOf(&want).Elem())
	return want
}

// namedItems is OnlyNamed for a list whose items have a key.
func namedItems[T any](state, next, actual []T, key func(T) string) (want []T) {
	const at = "item"
	byKey := func(items []T) map[string]T {
		keyed := map[string]T{}
		for _, item := range items {
			keyed[key(item)] = item
		}
		return keyed
	}
	known, present := byKey(state), byKey(actual)
	for _, item := range next {
		was, isKnown := known[key(item)]
		has, isPresent := present[key(item)]
		switch {
		case isKnown && isPresent:
			want = append(want, namedItem(at, compareItems(at, was, item, nil), compareItems(at, has, item, nil), has, item))
		case !isKnown || !Same(was, item):
			want = append(want, item)
		}
	}
	maps.Copy(known, byKey(next))
	for _, item := range actual {
		if _, isKnown := known[key(item)]; !isKnown {
			want = append(want, item)
		}
	}
	return want
}
