package journal

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/gofrs/flock"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

// heartbeatTimeout is how long a writer on another machine must go without a beat to count as dead.
const heartbeatTimeout = 5 * heartbeatInterval

// Found is an entry that another process wrote. That process may still be at work: two stacks in different
// organizations or backends can have the same names.
type Found struct {
	Note

	journal *Journal
	seenAt  time.Time
	mu      concurrent.Mutex // guards settled
	settled bool
}

// ErrAdopted is what a Settle's finish returns after Entry.Adopt, so that the entry is not erased.
var ErrAdopted = errors.New("the journal entry is a new creation's now")

// Settle calls finish and erases the entry, unless its writer is still at work or has finished by itself.
// status is told of any wait.
func (f *Found) Settle(ctx context.Context, status func(string), finish func(context.Context, Note) error) error {
	unlock, err := f.mu.Lock(ctx, "journal entry "+host.FormatUUID(f.id))
	if err != nil {
		return err
	}
	defer unlock()
	if f.settled {
		return nil
	}
	note, abandoned, err := f.awaitWriterState(ctx, status)
	if err == nil && abandoned {
		switch err = finish(ctx, note); {
		case err == nil:
			err = f.journal.erase(ctx, f.id)
		case errors.Is(err, ErrAdopted):
			err = nil
		}
	}
	f.settled = err == nil
	return err
}

const (
	writerUnknown = "silent"
	writerDead    = "dead"
	writerAlive   = "at work, or done"
)

// awaitWriterState waits until the writer shows itself to be alive or dead, and returns its latest note.
func (f *Found) awaitWriterState(ctx context.Context, status func(string)) (_ Note, abandoned bool, _ error) {
	var last waiter.Observation[Note]
	_, err := waiter.Wait(ctx, waiter.Spec[Note]{
		What:    "a sign of life from the run that began to create " + f.URN,
		Pending: []string{writerUnknown}, Target: []string{writerDead, writerAlive}, Status: status,
		Look: func(ctx context.Context) (_ waiter.Observation[Note], err error) {
			last, err = f.look(ctx)
			return last, err
		},
	})
	return last.Value, last.State == writerDead, err
}

// look observes the writer. It tries the lock before it reads the note, because a writer that finishes erases the note
// before it lets go.
func (f *Found) look(ctx context.Context) (waiter.Observation[Note], error) {
	signs := writerSigns{byLock: f.stateByLock()}
	note, exists, err := f.journal.read(ctx, f.id)
	signs.finishedBefore, signs.finishedNow = f.Finished(), note.Finished()
	signs.noteExists, signs.newHeartbeat, signs.watchedFor = exists, !note.Beat.Equal(f.Beat), time.Since(f.seenAt)
	return waiter.Observation[Note]{Value: note, State: signs.state()}, err
}

// writerSigns is what one look shows of the process that wrote an entry.
type writerSigns struct {
	byLock     string // what its lock file says, which is writerUnknown for a writer on another machine
	noteExists bool
	// finishedBefore and finishedNow say whether the work was finished when the entry was first seen, and is now.
	finishedBefore, finishedNow bool
	newHeartbeat                bool // since the entry was first seen
	watchedFor                  time.Duration
}

// state decides whether the writer is dead. It never compares the times in the note with this machine's clock, which
// may be far from the writer's.
func (s writerSigns) state() string {
	switch {
	case !s.noteExists, s.finishedNow && !s.finishedBefore:
		return writerAlive
	case s.finishedNow:
		return writerDead // It writes no more, whether or not its process lives.
	case s.byLock != writerUnknown:
		return s.byLock
	case s.newHeartbeat:
		return writerAlive
	case s.watchedFor > heartbeatTimeout:
		return writerDead
	default:
		return writerUnknown
	}
}

func (f *Found) stateByLock() string {
	lock := flock.New(f.journal.lockFile(f.id), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	switch free, err := lock.TryRLock(); {
	case err != nil:
		return writerUnknown
	case free:
		return writerDead
	default:
		return writerAlive
	}
}
