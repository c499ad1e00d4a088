package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/stretchr/testify/assert"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// declareAttachment declares a blank volume as NAME-data, and attaches it.
func declareAttachment(s *harness.Stack, name, domain string, inputs props) {
	s.Set(name+"-data", "Volume", props{"pool": "${pool.name}", "size": "8MiB"})
	s.Set(name, "VolumeAttachment", props{"domainId": domain, "volumeId": "${" + name + "-data.id}"})
	s.Patch(name, inputs)
}

// assertAttached checks that the live and the saved definition have these attachments, and that many other disks.
func assertAttached(s *harness.Stack, domain string, others int, attachments ...string) {
	s.T.Helper()
	for _, def := range []*libvirtxml.Domain{s.Lab.LiveDomain(s.T, domain), s.Lab.SavedDomain(s.T, domain)} {
		sources := harness.SourcesByTarget(def)
		assert.Len(s.T, sources, others+len(attachments))
		for _, name := range attachments {
			assert.Equal(s.T, s.ID(name+"-data"), sources[s.Output(name, "target")], name)
		}
	}
}

func TestAttachmentsOnARunningGuest(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.DetectRaces()
	s.ReserveGuests(1)
	s.DeclareSite()
	s.DeclareGuest("vm", nil)
	declareAttachment(s, "a", "${vm.id}", props{"serial": "first"})
	declareAttachment(s, "b", "${vm.id}", props{"readOnly": true, "serial": "second"})
	declareAttachment(s, "c", "${vm.name}", props{"target": "sdb"})
	s.Up()
	vm := s.ID("vm")
	boot := s.Lab.BootID(t, vm)
	assertAttached(s, vm, 1, "a", "b", "c")
	assert.Equal(t, vm+"/sdb", s.ID("c"))
	const serialsAndReadOnly = `echo $(for d in /sys/block/vd*; do echo "$(cat $d/serial):$(cat $d/ro)"; done | sort)`
	s.GuestSays(t, "vm", serialsAndReadOnly, "first:0 root:0 second:1")

	// One attachment is lost from the state, one from the saved definition, and one from the VM altogether.
	id := s.ID("a")
	s.Forget("a")
	s.Lab.Virsh(t, "detach-disk", vm, s.Output("b", "target"), "--config")
	s.Lab.Virsh(t, "detach-disk", vm, "sdb", "--live", "--config")
	assert.Equal(t, map[string]string{"b": "update", "c": "delete"}, s.Refresh().Changes())
	s.Patch("vm", props{"description": "edited"})
	assert.Equal(t, map[string]string{"vm": "update", "a": "create", "b": "update", "c": "create"}, s.Up().Changes())
	assert.Equal(t, id, s.ID("a"))
	assertAttached(s, vm, 1, "a", "b", "c")

	s.Patch("b", props{"readOnly": nil})
	s.Remove("c", "c-data")
	s.Up(optup.Replace([]string{s.URN("a")}))
	assertAttached(s, vm, 1, "a", "b")
	s.GuestSays(t, "vm", serialsAndReadOnly, "first:0 root:0 second:0")
	assert.Equal(t, boot, s.Lab.BootID(t, vm))
	s.RequireNoDiff()

	declareAttachment(s, "sata", "${vm.id}", props{"bus": "sata"})
	declareAttachment(s, "taken", "${vm.id}", props{"target": "vda"})
	s.Set("twice", "VolumeAttachment", props{"domainId": "${vm.id}", "volumeId": "${a-data.id}"})
	declareAttachment(s, "lost", "no-such-domain", nil)
	harness.AssertErrors(t, s.UpFails("a sata disk cannot be attached", optup.ContinueOnError()),
		"is taken by another disk", "already has this volume", "there is no domain")
	assertAttached(s, vm, 1, "a", "b")

	s.Remove("taken", "twice", "lost", "sata", "b")
	s.Lab.Virsh(t, "suspend", vm)
	s.UpFails("its guest cannot release disk")

	// A guest that is booting drops the first requests.
	s.Lab.Virsh(t, "destroy", vm)
	s.Lab.Virsh(t, "start", vm)
	s.Up()
	assertAttached(s, vm, 1, "a")

	s.Remove("a")
	declareAttachment(s, "late", "${vm.id}", nil)
	s.Lab.Virsh(t, "managedsave", vm)
	t.Cleanup(func() { s.Lab.Virsh(t, "managedsave-remove", vm) })
	refused := s.UpFails("has a managed save", optup.ContinueOnError())
	assert.Equal(t, 2, strings.Count(strings.Join(refused.Errors, "\n"), "has a managed save"))
	assertAttached(s, vm, 1, "a")
}

func TestAttachmentsImportAndLeaveOtherDisksAlone(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	pool, dir := harness.HandMadePool(t, s)
	vm := lab.UniqueName("hand")
	for _, volume := range []string{"root", "data", "usurper"} {
		s.Lab.Virsh(t, "vol-create-as", pool, volume, "1M")
	}
	harness.DefineByHand(t, s.Lab, "", vm,
		`<domain type="qemu"><name>`+vm+`</name><memory unit="MiB">32</memory><os><type>hvm</type></os></domain>`)
	s.Lab.Virsh(t, "destroy", vm)
	s.Lab.Virsh(t, "attach-disk", vm, dir+"/root", "vda", "--config")
	s.Lab.Virsh(t, "attach-disk", vm, dir+"/data", "vdb", "--config", "--serial", "by-hand")
	s.Set("pool", "Pool", props{"path": lab.PoolPath()})
	declareAttachment(s, "made", vm, props{"bus": "sata"})
	s.Up()

	s.Import(harness.Existing{Name: "vm", Kind: "Domain", ID: vm}, harness.Existing{Name: "data", Kind: "VolumeAttachment", ID: vm + "/vdb"})
	assert.Equal(t, s.ID("vm")+"/vdb", s.ID("data"))
	assert.Equal(t, "by-hand", s.Output("data", "serial"))
	assert.NotContains(t, fmt.Sprint(s.Value("vm", "disks")), s.ID("made-data"), "the Domain took over an attachment")
	s.RequireNoDiff()

	s.Lab.Virsh(t, "detach-disk", vm, "vdb", "--config")
	s.Lab.Virsh(t, "attach-disk", vm, dir+"/usurper", "vdb", "--config")
	s.Remove("data", "made")
	s.Up()
	assert.Equal(t, map[string]string{"vda": dir + "/root", "vdb": dir + "/usurper"}, harness.SourcesByTarget(s.Lab.SavedDomain(t, vm)))
}
