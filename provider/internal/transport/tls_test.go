package transport

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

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
	assert.ErrorContains(t, ca.verify([]*x509.Certificate{old}, "kvm2"), "kvm2")
	assert.NoError(t, ca.verify([]*x509.Certificate{named}, "kvm2"))
	assert.ErrorContains(t, ca.verify([]*x509.Certificate{named}, "kvm1"), "not kvm1")
	assert.ErrorContains(t, ca.verify([]*x509.Certificate{forged}, "kvm1"), "unknown authority")
	assert.ErrorContains(t, ca.verify([]*x509.Certificate{revoked}, "kvm1"), "revoked")
}
