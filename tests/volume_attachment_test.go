package tests

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// declareAttachment declares a blank volume as NAME-data, and attaches it.
func (s *stack) declareAttachment(name, domain string, inputs props) {
	s.Set(name+"-data", "Volume", props{"pool": "${pool.name}", "size": "8MiB"})
	s.Set(name, "VolumeAttachment", props{"domainId": domain, "volumeId": "${" + name + "-data.id}"})
	s.Patch(name, inputs)
}

// assertAttached checks that the live and the saved definition have these attachments, and that many other disks.
func (s *stack) assertAttached(domain string, others int, attachments ...string) {
	s.t.Helper()
	for _, def := range []*libvirtxml.Domain{s.Lab.LiveDomain(s.t, domain), s.Lab.SavedDomain(s.t, domain)} {
		sources := sourcesByTarget(def)
		assert.Len(s.t, sources, others+len(attachments))
		for _, name := range attachments {
			assert.Equal(s.t, s.ID(name+"-data"), sources[s.Output(name, "target")], name)
		}
	}
}

// forget drops a resource from the state, as when the engine is killed before it hears of a creation.
func (s *stack) forget(name string) {
	s.t.Helper()
	workspace := s.engine.Workspace()
	var env []string
	for key, value := range workspace.GetEnvVars() {
		env = append(env, key+"="+value)
	}
	_, stderr, _, err := workspace.PulumiCommand().Run(s.t.Context(), s.Dir, nil, nil, nil, env,
		"state", "delete", "--yes", "--stack", stackName, s.URN(name))
	require.NoError(s.t, err, stderr)
}

func TestAttachmentsOnARunningGuest(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.ReserveGuests(1)
	s.declareSite()
	s.declareGuest("vm", nil)
	s.declareAttachment("a", "${vm.id}", props{"serial": "first"})
	s.declareAttachment("b", "${vm.id}", props{"readOnly": true, "serial": "second"})
	s.declareAttachment("c", "${vm.name}", props{"target": "sdb"})
	s.Up()
	vm := s.ID("vm")
	boot := s.Lab.BootID(t, vm)
	s.assertAttached(vm, 1, "a", "b", "c")
	assert.Equal(t, vm+"/sdb", s.ID("c"))
	awaitSerials := func(want string) {
		lab.Eventually(t, func() (string, error) {
			seen := s.Lab.Shell(t, vm, `for d in /sys/block/vd*; do echo "$(cat $d/serial):$(cat $d/ro)"; done | sort`)
			if seen = strings.Join(strings.Fields(seen), " "); seen != want {
				return "", fmt.Errorf("the guest has the disks %q, not %q", seen, want)
			}
			return seen, nil
		})
	}
	awaitSerials(":0 first:0 second:1")

	// One attachment is lost from the state, one from the saved definition, and one from the VM altogether.
	id := s.ID("a")
	s.forget("a")
	s.Lab.Virsh(t, "detach-disk", vm, s.Output("b", "target"), "--config")
	s.Lab.Virsh(t, "detach-disk", vm, "sdb", "--live", "--config")
	assert.Equal(t, map[string]string{"b": "update", "c": "delete"}, s.Refresh().Changes())
	s.Patch("vm", props{"description": "edited"})
	assert.Equal(t, map[string]string{"vm": "update", "a": "create", "b": "update", "c": "create"}, s.Up().Changes())
	assert.Equal(t, id, s.ID("a"))
	s.assertAttached(vm, 1, "a", "b", "c")

	s.Patch("b", props{"readOnly": nil})
	s.Remove("c", "c-data")
	s.Up(optup.Replace([]string{s.URN("a")}))
	s.assertAttached(vm, 1, "a", "b")
	awaitSerials(":0 first:0 second:0")
	assert.Equal(t, boot, s.Lab.BootID(t, vm))
	s.RequireNoDiff()

	s.declareAttachment("sata", "${vm.id}", props{"bus": "sata"})
	s.declareAttachment("taken", "${vm.id}", props{"target": "vda"})
	s.Set("twice", "VolumeAttachment", props{"domainId": "${vm.id}", "volumeId": "${a-data.id}"})
	s.declareAttachment("lost", "no-such-domain", nil)
	assertErrors(t, s.UpFails(optup.ContinueOnError()),
		"a sata disk cannot be attached", "is taken by another disk", "already has this volume", "there is no domain")
	s.assertAttached(vm, 1, "a", "b")

	s.Remove("taken", "twice", "lost", "sata", "b")
	s.Lab.Virsh(t, "suspend", vm)
	assertErrors(t, s.UpFails(), "its guest cannot release disk")

	// A guest that is booting drops the first requests.
	s.Lab.Virsh(t, "destroy", vm)
	s.Lab.Virsh(t, "start", vm)
	s.Up()
	s.assertAttached(vm, 1, "a")

	s.Remove("a")
	s.declareAttachment("late", "${vm.id}", nil)
	s.Lab.Virsh(t, "managedsave", vm)
	t.Cleanup(func() { s.Lab.Virsh(t, "managedsave-remove", vm) })
	assert.Equal(t, 2, strings.Count(strings.Join(s.UpFails(optup.ContinueOnError()).Errors, "\n"), "has a managed save"))
	s.assertAttached(vm, 1, "a")
}

func TestAttachmentsImportAndLeaveOtherDisksAlone(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	pool, dir := handMadePool(t, s)
	vm := lab.UniqueName("hand")
	for _, volume := range []string{"root", "data", "usurper"} {
		s.Lab.Virsh(t, "vol-create-as", pool, volume, "1M")
	}
	defineByHand(t, s.Lab, "", vm, `<domain type="qemu"><name>`+vm+`</name><memory unit="MiB">32</memory><os><type>hvm</type></os></domain>`)
	s.Lab.Virsh(t, "destroy", vm)
	s.Lab.Virsh(t, "attach-disk", vm, dir+"/root", "vda", "--config")
	s.Lab.Virsh(t, "attach-disk", vm, dir+"/data", "vdb", "--config", "--serial", "by-hand")
	s.Set("pool", "Pool", props{"path": lab.PoolPath()})
	s.declareAttachment("made", vm, props{"bus": "sata"})
	s.Up()

	s.Import(existing{"vm", "Domain", vm}, existing{"data", "VolumeAttachment", vm + "/vdb"})
	assert.Equal(t, s.ID("vm")+"/vdb", s.ID("data"))
	assert.Equal(t, "by-hand", s.Output("data", "serial"))
	assert.NotContains(t, fmt.Sprint(s.Value("vm", "disks")), s.ID("made-data"), "the Domain took over an attachment")
	s.RequireNoDiff()

	s.Lab.Virsh(t, "detach-disk", vm, "vdb", "--config")
	s.Lab.Virsh(t, "attach-disk", vm, dir+"/usurper", "vdb", "--config")
	s.Remove("data", "made")
	s.Up()
	assert.Equal(t, map[string]string{"vda": dir + "/root", "vdb": dir + "/usurper"}, sourcesByTarget(s.Lab.SavedDomain(t, vm)))
}
