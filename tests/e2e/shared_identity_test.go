package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// This file tests the UEFI variables, TPM state, snapshots and secrets that a stack's state does not show.

func TestAnNVRAMFileStaysForWhoeverElseNeedsIt(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	uefi := func(name string, firmware props) props {
		firmware["type"] = "uefi"
		return harness.IdleVM(props{"name": name, "running": false, "machine": "q35", "memory": "64MiB", "firmware": firmware})
	}
	name := lab.UniqueName("first")
	s.Set("first", "Domain", uefi(name, props{}))
	s.Up()
	nvram := s.Output("first", "nvramPath")
	s.Lab.Virsh(t, "start --paused "+name+"; destroy "+name)
	markNVRAM(s, nvram)

	s.Set("second", "Domain", uefi(lab.UniqueName("second"), props{"nvram": nvram}))
	s.Up()
	s.Remove("second")
	harness.AssertWarns(t, s.Up(), fmt.Sprintf("stays, because domain %q has it too", name))
	require.True(t, isMarked(s, nvram))

	s.Lab.Virsh(t, "undefine", "--keep-nvram", name)
	s.Patch("first", props{"running": true, "kernel": "/no/such/kernel"})
	s.UpFails("/no/such/kernel", optup.Refresh())
	require.True(t, isMarked(s, nvram), "a failed creation takes only what it made")

	s.Patch("first", props{"running": false, "kernel": nil})
	s.Up()
	s.Set("first", "Domain", uefi(lab.UniqueName("renamed"), props{"nvram": nvram}))
	s.Patch("first", props{"allowReplace": true, "arch": "aarch64", "machine": "virt"})
	assert.Equal(t, "replace", s.Up().Ops["first"])
	require.True(t, isMarked(s, nvram), "the replacement names it")
	s.Destroy()
	s.Lab.Exec(t, "test", "!", "-e", nvram)
}

func TestAReplacementIsJudgedByWhatTheDomainReallyHas(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	poolOfDisks(t, s, "root")
	s.Set("retired", "Domain", harness.IdleVM(props{"running": false, "tpm": props{}}))
	s.Set("by-hand", "Domain", harness.IdleVM(props{"running": false}))
	s.Set("snapshotted", "Domain", vmWithDisks(false, scsiDisk("root")))
	s.Up()
	s.Patch("retired", props{"tpm": nil})
	s.Up()
	redefineByHand(t, s.Lab, s.ID("by-hand"), "</devices>", "<tpm><backend type='emulator' version='2.0'/></tpm></devices>")
	s.Lab.Virsh(t, "snapshot-create-as", s.ID("snapshotted"), "golden")

	// One at a time: with --continue-on-error, the engine hangs after a refused deletion that comes before a replacement.
	for name, loss := range map[string]string{"retired": "TPM state", "by-hand": "TPM state", "snapshotted": "snapshots golden"} {
		id := s.ID(name)
		s.Patch(name, props{"arch": "i686"})
		s.UpFails("erases its " + loss)
		assert.Equal(t, id, s.Lab.SavedDomain(t, id).UUID)
		s.Patch(name, props{"arch": nil})
	}

	s.Patch("snapshotted", props{"arch": "i686", "allowReplace": true})
	harness.AssertWarns(t, s.Up(), "libvirt forgets the snapshots golden")
	s.Set("golden", "Snapshot", props{"domainId": "${snapshotted.id}", "name": "golden"})
	s.UpFails("would overwrite it")
	assert.Equal(t, 1, strings.Count(s.Lab.Exec(t, "qemu-img", "snapshot", "-l", s.ID("root")), "golden"))
}

func TestDeletingASnapshotLeavesADiskThatHasMovedOn(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	poolOfDisks(t, s, "root", "data", "only")
	s.Set("a", "Domain", vmWithDisks(false, scsiDisk("root"), scsiDisk("data")))
	s.Set("b", "Domain", vmWithDisks(false, scsiDisk("only")))
	s.Set("of-a", "Snapshot", props{"domainId": "${a.id}", "name": "daily"})
	s.Set("of-b", "Snapshot", props{"domainId": "${b.id}", "name": "daily"})
	s.Up()
	s.Lab.Virsh(t, "detach-disk", s.ID("a"), "sdb", "--config")
	markersOf(s, "b").Snapshot(t, "only")
	before := s.Lab.Exec(t, "sha256sum", s.ID("data"), s.ID("only"))

	s.Remove("of-a", "of-b")
	harness.AssertWarns(t, s.Up(), "stays in "+s.ID("data"), "stays in "+s.ID("only"))
	assert.Equal(t, before, s.Lab.Exec(t, "sha256sum", s.ID("data"), s.ID("only")))
	assert.Empty(t, s.Lab.Exec(t, "qemu-img", "snapshot", "-l", s.ID("root")))
	assert.Empty(t, s.Lab.Virsh(t, fmt.Sprintf("snapshot-list --name %s; snapshot-list --name %s", s.ID("a"), s.ID("b"))))
}

func TestASecretThatMayNotBeTheProgramsStays(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.Set("ceph", "Secret", props{"usage": "ceph", "name": lab.UniqueName("ours"), "value": "ours"})
	s.Set("key", "Secret", props{"usage": "vtpm", "name": lab.UniqueName("key"), "value": "first"})
	s.Set("vm", "Domain", harness.IdleVM(props{"running": false, "tpm": props{}}))
	s.Up()
	ceph, key := s.ID("ceph"), s.ID("key")
	s.Lab.Virsh(t, "secret-undefine", ceph)
	s.Lab.Virsh(t, "secret-define", harness.XMLFile(t, fmt.Sprintf(
		"<secret><uuid>%s</uuid><usage type='ceph'><name>%s</name></usage></secret>", ceph, lab.UniqueName("theirs"))))
	redefineByHand(t, s.Lab, s.ID("vm"), "version='2.0'/>", "version='2.0'><encryption secret='"+key+"'/></backend>")

	s.Patch("key", props{"private": false})
	s.UpFails("whose data it unlocks")
	assert.Contains(t, s.Lab.Virsh(t, "secret-dumpxml", key), "private='yes'")

	s.Lab.Virsh(t, "undefine", s.ID("vm"))
	harness.AssertWarns(t, s.Destroy(), "not this stack's, so it is left alone")
	s.Lab.Virsh(t, "secret-undefine", ceph)
}
