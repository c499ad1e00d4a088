package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestAVMsIdentityIsErasedOnlyWithConsent(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.Set("pool", "Pool", props{"path": lab.PoolPath()})
	s.Set("scratch", "Volume", props{"pool": "${pool.name}", "name": "scratch", "size": "1MiB", "allowReplace": true})
	s.Set("label", "Volume", props{"pool": "${pool.name}", "name": lab.UniqueName("vm"), "size": "1MiB", "allowReplace": true})
	s.Set("vm", "Domain", props{
		"name": "${label.name}", "type": "qemu", "memory": "64MiB", "running": false, "restartPolicy": "never",
		"firmware": props{"type": "uefi"}, "tpm": props{}, "disks": list{harness.Disk("scratch")},
	})
	s.Up()
	id, nvram := s.ID("vm"), s.Output("vm", "nvramPath")
	tpmState := "/var/lib/libvirt/swtpm/" + id
	s.Lab.Virsh(t, "start --paused "+id+"; destroy "+id) // That makes both.
	markNVRAM(s, nvram)
	requireIdentity := func() {
		t.Helper()
		require.Equal(t, id, s.Lab.SavedDomain(t, s.Output("label", "name")).UUID)
		require.True(t, isMarked(s, nvram))
		s.Lab.Exec(t, "test", "-s", tpmState+"/tpm2/tpm2-00.permall")
	}

	s.Patch("scratch", props{"format": "raw"})
	s.UpFails("erases its UEFI variables and TPM state; give the new volume another name")
	requireIdentity()

	// That way changes only the disk. Nor does the VM go with a resource that its name comes from.
	s.Patch("scratch", props{"name": "scratch2"})
	s.Patch("label", props{"format": "raw"})
	assert.Equal(t, map[string]string{"scratch": "replace", "label": "replace", "vm": "update"}, s.Up().Changes())
	assert.Equal(t, s.ID("scratch"), harness.SourcesByTarget(s.Lab.SavedDomain(t, id))["vda"])
	requireIdentity()

	s.Patch("vm", props{"arch": "aarch64"})
	s.UpFails("changing arch replaces domain")
	requireIdentity()

	s.Patch("vm", props{"arch": nil, "tpm": nil, "allowReplace": true})
	s.Up()
	assert.Empty(t, s.Lab.SavedDomain(t, id).Devices.TPMs)
	requireIdentity()

	s.Patch("vm", props{"allowReplace": false})
	s.Patch("scratch", props{"format": "qcow2"})
	s.PreviewFails("erases its UEFI variables; give the new volume another name")

	s.Patch("vm", props{"allowReplace": true})
	harness.AssertWarns(t, s.Up(), "gets a new UUID", "that erases its UEFI variables")
	assert.NotEqual(t, id, s.ID("vm"))
	s.Lab.Exec(t, "test", "!", "-e", nvram, "-a", "!", "-e", tpmState)
}

func TestARestartGroupIsItsOwnStacks(t *testing.T) {
	t.Parallel()
	stuck, other := harness.NewStack(t), harness.NewStack(t)
	group := lab.UniqueName("web")
	for _, s := range []*harness.Stack{stuck, other} {
		s.Set("vm", "Domain", harness.IdleVM(props{"restartGroup": group}))
		s.Up()
		s.Patch("vm", props{"memory": "48MiB"})
	}

	// This VM holds its group's turn for as long as it waits for an agent that it does not have.
	stuck.Patch("vm", props{"waitFor": props{"agent": true}})
	id, done := stuck.ID("vm"), make(chan *harness.Result, 1)
	go func() { done <- stuck.Run(stuck.UpOperation()) }()
	lab.Eventually(t, func() (string, error) {
		xml, err := stuck.Lab.TryVirsh("dumpxml", id)
		if err == nil && (!strings.Contains(xml, ">49152</memory>") || !strings.Contains(xml, "<domain type='qemu' id=")) {
			err = errors.New("it has not restarted yet")
		}
		return xml, err
	})
	assert.Empty(t, other.Up().WarningsWith("restartGroup"))
	assert.EqualValues(t, 48<<10, other.Lab.LiveDomain(t, other.ID("vm")).Memory.Value)
	assert.Empty(t, done, "the other stack should not have waited for this one")
	stuck.Lab.Virsh(t, "destroy", id)
	require.NoError(t, (<-done).FailedWith("powered off"))
}

func TestProtectAndAliasesKeepARenamedVolume(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	volume, protect := props{"pool": "${pool.name}", "size": "1MiB"}, harness.WithOption(pulumi.Protect(true))
	s.Set("pool", "Pool", props{"path": lab.PoolPath()})
	s.Set("data", "Volume", volume, protect)
	s.Up()
	file := s.ID("data")

	s.Remove("data")
	s.Set("database", "Volume", volume, protect)
	s.PreviewFails("because it is protected")
	s.Set("database", "Volume", volume, harness.WithOption(pulumi.Aliases([]pulumi.Alias{{Name: pulumi.String("data")}})))
	s.Up()
	assert.Equal(t, filepath.Base(file), s.Lab.Exec(t, "ls", filepath.Dir(file)))
}

func TestAnOverlayStaysWhenOneEditTakesItsConsentBack(t *testing.T) {
	t.Parallel()
	s, dir := harness.NewStack(t), t.TempDir()
	for _, image := range []string{"one", "two"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, image), harness.TinyImage(image), 0o600))
	}
	s.Set("pool", "Pool", props{"path": lab.PoolPath()})
	s.Set("base", "Volume", props{"pool": "${pool.name}", "name": "base", "source": filepath.Join(dir, "one"), "allowReplace": true})
	s.Set("overlay", "Volume", props{"pool": "${pool.name}", "backingVolumeId": "${base.id}", "allowReplace": true})
	s.Up()
	overlay := s.ID("overlay")
	s.Lab.Exec(t, "qemu-io", "-c", "write -P 7 0 512", overlay)

	s.Patch("base", props{"source": filepath.Join(dir, "two")})
	s.Patch("overlay", props{"allowReplace": false})
	s.PreviewFails("take allowReplace back in an update of its own")

	// Once that is deployed, an update refuses even without a preview.
	s.Patch("base", props{"source": filepath.Join(dir, "one")})
	s.Up()
	s.Patch("base", props{"source": filepath.Join(dir, "two")})
	s.UpFails("would erase its data")
	s.Lab.Exec(t, "qemu-io", "-r", "-c", "read -P 7 0 512", overlay)
}
