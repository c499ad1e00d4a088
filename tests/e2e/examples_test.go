package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// The examples take turns on a lab of their own, because they share a subnet and must leave libvirt empty.
func TestExamples(t *testing.T) {
	t.Parallel()
	lab.ReserveGuests(t, 1)
	host := lab.Start(t)

	for _, language := range []string{"yaml", "go", "typescript", "python"} {
		t.Run(language, func(t *testing.T) {
			s := harness.NewExampleStack(t, host, language)
			s.SetConfig("image", host.GuestImage)

			assert.Equal(t, "create", s.Preview().Ops["vm"])
			harness.RequireEmptyHost(t, host)

			s.Up()
			address := s.Output(s.Project+"-"+harness.StackName, "address")
			assert.Equal(t, host.BootID(t, s.ID("vm")), host.Get(t, "http://"+address+"/"))

			s.RequireNoDiff()
			s.Refresh()
			s.RequireNoDiff()
			s.Destroy()
			harness.RequireEmptyHost(t, host)
		})
	}

	t.Run("automation-api", func(t *testing.T) {
		state := t.TempDir()
		address := runAutomationExample(t, host, state, "-image", host.GuestImage)
		assert.Equal(t, host.BootID(t, host.Virsh(t, "list", "--uuid")), host.Get(t, "http://"+address+"/"))

		runAutomationExample(t, host, state, "-destroy")
		harness.RequireEmptyHost(t, host)
	})
}

func TestClusterExample(t *testing.T) {
	t.Parallel()
	s := harness.NewExampleStack(t, lab.Require(t), "cluster")
	s.ReserveGuests(3)
	s.SetConfig("image", s.Lab.GuestImage)
	s.SetConfig("memory", "256MiB")
	s.SetConfig("maxMemory", "384MiB")
	s.SetConfig("dataSize", "32MiB")
	s.Up()
	const showToken = "grep -q ' /var/lib/cluster ext4' /proc/mounts && cat /var/lib/cluster/token"
	token := s.Lab.Shell(t, s.ID("node1"), showToken)
	require.Len(t, token, 32)
	assert.NotContains(t, s.StateFile(), token)
	for n := 1; n <= 3; n++ {
		boot := s.Lab.BootID(t, s.ID(fmt.Sprint("node", n)))
		assert.Equal(t, boot, s.Lab.Get(t, fmt.Sprintf("http://10.17.4.%d/", 10+n)))
		assert.Equal(t, token, s.Lab.Shell(t, s.ID(fmt.Sprint("node", n)), showToken))
	}
	assert.Contains(t, s.Lab.Shell(t, s.ID("node1"), "nslookup -type=a node3.cluster.internal 10.17.4.1"), "10.17.4.13")
}

func TestDataDiskExample(t *testing.T) {
	t.Parallel()
	s := harness.NewExampleStack(t, lab.Require(t), "data-disk")
	s.ReserveGuests(1)
	s.SetConfig("image", s.Lab.GuestImage)
	s.Up()
	first, file := s.ID("vm"), s.Output("data", "path")
	s.Lab.Shell(t, first, "echo kept | dd conv=fsync of=/dev/"+s.GuestDisk(t, "vm", "data"))

	s.Up(optup.Replace([]string{s.URN("vm")}))
	require.NotEqual(t, first, s.ID("vm"))
	assert.Equal(t, "kept", s.Lab.Shell(t, s.ID("vm"), "head -c4 /dev/"+s.GuestDisk(t, "vm", "data")))
	s.Destroy()
	s.Lab.Exec(t, "qemu-img", "check", file)
}

// runAutomationExample runs examples/automation-api, and returns its standard output.
func runAutomationExample(t *testing.T, host *lab.Lab, state string, args ...string) string {
	t.Helper()
	var progress strings.Builder
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"run", "."}, args...)...)
	cmd.Dir = filepath.Join(host.Root, "examples", "automation-api")
	cmd.Stderr = &progress
	cmd.Env = append(cmd.Environ(),
		"PULUMI_CONFIG_PASSPHRASE=example", "PATH="+filepath.Join(host.Root, "bin")+":"+os.Getenv("PATH"))
	for name, value := range harness.OfflineEnv(state, host) {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	out, err := cmd.Output()
	require.NoError(t, err, progress.String())
	return strings.TrimSpace(string(out))
}
