package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
)

// A domain with nothing to boot runs all the same, and never takes a lease or releases a device.
func TestEditsDoNoMoreThanTheySaid(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.ReserveGuests(1)
	subnet := s.DeclareSite()
	s.Set("data", "Volume", props{"pool": "${pool.name}", "size": "1MiB"})
	vm := props{
		"type": "qemu", "memory": "32MiB", "shutdownTimeout": "1s", "waitFor": props{"timeout": "2s"}, "restartPolicy": "defer",
		"running": false, "disks": list{harness.Disk("base"), harness.Disk("data")}, "interfaces": list{props{"network": "${net.name}"}},
	}
	s.Set("base", "Volume", props{"pool": "${pool.name}", "size": "1MiB"})
	s.Set("vm", "Domain", vm)
	s.Up()
	id := s.ID("vm")

	t.Run("a VM that was started by hand keeps running", func(t *testing.T) {
		s.Lab.Virsh(t, "start", id)
		s.Patch("vm", props{"description": "one"})
		harness.AssertWarns(t, s.Up(), "does not stop it")
		require.Equal(t, "running", s.Power("vm"))
		assert.Equal(t, map[string]string{"running": "update"}, s.Preview().Diffs["vm"])
	})
	t.Run("ignored inputs stay as virsh left them", func(t *testing.T) {
		s.Lab.Virsh(t, "desc", id, "--config", "--live", "by hand")
		s.Lab.Virsh(t, "net-autostart", s.ID("net"), "--disable")
		s.Set("vm", "Domain", vm, harness.IgnoreChanges("running", "description"))
		s.Patch("vm", props{"tags": props{"a": "b"}})
		s.Set("net", "Network", props{
			"addresses": list{subnet.CIDR()}, "dns": props{"txts": list{props{"name": "a", "value": "b"}}},
		}, harness.IgnoreChanges("autostart"))
		assert.Empty(t, s.Up().Warnings)
		require.Equal(t, "running", s.Power("vm"))
		assert.Equal(t, "by hand", s.Lab.SavedDomain(t, id).Description)
		assert.Regexp(t, `Autostart:\s+no`, s.Lab.Virsh(t, "net-info", s.ID("net")))
		s.RequireNoDiff()
	})
	t.Run("undoing a refused removal leaves nothing pending", func(t *testing.T) {
		s.Patch("vm", props{"disks": list{harness.Disk("base")}, "interfaces": nil})
		s.Up()
		require.Equal(t, list{"disks", "interfaces"}, s.Value("vm", "pendingRestart"))
		s.Patch("vm", props{"disks": vm["disks"], "interfaces": vm["interfaces"]})
		s.Up()
		assert.Empty(t, s.Value("vm", "pendingRestart"))
	})
	t.Run("a deferred interface is not waited for", func(t *testing.T) {
		s.Patch("vm", props{"interfaces": list{props{"network": "${net.name}", "mac": "52:54:00:12:34:56", "waitForLease": true}}})
		s.Up()
		assert.Equal(t, list{"interfaces"}, s.Value("vm", "pendingRestart"))
	})
	t.Run("a volume that a managed save holds is not deleted", func(t *testing.T) {
		s.Lab.Virsh(t, "managedsave", id)
		s.Patch("vm", props{"disks": list{harness.Disk("base")}})
		s.Remove("data")
		s.UpFails("the managed save of domain")
		s.Lab.Virsh(t, "managedsave-remove", id)
		s.Up()
	})
}
