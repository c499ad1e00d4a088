package journal

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/gofrs/flock"
)

const beatInterval = 3 * time.Second

// Entry is this process's note of one creation. Whoever writes to it must call Erase or Abandon.
type Entry struct {
	journal *Journal
	id      libvirt.UUID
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
		e.beat = time.AfterFunc(beatInterval, func() { e.refresh(ctx) })
	}
	return e.journal.write(ctx, e.id, e.note)
}

// holdLock may fail: without the file, other runs go by the beats, as they do on other machines.
func (e *Entry) holdLock() {
	_ = os.MkdirAll(e.journal.lockDir, 0o700)
	e.lock = flock.New(e.journal.lockFile(e.id))
	if locked, _ := e.lock.TryLock(); !locked {
		_ = os.Remove(e.lock.Path())
	}
}

func (e *Entry) refresh(ctx context.Context) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.stopped {
		_ = e.journal.write(ctx, e.id, e.note) // The work itself meets any lasting failure.
		e.beat.Reset(beatInterval)
	}
}

// Started is when the creation began.
func (e *Entry) Started() time.Time { return e.note.Started }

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

func (e *Entry) stop() (written bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.stopped = true
	if e.beat != nil {
		e.beat.Stop()
	}
	return e.beat != nil
}
