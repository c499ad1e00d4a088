package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// askTPM sends the guest's TPM a command, and returns its response code. Both are in hexadecimal.
func askTPM(s *harness.Stack, command string) string {
	return s.Lab.Shell(s.T, s.ID("vm"), fmt.Sprintf(
		"echo %s | xxd -r -p >/in; exec 3<>/dev/tpmrm0 2>/dev/null; dd if=/in >&3; dd of=/out count=1 <&3; xxd -p -s 6 -l 4 /out", command))
}

func TestARenamedGuestKeepsItsUEFIVariablesAndItsTPMState(t *testing.T) {
	t.Parallel()
	const (
		variables = "/sys/firmware/efi/efivars"
		variable  = variables + "/Kept-5f0c1c1e-7a52-4c0e-9d3b-2a6f4e8b9c10"
		mount     = "mount -t efivarfs none " + variables + "; "
		// TPM2_NV_DefineSpace and TPM2_NV_ReadPublic, for an index of eight bytes.
		defineIndex = "80020000002d0000012a40000001" + "00000009400000090000000000" + "0000" + "000e01500001000b0002000200000008"
		readIndex   = "80010000000e0000016901500001"
		success     = "00000000"
	)
	s := harness.NewStack(t)
	s.ReserveGuests(1)
	first, second := lab.UniqueName("first"), lab.UniqueName("second")
	s.Set("vm", "Domain", s.WithKernelArgs("", props{
		"name": first, "type": "qemu", "memory": "256MiB", "firmware": props{"type": "uefi"}, "tpm": props{}, "waitFor": props{"agent": true},
	}))
	s.Up()
	id := s.ID("vm")
	s.Lab.Shell(t, id, mount+`printf '\7\0\0\0before' >/value; cat /value >`+variable)
	require.NotEqual(t, success, askTPM(s, readIndex))
	require.Equal(t, success, askTPM(s, defineIndex))

	// The old name goes to a new VM, which must not get the other's variables.
	s.Patch("vm", props{"name": second})
	s.Set("successor", "Domain", props{"name": first, "type": "qemu", "running": false, "firmware": props{"type": "uefi"}},
		harness.DependsOn("vm"))
	renamed := s.Up()
	assert.Equal(t, map[string]string{"vm": "update", "successor": "create"}, renamed.Changes())
	harness.AssertWarns(t, renamed, "restart required:")
	assert.Equal(t, second, s.Lab.LiveDomain(t, id).Name)
	assert.Equal(t, "before", s.Lab.Shell(t, id, mount+"tail -c +5 "+variable))
	assert.Equal(t, success, askTPM(s, readIndex))
	assert.NotEqual(t, s.Lab.LiveDomain(t, id).OS.NVRam.NVRam, s.Lab.SavedDomain(t, first).OS.NVRam.NVRam)
	assert.Empty(t, s.Refresh().Changes())
	s.RequireNoDiff()
}

func TestARenameFollowsTheRestartPolicyAndKeepsWhatRefersToTheVM(t *testing.T) {
	t.Parallel()
	s := twoPools(t)
	names := []string{lab.UniqueName("a"), lab.UniqueName("b"), lab.UniqueName("c"), lab.UniqueName("taken")}
	s.Set("data", "Volume", props{"pool": "${pool.name}", "size": "1MiB"})
	s.Set("net", "Network", props{"mode": "isolated"})
	s.Set("vm", "Domain", harness.IdleVM(props{"name": names[0], "autostart": true, "interfaces": list{props{"network": "${net.name}"}}}))
	s.Set("taken", "Domain", harness.IdleVM(props{"name": names[3], "running": false}))
	s.Set("attachment", "VolumeAttachment", props{"domainId": "${vm.name}", "volumeId": "${data.id}"})
	s.Set("snapshot", "Snapshot", props{"domainId": "${vm.name}"}, harness.DependsOn("attachment"))
	s.Up()
	id := s.ID("vm")
	before := s.Lab.LiveDomain(t, id)

	s.Patch("vm", props{"name": names[1], "restartPolicy": "never"})
	s.PreviewFails("must restart to change name")
	s.Patch("vm", props{"name": names[3], "restartPolicy": nil})
	s.UpFails("another domain is named")
	assert.Equal(t, *before.ID, *s.Lab.LiveDomain(t, id).ID)

	s.Patch("vm", props{"name": names[1]})
	assert.Equal(t, map[string]string{"vm": "update", "attachment": "update", "snapshot": "update"}, s.Up().Changes())
	after := s.Lab.LiveDomain(t, names[1])
	assert.Equal(t, id, after.UUID)
	assert.Equal(t, before.Devices.Interfaces[0].MAC, after.Devices.Interfaces[0].MAC)
	assert.Equal(t, harness.SourcesByTarget(before), harness.SourcesByTarget(after))
	assert.Contains(t, after.Devices.Serials[0].Log.File, names[1])
	assert.Equal(t, s.Output("snapshot", "name"), s.Lab.Virsh(t, "snapshot-list", "--name", names[1]))
	assert.Regexp(t, "Autostart: +enable", s.Lab.Virsh(t, "dominfo", id))

	s.Patch("vm", props{"name": names[2], "restartPolicy": "defer"})
	harness.AssertWarns(t, s.Up(), "restart deferred:")
	assert.Equal(t, *after.ID, *s.Lab.LiveDomain(t, names[1]).ID)
	s.Lab.Virsh(t, "destroy", id)
	s.Lab.Virsh(t, "start", id)
	s.Refresh()
	assert.Equal(t, list{"name"}, s.Value("vm", "pendingRestart"))
	s.RequireNoDiff()
	s.Patch("vm", props{"running": false})
	s.Up()
	assert.Equal(t, names[2], s.Lab.SavedDomain(t, id).Name)
	assert.Empty(t, s.Value("vm", "pendingRestart"))
	s.RequireNoDiff()
}
