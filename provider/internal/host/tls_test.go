package host

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/transport"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestTLSAndSASL(t *testing.T) {
	server, stranger := lab.Start(t).Listen(t), lab.NewPKI(t)
	uri := "qemu+tls://" + server.TLS + "/system"
	trusted := uri + "?pkipath=" + server.Dir
	assert.NoError(t, tryURI(t, trusted))

	home := t.TempDir()
	t.Setenv("HOME", home)
	require.NoError(t, os.CopyFS(filepath.Join(home, ".pki", "libvirt"), os.DirFS(server.Dir)))
	assert.NoError(t, tryURI(t, "qemu://"+server.TLS+"/system"))

	wrongCA := transport.TLSCredentials{CACert: stranger.Read(t, "cacert.pem")}
	assert.ErrorContains(t, tryConfig(t, transport.Config{URI: trusted, TLS: wrongCA}), "unknown authority")
	wrongClient := transport.TLSCredentials{ClientCert: stranger.Read(t, "clientcert.pem"), ClientKey: stranger.Read(t, "clientkey.pem")}
	assert.ErrorContains(t, tryConfig(t, transport.Config{URI: trusted, TLS: wrongClient}), "did not accept the client certificate")
	assert.ErrorContains(t, tryURI(t, strings.Replace(trusted, "127.0.0.1", "localhost", 1)), "must name localhost")

	client := transport.TLSCredentials{ClientCert: server.Read(t, "clientcert.pem"), ClientKey: server.Read(t, "clientkey.pem")}
	untrusted := uri + "?pkipath=" + stranger.Dir
	assert.ErrorContains(t, tryConfig(t, transport.Config{URI: untrusted + "&no_verify=0", TLS: client}), "unknown authority")
	assert.NoError(t, tryConfig(t, transport.Config{URI: untrusted + "&no_verify=1", TLS: client}))

	assert.ErrorContains(t, tryURI(t, "qemu+tcp://"+server.TCP+"/system"), "demands a SASL login")
}

func TestTCP(t *testing.T) {
	daemon, err := new(net.Dialer).DialContext(t.Context(), "unix", lab.Require(t).Socket)
	require.NoError(t, err)
	defer daemon.Close()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() {
		// One client only, since the port asks for no login.
		client, err := listener.Accept()
		_ = listener.Close()
		if err != nil {
			return
		}
		defer client.Close()
		go func() { _, _ = io.Copy(client, daemon) }()
		_, _ = io.Copy(daemon, client)
	}()
	assert.NoError(t, tryURI(t, "qemu+tcp://"+listener.Addr().String()+"/system"))
}

func TestSessionFindsAModularSocket(t *testing.T) {
	l, dir := lab.Require(t), t.TempDir()
	t.Setenv("XDG_RUNTIME_DIR", dir)
	const uri = "qemu:///session?name=qemu:///system"
	err := tryURI(t, uri)
	require.ErrorContains(t, err, "start the session daemon")
	assert.NotContains(t, err.Error(), "/var/run/libvirt")

	require.NoError(t, os.Mkdir(filepath.Join(dir, "libvirt"), 0o700))
	require.NoError(t, os.Symlink(l.Socket, filepath.Join(dir, "libvirt", "virtqemud-sock")))
	assert.NoError(t, tryURI(t, uri))
	assert.ErrorContains(t, tryURI(t, uri+"&mode=legacy"), "libvirt-sock: no such file")
}
