package host

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// hypervisor is the Debian 13 that tests/lab/make-host builds, running in the lab.
type hypervisor struct {
	lab *lab.Lab
	id  string
	ssh string // runs ssh with a config in which the host "hypervisor" leads there
}

const sshConfig = `Host *
  IdentityFile %[1]s
  StrictHostKeyChecking no
  UserKnownHostsFile /dev/null
  LogLevel error
  KexAlgorithms ecdh-sha2-nistp256
Host hypervisor
  ProxyCommand %[2]s exec %[3]s nc.openbsd -N %[4]s 22
`

func bootHypervisor(t *testing.T) hypervisor {
	t.Helper()
	l := lab.Require(t)
	if os.Getenv("LIBVIRT_HOST") == "" {
		t.Skip("boots a whole hypervisor, which `make test-host` does")
	}
	files := filepath.Join(filepath.Dir(l.GuestImage), "host")
	s := harness.NewStackOn(t, l)
	s.DeclareSite()
	s.Patch("base", props{"source": files + ".qcow2"})
	s.DeclareGuest("hypervisor", props{
		"vcpus": 2, "memory": "3GiB", "kernel": files + ".vmlinuz", "initrd": files + ".initrd", "waitFor": props{"agent": true},
		"cmdline":         "root=LABEL=root console=ttyS0 quiet mitigations=off cryptomgr.notests no_timer_check init_on_alloc=0",
		"shutdownTimeout": "1s", "cpu": props{"model": "qemu64"},
	})
	s.Up()

	dir := t.TempDir()
	h := hypervisor{lab: l, id: s.ID("hypervisor"), ssh: filepath.Join(dir, "ssh")}
	script := filepath.Join(l.Root, "tests", "lab", "libvirt-lab")
	config := fmt.Sprintf(sshConfig, files+".key", script, l.Dir, s.Output("hypervisor", "ipAddress"))
	client, err := exec.LookPath("ssh")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config"), []byte(config), 0o600))
	require.NoError(t, os.WriteFile(h.ssh, fmt.Appendf(nil, "#!/bin/sh\nexec %s -F %s/config \"$@\"\n", client, dir), 0o700))
	// The first call has libvirt probe QEMU, which is slow under emulation.
	h.run(t, "systemctl is-system-running --wait || true; virsh capabilities")
	return h
}

// run runs a shell command as root on the hypervisor.
func (h hypervisor) run(t *testing.T, command string) string {
	t.Helper()
	return h.lab.Shell(t, h.id, "set -e; export LC_ALL=C; { "+command+"\n}")
}

// stackOf returns an empty stack that reaches the hypervisor over SSH as that user.
func (h hypervisor) stackOf(t *testing.T, user string) *harness.Stack {
	t.Helper()
	s := harness.NewStackOn(t, h.lab)
	s.SetConfig("libvirt-native:uri", "qemu+ssh://"+user+"@hypervisor/system?command="+h.ssh)
	s.SetConfig("libvirt-native:connectTimeout", "3m")
	return s
}
