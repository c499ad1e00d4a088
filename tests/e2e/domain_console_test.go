package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestDomainStartsWithoutAConsoleLogThatCannotBeOpened(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	name := lab.UniqueName("nolog")
	s.Lab.Exec(t, "mkdir", "-p", "/var/log/libvirt/qemu/"+name+"-serial0.log")
	s.Set("vm", "Domain", props{
		"name": name, "type": "qemu", "machine": "pc", "memory": "32MiB", "shutdownTimeout": "1s",
		"waitFor": props{"agent": true, "timeout": "1s"},
	})
	failed := s.UpFails("look with `virsh console " + name + "`")
	harness.AssertWarns(t, failed, "goes without a console log")
	assert.Equal(t, "running", s.Power("vm"))
	assert.Nil(t, s.Lab.SavedDomain(t, name).Devices.Serials[0].Log)
	s.Lab.Virsh(t, "destroy", name)
}
