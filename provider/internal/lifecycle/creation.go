package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/journal"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/note"
)

// Creation is one call of a resource's Create, or of an Update that makes something which bears no mark of its owner.
type Creation struct {
	host  *host.Host
	urn   string
	entry *journal.Entry
	work  Work
	// adopted is set when the creation goes on with the object of an interrupted one.
	adopted bool
	// tookOver is set when the object was the resource's already.
	tookOver bool
	// redone is the ID of an interrupted creation's finished object, which this one has removed to make it afresh.
	redone string
	// journalUnavailable is set when the daemon refuses to keep the journal.
	journalUnavailable bool
}

type creationKey struct{}

// CreationFrom returns the creation that a resource's Create was called for. Only that method may call it.
func CreationFrom(ctx context.Context) *Creation {
	creation, ok := ctx.Value(creationKey{}).(*Creation)
	if !ok {
		panic("lifecycle: CreationFrom was called outside a served Create")
	}
	return creation
}

func beginCreation(h *fleet.Host, urn string) *Creation {
	return &Creation{host: h.Host, urn: urn, entry: h.Journal.Begin(urn)}
}

// RunCreation runs create with a journal entry, for an Update that makes something. It first undoes what earlier runs left
// of that, and returns the error for the engine.
func RunCreation(ctx context.Context, h *fleet.Host, registry Registry, urn string, create func(*Creation) error) error {
	creation := beginCreation(h, urn)
	defer creation.entry.Abandon() // after a panic
	unfinished := func(entry journal.Note, _ Work) bool { return entry.URN == urn && !entry.Finished() }
	left := leftovers{host: h, registry: registry}
	if err := left.settle(ctx, urn, unfinished, left.undo); err != nil {
		return err
	}
	var eraseErr error
	err := creation.end(ctx, create(creation), func(ctx context.Context) error {
		eraseErr = creation.entry.Erase(ctx)
		return nil
	})
	if eraseErr != nil && !creation.journalUnavailable {
		// The resource is in the state either way. This has the engine record what was added, and call Update again.
		return infer.Partial(errors.Join(err, fmt.Errorf("mark the update as finished: %w", eraseErr)))
	}
	return err
}

// Host is the host that the resource is being created on.
func (c *Creation) Host() *host.Host { return c.host }

// RecordIntent writes the work to the journal, in place of any earlier one. Create calls it before it makes anything,
// and from then on need not clean up: the work is undone if Create returns an error that is not Partial, and by the next
// run if it never returns.
func (c *Creation) RecordIntent(ctx context.Context, work Work) error {
	c.work = work
	err := c.entry.Write(ctx, StoredForm(work))
	c.journalUnavailable = host.IsRefusal(err)
	if !c.journalUnavailable {
		return err
	}
	note.WarnOfRefusal(ctx, c.host, err)
	return nil
}

// CancelIntent says that nothing was made after all, so whatever matches the work is someone else's.
func (c *Creation) CancelIntent() { c.work = nil }

// TakeOver says that the object exists as this resource's already, as it does under --replace. The engine will then
// delete the old state, and that must not delete the object.
func (c *Creation) TakeOver() { c.tookOver = true }

// takesOver reports whether an earlier state of the resource may have the same ID as the new one.
func (c *Creation) takesOver(id string) bool { return c.tookOver || c.adopted || c.redone == id }

// adopt offers a leftover to the resource. If that takes it, the creation's own entry takes the place of the leftover's.
func (c *Creation) adopt(ctx context.Context, left journal.Note, work Work, adopt adoptFunc) error {
	found, err := adopt(Leftover{Work: work, Finished: left.Finished()})
	if !found || (err != nil && !infer.IsPartial(err)) {
		return err
	}
	cleanup, cancel := CleanupContext(ctx)
	defer cancel()
	c.adopted = true // even if the write fails, since the entry is the only proof of whose the object is
	return cmp.Or(c.entry.Adopt(cleanup, left), err)
}

// end closes the journal's entry of a creation that has made its object, and undoes the work of one that has failed.
// It returns the error for the engine.
func (c *Creation) end(ctx context.Context, failure error, closeEntry func(context.Context) error) error {
	cleanup, cancel := CleanupContext(ctx)
	defer cancel()
	if failure == nil || infer.IsPartial(failure) {
		if err := closeEntry(cleanup); err != nil && !c.journalUnavailable {
			// This is not Partial, because the engine must never record an object whose entry allows an undo.
			return fmt.Errorf("mark the resource as finished: %w; the next update makes it again or goes on with it", err)
		}
		return failure
	}
	if c.adopted {
		return failure // The entry stays, so that the next run adopts the object in its turn.
	}
	if c.work != nil {
		if err := c.work.Undo(cleanup, c.host); err != nil {
			return c.explainFailedUndo(failure, err)
		}
		if host.IsConnection(failure) || ctx.Err() != nil {
			return failure // The daemon may yet finish a call that was cut off, so the next run looks again.
		}
	}
	_ = c.entry.Erase(cleanup) // The next run would find nothing to undo.
	return failure
}

func (c *Creation) explainFailedUndo(failure, undoErr error) error {
	switch {
	case c.journalUnavailable:
		return fmt.Errorf("%w; what was made so far could not be removed, so remove it with virsh: %w", failure, undoErr)
	case host.IsConnection(undoErr):
		return fmt.Errorf("%w; the next update removes what was made so far", failure)
	default:
		return fmt.Errorf("%w; the next update removes what was made so far, which failed now: %w", failure, undoErr)
	}
}
