package host

import (
	"context"
	"errors"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/transport"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// tryConfig connects, makes one call and closes.
func tryConfig(t *testing.T, config transport.Config) error {
	t.Helper()
	h, err := New(config)
	require.NoError(t, err)
	defer h.Close()
	return h.do(t.Context(), askVersion)
}

func tryURI(t *testing.T, uri string) error {
	t.Helper()
	return tryConfig(t, transport.Config{URI: uri})
}

func TestSSHConnects(t *testing.T) {
	l := lab.Require(t)
	s := l.StartSSH(t, "AllowStreamLocalForwarding no")
	key, known := "keyfile="+s.KeyFile, "known_hosts="+s.KnownHostsFile
	oddSocket := filepath.Join(s.Dir, `it's $(a) b;\!`)
	require.NoError(t, os.Symlink(l.Socket, oddSocket))
	oddHosts := s.Write(t, "known 100%h", lab.Read(t, s.KnownHostsFile))

	for name, uri := range map[string]string{
		"alias":              s.URI("direct", "no_tty=1"),
		"jump host":          s.URI("behind"),
		"user, port and key": s.URI(s.Address(), key, known),
		"helper":             s.URI("direct", "proxy=native"),
		"netcat":             s.URI("direct", "proxy=netcat"),
		"mode":               s.URI("direct", "mode=legacy", "netcat=nc.openbsd"),
		"odd socket":         s.URI("direct", "socket="+url.PathEscape(oddSocket)),
		"odd known_hosts":    s.URI(s.Address(), key, "known_hosts="+url.PathEscape(oddHosts)),
		"no_verify":          s.URI(s.Address(), key, "known_hosts="+s.StrangerFile, "no_verify=1"),
		"ignore":             s.URI(s.Address(), key, "known_hosts="+s.StrangerFile, "known_hosts_verify=ignore"),
		"auto":               s.URI(s.Address(), key, "known_hosts="+s.Dir+"/new", "known_hosts_verify=auto"),
		"sshcmd":             strings.Replace(s.URI("direct"), "+ssh", "+sshcmd", 1),
		"libssh":             strings.Replace(s.URI("direct", "sshauth=privkey"), "+ssh", "+libssh", 1),
		"libssh2":            strings.Replace(s.URI("direct"), "+ssh", "+libssh2", 1),
		"ext":                "qemu+ext:///system?command=" + s.Write(t, "ext", "#!/bin/sh\nexec nc.openbsd -U "+l.Socket),
	} {
		assert.NoError(t, tryURI(t, uri), name)
	}
	assert.Contains(t, lab.Read(t, s.Dir+"/new"), "ssh-ed25519")
	s.RequireNoClients(t)
}

func TestSSHFailuresShowItsWords(t *testing.T) {
	s := lab.Require(t).StartSSH(t, "PasswordAuthentication yes")
	key, known, wrong := "keyfile="+s.KeyFile, "known_hosts="+s.KnownHostsFile, "known_hosts="+s.StrangerFile
	for uri, want := range map[string]string{
		s.URI(s.Address(), key):                                   "Host key verification failed",
		s.URI(s.Address(), key, wrong):                            "HOST IDENTIFICATION HAS CHANGED",
		s.URI(s.Address(), key, wrong, "no_verify=0"):             "Host key verification failed",
		s.URI(s.Address(), key, wrong, "known_hosts_verify=auto"): "Host key verification failed",
		s.URI(s.Address(), known):                                 "Permission denied (publickey,password",
		s.URI("direct", "socket="+s.Dir+"/none"):                  "No such file",
		s.URI("direct", "mode=direct"):                            "virtqemud-sock",
		s.URI("direct", "netcat=nocat"):                           "nocat: not found",
		"qemu+ssh://direct/system?command=" + s.Dir + "/none":     "install it",
	} {
		err := tryURI(t, uri)
		assert.ErrorContains(t, err, want)
		assert.True(t, IsConnection(err))
	}

	// The ssh that reaches a jump host would ask about its unknown key, if it could.
	asked := filepath.Join(s.Dir, "asked")
	t.Setenv("SSH_ASKPASS", s.Write(t, "askpass", "#!/bin/sh\ntouch "+asked))
	t.Setenv("SSH_ASKPASS_REQUIRE", "force")
	require.NoError(t, os.Remove(s.KnownHostsFile))
	assert.ErrorContains(t, tryURI(t, s.URI("behind")), "Host key verification failed")
	assert.NoFileExists(t, asked)
	s.RequireNoClients(t)
}

func TestSSHWithoutHelperOrForwarding(t *testing.T) {
	l := lab.Require(t)
	s := l.StartSSH(t, "DisableForwarding yes", "SetEnv PATH=$DIR/bin XDG_RUNTIME_DIR=$DIR")
	require.NoError(t, errors.Join(os.Mkdir(s.Dir+"/bin", 0o700), os.Mkdir(s.Dir+"/libvirt", 0o700)))
	for name, program := range map[string]string{"sh": "sh", "grep": "grep", "nc": "nc.openbsd"} {
		path, err := exec.LookPath(program)
		require.NoError(t, err)
		require.NoError(t, os.Symlink(path, filepath.Join(s.Dir, "bin", name)))
	}
	assert.NoError(t, tryURI(t, s.URI("direct")))
	assert.ErrorContains(t, tryURI(t, s.URI("direct", "proxy=native")), "virt-ssh-helper: not found")

	session := strings.Replace(s.URI("direct", "name=qemu:///system"), "/system?", "/session?", 1)
	assert.ErrorContains(t, tryURI(t, session), s.Dir+"/libvirt/libvirt-sock", "a session never takes the system's socket")
	require.NoError(t, os.Symlink(l.Socket, s.Dir+"/libvirt/virtqemud-sock"))
	assert.NoError(t, tryURI(t, session))

	s.Write(t, "bin/virt-ssh-helper", "#!/bin/sh\necho Welcome; read -r _")
	assert.ErrorContains(t, tryURI(t, s.URI("direct")), `"Welcome\n" is not libvirt's`)
}

func TestSSHAgent(t *testing.T) {
	s := lab.Require(t).StartSSH(t)
	socket := filepath.Join(s.Dir, "agent")
	agent := exec.CommandContext(t.Context(), "ssh-agent", "-D", "-a", socket)
	require.NoError(t, agent.Start())
	t.Cleanup(func() { _ = agent.Wait() })
	t.Setenv("SSH_AUTH_SOCK", socket)
	lab.Eventually(t, func() ([]byte, error) { return exec.Command("ssh-add", s.KeyFile).Output() })

	known := "known_hosts=" + s.KnownHostsFile
	assert.NoError(t, tryURI(t, s.URI(s.Address(), known)))
	assert.ErrorContains(t, tryURI(t, s.URI(s.Address(), known, "sshauth=privkey")), "Permission denied")
}

func TestSSHCredentialsArePrivateAndShortLived(t *testing.T) {
	s := lab.Require(t).StartSSH(t)
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	spy := s.Write(t, "spy", "#!/bin/sh\n"+`stat -c %a "$TMPDIR"/* "$TMPDIR"/*/* >$DIR/modes; exec $DIR/ssh "$@"`)
	config := transport.Config{URI: "qemu+ssh://" + s.Address() + "/system?command=" + spy, SSH: transport.SSHCredentials{
		PrivateKey: strings.ReplaceAll(strings.TrimSpace(lab.Read(t, s.KeyFile)), "\n", "\r\n"),
		KnownHosts: lab.Read(t, s.KnownHostsFile),
	}}
	h, err := New(config)
	require.NoError(t, err)
	defer h.Close()
	require.NoError(t, h.do(t.Context(), askVersion))
	assert.Equal(t, "700\n600\n600\n", lab.Read(t, s.Dir+"/modes"))
	assert.NoError(t, os.Remove(temp), "it is empty while the connection is open")
	require.NoError(t, os.Mkdir(temp, 0o700))

	config.SSH.KnownHosts = lab.Read(t, s.StrangerFile)
	assert.ErrorContains(t, tryConfig(t, config), "Host key verification failed")
	assert.NoError(t, os.Remove(temp), "it is empty after a failure")

	require.NoError(t, exec.Command("ssh-keygen", "-q", "-p", "-a", "1", "-P", "", "-N", "locked", "-f", s.KeyFile).Run())
	config.SSH.PrivateKey = lab.Read(t, s.KeyFile)
	_, err = New(config)
	assert.ErrorContains(t, err, "has a passphrase")
}

func TestSSHStaysWithinMaxStartups(t *testing.T) {
	// sshd may count a login for a moment after it is done.
	s := lab.Require(t).StartSSH(t, "MaxStartups 8", "MaxSessions 1")
	h := openHost(t, s.URI("direct", "proxy=netcat"))
	holdConnections(t, h, 24)
	assert.NotContains(t, strings.ToLower(s.Log(t)), "maxstartups")
	require.NoError(t, h.Close())
	assert.Empty(t, s.Clients())
}

func TestSSHRetriesABusyServer(t *testing.T) {
	s := lab.Require(t).StartSSH(t, "MaxStartups 1")
	idler, err := new(net.Dialer).DialContext(t.Context(), "tcp", "127.0.0.1:"+s.Port)
	require.NoError(t, err)
	defer idler.Close()
	_, err = idler.Read(make([]byte, 1))
	require.NoError(t, err)

	h := openHost(t, s.URI("direct"))
	done := make(chan error, 1)
	go func() { done <- h.do(t.Context(), askVersion) }()
	dropped := func() bool { return strings.Contains(strings.ToLower(s.Log(t)), "maxstartups") }
	require.Eventually(t, dropped, time.Minute, 10*time.Millisecond)
	require.NoError(t, idler.Close())
	assert.NoError(t, <-done)
}

func TestSSHIsDialedAgainAfterADrop(t *testing.T) {
	l := lab.Require(t)
	s := l.StartSSH(t)
	uri, cut := relay(t, l)
	_, socket, _ := strings.Cut(uri, "?")
	h := openHost(t, s.URI("direct", socket))
	err := h.do(t.Context(), func(l *libvirt.Libvirt) error {
		cut()
		return askVersion(l)
	})
	assert.ErrorContains(t, err, "the connection was lost")
	assert.ErrorContains(t, err, "ssh ended")
	assert.NoError(t, h.do(t.Context(), askVersion))
}

// A server that never speaks is the hard case: ssh does not yet read its input, so it cannot see that close.
func TestSSHEndsWithItsCaller(t *testing.T) {
	s := lab.Require(t).StartSSH(t)
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	patient := s.Write(t, "patient", "#!/bin/sh\n"+`exec $DIR/ssh -o ConnectTimeout=3600 "$@"`)
	uri := "qemu+ssh://" + silent.Addr().String() + "/system?command=" + patient
	endsAfter := func(stop func()) {
		conn, err := silent.Accept()
		require.NoError(t, err)
		defer conn.Close()
		require.Len(t, s.Clients(), 1)
		stop()
		s.RequireNoClients(t)
	}

	ctx, cancel := context.WithCancel(t.Context())
	h := openHost(t, uri)
	go func() { _ = h.do(ctx, askVersion) }()
	endsAfter(cancel)

	plugin := exec.Command(os.Args[0])
	plugin.Env = append(os.Environ(), dialVariable+"="+uri)
	require.NoError(t, plugin.Start())
	endsAfter(func() {
		require.NoError(t, plugin.Process.Kill())
		_ = plugin.Wait()
	})
}
