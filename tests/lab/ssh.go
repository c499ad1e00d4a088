package lab

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// SSHUser is the only account of an SSH server.
const SSHUser = "lab"

// SSH is a real sshd on loopback whose logins find the lab's daemon where the system's would be.
type SSH struct {
	Dir  string
	Port string
	// Command runs ssh with Dir/config in place of the user's own files. It is named ssh, so Dir can go on PATH.
	// That config knows the hosts "direct", and "behind", which it reaches with the same server as a jump host.
	// For any other host it offers no key and knows none.
	Command string

	KeyFile        string // a private key that the server accepts
	KnownHostsFile string // one of the server's two host keys, not its preferred one
	StrangerFile   string // a known_hosts file with the wrong key
}

const sshdConfig = `ListenAddress 127.0.0.1:$PORT
HostKey $DIR/host_ed25519
HostKey $DIR/host_ecdsa
AuthorizedKeysFile $DIR/key.pub
AllowUsers lab
PasswordAuthentication no
PidFile none
StrictModes no
PermitOpen 127.0.0.1:$PORT
`

// The key exchange is the cheapest, since tests make hundreds.
const sshConfig = `Host behind
  ProxyJump direct
  RequestTTY force
  RemoteCommand tmux
Host direct behind
  HostName 127.0.0.1
  Port $PORT
  User lab
  IdentityFile $DIR/key
  UserKnownHostsFile $DIR/known_hosts
Host *
  IdentityFile $DIR/no_key
  IdentityAgent $DIR/agent
  UserKnownHostsFile $DIR/learned_hosts
  GlobalKnownHostsFile /dev/null
  KexAlgorithms ecdh-sha2-nistp256
`

// StartSSH starts a server that ends with the test. The settings are lines of sshd_config.
func (l *Lab) StartSSH(t testing.TB, settings ...string) *SSH {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "libvirt-ssh-") //nolint:usetesting // t.TempDir is too long for an agent's socket.
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	s := &SSH{
		Dir: dir, Command: filepath.Join(dir, "ssh"), KeyFile: filepath.Join(dir, "key"),
		KnownHostsFile: filepath.Join(dir, "known_hosts"), StrangerFile: filepath.Join(dir, "stranger_hosts"),
	}
	for name, kind := range map[string]string{"key": "ecdsa", "host_ed25519": "ed25519", "host_ecdsa": "ecdsa"} {
		_, err := run("ssh-keygen", "-q", "-N", "", "-t", kind, "-f", filepath.Join(dir, name))
		require.NoError(t, err)
	}
	client, err := exec.LookPath("ssh")
	require.NoError(t, err)
	s.Write(t, "ssh", "#!/bin/sh\nexec "+client+` -F $DIR/config "$@"`+"\n")
	s.Write(t, "passwd", "root:*:0:0::$DIR:/bin/false\nlab:*:0:0::$DIR:/bin/sh\nsshd:*:65534:65534::/run/sshd:/bin/false\n")

	// Another process can take the free port before sshd does.
	for attempt := 1; !s.serve(t, l, settings); attempt++ {
		require.Less(t, attempt, 3, "sshd did not start: %s", s.Log(t))
	}
	s.Write(t, "config", sshConfig)
	s.Write(t, "known_hosts", "[127.0.0.1]:$PORT "+Read(t, filepath.Join(dir, "host_ecdsa.pub")))
	s.Write(t, "stranger_hosts", "[127.0.0.1]:$PORT "+Read(t, s.KeyFile+".pub"))
	return s
}

func (s *SSH) serve(t testing.TB, l *Lab, settings []string) (listening bool) {
	t.Helper()
	probe, port := listenOnLoopback(t)
	require.NoError(t, probe.Close())
	s.Port = port
	s.Write(t, "sshd_config", strings.Join(settings, "\n")+"\n"+sshdConfig)
	log, err := os.Create(filepath.Join(s.Dir, "log"))
	require.NoError(t, err)
	defer log.Close()

	cmd := exec.Command(filepath.Join(l.Root, script), "sshd", l.Dir, s.Dir)
	cmd.Stderr = log
	leash, err := cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	ended := make(chan struct{})
	go func() { _ = cmd.Wait(); close(ended) }()
	t.Cleanup(func() { _ = leash.Close(); <-ended })

	return Eventually(t, func() (bool, error) {
		select {
		case <-ended:
			return false, nil
		default:
		}
		if said := s.Log(t); !strings.Contains(said, "Server listening") {
			return false, fmt.Errorf("sshd is not listening: %s", said)
		}
		return true, nil
	})
}

// URI reaches the lab's daemon through a host of the test's ssh config. Each parameter is like "proxy=netcat".
func (s *SSH) URI(host string, parameters ...string) string {
	return "qemu+ssh://" + host + "/system?" + strings.Join(append(parameters, "command="+s.Command), "&")
}

// Address is the server as a host for URI, without the keys that its aliases have.
func (s *SSH) Address() string { return SSHUser + "@127.0.0.1:" + s.Port }

// Log returns what the server has logged.
func (s *SSH) Log(t testing.TB) string { return Read(t, filepath.Join(s.Dir, "log")) }

// Write puts an executable file in Dir, with $DIR and $PORT filled in, and returns its path.
func (s *SSH) Write(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(s.Dir, name)
	// Written by a child: a process that another test forks meanwhile would inherit our descriptor, and make the file busy.
	cmd := exec.Command("sh", "-c", `cat >"$0" && chmod 700 "$0"`, path)
	cmd.Stdin = strings.NewReader(strings.NewReplacer("$DIR", s.Dir, "$PORT", s.Port).Replace(content))
	require.NoError(t, cmd.Run())
	return path
}

// Clients returns the command lines of the ssh processes that use this server's config.
func (s *SSH) Clients() (commands []string) {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		if command, _ := os.ReadFile(file); strings.Contains(string(command), s.Dir+"/config") {
			commands = append(commands, strings.ReplaceAll(string(command), "\x00", " "))
		}
	}
	return commands
}

// RequireNoClients waits for every such process to end.
func (s *SSH) RequireNoClients(t testing.TB) {
	t.Helper()
	Soon(t, func() (any, error) {
		if left := s.Clients(); left != nil {
			return nil, fmt.Errorf("ssh is still running: %q", left)
		}
		return nil, nil
	})
}

// Read returns a file's content.
func Read(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func listenOnLoopback(t testing.TB) (listener net.Listener, port string) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	_, port, err = net.SplitHostPort(listener.Addr().String())
	require.NoError(t, err)
	return listener, port
}
