package host

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/digitalocean/go-libvirt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/transport"
)

func openHost(t *testing.T, uri string) *Host {
	t.Helper()
	h, err := New(transport.Config{URI: uri})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, h.Close()) })
	return h
}

func TestUnreachableDaemon(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "sock")
	uri := "qemu:///system?socket=" + socket

	_, err := openHost(t, uri).Network(t.Context(), "default")

	require.EqualError(t, err, "cannot reach libvirt at "+uri+": socket "+socket+": no such file or directory; "+
		"start the daemon that listens there, or correct socket= in the provider's uri")
	assert.True(t, IsConnection(err))
	assert.False(t, IsNotFound(err))
}

func TestPolkitsRefusalNamesTheGroup(t *testing.T) {
	refusal := libvirt.Error{Code: uint32(libvirt.ErrAuthUnavailable), Message: "no polkit agent available"}

	err := explainRefusal(t.Context(), transport.Endpoint{Daemon: "qemu:///system"}, refusal)

	assert.ErrorContains(t, err, "usermod -aG libvirt")
	assert.NotContains(t, err.Error(), "virsh", "virsh can ask for the password, so it works")
}

func TestErrorKinds(t *testing.T) {
	answer := func(code libvirt.ErrorNumber) error {
		return fmt.Errorf("look up: %w", libvirt.Error{Code: uint32(code), Message: "introuvable"})
	}
	for _, code := range []libvirt.ErrorNumber{libvirt.ErrNoDomain, libvirt.ErrNoNetwork, libvirt.ErrNoStorageVol} {
		assert.True(t, IsNotFound(answer(code)))
		assert.False(t, IsNotFound(&ConnectionError{Err: answer(code)}))
	}
	assert.False(t, IsNotFound(nil))
	assert.False(t, IsNotFound(answer(libvirt.ErrOperationInvalid)))
	assert.True(t, HasCode(answer(libvirt.ErrOperationInvalid), libvirt.ErrNoDomain, libvirt.ErrOperationInvalid))
}

func TestUUIDs(t *testing.T) {
	id, ok := ParseUUID("0A1B2C3D-0000-4000-8000-00000000FFFF")
	require.True(t, ok)
	assert.Equal(t, "0a1b2c3d-0000-4000-8000-00000000ffff", FormatUUID(id))
	_, ok = ParseUUID("default")
	assert.False(t, ok)
}
