package faults

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// libvirt declines to rescan a pool while anyone makes a volume in it, so its list then lacks what was put there by hand.

// busyPool is a pool that another user of the host copies into.
type busyPool struct {
	*faultyStack
	name, dir string
	// beforeEnd is a script that runs just before a copy ends.
	beforeEnd string
}

func newBusyPool(t *testing.T) busyPool {
	t.Helper()
	p := busyPool{faultyStack: newFaultyStack(t, lab.Start(t))}
	p.name, p.dir = harness.HandMadePool(t, p.Stack)
	// A copy of this volume lasts until the pipe under it is opened.
	p.Lab.Exec(t, "sh", "-ec", `mkfifo "$0.pipe"; qemu-img create -u -fqcow2 -Fraw -b "$0.pipe" "$0/slow" 1M
		echo '<volume><name>copy</name><target><format type="raw"/></target></volume>' >"$0.xml"`, p.dir)
	p.Lab.Virsh(t, "pool-refresh", p.name)
	return p
}

// during starts a copy, runs a script in the pool's directory, and calls run. The copy ends when run returns, or when the
// provider has asked for a rescan so often that it must be waiting for one. It reports whether the provider has waited.
func (p busyPool) during(t *testing.T, script string, run func()) (waited bool) {
	t.Helper()
	const patience = 8
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = p.Lab.TryExec("virsh", "vol-create-from", p.name, p.dir+".xml", p.dir+"/slow") // It fails, since a pipe is no disk.
	}()
	lab.Soon(t, func() (string, error) { return p.Lab.TryExec("pgrep", "-f", "^[^ ]*qemu-img convert.*"+p.dir) })
	finish := sync.OnceFunc(func() {
		pipe := p.Lab.Command(t, "sh", "-ec", p.beforeEnd+`
			exec 3<>"$0.pipe"; while pgrep -f "^[^ ]*qemu-img convert.*$0"; do sleep 0.05; done`, p.dir)
		assert.NoError(t, pipe.Run())
		<-copied
	})
	defer finish()
	p.Lab.Exec(t, "sh", "-ec", `cd "$0"; `+script, p.dir)
	_, err := p.Lab.TryVirsh("pool-refresh", p.name)
	require.Error(t, err, "the pool should be busy")

	var rescans atomic.Int32
	p.proxies[0].Intercept(func(call lab.Call) {
		if call.Procedure == lab.ProcStoragePoolRefresh && rescans.Add(1) == patience {
			finish()
		}
		call.Forward()
	})
	defer p.proxies[0].Intercept(nil)
	run()
	return rescans.Load() >= patience
}

func TestABusyPoolHidesNoOverlayFromADeletion(t *testing.T) {
	t.Parallel()
	p := newBusyPool(t)
	p.Set("base", "Volume", props{"name": "base", "pool": p.name, "size": "1MiB"})
	p.Up()

	p.during(t, `qemu-img create -fqcow2 -Fqcow2 -b "$0/base" theirs`, func() { p.DestroyFails(p.name + "/theirs") })
	p.Lab.Exec(t, "qemu-img", "check", p.dir+"/theirs")
	p.Lab.Virsh(t, "vol-delete", p.dir+"/theirs")
}

func TestADeletionLooksAgainAfterItHasWaitedForABusyPool(t *testing.T) {
	t.Parallel()
	p := newBusyPool(t)
	other, dir := harness.HandMadePool(t, p.Stack)
	p.Set("base", "Volume", props{"name": "base", "pool": other, "size": "1MiB"})
	p.Up()

	p.beforeEnd = "cd " + dir + `; qemu-img create -fqcow2 -Fqcow2 -b "$PWD/base" theirs`
	p.during(t, "true", func() {
		assert.Contains(t, p.DestroyFails(other+"/theirs").Text, "waiting for libvirt to rescan pool")
	})
	p.Lab.Exec(t, "qemu-img", "check", dir+"/theirs")
	p.Lab.Virsh(t, "vol-delete", dir+"/theirs")
}

func TestABusyPoolHidesNoOverlayFromAWrite(t *testing.T) {
	t.Parallel()
	p := newBusyPool(t)
	p.Set("base", "Volume", props{"name": "base", "pool": p.name, "size": "1MiB"})
	p.Set("vm", "Domain", harness.IdleVM(props{"name": p.name, "running": false}))
	p.Up()
	underAnOverlay := func() {
		t.Helper()
		p.during(t, `qemu-img create -fqcow2 -Fqcow2 -b "$0/base" theirs`, func() { p.UpFails(p.name + "/theirs") })
		p.Lab.Virsh(t, "vol-delete", p.dir+"/theirs")
	}

	p.Set("attachment", "VolumeAttachment", props{"domainId": "${vm.id}", "volumeId": "${base.id}"})
	underAnOverlay()
	p.Remove("attachment")
	p.Patch("vm", props{"disks": list{harness.Disk("base")}})
	underAnOverlay()
	p.Patch("vm", props{"arch": "i686"})
	underAnOverlay()
	assert.Empty(t, harness.SourcesByTarget(p.Lab.LiveDomain(t, p.ID("vm"))), "the old VM should stay as it was")

	p.Set("snapshot", "Snapshot", props{"domainId": "${vm.id}"})
	p.Up()
	p.Lab.Exec(t, "qemu-io", "-c", "write -P 7 0 512", p.dir+"/base")
	p.Patch("snapshot", props{"revert": "1"})
	underAnOverlay()
	p.Lab.Exec(t, "qemu-io", "-c", "read -P 7 0 512", p.dir+"/base")
}

func TestABusyPoolHoldsUpNoOrdinaryUpdate(t *testing.T) {
	t.Parallel()
	p := newBusyPool(t)
	p.Set("seed", "CloudInitDisk", props{"pool": p.name, "hostname": "old"})
	p.Up()

	p.Patch("seed", props{"hostname": "new"})
	p.Set("disk", "Volume", props{"pool": p.name, "size": "1MiB"})
	p.Set("vm", "Domain", harness.IdleVM(props{"running": false, "disks": list{props{"volumeId": "${disk.id}"}}}))
	assert.False(t, p.during(t, "true", func() { p.Up() }), "a new VM on a new volume has waited for the pool")

	p.Set("second", "Volume", props{"pool": p.name, "size": "1MiB"})
	p.Patch("vm", props{"memory": "48MiB", "disks": list{props{"volumeId": "${disk.id}", "cache": "unsafe"}, harness.Disk("second")}})
	assert.False(t, p.during(t, "true", func() { p.Up() }), "an edit has waited for the pool")
}

func TestDiscoverSaysThatItWaitsForABusyPool(t *testing.T) {
	t.Parallel()
	p := newBusyPool(t)
	define := `qemu-img create -fqcow2 theirs 1M
		echo "<domain type='qemu'><name>theirs</name><memory>32768</memory><os><type>hvm</type></os><devices>
			<disk type='file'><driver type='qcow2'/><source file='$0/theirs'/><target dev='vda'/></disk></devices></domain>" >"$0.vm"
		virsh define "$0.vm"`
	p.during(t, define, func() {
		found := harness.Discover(t, p.Lab, p.proxies[0].URI)
		require.NoError(t, found.Err, found.Stderr)
		assert.Contains(t, found.Stderr, "waiting for libvirt to rescan pool")
	})
	p.Lab.Virsh(t, "undefine", "theirs")
}

func TestABusyPoolHidesNoFileFromANewVolume(t *testing.T) {
	t.Parallel()
	p := newBusyPool(t)
	p.Set("overlay", "Volume", props{"name": "overlay", "pool": p.name, "backingVolumeId": p.dir + "/base"})
	p.during(t, "qemu-img create -fqcow2 base 1M", func() { p.Up() })
	assert.Equal(t, p.dir+"/base", p.Lab.Volume(t, p.dir+"/overlay").BackingStore.Path)

	p.Set("disk", "Volume", props{"name": "disk", "pool": p.name, "size": "1MiB"})
	p.during(t, "echo theirs >disk", func() { p.UpFails("RESOURCE_NAME " + p.name + "/disk") })
	assert.Equal(t, "theirs", p.Lab.Exec(t, "cat", p.dir+"/disk"))

	p.during(t, "rm disk", func() { p.Up() })
	assert.Equal(t, "qcow2", p.Lab.Volume(t, p.dir+"/disk").Target.Format.Type)
}
