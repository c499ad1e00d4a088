package e2e

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// backedUpVM is a VM with no system, whose disks another tool snapshots and copies. Its SCSI disks can be unplugged all
// the same.
type backedUpVM struct {
	*harness.Stack
	marks *harness.Markers
}

func markedDisk(name string, inputs props) props {
	disk := props{"volumeId": "${" + name + ".id}", "serial": name}
	maps.Copy(disk, inputs)
	return disk
}

func TestDisksStayWhereAnotherToolHasPutThem(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	pool, _ := harness.HandMadePool(t, s)
	for name, format := range map[string]string{"root": "raw", "data": "qcow2", "extra": "raw"} {
		s.Set(name, "Volume", props{"pool": pool, "size": "1MiB", "format": format}, harness.RetainOnDelete())
	}
	s.Set("seed", "CloudInitDisk", props{"pool": pool, "hostname": "a"}, harness.RetainOnDelete())
	s.Set("vm", "Domain", harness.IdleVM(props{
		"running": false, "cloudInit": "${seed.id}",
		"disks": list{markedDisk("root", props{"format": "raw"}), markedDisk("data", props{"bus": "scsi"})},
	}))
	s.Set("attached", "VolumeAttachment", markedDisk("extra", props{"domainId": "${vm.id}", "bus": "scsi"}))
	s.Up()
	vm := backedUpVM{Stack: s, marks: &harness.Markers{Lab: s.Lab, Domain: s.ID("vm")}}
	vm.marks.Write(t)
	harness.RunStages(t, s, vm, []harness.Stage[backedUpVM]{
		{Name: "a snapshot of the stopped VM", Run: backedUpVM.snapshotWhileStopped},
		{Name: "a snapshot and copies of the running VM", Run: backedUpVM.copyWhileRunning},
		{Name: "a restart that fails", Run: backedUpVM.failToRestart},
		{Name: "other targets and buses", Run: backedUpVM.moveDisks},
		{Name: "a replaced attachment whose old state is deleted later", Run: backedUpVM.replaceAttachment},
		{Name: "other sources", Run: backedUpVM.changeSources},
		{Name: "a volume that has left its slot", Run: backedUpVM.attachStale},
		{Name: "a deleted domain", Run: backedUpVM.deleteDomain},
	})
}

// holds checks the markers, and then writes the next ones.
func (s backedUpVM) holds(t *testing.T) {
	t.Helper()
	s.marks.Require(t, "root", "data", "extra")
	s.marks.Write(t)
}

func (s backedUpVM) snapshotWhileStopped(t *testing.T) {
	s.marks.Snapshot(t, "root", "data", "extra")
	s.holds(t)
	before := s.Lab.SavedDomain(t, s.ID("vm")).Devices.Disks
	s.Patch("vm", props{"description": "one"})
	assert.Equal(t, map[string]string{"vm": "update"}, s.Up().Changes())
	assert.Equal(t, before, s.Lab.SavedDomain(t, s.ID("vm")).Devices.Disks)

	s.Patch("vm", props{"running": true})
	refreshed := s.Up(optup.Refresh())
	assert.Equal(t, map[string]string{"vm": "update"}, refreshed.Changes())
	disks, _ := s.marks.Disks(t)
	for serial, disk := range disks {
		harness.AssertWarns(t, refreshed, disk.Source.File.File+" in the place of "+s.ID(serial))
	}
	s.holds(t)
}

func (s backedUpVM) copyWhileRunning(t *testing.T) {
	s.marks.Snapshot(t, "root")
	data, extra := s.marks.Copy(t, "data"), s.marks.CopyUnsaved(t, "extra")
	seed := s.ID("seed") + ".copy"
	s.Lab.Virsh(t, "blockcopy", s.ID("vm"), "vdz", seed, "--transient-job", "--wait", "--pivot")
	s.holds(t)
	starts := s.Starts("vm")
	refreshed := s.Up(optup.Refresh())
	assert.Empty(t, refreshed.Changes())
	assert.Equal(t, starts, s.Starts("vm"))
	harness.AssertWarns(t, refreshed, data+" in the place of "+s.ID("data"), extra+" in the place of "+s.ID("extra"),
		seed+" in the place of "+s.ID("seed"), "its next boot would go back")

	s.Patch("vm", props{"memory": "48MiB"})
	s.Up()
	assert.Equal(t, starts+1, s.Starts("vm"))
	s.holds(t)
}

func (s backedUpVM) failToRestart(t *testing.T) {
	s.marks.CopyUnsaved(t, "root")
	s.holds(t)
	s.Patch("vm", props{"kernel": "/no/such/kernel"})
	s.UpFails("runs again with its old definition")
	s.Patch("vm", props{"kernel": nil})
	s.holds(t)
}

func (s backedUpVM) moveDisks(t *testing.T) {
	s.Patch("vm", props{"disks": list{markedDisk("root", props{"format": "qcow2"}), markedDisk("data", nil)}})
	s.UpFails("disks[0].format: cannot change while another tool has put")

	s.Patch("vm", props{"disks": list{
		markedDisk("root", props{"format": "raw", "target": "vdc"}), markedDisk("data", props{"bus": "virtio"}),
	}})
	s.Patch("attached", props{"target": "sde"})
	assert.Equal(t, map[string]string{"vm": "update", "attached": "replace"}, s.Up().Changes())
	disks, _ := s.marks.Disks(t)
	assert.Equal(t, []string{"vdc", "virtio", "sde"}, []string{disks["root"].Target.Dev, disks["data"].Target.Bus, disks["extra"].Target.Dev})
	s.holds(t)

	s.marks.CopyUnsaved(t, "extra")
	s.holds(t)
	s.Patch("attached", props{"readOnly": true})
	assert.Empty(t, s.Up().Warnings)
	disks, _ = s.marks.Disks(t)
	assert.NotNil(t, disks["extra"].ReadOnly)
	s.Patch("attached", props{"readOnly": nil})
	s.Up()
	s.holds(t)
}

func (s backedUpVM) replaceAttachment(t *testing.T) {
	s.Set("broken", "VolumeAttachment", props{"domainId": "no-such-domain", "volumeId": "${extra.id}"}, harness.DependsOn("attached"))
	s.UpFails("there is no domain", optup.Replace([]string{s.URN("attached")}))
	require.True(t, slices.ContainsFunc(s.State(), func(r apitype.ResourceV3) bool { return r.Delete }), "the old state should wait")
	s.Remove("broken")
	s.Up()
	s.holds(t)
}

func (s backedUpVM) changeSources(t *testing.T) {
	disks, _ := s.marks.Disks(t)
	starts, root := s.Starts("vm"), markedDisk("root", props{"format": "raw"})
	s.Patch("vm", props{"disks": list{root, props{"path": disks["data"].Source.File.File, "serial": "data"}}})
	s.UpFails(`set format to "qcow2"`)
	s.Patch("vm", props{"disks": list{root, props{"path": disks["data"].Source.File.File, "serial": "data", "format": "qcow2"}}})
	s.Up()
	assert.Equal(t, starts, s.Starts("vm"), "naming the present file changes nothing in the VM")
	s.holds(t)

	s.Set("blank", "Volume", props{"pool": s.Output("root", "pool"), "size": "1MiB"})
	s.Patch("vm", props{"disks": list{markedDisk("blank", nil)}})
	s.Remove("attached")
	s.Up()
	s.marks.Require(t, "blank")
	assert.NotContains(t, s.Lab.Virsh(t, "dumpxml", "--inactive", s.ID("vm")), "attachments")
	s.RequireNoDiff()
}

// attachStale tries to bring back the three volumes that the last stage took out.
func (s backedUpVM) attachStale(t *testing.T) {
	for _, name := range []string{"root", "data", "extra"} {
		s.Patch("vm", props{"disks": list{markedDisk("blank", nil), markedDisk(name, props{"bus": "scsi"})}})
		s.UpFails("is not the top of its chain")
	}
	s.Patch("vm", props{"disks": list{markedDisk("blank", nil)}})
	s.Up()
	s.marks.Require(t, "blank")
}

// deleteDomain deletes the only definition that says where a disk's newest data is.
func (s backedUpVM) deleteDomain(t *testing.T) {
	copied := s.marks.CopyUnsaved(t, "blank")
	s.Remove("vm")
	harness.AssertWarns(t, s.Up(), "is in "+copied)
	s.Set("again", "Domain", props{"running": false, "disks": list{markedDisk("blank", nil)}})
	s.UpFails("its disk's newer data is in " + copied)
}

const domainWithOddDisksXML = `<domain type='qemu'><name>%[1]s</name><memory unit='MiB'>32</memory><os><type machine='pc'>hvm</type></os>
<devices>
  <disk type='file'><source file='%[2]s/root'/><target dev='vda'/><serial>root</serial></disk>
  <disk type='volume'><source pool='%[3]s' volume='asleep'/><target dev='vdb'/></disk>
  <disk type='file'><source file='%[2]s/card'/><target dev='sda' bus='sd'/></disk>
  <disk type='file'><source file='%[2]s/root'/><target dev='vdc'/></disk>
</devices></domain>`

func TestImportedDisksAreKnownByTheirSlots(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	pool, dir := harness.HandMadePool(t, s)
	stopped, _ := harness.HandMadePool(t, s)
	name := lab.UniqueName("hand")
	for _, volume := range []string{"root", "card", "extra"} {
		s.Lab.Virsh(t, "vol-create-as", pool, volume, "1M")
	}
	s.Lab.Virsh(t, "vol-create-as", stopped, "asleep", "1M")
	s.Lab.Virsh(t, "pool-destroy", stopped)
	s.Lab.Virsh(t, "define", harness.XMLFile(t, fmt.Sprintf(domainWithOddDisksXML, name, dir, stopped)))
	t.Cleanup(func() { _, _ = s.Lab.TryVirsh("undefine", name) })

	s.ImportFails("no program could declare it: bus", harness.Existing{Name: "card", Kind: "VolumeAttachment", ID: name + "/sda"})
	imported := s.Import(harness.Existing{Name: "vm", Kind: "Domain", ID: name})
	for _, reason := range []string{"start the pool and import", `bus: "sd"`, "the same source as vda"} {
		assert.Contains(t, imported.Text, reason)
	}
	s.Lab.Virsh(t, "attach-disk", name, dir+"/extra", "vdd", "--config", "--serial", "extra")
	s.Import(harness.Existing{Name: "attached", Kind: "VolumeAttachment", ID: name + "/vdd"})

	// No update has written to the domain yet, and the attachment has no alias.
	s.Lab.Virsh(t, "pool-start", stopped)
	marks := &harness.Markers{Lab: s.Lab, Domain: name}
	marks.Snapshot(t, "root", "extra")
	marks.Write(t)
	before := s.Lab.SavedDomain(t, name).Devices.Disks
	refreshed := s.Up(optup.Refresh())
	assert.Empty(t, refreshed.Changes())
	harness.AssertWarns(t, refreshed, "in the place of "+dir+"/root", "in the place of "+dir+"/extra")

	s.Patch("vm", props{"description": "edited"})
	s.Remove("attached")
	harness.AssertWarns(t, s.Up(), "nothing shows that it is this attachment's")
	assert.Equal(t, before, s.Lab.SavedDomain(t, name).Devices.Disks)
	marks.Require(t, "root", "extra")
}
