package transport

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSSHJump(t *testing.T) {
	for uri, want := range map[string]string{
		"qemu:///system":                              "",
		"qemu+tcp://kvm1/system":                      "",
		"qemu+ssh://kvm1/system":                      "-J kvm1",
		"qemu+libssh://ann@kvm1:2222/session":         "-J ann@kvm1:2222",
		"qemu+ssh://[fd00::1]:2222/system":            "-J '[fd00::1]:2222'",
		"qemu+ssh://ann@kvm1:22/system?keyfile=/k/id": "-o 'ProxyCommand=ssh -i /k/id -p 22 ann@kvm1 -W %h:%p'",
		"qemu+ssh://kvm1/system?keyfile=/a%20b%25h":   `-o 'ProxyCommand=ssh -i '\''/a b%%h'\'' kvm1 -W %h:%p'`,
	} {
		endpoint, err := Parse(Config{URI: uri})
		require.NoError(t, err)
		assert.Equal(t, want, endpoint.SSHJump(), uri)
	}
}
