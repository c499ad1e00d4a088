package faults

import (
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// killAtMetadataAfter runs an update, and kills the plugin when it next writes a domain's metadata after a call of this
// procedure. Both a start and a snapshot end that way.
func killAtMetadataAfter(s *harness.Stack, proxy *lab.Proxy, procedure uint32) {
	s.T.Helper()
	var passed, killed atomic.Bool
	proxy.Intercept(func(call lab.Call) {
		if passed.Load() && call.Procedure == lab.ProcDomainSetMetadata && killed.CompareAndSwap(false, true) {
			assert.NoError(s.T, syscall.Kill(peerOf(s.T, call.Client), syscall.SIGKILL))
			return
		}
		passed.CompareAndSwap(false, call.Procedure == procedure)
		call.Forward()
	})
	defer proxy.Intercept(nil)
	require.Error(s.T, s.Run(s.UpOperation()).Err)
	require.True(s.T, killed.Load())
}

func TestAVMAndASnapshotOfAKilledRunAreKept(t *testing.T) {
	t.Parallel()
	s := harness.NewStackOn(t, lab.Start(t)) // On a shared lab, any test's deletion would find the leftovers.
	proxy := s.Lab.StartProxy(t)
	t.Cleanup(s.CleanUp) // before the proxy goes
	s.SetEnv("LIBVIRT_DEFAULT_URI", proxy.URI)
	name, subnet := lab.UniqueName("kept"), s.Lab.Subnet(t)
	s.Set("pool", "Pool", props{"path": lab.PoolPath()})
	s.Set("disk", "Volume", props{"pool": "${pool.name}", "size": "1MiB"})
	s.Set("net", "Network", props{"mode": "open", "addresses": list{subnet.CIDR()}})
	s.Set(name, "Domain", props{
		"type": "qemu", "machine": "pc", "memory": "32MiB", "shutdownTimeout": "100ms", "disks": list{harness.Disk("disk")},
		"interfaces": list{props{"network": "${net.name}", "addresses": list{subnet.Host(10)}}},
	})
	namesakes := func() []string {
		return regexp.MustCompile(name+`-\w+`).FindAllString(s.Lab.Virsh(t, "list", "--all", "--name"), -1)
	}

	killAtMetadataAfter(s, proxy, lab.ProcDomainCreate)
	left := namesakes()
	require.Len(t, left, 1)
	started := s.Lab.LiveDomain(t, left[0])

	s.Set("snapshot", "Snapshot", props{"domainId": "${" + name + ".id}"})
	killAtMetadataAfter(s, proxy, lab.ProcDomainSnapshotCreate)
	vm := s.ID(name)
	require.Equal(t, left, namesakes())
	assert.Equal(t, started.UUID, vm)
	assert.Equal(t, *started.ID, *s.Lab.LiveDomain(t, vm).ID, "the same QEMU should still run")
	harness.AssertNetworkXML(t, s.Lab, s.ID("net"), started.Devices.Interfaces[0].MAC.Address)
	taken := s.Lab.Virsh(t, "snapshot-list", "--name", vm)

	s.Up()
	assert.Equal(t, vm+"/"+taken, s.ID("snapshot"))
	assert.Equal(t, taken, s.Lab.Virsh(t, "snapshot-list", "--name", vm))
	assert.NotContains(t, s.Lab.Virsh(t, "dumpxml", vm), "snapshot", "the mark should be gone")
	s.RequireNoDiff()

	// A snapshot that the program no longer asks for is removed, since its token shows whose it is.
	s.Set("second", "Snapshot", props{"domainId": vm, "name": "unwanted"})
	killAtMetadataAfter(s, proxy, lab.ProcDomainSnapshotCreate)
	s.Patch("second", props{"name": "wanted"})
	s.Up()
	assert.ElementsMatch(t, []string{taken, "wanted"}, strings.Fields(s.Lab.Virsh(t, "snapshot-list", "--name", vm)))
	s.Destroy()
}

// A busy daemon begins the snapshot only after the provider has cleaned up and gone.
func TestASnapshotThatIsTakenAfterCtrlCIsAdopted(t *testing.T) {
	t.Parallel()
	s := newFaultyStack(t, lab.Start(t))
	s.Set("disk", "Volume", props{"pool": "${pool.name}", "size": "1MiB"})
	s.Set("pool", "Pool", props{})
	s.Set("vm", "Domain", harness.IdleVM(props{"running": false, "disks": list{harness.Disk("disk")}}))
	s.Set("snapshot", "Snapshot", props{"domainId": "${vm.id}"})
	late := fault{strike: func(t *testing.T, _ *lab.Proxy, call lab.Call) {
		plugin := peerOf(t, call.Client)
		signalEngine(t, call, syscall.SIGINT)
		for syscall.Kill(plugin, 0) == nil {
			time.Sleep(10 * time.Millisecond)
		}
		call.Forward()
		time.Sleep(time.Second) // The daemon drops a call that it has not read when its client goes.
	}}
	s.breakAt(late, func(call lab.Call) bool { return call.Procedure == lab.ProcDomainSnapshotCreate }, s.UpOperation())
	taken := lab.Soon(t, func() (string, error) { return s.Lab.TryVirsh("snapshot-current", "--name", s.ID("vm")) })

	s.Up()
	assert.Equal(t, taken, s.Output("snapshot", "name"))
	assert.Equal(t, taken, s.Lab.Virsh(t, "snapshot-list", "--name", s.ID("vm")))
	assert.NotContains(t, s.Lab.Virsh(t, "dumpxml", s.ID("vm")), "snapshot", "the mark should be gone")
}

func TestRecoveryLeavesAVMWhoseGuestMayNeedItsTPM(t *testing.T) {
	t.Parallel()
	s := newFaultyStack(t, lab.Start(t))
	name := lab.UniqueName("sealed")
	s.Set("vm", "Domain", harness.IdleVM(props{"name": name, "tpm": props{}}))
	killAtMetadataAfter(s.Stack, s.proxies[0], lab.ProcDomainCreate)
	id := s.Lab.SavedDomain(t, name).UUID
	s.Lab.Virsh(t, "destroy", name)

	s.Patch("vm", props{"description": "other inputs"})
	harness.AssertWarns(t, s.UpFails("already exists"), "may need its UEFI variables or its TPM")
	s.Lab.Exec(t, "test", "-s", "/var/lib/libvirt/swtpm/"+id+"/tpm2/tpm2-00.permall")
}
