package tests

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// declareSite declares what guests need: "pool", the small guest's image as "base", and "net".
func (s *stack) declareSite() lab.Subnet {
	subnet := s.Lab.Subnet(s.t)
	s.Set("pool", "Pool", props{"path": lab.PoolPath()})
	s.Set("base", "Volume", props{"pool": "${pool.name}", "source": s.Lab.GuestImage})
	s.Set("net", "Network", props{"addresses": list{subnet.CIDR()}})
	return subnet
}

// declareGuest declares the small guest on the site, with its disk as NAME-disk. It waits for a lease.
func (s *stack) declareGuest(name string, inputs props, options ...resourceOption) {
	s.Set(name+"-disk", "Volume", props{"pool": "${pool.name}", "backingVolumeId": "${base.id}"})
	guest := props{
		"type": "qemu", "memory": "256MiB",
		"disks":      list{disk(name + "-disk")},
		"interfaces": list{props{"network": "${net.name}", "waitForLease": true}},
	}
	maps.Copy(guest, inputs)
	s.Set(name, "Domain", guest, options...)
}

// withManners adds the inputs that boot the small guest with kernel arguments, such as "deaf noagent".
func (s *stack) withManners(manners string, inputs props) props {
	cmdline := strings.TrimSpace(lab.Read(s.t, filepath.Join(filepath.Dir(s.Lab.Kernel), "cmdline")))
	maps.Copy(inputs, props{"kernel": s.Lab.Kernel, "initrd": s.Lab.Initrd, "cmdline": cmdline + " " + manners})
	return inputs
}

func disk(volume string) props { return props{"volumeId": "${" + volume + ".id}"} }

// page is what the guest serves at its exported address: its boot id.
func (s *stack) page(name string) string {
	s.t.Helper()
	return s.Lab.Get(s.t, "http://"+s.Output(name, "ipAddress")+"/")
}

func (s *stack) power(name string) string {
	s.t.Helper()
	return s.Lab.Virsh(s.t, "domstate", s.ID(name))
}

// starts counts how often libvirt has launched QEMU for a domain.
func (s *stack) starts(name string) int {
	s.t.Helper()
	log, _ := s.Lab.TryExec("cat", "/var/log/libvirt/qemu/"+s.Output(name, "name")+".log")
	return strings.Count(log, ": starting up libvirt version")
}

// guestSays waits until a command in the guest prints want, since a guest notices new hardware in its own time.
func (s *stack) guestSays(t *testing.T, name, command, want string) {
	t.Helper()
	lab.Eventually(t, func() (string, error) {
		got := s.Lab.Shell(t, s.ID(name), command)
		if got != want {
			return got, fmt.Errorf("`%s` prints %q, not %q", command, got, want)
		}
		return got, nil
	})
}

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
