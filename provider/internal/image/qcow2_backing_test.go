package image

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// overlayHead returns two clusters of 512 bytes, of which the first names a base at offset 400.
func overlayHead(base string) []byte {
	head := append(make([]byte, 512), strings.Repeat("data", 128)...)
	copy(head, "QFI\xfb")
	binary.BigEndian.PutUint64(head[8:], 400)
	binary.BigEndian.PutUint32(head[16:], uint32(len(base)))
	binary.BigEndian.PutUint32(head[20:], 9)
	copy(head[400:], base)
	return head
}

func TestSetBackingFileChangesOnlyThePath(t *testing.T) {
	for _, base := range []string{"/b", "/" + strings.Repeat("x", 111)} {
		head := overlayHead("/old/base.qcow2")
		require.NoError(t, SetBackingFile(head, base))
		assert.Equal(t, overlayHead(base), head)
	}
	require.ErrorContains(t, SetBackingFile(overlayHead("/old"), "/"+strings.Repeat("x", 112)), "too long")
	require.ErrorContains(t, SetBackingFile(make([]byte, 512), "/b"), "not a qcow2 file")
	whole := overlayHead("")
	clear(whole[8:16])
	require.ErrorContains(t, SetBackingFile(whole, "/b"), "names no base")
}
