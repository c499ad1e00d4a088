package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
)

func TestABackupOfAStoppedVMOutlivesItAndRestores(t *testing.T) {
	t.Parallel()
	s := twoPools(t)
	s.Set("base", "Volume", props{"pool": "${pool.name}", "size": "8MiB"})
	s.Set("disk", "Volume", props{"pool": "${pool.name}", "backingVolumeId": "${base.id}"})
	s.Set("vm", "Domain", harness.IdleVM(props{
		"machine": "q35", "firmware": props{"type": "uefi"}, "allowReplace": true,
		"disks": list{props{"volumeId": "${disk.id}", "serial": "disk"}},
	}))
	s.Up()
	s.Lab.Virsh(t, "destroy", s.ID("vm"))
	s.Patch("vm", props{"running": false})
	marks := &harness.Markers{Lab: s.Lab, Domain: s.ID("vm")}
	marks.Write(t)

	s.Set("backup", "Backup", props{"domainId": "${vm.id}", "pool": "${other.name}", "disks": list{"vdq"}})
	s.UpFails("has no writable disk vdq; use one of: vda")
	s.Patch("backup", props{"disks": nil, "quiesce": true})
	s.Up()
	copied := s.Output("backup", "volumes.vda")
	s.Lab.Exec(t, "qemu-img", "compare", copied, s.ID("disk"))
	s.Lab.Exec(t, "cmp", s.Output("backup", "nvramVolumeId"), s.Output("vm", "nvramPath"))
	assert.Nil(t, s.Lab.Volume(t, copied).BackingStore)

	s.Patch("other", props{"name": "at-the-same-path"})
	s.PreviewFails("would leave that behind")
	s.Patch("other", props{"name": nil})

	s.Set("restored", "Volume", props{"pool": "${pool.name}", "cloneOf": "${backup.volumes.vda}"})
	s.Up()
	s.Patch("backup", props{"triggers": list{2}})
	s.PreviewFails("keep the volume as it is with the ignoreChanges option, or set allowReplace")
	s.Patch("restored", props{"cloneOf": nil})
	assert.Equal(t, map[string]string{"backup": "replace"}, s.Up().Changes())
	assert.NotContains(t, filesOf(s, "other"), copied)
	s.Lab.Exec(t, "qemu-img", "compare", s.ID("restored"), s.ID("disk"))

	// The engine deletes a Domain before its replacement, and would delete the backup before that.
	copied = s.Output("backup", "volumes.vda")
	s.Patch("vm", props{"arch": "i686", "firmware": nil})
	s.UpFails("a new one would erase it")
	assert.Contains(t, filesOf(s, "other"), copied)
	s.Set("backup", "Backup", s.Declared("backup"), harness.IgnoreChanges("domainId"))
	s.Patch("backup", props{"pool": "${pool.name}"})
	harness.AssertWarns(t, s.Up(), "move required:")
	assert.Empty(t, filesOf(s, "other"))
	s.Set("again", "Volume", props{"pool": "${other.name}", "cloneOf": "${backup.volumes.vda}"})
	s.Up()
	s.Lab.Exec(t, "qemu-img", "compare", s.ID("again"), s.ID("disk"))
	assert.Empty(t, s.Refresh().Changes())
}
