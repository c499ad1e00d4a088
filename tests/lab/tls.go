package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// PKI is a CA, and a directory for pkipath= with its certificate and a client's.
type PKI struct {
	Dir string
	ca  *x509.Certificate
	key *ecdsa.PrivateKey
}

// NewPKI makes a CA that nothing trusts yet.
func NewPKI(t testing.TB) *PKI {
	t.Helper()
	p := &PKI{Dir: t.TempDir()}
	p.ca, p.key = p.Issue(t, "ca", &x509.Certificate{
		Subject: pkix.Name{CommonName: UniqueName("ca")}, IsCA: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	})
	p.Issue(t, "client", &x509.Certificate{Subject: pkix.Name{CommonName: "client"}})
	return p
}

// Issue signs a certificate, and writes it to ROLEcert.pem and its key to ROLEkey.pem.
func (p *PKI) Issue(t testing.TB, role string, template *x509.Certificate) (*x509.Certificate, *ecdsa.PrivateKey) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	template.BasicConstraintsValid = true
	issuer, signer := p.ca, p.key
	if issuer == nil {
		issuer, signer = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), signer)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	p.write(t, role+"cert.pem", "CERTIFICATE", der)
	p.write(t, role+"key.pem", "PRIVATE KEY", keyDER)
	certificate, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	return certificate, key
}

// Revoke writes a cacrl.pem that lists the certificate.
func (p *PKI) Revoke(t testing.TB, certificate *x509.Certificate) {
	t.Helper()
	der, err := x509.CreateRevocationList(rand.Reader, &x509.RevocationList{
		Number:                    big.NewInt(1),
		RevokedCertificateEntries: []x509.RevocationListEntry{{SerialNumber: certificate.SerialNumber, RevocationTime: time.Now()}},
	}, p.ca, p.key)
	require.NoError(t, err)
	p.write(t, "cacrl.pem", "X509 CRL", der)
}

// Read returns one of the files, such as cacert.pem.
func (p *PKI) Read(t testing.TB, name string) string { return Read(t, filepath.Join(p.Dir, name)) }

func (p *PKI) write(t testing.TB, name, kind string, der []byte) {
	t.Helper()
	require.NoError(t, os.WriteFile(filepath.Join(p.Dir, name), pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
}

// Listeners are the network ports of a lab's daemon, as addresses on this machine's loopback.
type Listeners struct {
	*PKI
	TLS string
	// TCP demands SASL, because any local user can reach it.
	TCP string
}

// Listen restarts the daemon of a lab from Start, so that libvirtd itself serves TLS and TCP.
func (l *Lab) Listen(t testing.TB) *Listeners {
	t.Helper()
	require.NotEqual(t, os.Getenv(dirVariable), l.Dir, "restarting the shared lab would disturb other tests")
	pki := NewPKI(t)
	pki.Issue(t, "server", &x509.Certificate{Subject: pkix.Name{CommonName: "lab"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}})
	settings := fmt.Sprintf(`listen_tls = 1
listen_tcp = 1
listen_addr = "127.0.0.1"
auth_tcp = "sasl"
ca_file = "%[1]s/cacert.pem"
cert_file = "%[1]s/servercert.pem"
key_file = "%[1]s/serverkey.pem"`, pki.Dir)
	l.Exec(t, "sh", "-c", `echo "$0" >>/etc/libvirt/libvirtd.conf && kill "$(cat /run/libvirtd.pid)"`, settings)
	Eventually(t, func() (string, error) { return l.TryExec("nc.openbsd", "-z", "127.0.0.1", "16514") })
	Eventually(t, func() (string, error) { return l.TryVirsh("uri") })
	return &Listeners{PKI: pki, TLS: l.forward(t, "16514"), TCP: l.forward(t, "16509")}
}

// forward carries the bytes of a loopback port into the lab's network namespace.
func (l *Lab) forward(t testing.TB, labPort string) (address string) {
	t.Helper()
	listener, _ := listenOnLoopback(t)
	var accepting sync.WaitGroup
	t.Cleanup(func() { _ = listener.Close(); accepting.Wait() })
	accepting.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			// Whichever direction ends first must end the other, which netcat does not do.
			cmd := exec.Command(filepath.Join(l.Root, script), "exec", l.Dir, "bash", "-c",
				`exec 3<>"/dev/tcp/127.0.0.1/$0" 4<&0; cat <&3 & cat <&4 >&3 & wait -n; kill $(jobs -p)`, labPort)
			socket, err := client.(*net.TCPConn).File()
			cmd.Stdin, cmd.Stdout = socket, socket
			if err == nil && cmd.Start() == nil {
				go func() { _ = cmd.Wait() }()
			}
			_, _ = socket.Close(), client.Close()
		}
	})
	return listener.Addr().String()
}
