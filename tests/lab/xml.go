package lab

import (
	"testing"

	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"
)

// SavedDomain returns the persistent definition of the domain with that name or UUID.
func (l *Lab) SavedDomain(t testing.TB, domain string) *libvirtxml.Domain {
	t.Helper()
	return dump(t, l, &libvirtxml.Domain{}, "dumpxml", "--inactive", domain)
}

// LiveDomain returns the definition that the domain is running with.
func (l *Lab) LiveDomain(t testing.TB, domain string) *libvirtxml.Domain {
	t.Helper()
	return dump(t, l, &libvirtxml.Domain{}, "dumpxml", domain)
}

// SavedNetwork returns the persistent definition of the network with that name or UUID.
func (l *Lab) SavedNetwork(t testing.TB, network string) *libvirtxml.Network {
	t.Helper()
	return dump(t, l, &libvirtxml.Network{}, "net-dumpxml", "--inactive", network)
}

// LiveNetwork returns the definition that the network is running with.
func (l *Lab) LiveNetwork(t testing.TB, network string) *libvirtxml.Network {
	t.Helper()
	return dump(t, l, &libvirtxml.Network{}, "net-dumpxml", network)
}

// Pool returns the definition of the pool with that name or UUID.
func (l *Lab) Pool(t testing.TB, pool string) *libvirtxml.StoragePool {
	t.Helper()
	return dump(t, l, &libvirtxml.StoragePool{}, "pool-dumpxml", pool)
}

// Volume returns the definition of the volume with that key or path.
func (l *Lab) Volume(t testing.TB, key string) *libvirtxml.StorageVolume {
	t.Helper()
	return dump(t, l, &libvirtxml.StorageVolume{}, "vol-dumpxml", key)
}

func dump[T libvirtxml.Document](t testing.TB, l *Lab, document T, args ...string) T {
	t.Helper()
	require.NoError(t, document.Unmarshal(l.Virsh(t, args...)))
	return document
}
