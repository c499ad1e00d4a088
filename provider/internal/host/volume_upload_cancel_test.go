package host

import (
	"bytes"
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// Only a modern lab has the libvirt that hangs when a connection closes under its stream.
func TestTheDaemonAnswersAfterCancelledUploads(t *testing.T) {
	l := lab.Start(t)
	l.Virsh(t, "pool-create-as pool dir --target /var/lib/libvirt/images; vol-create-as pool disk 8M")
	h := openHost(t, l.URI)
	volume, err := h.PoolVolume(t.Context(), "pool", "disk")
	require.NoError(t, err)

	content := bytes.Repeat([]byte{1}, 8<<20)
	var uploads sync.WaitGroup
	for seed := range uint64(4) {
		uploads.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 100 {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.Int64N(int64(60*time.Millisecond))))
				_ = volume.Upload(ctx, bytes.NewReader(content)) // It may end before its time does.
				cancel()
			}
		})
	}
	uploads.Wait()

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	_, err = h.Networks(ctx)
	require.NoError(t, err)
}
