package journal

import (
	"context"
	"os"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/gofrs/flock"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

const (
	// silence is how long a writer on another machine must go without a beat to count as dead.
	silence = 5 * beatInterval
	// ClockSlack is how far the clocks of two machines are trusted to agree.
	ClockSlack = 10 * time.Minute
)

// Found is an entry that another process wrote. That process may still be at work: two stacks in different
// organizations or backends can have the same names.
type Found struct {
	Note

	journal *Journal
	id      libvirt.UUID
	seenAt  time.Time
	settled bool // guarded by the host's lock of the entry
}

// Settle calls finish and erases the entry, unless its writer is still at work or has finished by itself.
// status is told of any wait.
func (f *Found) Settle(ctx context.Context, status func(string), finish func(context.Context, Note) error) error {
	unlock, err := f.journal.host.Lock(ctx, "journal entry "+host.FormatUUID(f.id))
	if err != nil {
		return err
	}
	defer unlock()
	if f.settled {
		return nil
	}
	note, abandoned, err := f.awaitVerdict(ctx, status)
	if err == nil && abandoned {
		if err = finish(ctx, note); err == nil {
			err = f.journal.erase(ctx, f.id)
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

func (f *Found) awaitVerdict(ctx context.Context, status func(string)) (_ Note, abandoned bool, _ error) {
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

// look tries the lock before it reads the note, because a writer that finishes erases the note before it lets go.
func (f *Found) look(ctx context.Context) (waiter.Observation[Note], error) {
	state := f.stateByLock()
	note, exists, err := f.journal.read(ctx, f.id)
	switch {
	case !exists || state == writerUnknown && !note.Beat.Equal(f.Beat):
		state = writerAlive
	case state == writerUnknown && time.Since(f.seenAt) > silence:
		state = writerDead
	}
	return waiter.Observation[Note]{Value: note, State: state}, err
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
