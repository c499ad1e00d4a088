package e2e

import (
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestAChangeOfHypervisorIsRefused(t *testing.T) {
	t.Parallel()
	const refused = "seems to be another hypervisor"
	s, other := harness.NewStack(t), lab.Start(t)
	secretID, vm := uuid.NewString(), props{"name": lab.UniqueName("vm"), "running": false, "type": "qemu", "machine": "pc"}
	s.SetConfig("libvirt-native:uri", s.Lab.URI)
	s.Set("key", "Secret", props{"usage": "ceph", "uuid": secretID, "name": lab.UniqueName("key"), "value": "ours"})
	s.Set("vm", "Domain", vm)
	s.Up()

	// The second host has a clone of each.
	id := s.ID("vm")
	other.Virsh(t, "define", harness.XMLFile(t, s.Lab.Virsh(t, "dumpxml", id)))
	other.Virsh(t, "secret-define", harness.XMLFile(t, s.Lab.Virsh(t, "secret-dumpxml", secretID)))
	onOther := func() string {
		return other.Virsh(t, "list --all; secret-list; pool-list --all; dumpxml "+id+"; secret-dumpxml "+secretID)
	}
	clones := onOther()

	s.Set("second", "Provider", props{"uri": other.URI})
	s.Set("vm", "Domain", vm, harness.WithProvider("second"))
	previewed := s.Preview()
	assert.Equal(t, "update", previewed.Ops["vm"])
	harness.AssertWarns(t, previewed, "fails if it is another hypervisor")
	s.UpFails("To move a VM")
	s.Patch("vm", props{"arch": "i686"})
	s.UpFails("in an update of its own")

	// A run that never reaches the default provider's resources does not make it forget where they are.
	key := s.Declared("key")
	s.Remove("key")
	s.PreviewFails("in an update of its own")

	// The engine reaches the new pool before any resource that exists.
	s.Remove("second")
	s.SetConfig("libvirt-native:uri", other.URI)
	s.Set("pool", "Pool", props{"path": lab.PoolPath()})
	s.Set("vm", "Domain", vm, harness.DependsOn("pool"))
	s.Set("key", "Secret", key, harness.DependsOn("pool"))
	s.UpFails("nothing is created there")
	s.UpFails("nothing is created there")
	s.RefreshFails(refused)
	s.DestroyFails(refused)
	require.Equal(t, clones, onOther())
	require.Equal(t, id, s.Lab.SavedDomain(t, id).UUID)

	// Another way to the first host changes nothing there, not even what has drifted.
	s.Lab.Virsh(t, "desc", "--config", id, "by hand")
	s.SetConfig("libvirt-native:uri", s.Lab.StartProxy(t).URI)
	s.Set("vm", "Domain", vm)
	s.Set("key", "Secret", s.Declared("key"))
	s.Remove("pool")
	s.Up()
	assert.Equal(t, "by hand", s.Lab.SavedDomain(t, id).Description)
	assert.Empty(t, s.Preview().Warnings)

	// The user vouches for the clones.
	s.Lab.Virsh(t, "undefine "+id+"; secret-undefine "+secretID)
	s.SetConfig("libvirt-native:uri", other.URI)
	s.SetConfig("libvirt-native:movedFrom", strings.Fields(s.Output("vm", "__host"))[1])
	s.Up()
	s.Destroy()
	harness.RequireEmptyHost(t, other)
}
