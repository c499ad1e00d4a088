package transport

import (
	"net"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestUnixTransportTakesTheFirstSocketThatListens(t *testing.T) {
	dir := t.TempDir()
	sockets := []string{filepath.Join(dir, "a"), filepath.Join(dir, "b")}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", sockets[1])
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })

	conn, err := unixTransport{sockets: sockets}.dial(t.Context())
	require.NoError(t, err)
	assert.Equal(t, sockets[1], conn.RemoteAddr().String())
	assert.NoError(t, conn.Close())
}
