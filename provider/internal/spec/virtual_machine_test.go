package spec

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHostnameFromAnyName(t *testing.T) {
	for name, want := range map[string]Hostname{
		"web": "web", "Web_1 (blue)": "web-1-blue", "数据库": "vm", strings.Repeat("a", 62) + "_b": Hostname(strings.Repeat("a", 62)),
	} {
		assert.Equal(t, want, HostnameFrom(name))
	}
}

// The text is part of a seed's hash, so a release that changed it would restart every VirtualMachine.
func TestAccountConfigNeverChanges(t *testing.T) {
	config, err := VirtualMachineArgs{SSHKeys: []PublicKey{"ssh-ed25519 AAAA a: #b"}}.AccountConfig()
	require.NoError(t, err)
	assert.Equal(t, `#cloud-config
users:
    - default
    - name: cloud
      shell: /bin/bash
      ssh_authorized_keys:
        - 'ssh-ed25519 AAAA a: #b'
      sudo: ALL=(ALL) NOPASSWD:ALL
`, config)
}
