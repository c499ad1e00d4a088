package storage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/time/rate"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/image"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

// stream copies a volume's bytes by way of this process. Unlike libvirt's own copy, it takes no notice of what they look like,
// and two hosts need not reach each other.
type stream struct {
	from *poolVolume
	// backing is the path to put in a qcow2 overlay's header, or empty.
	backing string
	// bandwidth is the most bytes a second, or zero.
	bandwidth uint64
}

// into fills a volume that has just been created.
func (s stream) into(ctx context.Context, to host.Volume) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	download := s.from.handle.Open(ctx)
	defer download.Close()
	var content io.Reader = download
	if s.backing != "" {
		head := make([]byte, min(s.from.Length, image.LargestQCOW2Cluster))
		if _, err := io.ReadFull(download, head); err != nil {
			return fmt.Errorf("read the header of volume %q: %w", s.from.Name, err)
		}
		if err := image.SetBackingFile(head, s.backing); err != nil {
			return err
		}
		content = io.MultiReader(bytes.NewReader(head), download)
	}
	metered := &meter{source: content, total: s.from.Length, show: waiter.ShowProgress("the copy", infer.GetLogger(ctx).InfoStatus)}
	if s.bandwidth > 0 {
		limiter := rate.NewLimiter(rate.Limit(s.bandwidth), meterPortion)
		metered.pace = func(n int) error { return limiter.WaitN(ctx, n) }
	}
	return to.Upload(ctx, metered)
}

const meterPortion = 1 << 20

// meter counts what is read, and fails if that does not end at the total.
type meter struct {
	source      io.Reader
	done, total uint64
	show        func(waiter.Progress)
	// pace may be nil.
	pace func(bytes int) error
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.source.Read(p[:min(len(p), meterPortion)])
	m.done += uint64(n)
	m.show(waiter.Progress{Done: m.done, Total: m.total})
	if errors.Is(err, io.EOF) && m.done != m.total {
		return n, fmt.Errorf("the volume has %d bytes, and %d were read; check that nothing writes to it, and update again", m.total, m.done)
	}
	if err == nil && m.pace != nil {
		err = m.pace(n)
	}
	return n, err
}
