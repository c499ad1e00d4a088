package tests

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// consoleLogShows has the guest write text on its console, and finds it in the log that a failed run named.
func (s *stack) consoleLogShows(failed *result, name, text string) (log string) {
	s.t.Helper()
	named := regexp.MustCompile(`its console log is (\S+) on the hypervisor`).FindStringSubmatch(strings.Join(failed.Errors, "\n"))
	require.NotNil(s.t, named, failed.Errors)
	s.Lab.Shell(s.t, s.ID(name), "echo "+text+" >/dev/console")
	lab.Eventually(s.t, func() (bool, error) {
		if content := s.Lab.Exec(s.t, "cat", named[1]); !strings.Contains(content, text) {
			return false, errors.New("the log has only: " + content)
		}
		return true, nil
	})
	return named[1]
}

func TestDomainStartsWithoutAConsoleLogThatCannotBeOpened(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	name := lab.UniqueName("nolog")
	s.Lab.Exec(t, "mkdir", "-p", "/var/log/libvirt/qemu/"+name+"-serial0.log")
	s.Set("vm", "Domain", props{
		"name": name, "type": "qemu", "machine": "pc", "memory": "32MiB", "shutdownTimeout": "1s",
		"waitFor": props{"agent": true, "timeout": "1s"},
	})
	failed := s.UpFails()
	assertWarns(t, failed, "goes without a console log")
	assertErrors(t, failed, "look with `virsh console "+name+"`")
	assert.Equal(t, "running", s.power("vm"))
	assert.Nil(t, s.Lab.SavedDomain(t, name).Devices.Serials[0].Log)
	s.Lab.Virsh(t, "destroy", name)
}
