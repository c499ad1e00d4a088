package storage

import (
	"context"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
)

// noteWhileCopying writes a copy's note while libvirt is still making it. A copy can take long, libvirt finishes it
// even if this process dies, and without the note nothing would prove it ours. stop reports whether the note may have
// been written.
func (r volumeRequest) noteWhileCopying(ctx context.Context, work *volumeWork) (stop func() bool) {
	const pause = 250 * time.Millisecond
	if r.original == nil || work.Key == "" {
		return func() bool { return false }
	}
	stopped, written := make(chan struct{}), make(chan bool, 1)
	go func() {
		for {
			select {
			case <-stopped:
				written <- false
				return
			case <-time.After(pause):
			}
			if work.isBeingCopied(ctx, r.pool.Host()) {
				_ = volumeNotes.Put(ctx, r.pool.Host(), work.Key, work.note()) // It is written again when the copy is done.
				written <- true
				return
			}
		}
	}()
	return func() bool {
		close(stopped)
		return <-written
	}
}

// isBeingCopied reports whether libvirt is filling a volume of the work's name that no other stack has noted. The copy
// may have had to wait for its turn, so the name alone does not show that.
func (w *volumeWork) isBeingCopied(ctx context.Context, h *host.Host) bool {
	handle, err := h.ListedVolume(ctx, w.Key)
	if err != nil {
		return false
	}
	if _, err := handle.ReadAt(ctx, 0, 1); !host.HasCode(err, host.CodeOperationInvalid) {
		return false
	}
	found, _, err := volumeNotes.Get(ctx, h, w.Key)
	return err == nil && found.Token == w.StaleToken
}
