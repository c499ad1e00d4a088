package host

import (
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/digitalocean/go-libvirt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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

	wrongCA := TLSCredentials{CACert: stranger.Read(t, "cacert.pem")}
	assert.ErrorContains(t, tryConfig(t, Config{URI: trusted, TLS: wrongCA}), "unknown authority")
	wrongClient := TLSCredentials{ClientCert: stranger.Read(t, "clientcert.pem"), ClientKey: stranger.Read(t, "clientkey.pem")}
	assert.ErrorContains(t, tryConfig(t, Config{URI: trusted, TLS: wrongClient}), "did not accept the client certificate")
	assert.ErrorContains(t, tryURI(t, strings.Replace(trusted, "127.0.0.1", "localhost", 1)), "must name localhost")

	client := TLSCredentials{ClientCert: server.Read(t, "clientcert.pem"), ClientKey: server.Read(t, "clientkey.pem")}
	untrusted := uri + "?pkipath=" + stranger.Dir
	assert.ErrorContains(t, tryConfig(t, Config{URI: untrusted + "&no_verify=0", TLS: client}), "unknown authority")
	assert.NoError(t, tryConfig(t, Config{URI: untrusted + "&no_verify=1", TLS: client}))

	assert.ErrorContains(t, tryURI(t, "qemu+tcp://"+server.TCP+"/system"), "demands a SASL login")
}

func TestCommonNamesAndRevocation(t *testing.T) {
	pki := lab.NewPKI(t)
	name := pkix.Name{CommonName: "kvm1"}
	old, _ := pki.Issue(t, "old", &x509.Certificate{Subject: name})
	named, _ := pki.Issue(t, "named", &x509.Certificate{Subject: name, DNSNames: []string{"kvm2"}})
	revoked, _ := pki.Issue(t, "revoked", &x509.Certificate{Subject: name})
	forged, _ := lab.NewPKI(t).Issue(t, "forged", &x509.Certificate{Subject: name})
	pki.Revoke(t, revoked)
	ca, err := tlsTransport{places: []pkiFiles{pkiIn(t.TempDir()), pkiIn(pki.Dir)}}.authority()
	require.NoError(t, err)

	assert.NoError(t, ca.verify([]*x509.Certificate{old}, "kvm1"))
	assert.Error(t, ca.verify([]*x509.Certificate{old}, "kvm2"))
	assert.NoError(t, ca.verify([]*x509.Certificate{named}, "kvm2"))
	assert.Error(t, ca.verify([]*x509.Certificate{named}, "kvm1"))
	assert.ErrorContains(t, ca.verify([]*x509.Certificate{forged}, "kvm1"), "unknown authority")
	assert.ErrorContains(t, ca.verify([]*x509.Certificate{revoked}, "kvm1"), "revoked")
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
		if _ = listener.Close(); err != nil {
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
	assert.NotContains(t, err.Error(), systemSocketDir)

	require.NoError(t, os.Mkdir(filepath.Join(dir, "libvirt"), 0o700))
	require.NoError(t, os.Symlink(l.Socket, filepath.Join(dir, "libvirt", "virtqemud-sock")))
	assert.NoError(t, tryURI(t, uri))
	assert.Error(t, tryURI(t, uri+"&mode=legacy"))
}

func TestHungAgentsAndLongCopiesHoldUpNothingElse(t *testing.T) {
	h := openHost(t, lab.Require(t).URI)
	ctx, abandon := context.WithCancel(t.Context())
	entered := make(chan struct{}, 4*maxSlowCalls)
	stuck := func(*libvirt.Libvirt) error {
		entered <- struct{}{}
		<-t.Context().Done()
		return nil
	}
	var callers sync.WaitGroup
	for range 2 * maxSlowCalls {
		callers.Go(func() { _ = h.agents.do(ctx, stuck) })
		callers.Go(func() { _ = h.streamCopy(ctx, stuck) })
	}
	for range maxAgentCalls + maxCopies {
		<-entered
	}
	assert.NoError(t, h.Do(t.Context(), askVersion))
	assert.NoError(t, h.DoSlow(t.Context(), askVersion))
	assert.NoError(t, h.Stream(t.Context(), askVersion))
	assert.Empty(t, entered, "the rest wait their turn")
	abandon()
	callers.Wait()
}
