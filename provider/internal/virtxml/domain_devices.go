package virtxml

import (
	"fmt"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/extraxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// This file applies the table of deviceKinds. It names no particular kind.

// deviceSections returns one section of the definition for each kind.
func deviceSections() (sections []domainSection) {
	for _, kind := range deviceKinds {
		sections = append(sections, domainSection{inputs: kind.inputs, write: kind.write, read: kind.read})
	}
	return sections
}

// declaredDevices returns the keys of the cold devices that args declares, in the record's order.
func declaredDevices(args spec.DomainArgs) (keys []string) {
	byRecordOrder := func(a, b deviceKind) int { return a.recordOrder - b.recordOrder }
	for _, kind := range slices.SortedStableFunc(slices.Values(deviceKinds), byRecordOrder) {
		keys = append(keys, kind.declaredKeys(args)...)
	}
	return keys
}

// withoutDevices returns a shallow copy of def without the cold devices whose key is dropped.
func withoutDevices(def *libvirtxml.Domain, drop func(key string) bool) *libvirtxml.Domain {
	filtered := *def
	filtered.Devices = new(*def.Devices)
	for _, kind := range deviceKinds {
		kind.remove(filtered.Devices, drop)
	}
	return &filtered
}

// withManagedDevices returns a shallow copy of def that has only the cold devices that the record lists.
func withManagedDevices(def *libvirtxml.Domain, record Record) *libvirtxml.Domain {
	return withoutDevices(def, func(key string) bool { return !slices.Contains(record.Devices, key) })
}

// ManageDevices adds the cold devices that known declares to the record. An import instead adds all that the inputs
// can describe, except those that a domain gets by default, and the kinds with a value that Check would refuse.
func (r *Record) ManageDevices(def *libvirtxml.Domain, known spec.DomainArgs, importing bool) {
	if importing {
		modelled := withoutDevices(def, func(key string) bool { return key == "" })
		for _, kind := range deviceKinds {
			read, alone := kind.read, field.Defaults[spec.DomainArgs]()
			if kind.readOnImport != nil {
				read = kind.readOnImport
			}
			read(modelled, &alone)
			if len(Undeclarable(alone)) == 0 {
				read(modelled, &known)
			}
		}
	}
	for _, key := range declaredDevices(known) {
		if !slices.Contains(r.Devices, key) {
			r.Devices = append(r.Devices, key)
		}
	}
}

// deviceRelease is the change of inputs that releaseDevices applies.
type deviceRelease struct {
	old, next spec.DomainArgs
	// keys are those that old declares and next does not.
	keys []string
}

func (r deviceRelease) has(key string) bool { return slices.Contains(r.keys, key) }

// releaseDevices removes the cold devices that old declares and next does not, and records those of next as managed.
func (e *DomainEdit) releaseDevices(old, next spec.DomainArgs) {
	e.Record.Devices = declaredDevices(next)
	stillDeclared := func(key string) bool { return slices.Contains(e.Record.Devices, key) }
	release := deviceRelease{old: old, next: next, keys: without(declaredDevices(old), stillDeclared)}
	e.Def.Devices = new(*e.Def.Devices)
	for _, kind := range deviceKinds {
		kind.remove(e.Def.Devices, func(key string) bool { return release.has(key) && !slices.Contains(kind.keptOnRelease, key) })
		if kind.afterRelease != nil {
			kind.afterRelease(e, release)
		}
	}
}

// countForeignDevices returns, for each of deviceKinds, how many of its devices are neither managed nor built in.
func countForeignDevices(def *libvirtxml.Domain, managed []string) []int {
	counts := make([]int, len(deviceKinds))
	for i, kind := range deviceKinds {
		kind.remove(new(orZero(def.Devices)), func(key string) bool {
			if !slices.Contains(managed, key) && !slices.Contains(kind.builtIn, key) {
				counts[i]++
			}
			return false
		})
	}
	return counts
}

// checkNoneTakenOver refuses an edit that has left fewer foreign devices than there were, by declaring one of them. It
// would overwrite that device now, and remove it later. A kind of device that extraXml has is the stack's own.
func (e *DomainEdit) checkNoneTakenOver(before []int, extra spec.ExtraXML) error {
	inExtra := make([]int, len(deviceKinds))
	if fragment, err := extraxml.Merge(&libvirtxml.Domain{}, extra); err == nil {
		inExtra = countForeignDevices(fragment, nil)
	}
	for i, count := range countForeignDevices(e.Def, e.Record.Devices) {
		if count < before[i] && inExtra[i] == 0 {
			return fmt.Errorf("%s: names a device that something else has given domain %q; remove that one with `virsh edit` "+
				"first, or leave it out of the program", deviceKinds[i].inputs[0], e.Def.Name)
		}
	}
	return nil
}

// addDefaultDevices gives a new definition the cold devices that it has even if its inputs declare none.
func addDefaultDevices(def *libvirtxml.Domain, logDir string) {
	for _, kind := range deviceKinds {
		if kind.addDefault != nil {
			kind.addDefault(def, logDir)
		}
	}
}

// finishDevices runs each kind's afterEdit.
func (e *DomainEdit) finishDevices(args spec.DomainArgs) {
	for _, kind := range deviceKinds {
		if kind.afterEdit != nil {
			kind.afterEdit(e, args)
		}
	}
}
