package host

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"testing"
	"testing/iotest"

	"github.com/digitalocean/go-libvirt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// writeExtents does to a file in memory what libvirt does with the uploads.
func writeExtents(t *testing.T, content []byte, sparse bool) (file []byte, sent int) {
	t.Helper()
	for extents := newExtentReader(t.Context(), iotest.HalfReader(bytes.NewReader(content)), sparse); extents.next(); {
		written := bytes.NewBuffer(append(file, make([]byte, int(extents.offset)-len(file))...))
		n, err := written.ReadFrom(extents)
		require.NoError(t, err)
		file, sent = written.Bytes(), sent+int(n)
	}
	return file, sent
}

func TestExtentsRebuildTheContent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 20 {
		content := make([]byte, (1+random.IntN(14))*uploadChunk+random.IntN(3)-1)
		for range random.IntN(4) {
			content[random.IntN(len(content))] = 1
		}
		file, _ := writeExtents(t, content, true)
		require.True(t, bytes.Equal(content, file), "round %d", round)
	}
}

func TestOnlyNewFilesGetHoles(t *testing.T) {
	content := make([]byte, 12*uploadChunk)
	content[6*uploadChunk] = 1
	_, sent := writeExtents(t, content, readsAsZeros(libvirt.StorageVolFile, 200<<10))
	assert.Equal(t, 2*uploadChunk+1, sent, "the first chunk, the one with data, and the last byte")
	_, sent = writeExtents(t, content, readsAsZeros(libvirt.StorageVolBlock, 0))
	assert.Len(t, content, sent)
	assert.False(t, readsAsZeros(libvirt.StorageVolFile, 2*uploadChunk))
}

func TestExtentsReportAFailedOrCancelledSource(t *testing.T) {
	source := io.MultiReader(bytes.NewReader(make([]byte, 6*uploadChunk)), iotest.ErrReader(io.ErrUnexpectedEOF))
	_, err := io.Copy(io.Discard, newExtentReader(t.Context(), source, true))
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = io.Copy(io.Discard, newExtentReader(ctx, bytes.NewReader([]byte{1}), true))
	require.ErrorIs(t, err, context.Canceled)
}
