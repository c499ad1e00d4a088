package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// This file tests that no guest goes back to a file that its disk's data has left, however the two were parted.

// poolOfDisks declares a volume of each name, in a pool that is cleared away with the test, and returns its directory.
func poolOfDisks(t *testing.T, s *harness.Stack, names ...string) (pool, dir string) {
	t.Helper()
	pool, dir = harness.HandMadePool(t, s)
	for _, name := range names {
		s.Set(name, "Volume", props{"pool": pool, "name": name, "size": "1MiB"}, harness.RetainOnDelete())
	}
	return pool, dir
}

func scsiDisk(name string) props { return markedDisk(name, props{"bus": "scsi"}) }

func markersOf(s *harness.Stack, name string) *harness.Markers {
	return &harness.Markers{Lab: s.Lab, Domain: s.ID(name)}
}

func TestOnlyTheTopOfAChainBecomesWritable(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	pool, dir := poolOfDisks(t, s, "base", "saved")
	s.Set("overlay", "Volume", props{"pool": pool, "backingVolumeId": "${base.id}"})
	readOnly := markedDisk("base", props{"bus": "scsi", "readOnly": true})
	s.Set("listed", "Domain", vmWithDisks(false, readOnly))
	s.Set("other", "Domain", vmWithDisks(false))
	s.Set("attached", "VolumeAttachment", props{"domainId": "${other.id}", "volumeId": "${base.id}", "readOnly": true})
	s.Set("sleeper", "Domain", vmWithDisks(true, scsiDisk("saved")))
	s.Up()
	s.Lab.Virsh(t, "managedsave", s.ID("sleeper"))

	s.Patch("listed", props{"disks": list{scsiDisk("base")}})
	s.Patch("attached", props{"readOnly": nil})
	s.Set("heir", "Domain", vmWithDisks(false, scsiDisk("saved")))
	failed := s.Run(s.UpOperation(optup.ContinueOnError()))
	harness.AssertErrors(t, failed, `disks[0].readOnly: volume "base" is not the top`, "is still a disk in the managed save")
	for _, name := range []string{"listed", "other"} {
		assert.NotNil(t, s.Lab.SavedDomain(t, s.ID(name)).Devices.Disks[0].ReadOnly, name)
	}
	assert.False(t, s.Has("heir"))

	s.Patch("listed", props{"disks": list{readOnly}})
	s.Patch("attached", props{"readOnly": true})
	s.Remove("heir")
	s.Lab.Virsh(t, "managedsave-remove", s.ID("sleeper"))
	s.Lab.Exec(t, "qemu-img", "create", "-fqcow2", "-Fqcow2", "-b", dir+"/saved", dir+"/theirs")
	harness.AssertWarns(t, s.Up(optup.Refresh()), fmt.Sprintf(`which spoils overlay "%s/theirs"`, pool))
}

func TestTheAdvisedMergeLeavesASharedBaseAlone(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	pool, dir := poolOfDisks(t, s, "base")
	s.Set("root", "Volume", props{"pool": pool, "backingVolumeId": "${base.id}", "size": "1MiB"})
	s.Set("vm", "Domain", vmWithDisks(true, scsiDisk("root")))
	s.Up()
	marks, base := markersOf(s, "vm"), s.Lab.Exec(t, "sha256sum", dir+"/base")
	marks.Snapshot(t, "root")
	marks.Write(t)
	disks, _ := marks.Disks(t)
	s.Refresh()
	stale := s.Lab.Virsh(t, "dumpxml", "--inactive", s.ID("vm"))

	s.Patch("root", props{"size": "2MiB"})
	advice := regexp.MustCompile("`virsh (blockcommit [^`]*)`").FindStringSubmatch(s.UpFails("grow no disk").Errors[0])
	require.NotNil(t, advice)
	s.Lab.Virsh(t, strings.NewReplacer("DOMAIN", s.ID("vm"), "TARGET", "sda").Replace(advice[1]))
	assert.Equal(t, base, s.Lab.Exec(t, "sha256sum", dir+"/base"))

	// The tool then defines the domain as it was, with the overlay that the guest no longer writes to.
	s.Lab.Virsh(t, "define", harness.XMLFile(t, stale))
	marks.Write(t)
	s.Patch("root", props{"size": "1MiB"})
	s.Patch("vm", props{"memory": "48MiB"})
	s.Up()
	marks.Require(t, "root")

	s.Lab.Exec(t, "rm", disks["root"].Source.File.File)
	s.Patch("root", props{"size": "2MiB"})
	s.Up()
	assert.Regexp(t, `Capacity: +2097152`, s.Lab.Virsh(t, "domblkinfo", s.ID("vm"), "sda"))

	// A copy in the saved definition alone may be meant for the next boot, or be out of date.
	s.Lab.Exec(t, "qemu-img", "convert", "-U", "-Oqcow2", s.ID("root"), dir+"/copy")
	s.Lab.Virsh(t, "define", harness.XMLFile(t, regexp.MustCompile(`(?s)<source file.*?(<target)`).ReplaceAllString(
		s.Lab.Virsh(t, "dumpxml", "--inactive", s.ID("vm")), "<source file='"+dir+"/copy'/>$1")))
	marks.Write(t)
	s.Patch("vm", props{"memory": "32MiB"})
	harness.AssertWarns(t, s.UpFails("is not restarted", optup.Refresh()), "The guest still writes to "+s.ID("root"))
	marks.Require(t, "root")
}

func TestAFileOutsideAnyPoolIsNotAttachedStale(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	pool, dir := harness.HandMadePool(t, s)
	loose := filepath.Join(lab.SharedTempDir(t), "loose.qcow2")
	s.Lab.Exec(t, "qemu-img", "create", "-fqcow2", loose, "1M")
	s.Set("data", "Volume", props{"pool": pool, "name": "data", "size": "1MiB"})
	s.Set("vm", "Domain", vmWithDisks(true, props{"path": loose, "serial": "loose"}, scsiDisk("data")))
	s.Up()
	id := s.ID("vm")
	s.Lab.Virsh(t, "snapshot-create-as", id, "--disk-only", "--no-metadata", "--diskspec", "vda,file="+loose+".top",
		"--diskspec", "sda,file="+loose+".data")
	marks := markersOf(s, "vm")
	marks.Write(t)

	s.Patch("vm", props{"arch": "i686"})
	s.UpFails("is not replaced, because the new one would get " + loose)
	marks.Require(t, "loose", "data")

	s.Remove("vm", "data")
	s.UpFails("in use by overlay " + loose + ".data")
	s.Lab.Exec(t, "qemu-img", "check", loose+".data")

	s.Set("data", "Volume", props{"pool": pool, "name": "data", "size": "1MiB"})
	s.Set("again", "Domain", vmWithDisks(false, props{"path": loose}))
	s.Set("overlay", "Volume", props{"pool": pool, "backingVolumeId": "${data.id}"})
	refused := s.UpFails("its disk's newer data is in "+loose+".top", optup.ContinueOnError())
	harness.AssertWarns(t, refused, "backingVolumeId: the new volume lacks")

	// The advice in each refusal ends it.
	forget := regexp.MustCompile("secret-undefine [-0-9a-f]+")
	s.Lab.Virsh(t, forget.FindString(refused.Errors[0]))
	s.Remove("overlay", "data")
	s.Lab.Virsh(t, forget.FindString(s.UpFails("in use by overlay").Errors[0]))
	s.Up()
	assert.Empty(t, s.Lab.Exec(t, "ls", dir))
}

func TestARefreshRemembersWhereADiskHasMoved(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	pool, dir := poolOfDisks(t, s, "kept")
	s.Set("moved", "Volume", props{"pool": pool, "size": "1MiB"})
	s.Set("raw", "Volume", props{"pool": pool, "size": "1MiB", "format": "raw"})
	s.Set("vm", "Domain", vmWithDisks(true, scsiDisk("moved")))
	s.Set("undefined", "Domain", vmWithDisks(true, scsiDisk("kept"), scsiDisk("raw")))
	s.Up()
	marks := markersOf(s, "vm")
	marks.Copy(t, "moved")
	marks.Write(t)
	s.Lab.Virsh(t, "vol-delete", s.ID("moved"))
	copied := markersOf(s, "undefined").Copy(t, "kept")
	s.Lab.Virsh(t, "blockcopy", s.ID("undefined"), "sdb", dir+"/raw-copy", "--format", "raw", "--transient-job", "--wait", "--pivot")

	refreshed := s.Up(optup.Refresh())
	assert.Empty(t, refreshed.Changes())
	harness.AssertWarns(t, refreshed, "is gone, but stays in the state")
	marks.Require(t, "moved")

	s.Lab.Virsh(t, fmt.Sprintf("destroy %s; undefine %[1]s", s.ID("undefined")))
	s.Lab.Exec(t, "qemu-img", "create", "-fqcow2", dir+"/header", "1G")
	s.Lab.Exec(t, "dd", "conv=notrunc", "if="+dir+"/header", "of="+dir+"/raw-copy")
	s.Lab.Virsh(t, "pool-refresh", pool)
	s.UpFails("its disk's newer data is in "+copied, optup.Refresh())

	s.Patch("undefined", props{"running": false, "disks": list{props{"path": dir + "/raw-copy"}}})
	s.Up()
	assert.Equal(t, []string{"raw"}, driverTypes(s.Lab.SavedDomain(t, s.ID("undefined"))))
}

func TestDisksThatOnlyTheRunningVMHasAreRemembered(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	poolOfDisks(t, s, "old", "next", "data")
	s.Set("vm", "Domain", vmWithDisks(true, markedDisk("old", nil), markedDisk("data", props{"bus": "ide"})))
	s.Patch("vm", props{"restartPolicy": "defer"})
	s.Up()
	s.Patch("vm", props{"disks": list{markedDisk("next", nil), markedDisk("data", props{"bus": "ide", "target": "hdc"})}})
	s.Up()
	marks := markersOf(s, "vm")
	left, data := marks.Copy(t, "old"), marks.Copy(t, "data")
	marks.Write(t)
	harness.AssertWarns(t, s.Refresh(), data+" in the place of "+s.ID("data"), "its next boot would go back")

	s.Patch("vm", props{"restartPolicy": nil})
	s.Up()
	marks.Require(t, "next", "data")
	s.Set("again", "VolumeAttachment", props{"domainId": "${vm.id}", "volumeId": "${old.id}"})
	s.UpFails("its disk's newer data is in " + left)
}

func TestDisksKeepTheirOwnSettingsInAnotherSlot(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	_, dir := poolOfDisks(t, s, "a", "b", "c", "extra")
	s.Set("vm", "Domain", vmWithDisks(false, scsiDisk("a"), scsiDisk("b"), scsiDisk("c")))
	s.Set("attached", "VolumeAttachment", markedDisk("extra", props{"domainId": "${vm.id}", "bus": "scsi"}))
	s.Up()
	const sectors = "<blockio logical_block_size='4096'/>"
	xml := strings.NewReplacer(dir+"/b'/>", dir+"/c'/>", dir+"/c'/>", dir+"/b'/>", "<serial>a<", sectors+"<serial>a<",
		"<serial>extra<", sectors+"<vendor>theirs</vendor><serial>extra<").Replace(secureXML(t, s.Lab, s.ID("vm")))
	s.Lab.Virsh(t, "define", harness.XMLFile(t, xml))

	s.Patch("vm", props{"disks": list{markedDisk("a", props{"bus": "virtio"}), scsiDisk("b")}})
	s.Patch("attached", props{"serial": "edited"})
	s.Up(optup.Refresh())
	disks, _ := markersOf(s, "vm").Disks(t)
	require.Len(t, disks, 3)
	assert.Equal(t, dir+"/b", disks["b"].Source.File.File, "two swapped disks are not copies of each other")
	assert.NotNil(t, disks["a"].BlockIO)
	assert.NotNil(t, disks["edited"].BlockIO)
	assert.Equal(t, "theirs", disks["edited"].Vendor)
	s.RequireNoDiff()
}

func TestACloneIsNotADisplacedOriginal(t *testing.T) {
	t.Parallel()
	s, other := harness.NewStack(t), harness.NewStack(t)
	pool, dir := poolOfDisks(t, s, "root", "extra")
	t.Cleanup(other.CleanUp)
	s.Set("vm", "Domain", vmWithDisks(false, scsiDisk("root")))
	s.Set("attached", "VolumeAttachment", markedDisk("extra", props{"domainId": "${vm.id}", "bus": "scsi"}))
	s.Up()
	clone := lab.UniqueName("clone")
	s.Lab.Virsh(t, fmt.Sprintf("vol-clone root root2 --pool %s; vol-clone extra extra2 --pool %[1]s", pool))
	s.Lab.Virsh(t, "define", harness.XMLFile(t, strings.NewReplacer("<uuid>"+s.ID("vm")+"</uuid>", "",
		">"+s.Output("vm", "name")+"<", ">"+clone+"<", "/root'/>", "/root2'/>", "/extra'/>", "/extra2'/>",
	).Replace(secureXML(t, s.Lab, s.ID("vm")))))

	s.Patch("root", props{"size": "2MiB"})
	s.Patch("extra", props{"size": "2MiB"})
	s.Up()
	assert.Regexp(t, `Capacity: +2097152`, s.Lab.Virsh(t, "domblkinfo", s.ID("vm"), "sdb"))
	other.Import(harness.Existing{Name: "clone", Kind: "Domain", ID: clone})
	assert.Equal(t, dir+"/root2", other.Output("clone", "disks[0].volumeId"))
	assert.Empty(t, other.Destroy().Warnings)
}
