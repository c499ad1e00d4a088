package spec

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

func TestFileContentInEverySpelling(t *testing.T) {
	for _, encoded := range []string{"+/8AYQ==", "+/8AYQ", "-_8AYQ==", "\uFEFF+/8A\r\nYQ==\r\n", "  +/8A\n  YQ==\n"} {
		content, err := FileArgs{ContentBase64: &encoded}.Bytes()
		require.NoError(t, err, encoded)
		assert.Equal(t, []byte{0xfb, 0xff, 0, 'a'}, content, encoded)
	}
}

func TestGuestInputsAreRefusedWithTheirCause(t *testing.T) {
	image, long := ImageLocation("/a"), strings.Repeat("x", MaxCommandWord+1)
	machineWith := func(disks ...DataDisk) VirtualMachineArgs { return VirtualMachineArgs{Image: image, DataDisks: disks} }
	for want, inputs := range map[string]any{
		"contentBase64: cannot be combined":     FileArgs{Content: new(""), ContentBase64: new("")},
		"contentBase64: is not base64":          FileArgs{ContentBase64: new("a!")},
		"content: has 67108865 bytes":           FileArgs{Content: new(strings.Repeat("x", MaxGuestFile+1))},
		"create: has 122881 bytes":              CommandArgs{Create: CommandText(long)},
		"environment.A: has a NUL":              CommandArgs{Environment: map[string]string{"A": "\x00"}},
		"stdin: has 16777217 bytes":             CommandArgs{Stdin: strings.Repeat("x", MaxCommandStream+1)},
		"keys: have 122881 bytes":               AuthorizedKeysArgs{Keys: []PublicKey{PublicKey(long)}},
		"serial: is missing":                    FileSystemArgs{DiskMount: DiskMount{Mount: "/srv"}},
		"dataDisks[0].size: is missing":         machineWith(DataDisk{Name: "a"}),
		"dataDisks[0].mount: a disk at /etc":    machineWith(DataDisk{Name: "a", Size: "1GiB", Mount: "/etc"}),
		"dataDisks[0].volumeId: cannot be comb": machineWith(DataDisk{Name: "a", Size: "1GiB", VolumeID: "/b"}),
		`dataDisks[1].name: "a" is already`:     machineWith(DataDisk{Name: "a", Size: "1GiB"}, DataDisk{Name: "a", Size: "1GiB"}),
		"interfaces: cannot be combined":        VirtualMachineArgs{Image: image, Network: "a", Interfaces: []DomainInterface{{Network: "b"}}},
		"maxVcpus: 1 is less":                   VirtualMachineArgs{Image: image, DomainArgs: DomainArgs{VCPUs: 2, MaxVCPUs: 1}},
	} {
		failures := field.Validate(inputs, nil)
		require.Len(t, failures, 1, want)
		assert.Contains(t, failures[0].Property+": "+failures[0].Reason, want)
	}
}

func TestGuestPaths(t *testing.T) {
	for given, want := range map[GuestPath]string{
		"/a//b/./c/": "/a/b/c", "/a b/..c": "/a b/..c", "a": "", "~/a": "", "/a/..": "", "/a\n": "",
	} {
		normal, err := given.Normalize()
		assert.Equal(t, want, normal, given)
		assert.Equal(t, want == "", err != nil, given)
	}
}

func TestASecretCommandBecomesAFile(t *testing.T) {
	for interpreter, want := range map[string]string{
		"": "/bin/sh FILE", "bash -euc": "bash -eu FILE", "bash -o pipefail -c": "bash -o pipefail FILE", "perl -e": "", "awk": "", "-c": "",
		"/bin/su app -c": "",
	} {
		assert.Equal(t, want, strings.Join(CommandArgs{Interpreter: strings.Fields(interpreter)}.ArgvForFile("FILE"), " "), interpreter)
	}
}

func TestWhatOutdatesAMachineSeed(t *testing.T) {
	at := func(mount GuestPath) []DiskMount { return []DiskMount{{Serial: "a", Mount: mount}} }
	for name, c := range map[string]struct {
		old, next *MachineSeed
		want      string
	}{
		"a seed of the first release":    {next: &MachineSeed{}},
		"which lacks a second interface": {next: &MachineSeed{SeveralInterfaces: true}, want: "interfaces"},
		"a later one has it":             {old: &MachineSeed{}, next: &MachineSeed{SeveralInterfaces: true}},
		"the component is taken apart":   {old: &MachineSeed{Mounts: at("/a")}},
		"a disk without a mount":         {old: &MachineSeed{}, next: &MachineSeed{Mounts: at("")}},
		"a mount moves":                  {old: &MachineSeed{Mounts: at("/a")}, next: &MachineSeed{Mounts: at("/b")}, want: "dataDisks"},
		"the agent moves it":             {old: &MachineSeed{Agent: true, Mounts: at("/a")}, next: &MachineSeed{Agent: true, Mounts: at("/b")}},
		"a new root disk":                {old: &MachineSeed{Agent: true, Disk: "1"}, next: &MachineSeed{Agent: true, Disk: "2"}, want: "image"},
	} {
		assert.Equal(t, c.want, CloudInitDiskArgs{Machine: c.next}.Outdates(CloudInitDiskArgs{Machine: c.old}), name)
	}
}

// The text is part of a seed's hash too.
func TestAccountConfigWithAnAgentNeverChanges(t *testing.T) {
	config, err := VirtualMachineArgs{Agent: true, SSHKeys: []PublicKey{"ssh-ed25519 AAAA"}}.AccountConfig()
	require.NoError(t, err)
	assert.Equal(t, `#cloud-config
users:
    - default
    - name: cloud
      shell: /bin/bash
      sudo: ALL=(ALL) NOPASSWD:ALL
# The guest agent sets the keys.
`, config)
}
