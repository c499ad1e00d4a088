package e2e

import (
	"path/filepath"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
)

func TestSnapshotOutlivesEditsOfItsDomain(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.ReserveGuests(1)
	s.Set("pool", "Pool", props{})
	s.Set("seed", "CloudInitDisk", props{"pool": "${pool.name}"})
	for name, format := range map[string]string{"disk": "qcow2", "raw": "raw"} {
		s.Set(name, "Volume", props{"pool": "${pool.name}", "size": "1MiB", "format": format})
	}
	s.Set("vm", "Domain", props{
		"type": "qemu", "memory": "32MiB", "shutdownTimeout": "1ms", "cloudInit": "${seed.id}", "disks": list{props{"volumeId": "${disk.id}"}},
	})
	s.Set("raw-vm", "Domain", props{"type": "qemu", "running": false, "disks": list{props{"volumeId": "${raw.id}"}}})
	s.Set("first", "Snapshot", props{"domainId": "${vm.id}", "name": "first"})
	s.Set("impossible", "Snapshot", props{"domainId": "${raw-vm.id}"})
	s.UpFails("disk vda is raw, and only qcow2", optup.ContinueOnError())
	vm, disk := s.ID("vm"), s.ID("disk")
	stored := func() string { return s.Lab.Exec(t, "qemu-img", "snapshot", "--force-share", "-l", disk) }
	assert.Contains(t, stored(), "first")
	assert.Equal(t, true, s.Value("first", "hasMemory"))
	assert.Equal(t, list{"vda"}, s.Value("first", "disks"))

	s.Lab.Virsh(t, "snapshot-create-as", vm, "by-hand", "kept")
	s.Set("impossible", "Snapshot", props{"domainId": "${vm.id}", "name": "by-hand"})
	s.Patch("first", props{"description": "before & after", "domainId": "${vm.name}"})
	s.Patch("disk", props{"size": "2MiB"})
	s.Patch("vm", props{"description": "edited"})
	edited := s.UpFails("RESOURCE_NAME "+vm+"/by-hand", optup.ContinueOnError())
	assert.Equal(t, "update", edited.Ops["first"])
	assert.Contains(t, s.Lab.Virsh(t, "snapshot-dumpxml", vm, "first"), "before &amp; after")
	assert.Equal(t, "by-hand", s.Lab.Virsh(t, "snapshot-current", "--name", vm))
	assert.Contains(t, s.Lab.Virsh(t, "domblkinfo", vm, "vda"), "2097152")

	s.Remove("impossible")
	s.Import(harness.Existing{Name: "adopted", Kind: "Snapshot", ID: filepath.Join(s.Output("vm", "name"), "by-hand")})
	assert.Equal(t, props{"domainId": vm, "name": "by-hand", "description": "kept"}, s.Inputs("adopted"))
	s.Lab.Virsh(t, "snapshot-revert", vm, "first")
	assert.Equal(t, "running", s.Lab.Virsh(t, "domstate", vm))
	assert.Equal(t, "update", s.Refresh().Changes()["vm"], "a revert brings back the old definition")
	s.Remove("adopted")
	s.Up()
	assert.NotContains(t, stored(), "by-hand")

	s.Patch("seed", props{"hostname": "other"})
	s.Patch("vm", props{"running": false})
	assert.Contains(t, s.Up().Text, s.Output("vm", "name")+"/first name the deleted")

	s.Remove("first")
	s.Up()
	assert.Empty(t, stored())
	assert.Equal(t, "edited", s.Lab.SavedDomain(t, vm).Description)
	assert.Contains(t, s.Lab.Virsh(t, "domblkinfo", vm, "vda"), "2097152")
}
