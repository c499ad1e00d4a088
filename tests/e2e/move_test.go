package e2e

import (
	"fmt"
	"path"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// filesOf lists the files in a Pool's directory.
func filesOf(s *harness.Stack, pool string) []string {
	return strings.Fields(s.Lab.Exec(s.T, "find", s.Output(pool, "path"), "-type", "f"))
}

// allocatedKiB is how much space a file takes.
func allocatedKiB(s *harness.Stack, file string) int {
	kib, err := strconv.Atoi(strings.Fields(s.Lab.Exec(s.T, "du", "-k", file))[0])
	require.NoError(s.T, err)
	return kib
}

func TestMovesAndBackupsUnderLoad(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.ReserveGuests(2)
	s.DeclareSite()
	s.Set("fast", "Pool", props{"path": lab.PoolPath()})
	s.Set("one", "Volume", props{"pool": "${pool.name}", "size": "256MiB", "format": "raw"})
	s.Set("two", "Volume", props{"pool": "${pool.name}", "size": "256MiB"})
	s.Set("seed", "CloudInitDisk", props{"pool": "${pool.name}"})
	s.DeclareGuest("vm", props{
		"disks":     list{harness.RootDisk("vm"), props{"volumeId": "${one.id}", "serial": "one", "discard": true}},
		"cloudInit": "${seed.id}", "waitFor": props{"agent": true}, "restartPolicy": "never",
	})
	s.Set("attachment", "VolumeAttachment", props{"domainId": "${vm.id}", "volumeId": "${two.id}", "serial": "two"})
	s.Up()
	boot, writes := s.Lab.BootID(t, s.ID("vm")), harness.NumberedWrites{Stack: s, Guest: "vm", Serials: []string{"one", "two"}}
	writes.Start(t)

	moving, moves := []string{"vm-disk", "one", "two", "seed"}, map[string]string{}
	for _, name := range moving {
		s.Patch(name, props{"pool": "${fast.name}"})
		moves[name] = "update"
	}
	preview := s.Preview()
	assert.Len(t, preview.WarningsWith("move required:"), len(moving))
	assert.Equal(t, moves, preview.Changes())
	assert.Equal(t, moves, s.Up().Changes())
	assert.Equal(t, []string{s.ID("base")}, filesOf(s, "pool"))
	sources := map[string]string{
		"vda": s.Output("vm-disk", "path"), "vdb": s.Output("one", "path"), "vdc": s.Output("two", "path"), "vdz": s.Output("seed", "path"),
	}
	assert.Len(t, filesOf(s, "fast"), len(sources))
	for _, def := range []func(testing.TB, string) *libvirtxml.Domain{s.Lab.LiveDomain, s.Lab.SavedDomain} {
		assert.Equal(t, sources, harness.SourcesByTarget(def(t, s.ID("vm"))))
		assert.NotNil(t, diskAtTarget(def(t, s.ID("vm")), "vdz").ReadOnly, "the seed stays read-only")
	}
	assert.Equal(t, s.ID("base"), s.Lab.Volume(t, sources["vda"]).BackingStore.Path)
	assert.Less(t, allocatedKiB(s, sources["vda"]), 1<<10, "an overlay stays an overlay")
	assert.Less(t, allocatedKiB(s, sources["vdb"]), 64<<10, "sparse stays sparse")
	assert.Less(t, allocatedKiB(s, sources["vdc"]), 64<<10, "sparse stays sparse")
	refreshed := s.Refresh()
	assert.Empty(t, refreshed.Changes())
	assert.Empty(t, refreshed.Warnings)

	s.Set("backup", "Backup", props{"domainId": "${vm.id}", "pool": "${pool.name}"}, harness.DependsOn("attachment"))
	s.Set("clone", "Volume", props{"pool": "${pool.name}", "cloneOf": "${one.id}"})
	assert.Equal(t, map[string]string{"backup": "create", "clone": "create"}, s.Up().Changes())
	assert.Equal(t, true, s.Value("backup", "quiesced"))
	writes.AwaitMore(t)
	writes.StopAndRequireAll(t)
	assert.Equal(t, boot, s.Lab.BootID(t, s.ID("vm")))
	requireCleanFileSystem(s, s.ID("clone"), "raw")

	var disks list
	for i, serial := range []string{"root", "one", "two"} {
		copied := s.Output("backup", "volumes.vd"+"abc"[i:i+1])
		assert.Nil(t, s.Lab.Volume(t, copied).BackingStore)
		if serial != "root" {
			requireCleanFileSystem(s, copied, "qcow2")
		}
		s.Set("restored-"+serial, "Volume", props{"pool": "${fast.name}", "cloneOf": copied})
		disks = append(disks, props{"volumeId": "${restored-" + serial + ".id}", "serial": serial})
	}
	s.Set("restored", "Domain", props{"type": "qemu", "memory": "256MiB", "disks": disks, "waitFor": props{"agent": true}})
	s.Up()
	restored := harness.NumberedWrites{Stack: s, Guest: "restored"}
	first, second := restored.Count(t, "one"), restored.Count(t, "two")
	assert.Positive(t, second)
	assert.Contains(t, []int{second, second + 1}, first, "both disks are from the same instant")
}

func diskAtTarget(def *libvirtxml.Domain, target string) (found libvirtxml.DomainDisk) {
	for _, disk := range def.Devices.Disks {
		if disk.Target.Dev == target {
			found = disk
		}
	}
	return found
}

// requireCleanFileSystem checks that a disk's ext4 has no errors, and no journal to replay.
func requireCleanFileSystem(s *harness.Stack, file, format string) {
	raw := path.Join(s.T.TempDir(), "disk.raw")
	said := s.Lab.Exec(s.T, "sh", "-ec", `PATH=$PATH:/sbin; qemu-img convert -f "$0" -O raw "$1" "$2"
		e2fsck -fn "$2" 2>&1; dumpe2fs -h "$2" 2>&1; rm "$2"`, format, file, raw)
	require.Contains(s.T, said, "has_journal")
	require.NotContains(s.T, said, "needs_recovery")
}

// twoPools returns a stack with the Pools "pool" and "other".
func twoPools(t *testing.T) *harness.Stack {
	t.Helper()
	s := harness.NewStack(t)
	s.Set("pool", "Pool", props{"path": lab.PoolPath()})
	s.Set("other", "Pool", props{"path": lab.PoolPath()})
	return s
}

func TestAVolumeMovesWithItsSnapshotsAndKeepsItsID(t *testing.T) {
	t.Parallel()
	s := twoPools(t)
	s.Set("base", "Volume", props{"pool": "${pool.name}", "size": "64MiB"})
	s.Set("disk", "Volume", props{"pool": "${pool.name}", "name": "disk", "backingVolumeId": "${base.id}"})
	s.Set("data", "Volume", props{"pool": "${pool.name}", "size": "64MiB", "format": "raw"})
	root := props{"volumeId": "${disk.id}", "serial": "disk"}
	s.Set("vm", "Domain", harness.IdleVM(props{"disks": list{root}}))
	s.Set("snapshot", "Snapshot", props{"domainId": "${vm.id}"})
	s.Up()
	id, marks := s.ID("disk"), &harness.Markers{Lab: s.Lab, Domain: s.ID("vm")}
	marks.Write(t)

	s.Patch("base", props{"pool": "${other.name}"})
	s.Patch("disk", props{"pool": "${other.name}"})
	s.UpFails("other files need it where it is")
	s.Patch("base", props{"pool": "${pool.name}"})
	harness.AssertWarns(t, s.Preview(), "and so cannot move while domain")
	s.UpFails("would lose the snapshots")
	assert.Empty(t, filesOf(s, "other"))

	s.Lab.Virsh(t, "destroy", s.ID("vm"))
	s.Lab.Exec(t, "qemu-io", "-f", "raw", "-c", "write -P 7 1M 1M", s.ID("data"))
	before := s.Lab.Exec(t, "md5sum", s.ID("data"))[:32]
	s.Patch("data", props{"pool": "${other.name}"})
	s.Patch("vm", props{"running": false})
	s.Up()
	assert.Equal(t, []string{s.ID("base")}, filesOf(s, "pool"))
	assert.Equal(t, before, s.Lab.Exec(t, "md5sum", s.Output("data", "path"))[:32])
	assert.Less(t, allocatedKiB(s, s.Output("data", "path")), 4<<10, "sparse stays sparse")
	assert.Equal(t, s.ID("base"), s.Lab.Volume(t, s.Output("disk", "path")).BackingStore.Path)
	marks.Require(t, "disk")
	assert.Empty(t, s.Refresh().Changes())

	s.Set("namesake", "Volume", props{"pool": "${pool.name}", "name": "disk", "size": "1MiB"})
	s.UpFails("is still the ID of the volume that has moved")
	s.Remove("namesake")

	// The IDs serve for a new disk, for growth and for a revert, and the way back is a move like any other.
	s.Patch("vm", props{"running": true, "disks": list{root, props{"volumeId": "${data.id}", "readOnly": true}}})
	s.Patch("data", props{"size": "80MiB"})
	s.Up()
	assert.Equal(t, s.Output("data", "path"), harness.SourcesByTarget(s.Lab.LiveDomain(t, s.ID("vm")))["vdb"])
	assert.EqualValues(t, 80<<20, s.Lab.Volume(t, s.Output("data", "path")).Capacity.Value)
	marks.Require(t, "disk")
	s.Lab.Virsh(t, "snapshot-revert", "--force", s.ID("vm"), s.Output("snapshot", "name"))
	assert.Equal(t, s.Output("disk", "path"), harness.SourcesByTarget(s.Lab.LiveDomain(t, s.ID("vm")))["vda"])
	s.Lab.Virsh(t, "destroy", s.ID("vm"))
	s.Patch("disk", props{"pool": "${pool.name}"})
	s.Up()
	assert.Equal(t, id, s.Output("disk", "path"))
	assert.Equal(t, id, s.ID("disk"))
	assert.Equal(t, []string{s.Output("data", "path")}, filesOf(s, "other"))
}

func TestAVolumeDoesNotMoveOutOfAPoolThatIsDeletedFirst(t *testing.T) {
	t.Parallel()
	s := twoPools(t)
	name := lab.UniqueName("fixed")
	s.Patch("pool", props{"name": name})
	// By a plain name, so that the engine does not order the two.
	s.Set("disk", "Volume", props{"pool": name, "size": "1MiB"}, harness.DependsOn("pool"))
	s.Up()
	s.Patch("pool", props{"path": lab.PoolPath()})
	s.Set("disk", "Volume", props{"pool": "${other.name}", "size": "1MiB"})
	s.PreviewFails("cannot be replaced while a volume moves out of it")
}

func TestAFullDestinationLeavesTheSourceInUse(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	l := s.Lab
	small, dir := harness.HandMadePool(t, s)
	l.Exec(t, "mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", dir)
	t.Cleanup(func() { l.Exec(t, "umount", dir) })
	s.Set("pool", "Pool", props{"path": lab.PoolPath()})
	s.Set("base", "Volume", props{"pool": "${pool.name}", "size": "64MiB"})
	s.Set("disk", "Volume", props{"pool": "${pool.name}", "backingVolumeId": "${base.id}"})
	s.Set("vm", "Domain", harness.IdleVM(props{"running": false, "disks": list{props{"volumeId": "${disk.id}", "serial": "disk"}}}))
	s.Up()
	l.Exec(t, "qemu-io", "-c", "write -P 7 8M 8M", s.ID("base"))
	l.Virsh(t, "start", s.ID("vm"))
	s.Patch("vm", props{"running": true})
	marks := &harness.Markers{Lab: l, Domain: s.ID("vm")}
	marks.Write(t)
	requireUntouched := func() {
		assert.Empty(t, l.Exec(t, "ls", dir))
		live := l.LiveDomain(t, s.ID("vm"))
		assert.Equal(t, map[string]string{"vda": s.ID("disk")}, harness.SourcesByTarget(live))
		assert.Nil(t, live.Devices.Disks[0].Mirror)
		assert.Equal(t, "running", s.Power("vm"))
		marks.Write(t)
		marks.Require(t, "disk")
	}

	// The overlay fits, so only the copy finds that its base does not.
	s.Set("backup", "Backup", props{"domainId": "${vm.id}", "pool": small})
	s.UpFails("No space left")
	requireUntouched()
	s.Remove("backup")

	l.Virsh(t, "qemu-monitor-command", "--hmp", s.ID("vm"), fmt.Sprintf("qemu-io -d %s %q",
		"/machine/peripheral/virtio-disk0/virtio-backend", "write -P 8 32M 8M"))
	s.Patch("disk", props{"pool": small})
	s.UpFails("free, and the copy needs")
	requireUntouched()
}
