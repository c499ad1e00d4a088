package harness

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

const handMadeVM = `<domain type='qemu'> <name>%[1]s</name> <memory unit='MiB'>128</memory> <os><type machine='q35'>hvm</type></os>
  <devices>
    <disk type='file'><driver type='qcow2'/><source file='%[2]s/%[1]s.qcow2'/><target dev='vda'/></disk>
    <interface type='network'><source network='default'/><model type='virtio'/><filterref filter='guests'/></interface>
    %[3]s
  </devices>
</domain>`

// FillByHand gives an empty lab what virsh users have: a pool and a network that are both named default, a base image, a
// filter that applies another, and stopped VMs from vm-0 on, each with an overlay. It returns the pool's directory.
func FillByHand(t *testing.T, host *lab.Lab, vms int) (dir string) {
	t.Helper()
	dir, subnet := lab.PoolPath(), host.Subnet(t)
	script := []string{
		"pool-define-as default dir --target " + dir, "pool-start default --build", "pool-autostart default",
		"vol-create-as default base.qcow2 1G --format qcow2",
		"net-define " + XMLFile(t, fmt.Sprintf(`<network><name>default</name><forward/><ip address='%s' prefix='24'>
			<dhcp><range start='%s' end='%s'/></dhcp></ip></network>`, subnet.Host(1), subnet.Host(2), subnet.Host(254))),
		"net-start default",
		"nwfilter-define " + XMLFile(t, `<filter name='no-telnet'><rule action='drop' direction='in'><tcp dstportstart='23'/></rule></filter>`),
		"nwfilter-define " + XMLFile(t, `<filter name='guests'><filterref filter='no-telnet'/></filter>`),
	}
	for i := range vms {
		name := fmt.Sprint("vm-", i)
		script = append(script,
			fmt.Sprintf("vol-create-as default %s.qcow2 1G --format qcow2 --backing-vol base.qcow2 --backing-vol-format qcow2", name),
			"define "+XMLFile(t, HandMadeVM(name, dir, "")))
	}
	host.Virsh(t, strings.Join(script, "; "))
	require.Len(t, strings.Fields(host.Virsh(t, "list", "--all", "--name")), vms)
	return dir
}

// HandMadeVM returns the XML of one of FillByHand's VMs, with more devices.
func HandMadeVM(name, dir, devices string) string { return fmt.Sprintf(handMadeVM, name, dir, devices) }

// Discovery is what the discover command has printed.
type Discovery struct {
	Stdout, Stderr string
	Err            error
}

// Discover runs the plugin's discover command, with the lab as the default URI.
func Discover(t *testing.T, host *lab.Lab, args ...string) Discovery {
	t.Helper()
	var stdout, stderr strings.Builder
	plugin := filepath.Join(host.Root, "bin", "pulumi-resource-"+PackageName)
	command := exec.CommandContext(t.Context(), plugin, append([]string{"discover"}, args...)...)
	command.Env, command.Stdout, command.Stderr = append(os.Environ(), "LIBVIRT_DEFAULT_URI="+host.URI), &stdout, &stderr
	err := command.Run()
	return Discovery{Stdout: stdout.String(), Stderr: stderr.String(), Err: err}
}

// Names returns the resources' names in a file that was printed without an error.
func (d Discovery) Names(t *testing.T) (names []string) {
	t.Helper()
	require.NoError(t, d.Err, d.Stderr)
	var file struct{ Resources []struct{ Name string } }
	require.NoError(t, json.Unmarshal([]byte(d.Stdout), &file))
	for _, resource := range file.Resources {
		names = append(names, resource.Name)
	}
	return names
}

// NewYAMLStack returns a stack whose program is the file Main.yaml in dir, which has yet to be written.
func NewYAMLStack(t *testing.T, host *lab.Lab, project string) (_ *Stack, dir string) {
	t.Helper()
	dir = t.TempDir()
	settings := fmt.Sprintf("name: %s\nruntime: yaml\nplugins: {providers: [{name: %s, path: %s/bin}]}\n", project, PackageName, host.Root)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "Pulumi.yaml"), []byte(settings), 0o600))
	return NewProjectStack(t, host, project, dir), dir
}

// Pulumi runs a command of the CLI that the Automation API lacks, in the stack's project, and returns its standard output.
func (s *Stack) Pulumi(args ...string) string {
	s.T.Helper()
	workspace := s.Engine.Workspace()
	var env []string
	for name, value := range workspace.GetEnvVars() {
		env = append(env, name+"="+value)
	}
	stdout, stderr, _, err := workspace.PulumiCommand().Run(s.T.Context(), workspace.WorkDir(), nil, nil, nil, env, args...)
	require.NoError(s.T, err, stdout+stderr)
	return stdout
}
