package resources

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/journal"
)

// work is what a creation is about to make. One field is set. It is stored in the journal as JSON, where anyone who can
// list libvirt's secret objects can read it, so it holds names and IDs and never content.
type work struct {
	Domain       *domainWork     `json:"domain,omitempty"`
	Network      *networkWork    `json:"network,omitempty"`
	Filter       *filterWork     `json:"filter,omitempty"`
	Pool         *poolWork       `json:"pool,omitempty"`
	Volume       *volumeWork     `json:"volume,omitempty"`
	Secret       *secretWork     `json:"secret,omitempty"`
	Snapshot     *snapshotWork   `json:"snapshot,omitempty"`
	Attachment   *attachmentWork `json:"attachment,omitempty"`
	Entries      *entriesWork    `json:"entries,omitempty"`
	BalancerPart *partWork       `json:"balancerPart,omitempty"`
}

// undoable is one kind of work.
type undoable interface {
	// makes reports whether the resource with this ID is what the work made.
	makes(id string) bool
	// undo removes whatever part of the work was done, which may be none, and nothing else.
	undo(ctx context.Context, during period) error
}

// kind returns the field that is set, or nil.
func (w work) kind() undoable {
	for _, value := range reflect.ValueOf(w).Fields() {
		if !value.IsNil() {
			return value.Interface().(undoable)
		}
	}
	return nil
}

// period is when a creation was at work, by the clock of the machine that ran it.
type period struct{ from, to time.Time }

func (p period) includes(hostTime time.Time) bool {
	return hostTime.After(p.from.Add(-journal.ClockSlack)) && hostTime.Before(p.to.Add(journal.ClockSlack))
}

// creation is one call of a resource's Create, or of an Update that makes something which bears no mark of its owner.
type creation struct {
	entry *journal.Entry
	work  undoable
	// unnoted is set when the daemon refuses to keep the journal.
	unnoted bool
}

type creationKey struct{}

func beginCreation(ctx context.Context, urn string) (context.Context, *creation) {
	c := &creation{entry: configOf(ctx).journal.Begin(urn)}
	return context.WithValue(ctx, creationKey{}, c), c
}

// intend is called by a Create before it makes anything. From then on it need not clean up: the work is undone if it
// returns an error that is not Partial, and by the next run if it never returns. Outside a creation, intend does nothing.
func intend(ctx context.Context, w work) error {
	c, creating := ctx.Value(creationKey{}).(*creation)
	if !creating {
		return nil
	}
	c.work = w.kind()
	err := c.entry.Write(ctx, w)
	if c.unnoted = host.IsRefusal(err); c.unnoted {
		configOf(ctx).warnOfNoJournal.Do(func() {
			infer.GetLogger(ctx).Warningf("if this update is interrupted, the next one cannot clean up after it, because "+
				"libvirt keeps no notes for it (%v); allow this user to define secret objects, or start virtsecretd", err)
		})
		return nil
	}
	return err
}

// retract says that nothing was made after all, so whatever matches the work is someone else's.
func retract(ctx context.Context) {
	if c, creating := ctx.Value(creationKey{}).(*creation); creating {
		c.work = nil
	}
}

// end takes Create's error, and returns the one for the engine.
func (c *creation) end(ctx context.Context, failure error) error {
	cleanup, cancel := cleanupContext(ctx)
	defer cancel()
	if failure == nil || infer.IsPartial(failure) {
		if err := c.entry.Erase(cleanup); err != nil && !c.unnoted {
			// The object is recorded either way. This has the engine call Update, which erases the entry.
			return infer.Partial(errors.Join(failure, fmt.Errorf("mark the resource as finished: %w", err)))
		}
		return failure
	}
	if c.work != nil {
		if err := c.work.undo(cleanup, period{c.entry.Started(), time.Now()}); err != nil {
			return c.notUndone(failure, err)
		}
		if host.IsConnection(failure) || ctx.Err() != nil {
			return failure // The daemon may yet finish a call that was cut off, so the next run looks again.
		}
	}
	_ = c.entry.Erase(cleanup) // The next run would find nothing to undo.
	return failure
}

func (c *creation) notUndone(failure, undoErr error) error {
	switch {
	case c.unnoted:
		return fmt.Errorf("%w; what was made so far could not be removed, so remove it with virsh: %w", failure, undoErr)
	case host.IsConnection(undoErr):
		return fmt.Errorf("%w; the next update removes what was made so far", failure)
	default:
		return fmt.Errorf("%w; the next update removes what was made so far, which failed now: %w", failure, undoErr)
	}
}
