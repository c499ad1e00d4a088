package e2e

import (
	"path"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// markedVM is a VM without a system on host "a", with the marked disk "disk".
type markedVM struct {
	*harness.Cluster
	marks *harness.Markers
}

func newMarkedVM(c *harness.Cluster, disk, vm props) markedVM {
	c.T.Helper()
	c.Set("disk", "Volume", harness.On("a", props{"size": "64MiB"}))
	c.Patch("disk", disk)
	c.Set("vm", "Domain", harness.IdleVM(props{"host": "a", "disks": list{props{"volumeId": "${disk.id}", "serial": "disk"}}}))
	c.Patch("vm", vm)
	c.Up()
	v := markedVM{Cluster: c, marks: &harness.Markers{Lab: c.Hosts["a"], Domain: c.ID("vm")}}
	v.marks.Write(c.T)
	return v
}

// requireOn checks that only this host has the VM, with all that was written to its disk, and writes more.
func (v markedVM) requireOn(host, power string) {
	v.T.Helper()
	require.Equal(v.T, host, v.HostOf("vm"))
	require.Equal(v.T, power, v.Power("vm"))
	v.marks.Lab = v.Lab
	v.marks.Require(v.T, "disk")
	v.marks.Write(v.T)
}

func TestAVMMovesWithItsUEFIVariablesAndTPMState(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2)
	c.Set("ignition", "IgnitionDisk", harness.On("a", props{"content": `{"ignition": {"version": "3.4.0"}}`}))
	v := newMarkedVM(c, props{"format": "raw"}, props{
		"machine": "q35", "memory": "128MiB", "firmware": props{"type": "uefi"}, "tpm": props{}, "ignition": "${ignition.id}", "autostart": true,
	})
	id := v.ID("vm")
	nvram, tpm := v.Lab.LiveDomain(t, id).OS.NVRam.NVRam, "/var/lib/libvirt/swtpm/"+id+"/tpm2/tpm2-00.permall"
	v.Patch("vm", props{"running": false})
	v.Up()
	// A TPM that is made anew has another endorsement key. The mark goes in the event log of the variables' file, which OVMF
	// does not use. The second half of the file is its scratch space.
	const atEventLog = `at=$(($(stat -c %s "$0") / 2 - 8192)); `
	v.Lab.Exec(t, "sh", "-ec", atEventLog+`printf kept | dd of="$0" bs=1 seek=$at conv=notrunc status=none`, nvram)
	state := func() string {
		return v.Lab.Exec(t, "sh", "-ec", atEventLog+`dd if="$0" bs=1 skip=$at count=4 status=none
			od -An -v -tx1 "$1" | tr -d ' \n' | grep -oE '3082010a0282010100.{64}'`, nvram, tpm)
	}
	before := state()

	v.Configure("b", props{"migrationAddress": lab.LANAddress(99)}) // A cold move needs no way from host to host.
	v.Send("b", "disk", "ignition", "vm")
	harness.AssertWarns(t, v.Preview(), "while it is off")
	v.Up()
	v.requireOn("b", "shut off")
	v.RequireVacated("a")
	assert.Equal(t, before, state())
	assert.Less(t, allocatedMiB(t, v.Lab, v.Output("disk", "path")), 8)
	assert.Equal(t, id, v.Lab.Virsh(t, "list", "--all", "--autostart", "--uuid"))
	v.RequireSettled()

	v.Patch("vm", props{"running": true})
	v.Up()
	v.Send("a", "disk", "ignition", "vm")
	harness.AssertWarns(t, v.Up(), "will move live", "may take its whole size")
	v.requireOn("a", "running")
	v.RequireVacated("b")
	v.RequireSettled()
	v.Patch("vm", props{"running": false})
	v.Up()
	assert.Equal(t, before, state())
	v.DestroyAndRequireEmpty()
}

func TestSnapshotsAreCarriedOrTheMoveIsRefused(t *testing.T) {
	t.Parallel()
	v := newMarkedVM(harness.NewCluster(t, 2), nil, nil)
	v.Set("snapshot", "Snapshot", props{"domainId": "${vm.id}", "name": "first"})
	v.Up()
	v.Send("b", "disk", "vm")
	v.UpFails("a live move would lose its snapshots first")
	v.requireOn("a", "running")
	v.RequireVacated("b")

	v.Patch("vm", props{"migration": props{"mode": "cold"}, "restartPolicy": "never"})
	v.PreviewFails("must restart to change host")
	v.Patch("vm", props{"restartPolicy": "defer"})
	harness.AssertWarns(t, v.Up(), "does not move")
	v.requireOn("a", "running")
	assert.Equal(t, 1, v.Starts("vm"))
	v.Refresh()

	v.Patch("vm", props{"restartPolicy": nil})
	harness.AssertWarns(t, v.Preview(), "restart required:")
	v.Up()
	v.requireOn("b", "running")
	v.RequireVacated("a")
	v.RequireSettled()
	v.Lab.Virsh(t, "snapshot-revert", v.ID("vm"), "first")
	assert.Equal(t, v.Output("disk", "path"), v.Lab.LiveDomain(t, v.ID("vm")).Devices.Disks[0].Source.File.File)
	v.DestroyAndRequireEmpty()
}

func TestAnOverlayStaysOneOnlyOverTheSameBase(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3)
	images, others := harness.NewDiskImages(t), harness.NewDiskImages(t)
	for host, source := range map[string]string{"a": images.Qcow2, "b": images.Qcow2, "c": others.Qcow2} {
		c.Set("base-"+host, "Volume", harness.On(host, props{"name": "base", "source": source}))
	}
	c.Set("disk", "Volume", harness.On("a", props{"backingVolumeId": "${base-a.id}"}))
	c.Set("vm", "Domain", harness.IdleVM(props{"host": "a", "running": false, "disks": list{harness.Disk("disk")}}))
	c.Up()
	const write = "write -P 7 0 64k"
	c.Lab.Exec(t, "qemu-io", "-c", write, c.Output("disk", "path"))
	c.Lab.Exec(t, "qemu-io", "-f", "raw", "-c", write, images.Raw)

	for _, step := range []struct{ from, to, backing string }{
		{from: "a", to: "b", backing: c.Output("base-b", "path")}, {from: "b", to: "c"},
	} {
		c.Send(step.to, "disk", "vm")
		c.Patch("disk", props{"backingVolumeId": "${base-" + step.to + ".id}"})
		moved := c.Up()
		require.Equal(t, step.to, c.HostOf("vm"))
		c.Lab.Exec(t, "qemu-img", "compare", c.Output("disk", "path"), images.Raw)
		base := c.Lab.Volume(t, c.Output("disk", "path")).BackingStore
		if step.backing == "" {
			assert.Nil(t, base)
			harness.AssertWarns(t, moved, "has arrived whole")
		} else {
			assert.Equal(t, step.backing, base.Path)
		}
		c.RequireVacated(step.from, c.Output("base-"+step.from, "path"))
		c.RequireSettled()
	}
	c.DestroyAndRequireEmpty()
}

func TestSharedStorageIsNeitherCopiedNorDeleted(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2)
	shared := lab.SharedTempDir(t)
	for name, l := range c.Hosts {
		l.Virsh(t, "pool-create-as", "shared", "dir", "--target", shared)
		c.Remove("pool-" + name)
	}
	v := newMarkedVM(c, props{"pool": "shared"}, nil)
	file := v.Output("disk", "path")
	inode := v.Lab.Exec(t, "stat", "-c", "%i", file)
	v.Send("b", "disk", "vm")
	v.Up()
	v.requireOn("b", "running")
	v.RequireVacated("a")
	v.Patch("vm", props{"running": false})
	v.Send("a", "disk", "vm")
	v.Up()
	v.requireOn("a", "shut off")
	v.RequireVacated("b")
	assert.Equal(t, inode, v.Lab.Exec(t, "stat", "-c", "%i", file))
	assert.Equal(t, path.Base(file), v.Lab.Exec(t, "ls", "-A", shared))
	v.RequireSettled()
	v.Destroy()
	assert.Empty(t, v.Lab.Exec(t, "ls", "-A", shared))
}

// A program that gives all its resources one host variable has its pool and network replaced, around the move.
func TestAWholeProgramMovesByOneSetting(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2)
	c.Remove("pool-a", "pool-b")
	c.Set("pool", "Pool", props{"host": "a"})
	c.Set("net", "Network", props{"host": "a", "addresses": list{"10.97.0.0/24"}})
	c.Set("base", "Volume", props{"host": "a", "pool": "${pool.name}", "size": "4MiB"})
	v := newMarkedVM(c, props{"pool": "${pool.name}", "backingVolumeId": "${base.id}"}, props{
		"interfaces": list{props{"network": "${net.name}", "addresses": list{"10.97.0.9"}}},
	})
	v.Send("b", "pool", "net", "base", "disk", "vm")
	assert.Equal(t, map[string]string{"pool": "replace", "net": "replace", "base": "update", "disk": "update", "vm": "update"},
		v.Preview().Changes())
	v.Up()
	v.requireOn("b", "running")
	harness.RequireEmptyHost(t, v.Hosts["a"])
	assert.Equal(t, v.Output("base", "path"), v.Lab.Volume(t, v.Output("disk", "path")).BackingStore.Path)
	v.RequireSettled()
	v.DestroyAndRequireEmpty()
}
