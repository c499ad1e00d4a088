package host_test

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/image"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// BenchmarkUpload compares with virsh on an image that has no zeros to skip.
func BenchmarkUpload(b *testing.B) {
	const size = 2 << 30
	l, pool := lab.Require(b), lab.UniqueName("bench")
	file, err := os.Create(filepath.Join(b.TempDir(), "image"))
	require.NoError(b, err)
	_, err = io.CopyN(file, rand.Reader, size)
	require.NoError(b, err)
	require.NoError(b, errors.Join(file.Sync(), file.Close()))
	l.Virsh(b, "pool-create-as", pool, "dir", "--target", lab.PoolPath(), "--build")
	defer l.Virsh(b, "pool-destroy", pool)
	h, err := host.New(host.Config{URI: l.URI})
	require.NoError(b, err)
	defer h.Close()

	// The two take turns, so that other load on the machine meets both.
	seconds := map[string]float64{}
	measure := func(unit string, upload func()) {
		l.Virsh(b, "vol-create-as", pool, "disk", "0")
		start := time.Now()
		upload()
		seconds[unit] += time.Since(start).Seconds()
		l.Virsh(b, "vol-delete", "disk", pool)
	}
	for b.Loop() {
		measure("virsh-s/op", func() { l.Virsh(b, "vol-upload", "disk", file.Name(), pool) })
		measure("provider-s/op", func() {
			volume, err := h.PoolVolume(b.Context(), pool, "disk")
			require.NoError(b, err)
			source, err := image.Open(b.Context(), file.Name(), image.Checksum{})
			require.NoError(b, err)
			defer source.Close()
			require.NoError(b, h.UploadVolume(b.Context(), volume, source))
		})
	}
	for unit, total := range seconds {
		b.ReportMetric(total/float64(b.N), unit)
	}
}
