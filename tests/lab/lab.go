// Package lab gives tests a real libvirtd that runs in private namespaces, and ways to look into it and its guests.
package lab

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	// dirVariable holds the directory of the running lab.
	dirVariable = "LIBVIRT_LAB"
	// requiredVariable turns a missing lab from a skip into a failure.
	requiredVariable = "LIBVIRT_LAB_REQUIRED"

	script = "tests/lab/libvirt-lab"
)

// Lab is one running libvirtd. Its paths are valid both for the test and for the daemon.
type Lab struct {
	Root   string // the checkout
	Dir    string // the lab's own files
	Socket string
	URI    string

	GuestImage  string // the small guest, as qcow2
	Kernel      string // with Initrd, boots the small guest without a disk
	Initrd      string
	DebianImage string // stock Debian with cloud-init and sshd, as qcow2
	// DebianImageWithoutAgent has the guest agent's package in a repository, and not installed.
	DebianImageWithoutAgent string
}

// Require returns the lab that make started. Without one it skips the test, or fails it under `make test`.
func Require(t testing.TB) *Lab {
	t.Helper()
	dir := os.Getenv(dirVariable)
	if dir == "" {
		if os.Getenv(requiredVariable) != "" {
			t.Fatalf("%s is set but %s is not: the lab did not start", requiredVariable, dirVariable)
		}
		t.Skipf("needs the libvirt lab (%s is unset): run `make e2e RUN=%s`", dirVariable, t.Name())
	}
	l := at(checkout(t), dir)
	require.FileExists(t, l.Socket, "the lab is not running: run `make lab-up`")
	return l
}

// Start starts a lab for this test alone, to kill its daemon or to have a second host. It ends with the test.
func Start(t testing.TB) *Lab {
	t.Helper()
	return start(t)
}

// start starts a lab with these variables in its script's environment.
func start(t testing.TB, environment ...string) *Lab {
	t.Helper()
	shared := Require(t)
	root := shared.Root
	dir, err := os.MkdirTemp("/tmp", "libvirt-lab-") //nolint:usetesting // t.TempDir is too long for a socket's path.
	require.NoError(t, err)
	t.Cleanup(func() {
		_, err := run(filepath.Join(root, script), "down", dir)
		require.NoError(t, err)
	})
	_, err = run("env", append(environment, filepath.Join(root, script), "up", dir, shared.Dir)...)
	require.NoError(t, err)
	return at(root, dir)
}

func at(root, dir string) *Lab {
	images := filepath.Join(root, ".tools", "images")
	socket := filepath.Join(dir, "run", "libvirt-sock")
	return &Lab{
		Root:        root,
		Dir:         dir,
		Socket:      socket,
		URI:         "qemu+unix:///system?socket=" + socket,
		GuestImage:  filepath.Join(images, "guest.qcow2"),
		Kernel:      filepath.Join(images, "vmlinuz"),
		Initrd:      filepath.Join(images, "initrd"),
		DebianImage: filepath.Join(images, "debian.qcow2"),

		DebianImageWithoutAgent: filepath.Join(images, "debian-no-agent.qcow2"),
	}
}

func checkout(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	require.NoError(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, script)); err == nil {
			return dir
		}
	}
	t.Fatalf("no directory above the test's holds %s", script)
	return ""
}

// Virsh runs virsh against the lab and returns its trimmed output. It fails the test if virsh fails.
func (l *Lab) Virsh(t testing.TB, args ...string) string {
	t.Helper()
	out, err := l.TryVirsh(args...)
	require.NoError(t, err)
	return out
}

// TryVirsh is Virsh for a command that may fail. The error includes what virsh said.
func (l *Lab) TryVirsh(args ...string) (string, error) {
	return run("virsh", append([]string{"--quiet", "--connect", l.URI}, args...)...)
}

// Exec runs a command as root in the lab's namespaces and returns its trimmed output. It fails the test on an error.
func (l *Lab) Exec(t testing.TB, command ...string) string {
	t.Helper()
	out, err := l.TryExec(command...)
	require.NoError(t, err)
	return out
}

// TryExec is Exec for a command that may fail. The error includes the command's standard error.
func (l *Lab) TryExec(command ...string) (string, error) {
	return run(filepath.Join(l.Root, script), append([]string{"exec", l.Dir}, command...)...)
}

// run runs a program and returns its trimmed output. It does not take the test's context, which has ended by the time
// that cleanups run.
func run(program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), longWait)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Minute
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("run %s: %w: %s", cmd, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(out)), err
}
