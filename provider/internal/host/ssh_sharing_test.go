package host

import (
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/digitalocean/go-libvirt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/transport"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// holdConnections has that many connections open at one moment, and makes a call on each.
func holdConnections(t *testing.T, h *Host, count int) {
	t.Helper()
	var open, callers sync.WaitGroup
	open.Add(count)
	for range count {
		callers.Go(func() {
			arrive := sync.OnceFunc(open.Done)
			defer arrive()
			assert.NoError(t, h.stream(t.Context(), func(l *libvirt.Libvirt) error {
				arrive()
				open.Wait()
				return askVersion(l)
			}))
		})
	}
	callers.Wait()
}

func logins(t *testing.T, s *lab.SSH) int { return strings.Count(s.Log(t), "Accepted publickey") }

func TestSSHSharesALogin(t *testing.T) {
	for name, c := range map[string]struct {
		setting             string
		secrets, longPath   bool
		connections, logins int
	}{
		"within MaxSessions":          {connections: 7, logins: 1},
		"with secret credentials":     {secrets: true, connections: 7, logins: 1},
		"past MaxSessions":            {connections: 15, logins: 2},
		"a server that shares none":   {setting: "MaxSessions 1", connections: 2, logins: 4},
		"a server with one command":   {setting: "ForceCommand virt-ssh-helper qemu:///system", connections: 2, logins: 1},
		"no room for a socket's path": {longPath: true, connections: 2, logins: 4},
	} {
		t.Run(name, func(t *testing.T) {
			s := lab.Require(t).StartSSH(t, c.setting)
			t.Setenv("XDG_CACHE_HOME", s.Dir)
			if c.longPath {
				t.Setenv("XDG_CACHE_HOME", s.Dir+"/"+strings.Repeat("long", 30))
			}
			config := transport.Config{URI: s.URI("direct")}
			if c.secrets {
				config.SSH = transport.SSHCredentials{PrivateKey: lab.Read(t, s.KeyFile), KnownHosts: lab.Read(t, s.KnownHostsFile)}
			}
			h, err := New(config)
			require.NoError(t, err)
			defer h.Close()

			require.NoError(t, h.do(t.Context(), askVersion))
			holdConnections(t, h, c.connections)

			assert.Equal(t, c.logins, logins(t, s))
			require.NoError(t, h.Close())
			assert.Empty(t, s.Clients())
		})
	}
}

// The user may have given that master a password or a second factor, which the provider cannot.
func TestSSHUsesTheUsersOwnMaster(t *testing.T) {
	s := lab.Require(t).StartSSH(t)
	s.Write(t, "config", "ControlPath $DIR/own\n"+lab.Read(t, s.Dir+"/config"))
	master := exec.CommandContext(t.Context(), s.Command, "-M", "-N", "direct")
	require.NoError(t, master.Start())
	t.Cleanup(func() { _ = master.Wait() })
	lab.Soon(t, func() ([]byte, error) { return exec.Command(s.Command, "-O", "check", "direct").Output() })

	holdConnections(t, openHost(t, s.URI("direct")), 2)

	assert.Equal(t, 1, logins(t, s))
}
