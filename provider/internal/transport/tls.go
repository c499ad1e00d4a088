package transport

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
)

// TLSCredentials stand in for libvirt's PKI files. Each is PEM text, not a path.
type TLSCredentials struct{ CACert, ClientCert, ClientKey string }

// pkiFiles is one place where libvirt looks for a client's credentials.
type pkiFiles struct{ ca, cert, key string }

var systemPKI = pkiFiles{
	ca: "/etc/pki/CA/cacert.pem", cert: "/etc/pki/libvirt/clientcert.pem", key: "/etc/pki/libvirt/private/clientkey.pem",
}

func pkiIn(dir string) pkiFiles {
	return pkiFiles{ca: filepath.Join(dir, "cacert.pem"), cert: filepath.Join(dir, "clientcert.pem"), key: filepath.Join(dir, "clientkey.pem")}
}

// tlsTransport reaches a daemon over TLS. It reads its files when it dials, so that a preview needs none.
type tlsTransport struct {
	tcp         tcpTransport
	verify      bool
	places      []pkiFiles
	credentials TLSCredentials
}

func newTLSTransport(to target, credentials TLSCredentials, getenv func(string) string) (transport, error) {
	t := tlsTransport{tcp: newTCPTransport(to, defaultTLSPort), verify: !to.params.flag("no_verify"), credentials: credentials}
	if dir := to.params["pkipath"]; dir != "" {
		t.places = append(t.places, pkiIn(dir))
	} else if home := cmp.Or(getenv("HOME"), getenv("USERPROFILE")); home != "" {
		t.places = append(t.places, pkiIn(filepath.Join(home, ".pki", "libvirt")))
	}
	t.places = append(t.places, systemPKI)

	if credentials.CACert != "" {
		if !t.verify {
			return nil, errors.New("no_verify turns off the check that tlsCaCert is for; remove one of the two")
		}
		if _, err := t.authority(); err != nil {
			return nil, err
		}
	}
	if credentials.ClientCert != "" || credentials.ClientKey != "" {
		if _, err := t.clientCertificate(); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t tlsTransport) dial(ctx context.Context) (net.Conn, error) {
	config, err := t.config()
	if err != nil {
		return nil, err
	}
	socket, err := t.tcp.dial(ctx)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	conn := tls.Client(socket, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, fmt.Errorf("TLS handshake: %w", cmp.Or(context.Cause(ctx), err))
	}
	// The daemon sends one byte once it has accepted the client's certificate, and otherwise hangs up.
	var verdict [1]byte
	if _, err := io.ReadFull(conn, verdict[:]); err != nil || verdict[0] != 1 {
		_ = socket.Close()
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("the daemon did not accept the client certificate; its CA must have signed "+
			"tlsClientCert or %s, and its tls_allowed_dn_list must allow it", t.places[0].cert))
	}
	return conn, nil
}

func (t tlsTransport) config() (*tls.Config, error) {
	certificate, err := t.clientCertificate()
	if err != nil {
		return nil, err
	}
	config := &tls.Config{
		ServerName:           t.tcp.host,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil },
		// VerifyConnection takes the place of Go's check, which knows neither common names nor revocation lists.
		InsecureSkipVerify: true,
	}
	if t.verify {
		ca, err := t.authority()
		if err != nil {
			return nil, err
		}
		config.VerifyConnection = func(state tls.ConnectionState) error { return ca.verify(state.PeerCertificates, t.tcp.host) }
	}
	return config, nil
}

// clientCertificate loads the certificate from the credentials, else from the first place that has one. It is empty if there
// is none, since a daemon can be set not to ask for one.
func (t tlsTransport) clientCertificate() (tls.Certificate, error) {
	if c := t.credentials; c.ClientCert != "" || c.ClientKey != "" {
		pair, err := tls.X509KeyPair([]byte(c.ClientCert), []byte(c.ClientKey))
		if err != nil {
			err = fmt.Errorf("tlsClientCert and tlsClientKey must be the PEM text of a certificate and of its key: %w", err)
		}
		return pair, err
	}
	for _, place := range t.places {
		if _, err := os.Stat(place.cert); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		pair, err := tls.LoadX509KeyPair(place.cert, place.key)
		if err != nil {
			err = fmt.Errorf("load the client certificate %s: %w", place.cert, err)
		}
		return pair, err
	}
	return tls.Certificate{}, nil
}

// authority is the CA that the daemon's certificate must come from.
type authority struct {
	source  string
	roots   *x509.CertPool
	revoked []*x509.RevocationList
}

func (t tlsTransport) authority() (authority, error) {
	if t.credentials.CACert != "" {
		return parseAuthority("tlsCaCert", []byte(t.credentials.CACert))
	}
	var tried []string
	for _, place := range t.places {
		certificates, err := os.ReadFile(place.ca)
		if errors.Is(err, fs.ErrNotExist) {
			tried = append(tried, place.ca)
			continue
		}
		if err != nil {
			return authority{}, fmt.Errorf("read the CA certificate: %w", err)
		}
		revoked, err := os.ReadFile(filepath.Join(filepath.Dir(place.ca), "cacrl.pem"))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return authority{}, fmt.Errorf("read the revocation list: %w", err)
		}
		return parseAuthority(place.ca, bytes.Join([][]byte{certificates, revoked}, []byte("\n")))
	}
	return authority{}, fmt.Errorf("there is no CA certificate at %s; set pkipath= or the tlsCaCert config, "+
		"or write qemu+ssh:// if you meant ssh", strings.Join(tried, " or "))
}

func parseAuthority(source string, text []byte) (authority, error) {
	ca := authority{source: source, roots: x509.NewCertPool()}
	if !ca.roots.AppendCertsFromPEM(text) {
		return ca, fmt.Errorf("%s holds no certificate; give the CA's certificate as PEM text", source)
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "X509 CRL" {
			continue
		}
		list, err := x509.ParseRevocationList(block.Bytes)
		if err != nil {
			return ca, fmt.Errorf("read the revocation list of %s: %w", source, err)
		}
		ca.revoked = append(ca.revoked, list)
	}
	return ca, nil
}

func (ca authority) verify(chain []*x509.Certificate, host string) error {
	leaf := chain[0] // crypto/tls refuses a server that sends none.
	options := x509.VerifyOptions{Roots: ca.roots, Intermediates: x509.NewCertPool()}
	options.DNSName, _, _ = strings.Cut(host, "%")
	// GnuTLS, and so virsh, falls back to the common name of a certificate that lists no other.
	if len(leaf.DNSNames)+len(leaf.IPAddresses) == 0 && strings.EqualFold(leaf.Subject.CommonName, host) {
		options.DNSName = ""
	}
	for _, certificate := range chain {
		options.Intermediates.AddCert(certificate)
		if ca.hasRevoked(certificate) {
			return fmt.Errorf("the certificate of %q is revoked; issue the daemon a new one", certificate.Subject)
		}
	}
	if _, err := leaf.Verify(options); err != nil {
		return fmt.Errorf("%w; the daemon's certificate must name %s and come from the CA in %s", err, host, ca.source)
	}
	return nil
}

func (ca authority) hasRevoked(certificate *x509.Certificate) bool {
	for _, list := range ca.revoked {
		for _, entry := range list.RevokedCertificateEntries {
			if bytes.Equal(list.RawIssuer, certificate.RawIssuer) && entry.SerialNumber.Cmp(certificate.SerialNumber) == 0 {
				return true
			}
		}
	}
	return false
}
