package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestSnapshotsOfARunningVMWhoseDisksChange(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.Set("pool", "Pool", props{"path": lab.PoolPath()})
	s.Set("seed", "CloudInitDisk", props{"pool": "${pool.name}"})
	s.Set("root", "Volume", props{"pool": "${pool.name}", "size": "1MiB", "allowReplace": true})
	s.Set("data", "Volume", props{"pool": "${pool.name}", "size": "1MiB"})
	s.Set("vm", "Domain", harness.IdleVM(props{"cloudInit": "${seed.id}", "disks": list{harness.Disk("root"), harness.Disk("data")}}))
	for _, name := range []string{"freed", "taken-over", "last"} {
		s.Set(name, "Snapshot", props{"domainId": "${vm.id}", "name": name})
	}
	s.Up()
	vm := s.ID("vm")
	storedIn := func(volume string) string {
		return s.Lab.Exec(t, "qemu-img", "snapshot", "--force-share", "-l", s.ID(volume))
	}
	assert.NotContains(t, s.Lab.Virsh(t, "dumpxml "+vm+"; dumpxml --inactive "+vm), "snapshot", "the mark should be gone")

	// Another tool's snapshot, with the name and the time of ours.
	ours := s.Lab.Virsh(t, "snapshot-dumpxml", vm, "taken-over")
	theirs := regexp.MustCompile(`<\w+:snapshot [^>]*/>`).ReplaceAllString(ours, "")
	require.NotEqual(t, ours, theirs)
	s.Lab.Virsh(t, "snapshot-create", "--redefine", vm, harness.XMLFile(t, theirs))

	s.Patch("seed", props{"hostname": "other"})
	s.Remove("freed", "taken-over")
	assert.Empty(t, s.Up().WarningsWith("will be lost"))
	assert.ElementsMatch(t, []string{"taken-over", "last"}, strings.Fields(s.Lab.Virsh(t, "snapshot-list", "--name", vm)))
	assert.NotContains(t, storedIn("root")+storedIn("data"), "freed")
	assert.Contains(t, storedIn("root"), "taken-over")

	s.Patch("root", props{"cloneOf": "${blank.id}"})
	s.Set("blank", "Volume", props{"pool": "${pool.name}", "size": "1MiB"})
	s.Patch("vm", props{"cloudInit": nil})
	harness.AssertWarns(t, s.Preview(), `snapshot "last" will be lost with the volume that is disk vda`)
	s.Up()
	harness.AssertWarns(t, s.Refresh(), `snapshot "last" is stored in`)

	assert.Equal(t, "running", s.Power("vm"))
	s.Destroy()
	assert.NotContains(t, s.Lab.Virsh(t, "list", "--all", "--uuid"), vm)
}

func TestASnapshotInAnAttachedVolumeIsNotLostInSilence(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.Set("pool", "Pool", props{"path": lab.PoolPath()})
	s.Set("data", "Volume", props{"pool": "${pool.name}", "size": "1MiB", "allowReplace": true})
	s.Set("vm", "Domain", harness.IdleVM(props{"running": false}))
	s.Set("attached", "VolumeAttachment", props{"domainId": "${vm.id}", "volumeId": "${data.id}"})
	s.Set("snapshot", "Snapshot", props{"domainId": "${vm.id}", "name": "before"}, harness.DependsOn("attached"))
	s.Up()
	s.Patch("data", props{"name": "other"})
	harness.AssertWarns(t, s.Preview(), `snapshot "before" will be lost`)
}
