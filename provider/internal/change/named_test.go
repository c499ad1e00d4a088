package change

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func storedDomain() spec.DomainArgs {
	return spec.DomainArgs{
		Name: "vm", Type: spec.QEMU, Arch: "x86_64", Machine: "pc", VCPUs: 1, Memory: "1GiB", Tags: map[string]string{"a": "1", "b": "1"},
		Graphics:    &spec.DomainGraphics{Type: spec.VNC, Listen: "127.0.0.1"},
		Disks:       []spec.DomainDisk{virtioDisk("/a", "vda"), virtioDisk("/b", "vdb")},
		Interfaces:  []spec.DomainInterface{{Network: "n", MAC: "52:54:00:00:00:01", Model: "virtio", LinkUp: true}},
		Filesystems: []spec.DomainFilesystem{{Source: "/x", Target: "x"}, {Source: "/y", Target: "y"}},
	}
}

func virtioDisk(path spec.HostPath, target spec.Token) spec.DomainDisk {
	return spec.DomainDisk{Path: path, Target: target, Bus: spec.BusVirtio, Device: spec.DeviceDisk}
}

func TestOnlyNamed(t *testing.T) {
	type edit = func(*spec.DomainArgs)
	nothing := func(*spec.DomainArgs) {}
	describe := func(d *spec.DomainArgs) { d.Description = "new" }
	addDisk := func(target spec.Token) edit {
		return func(d *spec.DomainArgs) { d.Disks = append(d.Disks, virtioDisk("/c", target)) }
	}
	addNIC := func(mac spec.MAC) edit {
		return func(d *spec.DomainArgs) {
			d.Interfaces = append(d.Interfaces, spec.DomainInterface{Network: "n", MAC: mac, Model: "virtio", LinkUp: true})
		}
	}
	for name, c := range map[string]struct {
		program, found edit
		// applied is what the update changes in the domain that it found, and reported is what it leaves for the next one.
		applied, reported []string
	}{
		"no drift": {program: describe, found: nothing, applied: []string{"description"}},
		"a named input wins": {
			program: describe, found: func(d *spec.DomainArgs) { d.Description = "theirs" }, applied: []string{"description"},
		},
		"other inputs stay": {
			program: describe, found: func(d *spec.DomainArgs) { d.Memory, d.Autostart, d.Graphics = "2GiB", true, nil },
			applied: []string{"description"}, reported: []string{"autostart", "memory", "graphics"},
		},
		"other keys and properties stay": {
			program: func(d *spec.DomainArgs) { d.Tags["a"], d.Graphics.Keymap = "2", "de" },
			found: func(d *spec.DomainArgs) {
				d.Tags, d.Graphics.Password = map[string]string{"a": "1", "c": "1"}, "theirs"
			},
			applied: []string{"tags.a", "graphics.keymap"}, reported: []string{"tags.b", "tags.c", "graphics.password"},
		},
		"a default does not follow a type that stays": {
			program: describe, applied: []string{"description"}, reported: []string{"type"},
			found: func(d *spec.DomainArgs) {
				d.Type, d.CPU = spec.KVM, &spec.DomainCPU{Mode: spec.CPUCustom, Model: "qemu64"}
			},
		},
		"a limit that follows the memory is named with it": {
			program: func(d *spec.DomainArgs) { d.Memory = "2GiB" }, found: func(d *spec.DomainArgs) { d.MaxMemory = "4GiB" },
			applied: []string{"memory", "maxMemory"},
		},
		"other items stay": {
			program: func(d *spec.DomainArgs) { d.Disks[0].Serial, d.Filesystems[0].ReadOnly = "new", true },
			found: func(d *spec.DomainArgs) {
				d.Disks[0].Cache, d.Interfaces[0].LinkUp = "none", false
				d.Disks, d.Filesystems = d.Disks[:1], d.Filesystems[:1]
			},
			applied:  []string{"filesystems[0].readOnly", "disks[0].serial"},
			reported: []string{"filesystems[1]", "disks[0].cache", "disks[1]", "interfaces[0].linkUp"},
		},
		"another boot disk stays": {
			program: describe, found: func(d *spec.DomainArgs) { slices.Reverse(d.Disks) },
			applied: []string{"description"}, reported: []string{"disks[0]"},
		},
		"a disk that an interrupted update added is not added again":       {program: addDisk(""), found: addDisk("vdd")},
		"an interface that an interrupted update added is not added again": {program: addNIC(""), found: addNIC("52:54:00:00:00:02")},
		"a disk that no preview has removed stays": {
			program: describe, found: addDisk("vdc"), applied: []string{"description"}, reported: []string{"disks[2]"},
		},
		"a named removal is made": {
			program: func(d *spec.DomainArgs) { d.Disks = d.Disks[:1] }, found: func(d *spec.DomainArgs) { d.Disks[1].Cache = "none" },
			applied: []string{"disks[1]"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			paths := func(plan Plan) field.Paths { return namedPaths(plan, "", nil) }
			next, actual := storedDomain(), storedDomain()
			c.program(&next)
			c.found(&actual)
			applied, want := Domain(actual, OnlyNamed(storedDomain(), next, actual), nil)
			assert.ElementsMatch(t, c.applied, paths(applied))
			reported, _ := Domain(want, next, nil)
			assert.ElementsMatch(t, c.reported, paths(reported))
		})
	}
}
