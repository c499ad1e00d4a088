package journal

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
)

const heartbeatInterval = 3 * time.Second

// Entry is this process's note of one creation. Whoever writes to it must call Finish, Erase or Abandon.
type Entry struct {
	journal *Journal
	id      host.UUID
	lock    *flock.Flock

	mu      sync.Mutex // held while writing, so that no beat brings back an erased entry
	note    Note
	beat    *time.Timer
	stopped bool
}

// Write records the work, in place of any earlier one, and keeps showing other runs that it is in progress.
func (e *Entry) Write(ctx context.Context, work any) (err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.note.Work, err = json.Marshal(work); err != nil {
		return fmt.Errorf("encode a journal entry: %w", err)
	}
	if e.beat == nil {
		e.holdLock()
		e.beat = time.AfterFunc(heartbeatInterval, func() { e.heartbeat(ctx) })
	}
	return e.journal.write(ctx, e.id, e.note)
}

// Adopt writes over the entry of an earlier creation, with that one's work marked as finished. It takes one call, because
// of two entries for one object a later run might adopt one and undo the other. Call it in place of Write.
func (e *Entry) Adopt(ctx context.Context, earlier Note) error {
	e.mu.Lock()
	e.id, e.note = earlier.id, e.note.asFinished()
	e.mu.Unlock()
	return e.Write(ctx, earlier.Work)
}

// holdLock locks a file that shows runs on this machine that the writer is alive. It may fail: without the file, they
// go by the heartbeats, as runs on other machines do.
func (e *Entry) holdLock() {
	_ = os.MkdirAll(e.journal.lockDir, 0o700)
	e.lock = flock.New(e.journal.lockFile(e.id))
	if locked, _ := e.lock.TryLock(); !locked {
		_ = os.Remove(e.lock.Path())
	}
}

// heartbeat writes the note again with the present time, and schedules the next.
func (e *Entry) heartbeat(ctx context.Context) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.stopped {
		_ = e.journal.write(ctx, e.id, e.note) // The work itself meets any lasting failure.
		e.beat.Reset(heartbeatInterval)
	}
}

// SetInputs notes the canonical inputs of the creation, for Repeats. Without a provider ID to key their hash it does
// nothing. Call it before Write.
func (e *Entry) SetInputs(inputs []byte) {
	if e.journal.run.ProviderID != "" {
		e.note.Request = e.journal.keyedHash(inputs)
	}
}

// Finish marks the work as finished. The entry stays until the run ends, because until then the engine may be killed
// before it has recorded the object. It is erased at once if the engine will not report that end.
func (e *Entry) Finish(ctx context.Context) error {
	if !e.stop() {
		return nil
	}
	j, note := e.journal, e.note.asFinished()
	err := retryIfDisconnected(func() error { return j.write(ctx, e.id, note) })
	_ = e.lock.Close()
	if err != nil {
		return err
	}
	_ = os.Remove(e.lock.Path())
	if !j.run.ReportsEnd {
		_ = j.erase(ctx, e.id) // If it stays, it is as harmless as that of a killed run.
		return nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.finished = append(j.finished, e.id)
	return nil
}

// Erase removes the entry, because the work is recorded elsewhere or undone. If that fails, the entry is abandoned.
func (e *Entry) Erase(ctx context.Context) error {
	if !e.stop() {
		return nil
	}
	err := e.journal.erase(ctx, e.id)
	_ = e.lock.Close()
	if err == nil {
		_ = os.Remove(e.lock.Path()) // Windows keeps a file for as long as it is open.
	}
	return err
}

// Abandon leaves the entry to the next run.
func (e *Entry) Abandon() {
	if e.stop() {
		_ = e.lock.Close()
	}
}

// stop ends the heartbeats, and reports whether the entry was ever written.
func (e *Entry) stop() (written bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.stopped = true
	if e.beat != nil {
		e.beat.Stop()
	}
	return e.beat != nil
}
