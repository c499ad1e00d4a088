package e2e

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

var awkwardTexts = []string{"plain", `<a href="x">&amp;</a>`, "two\nlines\n", "  padded\t", "it's ]]> ünï 🙂", "<!-- 100% -->", " "}

// editedDomain is a stopped domain under random edits, with what libvirt chose for it and must keep.
type editedDomain struct {
	random      *rand.Rand
	inputs      props
	disks, nics []props
	made        int // counts the devices, so that each has a source of its own
	uuid        string
	targets     map[string]string // by path
	macs        map[string]string // by nicIdentity
}

func pickOne[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (d *editedDomain) edit() {
	r := d.random
	switch r.IntN(10) {
	case 0:
		vcpus := 1 + r.IntN(4)
		d.inputs["vcpus"], d.inputs["maxVcpus"] = vcpus, pickOne[any](r, nil, vcpus, 8)
		d.inputs["cpu"] = pickOne[any](r, nil, props{"model": "Nehalem"}, props{"mode": "host-model"})
	case 1:
		d.inputs["memory"], d.inputs["maxMemory"] = pickOne(r, "256MiB", "0.5G", "1 gib"), pickOne[any](r, nil, "1GiB", "2048M")
	case 2:
		d.inputs["machine"] = pickOne(r, "pc", "q35")
	case 3:
		d.inputs["description"] = pickOne[any](r, nil, pickOne(r, awkwardTexts...), pickOne(r, awkwardTexts...))
		d.inputs["tags"] = pickOne[any](r, nil, props{"empty": "", pickOne(r, awkwardTexts...): pickOne(r, awkwardTexts...)})
	case 4, 5, 6:
		d.disks = editList(r, d.disks, d.newDisk, d.editDisk)
	default:
		d.nics = editList(r, d.nics, d.newNIC, d.editNIC)
	}
}

func editList(r *rand.Rand, entries []props, create func() props, edit func(props)) []props {
	switch action := r.IntN(5); {
	case len(entries) == 0 || action == 0:
		return slices.Insert(entries, r.IntN(len(entries)+1), create())
	case action == 1:
		i := r.IntN(len(entries))
		return slices.Delete(entries, i, i+1)
	case action == 2:
		r.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
	default:
		edit(pickOne(r, entries...))
	}
	return entries
}

func (d *editedDomain) newDisk() props {
	d.made++
	disk := props{"path": fmt.Sprintf("/srv/disk-%d.img", d.made), "device": pickOne(d.random, "disk", "disk", "disk", "cdrom")}
	d.editDisk(disk)
	return disk
}

func (d *editedDomain) editDisk(disk props) {
	r := d.random
	disk["serial"], disk["cache"] = pickOne(r, "", "s 1", "s-2"), pickOne[any](r, nil, "unsafe", "writeback")
	if disk["device"] == "disk" {
		disk["bus"] = pickOne(r, "virtio", "virtio", "scsi", "sata", "usb")
	} else {
		disk["bus"] = pickOne(r, "scsi", "sata")
	}
}

func (d *editedDomain) newNIC() props {
	d.made++
	nic := props{"bridge": fmt.Sprintf("br%d", d.made), "name": pickOne[any](d.random, nil, fmt.Sprintf("nic%d", d.made))}
	d.editNIC(nic)
	return nic
}

func (d *editedDomain) editNIC(nic props) {
	nic["model"], nic["linkUp"] = pickOne(d.random, "virtio", "e1000"), d.random.IntN(3) > 0
	if nic["name"] != nil {
		nic["bridge"] = pickOne(d.random, "shared0", "shared1")
	}
}

func nicIdentity(nic props) string { return fmt.Sprint(cmp.Or(nic["name"], nic["bridge"])) }

func (d *editedDomain) declare(s *harness.Stack, name string) {
	inputs := maps.Clone(d.inputs)
	for key, entries := range map[string][]props{"disks": d.disks, "interfaces": d.nics} {
		elements := list{}
		for _, entry := range entries {
			elements = append(elements, entry)
		}
		inputs[key] = elements
	}
	s.Set(name, "Domain", inputs)
}

func (d *editedDomain) assertSettings(t *testing.T, def *libvirtxml.Domain) {
	t.Helper()
	d.uuid = cmp.Or(d.uuid, def.UUID)
	assert.Equal(t, d.uuid, def.UUID)
	assert.EqualValues(t, d.inputs["vcpus"], cmp.Or(def.VCPU.Current, def.VCPU.Value))
	assert.EqualValues(t, cmp.Or(d.inputs["maxVcpus"], d.inputs["vcpus"]), def.VCPU.Value)
	mebibytes := map[any]uint{"256MiB": 256, "0.5G": 512, "1 gib": 1024, "1GiB": 1024, "2048M": 2048}
	assert.Equal(t, mebibytes[d.inputs["memory"]]<<10, def.CurrentMemory.Value)
	assert.Equal(t, mebibytes[cmp.Or(d.inputs["maxMemory"], d.inputs["memory"])]<<10, def.Memory.Value)
	assert.Equal(t, d.inputs["machine"] == "q35", strings.Contains(def.OS.Type.Machine, "q35"))
	assert.Equal(t, cmp.Or[any](d.inputs["description"], ""), def.Description)
	if cpu, _ := d.inputs["cpu"].(props); cpu["model"] == nil {
		assert.Equal(t, cmp.Or[any](cpu["mode"], "maximum"), def.CPU.Mode)
	} else {
		assert.Equal(t, cpu["model"], def.CPU.Model.Value)
	}

	var record struct {
		Tags []struct {
			Key   string `xml:"key,attr"`
			Value string `xml:"value,attr"`
		} `xml:"tag"`
	}
	require.NoError(t, xml.Unmarshal([]byte(def.Metadata.XML), &record))
	tags, _ := d.inputs["tags"].(props)
	assert.Len(t, record.Tags, len(tags))
	for _, tag := range record.Tags {
		assert.Equal(t, tags[tag.Key], tag.Value)
	}
}

func (d *editedDomain) assertDisks(t *testing.T, def *libvirtxml.Domain) {
	t.Helper()
	require.Len(t, def.Devices.Disks, len(d.disks))
	for _, disk := range def.Devices.Disks {
		path, target := disk.Source.File.File, disk.Target.Dev
		i := slices.IndexFunc(d.disks, func(want props) bool { return want["path"] == path })
		require.GreaterOrEqual(t, i, 0, "%s is not in the inputs", path)
		want := maps.Clone(d.disks[i])
		want["cache"] = cmp.Or[any](want["cache"], "")
		assert.Equal(t, want,
			props{"path": path, "device": disk.Device, "bus": disk.Target.Bus, "serial": disk.Serial, "cache": disk.Driver.Cache})
		assert.Equal(t, i == 0, disk.Boot != nil && disk.Boot.Order == 1, "only the first disk boots first: %s", path)
		// A move between virtio and another bus is the one reason for a new target.
		if strings.HasPrefix(d.targets[path], target[:len("vd")]) {
			assert.Equal(t, d.targets[path], target, path)
		}
		d.targets[path] = target
	}
}

func (d *editedDomain) assertNICs(t *testing.T, def *libvirtxml.Domain, statuses list) {
	t.Helper()
	require.Len(t, def.Devices.Interfaces, len(d.nics))
	require.Len(t, statuses, len(d.nics))
	for i, want := range d.nics {
		status, _ := statuses[i].(props)
		mac := cmp.Or(d.macs[nicIdentity(want)], fmt.Sprint(status["mac"]))
		d.macs[nicIdentity(want)] = mac
		assert.Equal(t, mac, status["mac"])
		at := slices.IndexFunc(def.Devices.Interfaces, func(nic libvirtxml.DomainInterface) bool { return nic.MAC.Address == mac })
		require.GreaterOrEqual(t, at, 0, "%v lost its MAC", want)
		nic := def.Devices.Interfaces[at]
		assert.Equal(t, want,
			props{"name": want["name"], "bridge": nic.Source.Bridge.Bridge, "model": nic.Model.Type, "linkUp": nic.Link == nil})
	}
}

func newEditedDomain(seed uint64) *editedDomain {
	d := &editedDomain{random: rand.New(rand.NewPCG(seed, 0)), targets: map[string]string{}, macs: map[string]string{}}
	d.inputs = props{"running": false, "type": "qemu", "machine": "q35", "vcpus": 1, "memory": "256MiB"}
	for range 3 {
		d.disks, d.nics = append(d.disks, d.newDisk()), append(d.nics, d.newNIC())
	}
	return d
}

func TestRandomEditsOfStoppedDomains(t *testing.T) {
	t.Parallel()
	const seeds, rounds, mostEdits = 14, 5, 5
	s, domains := harness.NewStack(t), map[string]*editedDomain{}
	s.DetectRaces()
	for seed := range uint64(seeds) {
		domains[fmt.Sprintf("seed-%d", seed)] = newEditedDomain(seed)
	}
	for round := range rounds {
		for name, d := range domains {
			for range 1 + d.random.IntN(mostEdits) {
				d.edit()
			}
			d.declare(s, name)
		}
		assert.Empty(t, s.Up().WarningsWith("restart required"))
		for name, d := range domains {
			def := s.Lab.LiveDomain(t, s.ID(name))
			statuses, _ := s.Value(name, "interfaceStatus").(list)
			t.Run(fmt.Sprintf("%s round %d", name, round), func(t *testing.T) {
				assert.Nil(t, def.ID, "an edit started the domain")
				d.assertSettings(t, def)
				d.assertDisks(t, def)
				d.assertNICs(t, def, statuses)
			})
		}
		s.RequireNoDiff()
		require.Empty(t, s.Refresh().Changes(), "round %d", round)
	}
	s.RequireNoDiff()
}

// CONTRIBUTING.md shows this test.
func TestMemoryChangeKeepsTheDomain(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t) // destroyed when the test ends
	s.Set("pool", "Pool", props{"path": lab.PoolPath()})
	s.Set("disk", "Volume", props{"pool": "${pool.name}", "size": "1GiB"})
	s.Set("vm", "Domain", props{"running": false, "disks": list{props{"volumeId": "${disk.id}"}}})
	s.Up()

	s.Patch("vm", props{"memory": "512MiB"})
	assert.Equal(t, map[string]string{"vm": "update"}, s.Up().Changes())
	assert.EqualValues(t, 512<<10, s.Lab.SavedDomain(t, s.ID("vm")).Memory.Value)
	s.RequireNoDiff()
}
