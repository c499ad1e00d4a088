package image

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// madeByQEMU runs a script that makes the image "disk" with QEMU's tools, and returns the image's path.
func madeByQEMU(t *testing.T, script string) string {
	t.Helper()
	if _, err := exec.LookPath("qemu-io"); err != nil {
		t.Skip("QEMU's tools are not installed")
	}
	const prelude = `make() { qemu-img create -f qcow2 -o "$1" disk "$2"; }; fill() { qemu-io -t unsafe -c "write $1 0 $2" disk; }; `
	command := exec.CommandContext(t.Context(), "sh", "-ec", prelude+script)
	command.Dir = t.TempDir()
	output, err := command.CombinedOutput()
	require.NoError(t, err, string(output))
	return filepath.Join(command.Dir, "disk")
}

func unpackedLength(t *testing.T, path string, size uint64) (int64, error) {
	t.Helper()
	img, err := Open(t.Context(), path, spec.Digest{})
	require.NoError(t, err)
	defer img.Close()
	img.AllowSize(size)
	return io.Copy(io.Discard, img)
}

func TestQCOW2ImagesLongerThanTheirDiskAreAccepted(t *testing.T) {
	for name, script := range map[string]string{
		"smallest clusters":  `make preallocation=falloc,cluster_size=512,refcount_bits=64 16M`,
		"largest clusters":   `make preallocation=falloc,cluster_size=2M,extended_l2=on 1M`,
		"snapshots":          `make compat=0.10 8M; for s in a b c d; do fill "" 8M; qemu-img snapshot -c $s disk; done`,
		"a deleted snapshot": `make compat=1.1 16M; fill "" 16M; qemu-img snapshot -c a disk; fill "" 16M; qemu-img snapshot -d a disk`,
		"a VM's memory":      `make compat=1.1 1M; fill -b 24M; qemu-img snapshot -c a disk`,
		"bitmaps":            `make cluster_size=2M 1M; for b in 1 2 3 4 5 6 7 8 9; do qemu-img bitmap --add disk $b; done; fill "" 1M`,
	} {
		_, err := unpackedLength(t, madeByQEMU(t, script), 0)
		assert.NoError(t, err, name)
	}
}

func TestQCOW2WithALongTailIsRefused(t *testing.T) {
	const length = 64 << 20
	content, err := os.ReadFile(madeByQEMU(t, `make compat=1.1 8M`))
	require.NoError(t, err)
	content = append(content, bytes.Repeat([]byte{1}, length-len(content))...)
	packer, err := zstd.NewWriter(nil)
	require.NoError(t, err)
	compressed := saved(t, packer.EncodeAll(content, nil))

	read, err := unpackedLength(t, compressed, 0)
	require.ErrorContains(t, err, "longer than the 25 MiB that its qcow2 header allows")
	assert.Less(t, read, int64(26<<20))

	read, err = unpackedLength(t, saved(t, content), 0)
	require.ErrorContains(t, err, "its qcow2 header allows")
	assert.Zero(t, read, "the length was known in advance")

	_, err = unpackedLength(t, compressed, length)
	assert.NoError(t, err, "a size that holds the file allows it")
}
