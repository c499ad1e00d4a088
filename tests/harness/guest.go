package harness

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

// DeclareSite declares what guests need: "pool", the small guest's image as "base", and "net".
func (s *Stack) DeclareSite() lab.Subnet {
	subnet := s.Lab.Subnet(s.T)
	s.Set("pool", "Pool", Props{"path": lab.PoolPath()})
	s.Set("base", "Volume", Props{"pool": "${pool.name}", "source": s.Lab.GuestImage})
	s.Set("net", "Network", Props{"addresses": List{subnet.CIDR()}})
	return subnet
}

// DeclareGuest declares the small guest on the site, with its disk as NAME-disk. It waits for a lease.
func (s *Stack) DeclareGuest(name string, inputs Props, options ...Option) {
	s.Set(name+"-disk", "Volume", Props{"pool": "${pool.name}", "backingVolumeId": "${base.id}"})
	guest := Props{
		"type": "qemu", "memory": "256MiB",
		"disks":      List{RootDisk(name)},
		"interfaces": List{Props{"network": "${net.name}", "waitForLease": true}},
	}
	maps.Copy(guest, inputs)
	s.Set(name, "Domain", guest, options...)
}

// IdleVM returns the inputs of a Domain with no system, and more. It costs almost nothing to run, and stops at once.
func IdleVM(more Props) Props {
	inputs := Props{"type": "qemu", "machine": "pc", "memory": "32MiB", "shutdownTimeout": "100ms", "forceStop": true}
	maps.Copy(inputs, more)
	return inputs
}

// WithKernelArgs adds the inputs that boot the small guest with kernel arguments, such as "deaf noagent".
func (s *Stack) WithKernelArgs(args string, inputs Props) Props {
	cmdline := strings.TrimSpace(lab.Read(s.T, filepath.Join(filepath.Dir(s.Lab.Kernel), "cmdline")))
	maps.Copy(inputs, Props{"kernel": s.Lab.Kernel, "initrd": s.Lab.Initrd, "cmdline": cmdline + " " + args})
	return inputs
}

// Disk returns an entry of `disks` for the Volume of that name.
func Disk(volume string) Props { return Props{"volumeId": "${" + volume + ".id}"} }

// RootDisk returns the entry of `disks` that DeclareGuest gives a guest. Its serial is "root".
func RootDisk(guest string) Props {
	return Props{"volumeId": "${" + guest + "-disk.id}", "serial": "root"}
}

// Page returns what the small guest serves at its exported address: its boot id.
func (s *Stack) Page(name string) string {
	s.T.Helper()
	id, url := s.ID(name), "http://"+s.Output(name, "ipAddress")+"/"
	return lab.Soon(s.T, func() (string, error) {
		page, err := s.Lab.TryGet(url)
		return page, s.Lab.FinalIfOff(id, err)
	})
}

// Power returns the domain's state as virsh prints it, such as "shut off".
func (s *Stack) Power(name string) string {
	s.T.Helper()
	return s.Lab.Virsh(s.T, "domstate", s.ID(name))
}

// Starts counts how often libvirt has launched QEMU for a domain.
func (s *Stack) Starts(name string) int {
	s.T.Helper()
	log, _ := s.Lab.TryExec("cat", "/var/log/libvirt/qemu/"+s.Output(name, "name")+".log")
	return strings.Count(log, ": starting up libvirt version")
}

// GuestSays waits until a command in the guest prints want, since a guest notices new hardware in its own time.
func (s *Stack) GuestSays(t *testing.T, name, command, want string) {
	t.Helper()
	id := s.ID(name)
	s.Lab.AwaitAgent(t, id)
	lab.Soon(t, func() (string, error) {
		got, err := s.Lab.TryShell(id, command)
		if err == nil && got != want {
			err = fmt.Errorf("`%s` prints %q, not %q", command, got, want)
		}
		return got, s.Lab.FinalIfOff(id, err)
	})
}

// GuestDisk waits until the guest has the virtio disk with that serial, and returns its name there, such as "vdc".
// That need not be the disk's target: the guest names disks in the order in which it finds them.
func (s *Stack) GuestDisk(t *testing.T, name, serial string) string {
	t.Helper()
	return s.deviceWith(t, name, "/sys/block/*/serial", serial)
}

// GuestNIC waits until the guest has the interface with that MAC, and returns its name there, such as "eth1".
func (s *Stack) GuestNIC(t *testing.T, name, mac string) string {
	t.Helper()
	return s.deviceWith(t, name, "/sys/class/net/*/address", mac)
}

// deviceWith returns the one device whose attribute in sysfs has the value.
func (s *Stack) deviceWith(t *testing.T, name, attributes, value string) string {
	t.Helper()
	files := strings.Fields(s.Lab.ShellSoon(t, s.ID(name), fmt.Sprintf("grep -lxF '%s' %s", value, attributes)))
	require.Len(t, files, 1)
	return filepath.Base(filepath.Dir(files[0]))
}

// ConsoleLogShows has the guest write text on its console, and finds it in the log that a failed run named.
func (s *Stack) ConsoleLogShows(failed *Result, name, text string) (log string) {
	s.T.Helper()
	named := regexp.MustCompile(`its console log is (\S+) on the hypervisor`).FindStringSubmatch(strings.Join(failed.Errors, "\n"))
	require.NotNil(s.T, named, failed.Errors)
	s.Lab.Shell(s.T, s.ID(name), "echo "+text+" >/dev/console")
	lab.Soon(s.T, func() (bool, error) {
		if content := s.Lab.Exec(s.T, "cat", named[1]); !strings.Contains(content, text) {
			return false, errors.New("the log has only: " + content)
		}
		return true, nil
	})
	return named[1]
}

// AwaitPower waits until Power returns want.
func (s *Stack) AwaitPower(t *testing.T, name, want string) {
	t.Helper()
	lab.Soon(t, func() (string, error) {
		if got := s.Power(name); got != want {
			return got, fmt.Errorf("%s is %s, not %s", name, got, want)
		}
		return want, nil
	})
}
