package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
)

func TestARevertKeepsTheProgramsDefinitionAndPowerState(t *testing.T) {
	t.Parallel()
	s := twoPools(t)
	s.Set("disk", "Volume", props{"pool": "${pool.name}", "size": "8MiB"})
	s.Set("later", "Volume", props{"pool": "${pool.name}", "size": "8MiB"})
	s.Set("seed", "CloudInitDisk", props{"pool": "${pool.name}"})
	disk := props{"volumeId": "${disk.id}", "serial": "disk"}
	s.Set("vm", "Domain", harness.IdleVM(props{"disks": list{disk}, "cloudInit": "${seed.id}"}))
	s.Up()
	id := s.ID("vm")
	marks := &harness.Markers{Lab: s.Lab, Domain: id}
	marks.Write(t)
	s.Set("snapshot", "Snapshot", props{"domainId": "${vm.id}", "revert": "at creation"})
	assert.Empty(t, s.Up().WarningsWith("revert required:"))
	spoil := func() { // It overwrites the first marker.
		other := &harness.Markers{Lab: s.Lab, Domain: id}
		for range 17 {
			other.Write(t)
		}
	}

	spoil()
	s.Patch("snapshot", props{"revert": "1"})
	s.Patch("vm", props{"restartPolicy": "never", "description": "newer", "tags": props{"age": "newer"}})
	s.PreviewFails(`is "never", and a revert stops the VM`)
	s.Patch("vm", props{"restartPolicy": nil})
	s.Patch("disk", props{"size": "16MiB"})
	harness.AssertWarns(t, s.Preview(), "revert required:", s.Output("disk", "name"))
	assert.Empty(t, s.Up().WarningsWith("is not used"))
	marks.Require(t, "disk")
	assert.Equal(t, "running (from snapshot)", s.Lab.Virsh(t, "domstate", "--reason", id))
	assert.Equal(t, "newer", s.Lab.LiveDomain(t, id).Description)
	assert.Empty(t, s.Refresh().Changes())

	s.Patch("seed", props{"hostname": "newer"})
	s.Patch("vm", props{"memory": "48MiB", "disks": list{disk, harness.Disk("later")}})
	s.Up()
	spoil()
	s.Patch("snapshot", props{"revert": "2"})
	harness.AssertWarns(t, s.Up(), "revert required:", "disk vdb is newer than the snapshot", "seed or hardware has changed")
	marks.Require(t, "disk")
	live := s.Lab.LiveDomain(t, id)
	assert.Equal(t, "running", s.Power("vm"))
	assert.EqualValues(t, 48<<10, live.Memory.Value)
	assert.Equal(t, map[string]string{"vda": s.ID("disk"), "vdb": s.ID("later"), "vdz": s.ID("seed")}, harness.SourcesByTarget(live))
	assert.EqualValues(t, 16<<20, s.Lab.Volume(t, s.ID("disk")).Capacity.Value)
	assert.Empty(t, s.Refresh().Changes())

	spoil()
	s.Patch("vm", props{"running": false})
	s.Patch("snapshot", props{"revert": "3"})
	s.Up()
	assert.Equal(t, "shut off", s.Power("vm"))
	marks.Require(t, "disk")

	marks.Write(t)
	s.Patch("snapshot", props{"revert": nil})
	assert.Empty(t, s.Up().Warnings)
	marks.Require(t, "disk")
}
