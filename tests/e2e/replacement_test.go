package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// fleet is four domains that each lose something to a replacement: two their base image, one its root disk and one
// its seed. Names in the program are unique, because verbatim autonaming gives them to libvirt.
type fleet struct {
	*harness.Stack
	prefix string
	fixed  bool
}

func (f fleet) ref(name, output string) string { return "${" + f.prefix + name + "." + output + "}" }

func (f fleet) declare(name, kind string, inputs props) {
	if f.fixed {
		inputs["name"] = f.prefix + name
	}
	if kind == "Volume" || kind == "CloudInitDisk" {
		inputs["pool"] = f.ref("pool", "name")
	}
	f.Set(f.prefix+name, kind, inputs)
}

func (f fleet) declareAll() {
	f.declare("pool", "Pool", props{"path": lab.PoolPath()})
	f.declare("base", "Volume", props{"source": f.Lab.GuestImage, "allowReplace": true})
	f.declare("seed", "CloudInitDisk", props{"hostname": "before"})
	f.declare("one-disk", "Volume", props{"backingVolumeId": f.ref("base", "id"), "allowReplace": true})
	f.declare("two-disk", "Volume", props{"backingVolumeId": f.ref("base", "id"), "allowReplace": true})
	f.declare("rooted-disk", "Volume", props{"size": "8MiB", "format": "qcow2", "allowReplace": true})
	f.declare("seeded-disk", "Volume", props{"size": "8MiB"})
	for _, vm := range []string{"one", "two", "rooted", "seeded"} {
		f.declare(vm, "Domain", props{"type": "qemu", "memory": "256MiB", "running": false, "disks": list{harness.Disk(f.prefix + vm + "-disk")}})
	}
	f.Patch(f.prefix+"seeded", props{"cloudInit": f.ref("seed", "id")})
}

// replaceAll makes the replacements in one update. domainOp is what becomes of the domains that lose a disk.
func (f fleet) replaceAll(domainOp string) {
	t, image := f.T, filepath.Join(f.T.TempDir(), "next.qcow2")
	f.Lab.Exec(t, "qemu-img", "convert", "-Oqcow2", f.Lab.GuestImage, image)
	f.Lab.Exec(t, "qemu-img", "resize", image, "1G")
	f.Patch(f.prefix+"base", props{"source": image})
	f.Patch(f.prefix+"rooted-disk", props{"format": "raw"})
	f.Patch(f.prefix+"seed", props{"hostname": "after"})
	want := map[string]string{f.prefix + "seeded": "update"}
	for _, name := range []string{"base", "seed", "one-disk", "two-disk", "rooted-disk"} {
		want[f.prefix+name] = "replace"
	}
	for _, name := range []string{"one", "two", "rooted"} {
		want[f.prefix+name] = domainOp
	}
	oldSeed := f.ID(f.prefix + "seed")
	assert.Equal(t, want, f.Preview().Changes())
	assert.Equal(t, want, f.Up().Changes())

	for _, vm := range []string{"one", "two"} {
		overlay := f.Lab.Volume(t, harness.SourcesByTarget(f.Lab.LiveDomain(t, f.ID(f.prefix+vm)))["vda"])
		assert.Equal(t, f.ID(f.prefix+"base"), overlay.BackingStore.Path)
		assert.EqualValues(t, 1<<30, overlay.Capacity.Value)
	}
	root := f.Lab.SavedDomain(t, f.ID(f.prefix+"rooted")).Devices.Disks[0]
	assert.Equal(t, []string{f.ID(f.prefix + "rooted-disk"), "raw"}, []string{root.Source.File.File, root.Driver.Type})
	assert.Equal(t, f.ID(f.prefix+"seed"), harness.SourcesByTarget(f.Lab.SavedDomain(t, f.ID(f.prefix+"seeded")))["vdz"])
	assert.NotEqual(t, oldSeed, f.ID(f.prefix+"seed"))
	files := strings.Fields(f.Lab.Exec(t, "ls", f.Output(f.prefix+"pool", "path")))
	assert.Len(t, files, 6, "the old volumes should be gone")
	f.RequireNoDiff()
}

func newFleet(t *testing.T, fixed bool) fleet {
	t.Helper()
	f := fleet{Stack: harness.NewStack(t), prefix: lab.UniqueName("fleet") + "-", fixed: fixed}
	f.declareAll()
	return f
}

func TestReplacingVolumesWithAutomaticNames(t *testing.T) {
	t.Parallel()
	f := newFleet(t, false)
	f.ReserveGuests(1)
	f.Patch(f.prefix+"one", props{"running": true, "waitFor": props{"agent": true}})
	f.Up()
	vm := f.ID(f.prefix + "one")
	boot := f.Lab.BootID(t, vm)
	f.replaceAll("update")
	assert.NotEqual(t, boot, f.Lab.BootID(t, vm))
}

func TestReplacingVolumesWithVerbatimNames(t *testing.T) {
	t.Parallel()
	f := newFleet(t, false)
	require.NoError(t, f.Engine.SetConfigWithOptions(t.Context(), "pulumi:autonaming.mode",
		auto.ConfigValue{Value: "verbatim"}, &auto.ConfigOptions{Path: true}))
	f.Up()
	require.Equal(t, f.prefix+"base", filepath.Base(f.ID(f.prefix+"base")))
	f.replaceAll("replace")
}

func TestReplacingVolumesWithFixedNames(t *testing.T) {
	t.Parallel()
	f := newFleet(t, true)
	f.ReserveGuests(1)
	vm, root := f.prefix+"rooted", f.prefix+"rooted-disk"
	for _, policy := range []string{"defer", "never"} {
		f.Patch(vm, props{"running": true, "restartPolicy": policy, "shutdownTimeout": "1s"})
		f.Up()
		f.Patch(root, props{"format": "raw"})
		f.UpFails(fmt.Sprintf("its restartPolicy is %q", policy))
		assert.Equal(t, "qcow2", f.Lab.Volume(t, f.ID(root)).Target.Format.Type)
		assert.Equal(t, 1, f.Starts(vm))
		f.Patch(root, props{"format": "qcow2"})
	}
	f.Patch(vm, props{"running": false})
	f.Up()
	f.replaceAll("replace")
}

func TestReplacingANetworkUnderItsGuest(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.ReserveGuests(1)
	subnet := s.DeclareSite()
	address := subnet.Host(10)
	// The first interface is plugged in afresh for its lease, and the others are moved as they are.
	s.DeclareGuest("vm", props{"interfaces": list{
		props{"network": "${net.name}", "addresses": list{address}, "hostname": "web", "waitForLease": true},
		props{"network": "${net.name}", "addresses": list{subnet.Host(11)}, "name": "by-name"},
		props{"network": "${net.id}", "addresses": list{subnet.Host(12)}, "name": "by-id"},
	}})
	s.Set("record", "DnsRecord", props{"network": "${net.name}", "ip": address, "hostnames": list{"alias"}})
	s.Up()
	boot := s.Page("vm")
	assertBackOnNetwork := func(old string) {
		t.Helper()
		require.NotEqual(t, old, s.ID("net"))
		nics := s.Lab.LiveDomain(t, s.ID("vm")).Devices.Interfaces
		require.Len(t, nics, 3)
		for _, nic := range nics {
			require.Contains(t, s.Lab.Exec(t, "ip", "link", "show", nic.Target.Dev), "master "+s.Output("net", "bridgeName")+" ")
		}
		harness.AssertNetworkXML(t, s.Lab, s.ID("net"), "name='web' ip='"+address+"'", ">web<", ">alias<", subnet.Host(11), subnet.Host(12))
		assert.Equal(t, boot, s.Lab.Get(t, "http://"+address+"/"))
	}

	old := s.ID("net")
	inputs := props{"name": lab.UniqueName("renamed"), "addresses": list{subnet.CIDR()}}
	s.Set("net", "Network", inputs)
	assert.Equal(t, map[string]string{"net": "replace", "vm": "update", "record": "replace"}, s.Up().Changes())
	assertBackOnNetwork(old)

	// The engine does not ask the provider for the order of a --replace.
	old = s.ID("net")
	replace := optup.Replace([]string{s.URN("net")})
	s.UpFails("deleteBeforeReplace", replace)
	s.Set("net", "Network", inputs, harness.WithOption(pulumi.DeleteBeforeReplace(true)))
	s.Up(replace)
	assertBackOnNetwork(old)
	assert.Empty(t, s.Refresh().Changes())
	s.RequireNoDiff()
}

func TestAVMIsNotDeletedForOneThatCannotGetItsDisks(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	pool, dir := harness.HandMadePool(t, s)
	s.Set("root", "Volume", props{"pool": pool, "name": "root", "size": "1MiB"})
	s.Set("vm", "Domain", harness.IdleVM(props{"allowReplace": true, "disks": list{harness.Disk("root")}}))
	s.Up()
	old := s.ID("vm")
	s.Lab.Virsh(t, "managedsave", old)
	s.Lab.Exec(t, "sh", "-ec", `cd "$0"; qemu-img create -fqcow2 base 1M; qemu-img create -fqcow2 -Fqcow2 -b "$0/base" theirs`, dir)
	s.Lab.Virsh(t, "pool-refresh", pool)
	refused := func(reason string, more ...any) {
		t.Helper()
		s.Patch("vm", props{"arch": "i686", "disks": append(list{harness.Disk("root")}, more...)})
		assert.Contains(t, s.UpFails("is not replaced, because the new one cannot get").Text, reason)
		assert.Regexp(t, `Managed save: +yes`, s.Lab.Virsh(t, "dominfo", old))
	}
	refused("is not the top of its chain", props{"volumeId": dir + "/base"})
	refused("there is no volume", props{"volumeId": dir + "/mistyped"})
	refused("nothing records its format", props{"volumeId": dir + "/theirs", "readOnly": true})
	s.Lab.Exec(t, "qemu-img", "create", "-fqcow2", "-Fqcow2", "-b", dir+"/root", dir+"/over-root")
	refused("over-root")

	// The VM's own managed save does not count against its disk.
	s.Lab.Virsh(t, "vol-delete", dir+"/over-root")
	s.Up()
	assert.Equal(t, "i686", s.Lab.LiveDomain(t, s.ID("vm")).OS.Type.Arch)
}
