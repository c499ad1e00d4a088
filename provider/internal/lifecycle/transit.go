package lifecycle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/note"
)

// This file records a move to another host on the host that it starts from. Unlike a journal entry, the record is found by
// the objects that move, from any stack, and nothing acts on those until the move is finished or undone.

// transitNotes are by a UUID, which also names the lock that the mover holds.
var transitNotes = note.Kind[transitNote]{
	Name: "transit", Purpose: "pulumi-libvirt-native is moving this to another host; if it was interrupted, the next update goes on",
}

type transitNote struct {
	// Subjects are the IDs of what moves.
	Subjects []string        `json:"subjects"`
	Work     json.RawMessage `json:"work"`
}

// TransitWork is a move. Its Undo gets the source, and leaves everything on one of the two hosts, whichever that is.
type TransitWork interface {
	Work
	// Subjects lists the IDs of what moves.
	Subjects() []string
	// Forgotten is called once the record is erased.
	Forgotten(context.Context) error
}

// ErrUnsettled is what a TransitWork's Undo returns if only a later run can tell which host has the objects.
var ErrUnsettled = errors.New("the next update finds out whether it has arrived")

// Transit is one move that this process carries out.
type Transit struct {
	source   *host.Host
	id       host.UUID
	work     TransitWork
	recorded bool
}

// RunTransit calls move, which must call Record before each step that would need undoing. Then it has the work settle,
// which finishes a move that has arrived, and undoes any other.
func RunTransit(ctx context.Context, source *host.Host, work TransitWork, move func(*Transit) error) error {
	t := &Transit{source: source, id: host.UUID(uuid.New()), work: work}
	unlock, err := source.LockMove(ctx, t.id)
	if err != nil {
		return err
	}
	defer unlock()
	failure := move(t)
	if !t.recorded {
		return failure
	}
	// Settling outlasts Ctrl-C, since a guest may be paused until it is done.
	settling, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	err = t.settle(settling, failure != nil && (host.IsConnection(failure) || ctx.Err() != nil))
	switch {
	case err == nil:
		return failure
	case failure == nil:
		return fmt.Errorf("%w; the next update finishes the move", err)
	default:
		return fmt.Errorf("%w; the next update finishes or undoes the move, which this one could not: %w", failure, err)
	}
}

const (
	settleTimeout = 10 * time.Minute
	// outageLimit is how long a move waits for a host that has stopped answering.
	outageLimit = 20 * time.Second
)

// untilReached repeats a step that is safe to repeat for as long as it meets a short outage.
func untilReached(ctx context.Context, step func() error) error {
	for since := time.Now(); ; time.Sleep(250 * time.Millisecond) {
		if err := step(); !host.IsConnection(err) || ctx.Err() != nil || time.Since(since) > outageLimit {
			return err
		}
	}
}

// Record writes the work as it is now.
func (t *Transit) Record(ctx context.Context) error {
	work, err := json.Marshal(StoredForm(t.work))
	if err != nil {
		return fmt.Errorf("encode the record of a move: %w", err)
	}
	t.recorded = true
	return transitNotes.MustPut(ctx, t.source, host.FormatUUID(t.id), transitNote{Subjects: t.work.Subjects(), Work: work})
}

type transitKey struct{}

// RecordTransit is Record for the Undo of a TransitWork.
func RecordTransit(ctx context.Context) error { return ctx.Value(transitKey{}).(*Transit).Record(ctx) }

// settle runs the work's Undo, and erases the record. It waits for a daemon that is restarting. After a call that was cut
// off, and so may yet be carried out, the record stays for the next run to look again.
func (t *Transit) settle(ctx context.Context, cutOff bool) error {
	ctx = context.WithValue(ctx, transitKey{}, t)
	if err := untilReached(ctx, func() error { return t.work.Undo(ctx, t.source) }); err != nil || cutOff {
		return err
	}
	return untilReached(ctx, func() error {
		if err := transitNotes.Delete(ctx, t.source, host.FormatUUID(t.id)); err != nil {
			return err
		}
		return t.work.Forgotten(ctx)
	})
}

// transitsOf lists the keys of a host's records that have a subject.
func transitsOf(ctx context.Context, h *host.Host, subject string) (keys []string, _ error) {
	all, err := transitNotes.List(ctx, h)
	for key, noted := range all {
		if slices.Contains(noted.Subjects, subject) {
			keys = append(keys, key)
		}
	}
	return keys, err
}

type registryKey struct{}

func withRegistry(ctx context.Context, registry Registry) context.Context {
	return context.WithValue(ctx, registryKey{}, registry)
}

// SettleTransits ends the moves of a subject that a host has on record. It waits for a mover that is still at work.
func SettleTransits(ctx context.Context, source *fleet.Host, subject string) error {
	keys, err := transitsOf(ctx, source.Host, subject)
	for _, key := range keys {
		if err := settleTransit(ctx, source.Host, key); err != nil {
			return fmt.Errorf("finish or undo an interrupted move from %s: %w", source, err)
		}
	}
	return err
}

func settleTransit(ctx context.Context, source *host.Host, key string) error {
	id, _ := host.ParseUUID(key)
	unlock, err := source.LockMove(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	noted, exists, err := transitNotes.Get(ctx, source, key)
	if !exists {
		return err
	}
	registry, _ := ctx.Value(registryKey{}).(Registry)
	work, known := registry.Decode(noted.Work).(TransitWork)
	if !known {
		return errors.New("a newer release of the provider began it; upgrade this one")
	}
	infer.GetLogger(ctx).InfoStatus("finishing or undoing an interrupted move")
	err = (&Transit{source: source, id: id, work: work}).settle(ctx, false)
	if err != nil && !host.IsConnection(err) {
		return fmt.Errorf("%w (once all is in order by hand, forget the move with `virsh secret-undefine %s`)",
			err, host.FormatUUID(transitNotes.UUID(key)))
	}
	return err
}
