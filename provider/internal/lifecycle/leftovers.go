package lifecycle

import (
	"cmp"
	"context"
	"errors"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/journal"
)

// leftovers are the journal's entries from earlier runs on one host, and the objects that they describe.
type leftovers struct {
	host     *fleet.Host
	registry Registry
}

// recovery is what a new creation of a resource does about an entry of an earlier one.
type recovery int

const (
	leave  recovery = iota // It may be in another stack's state.
	report                 // It may be in this stack's state, as the object that is being replaced.
	undo                   // No state has it.
	resume                 // It is the same creation: adopt the object if the resource can, and else make it afresh.
)

// recoveryOf decides what a creation does about an entry of the same resource. own says that the same provider resource
// wrote it, and repeats that it also had the same inputs.
func recoveryOf(finished, own, repeats bool) recovery {
	switch {
	case repeats:
		return resume
	case !finished:
		return undo
	case own:
		return report
	default:
		return leave
	}
}

// adoptFunc calls a resource's Adopt, and reports whether that found an object.
type adoptFunc func(Leftover) (adopted bool, err error)

// recoverResource adopts, removes or reports what interrupted creations of one resource left. adopt may be nil. The
// error is Partial if that of adopt is.
func (l leftovers) recoverResource(ctx context.Context, creation *Creation, inputs []byte, adopt adoptFunc) error {
	decide := func(note journal.Note) recovery {
		return recoveryOf(note.Finished(), l.host.Journal.IsOwn(note), l.host.Journal.Repeats(note, inputs))
	}
	chosen := func(note journal.Note, _ Work) bool { return note.URN == creation.urn && decide(note) != leave }
	var adoptErr error
	err := l.settle(ctx, creation.urn, chosen, func(ctx context.Context, note journal.Note) error {
		work := l.registry.Decode(note.Work)
		switch decision := decide(note); {
		case decision == report, creation.adopted && note.Finished():
			infer.GetLogger(ctx).Warningf("an interrupted update made the %s %s for this resource; it is left alone, so "+
				"unless this update replaces it, import it or remove it with virsh", work.Kind(), work.CreatedID())
			return nil
		case decision == resume && adopt != nil && !creation.adopted:
			adoptErr = creation.adopt(ctx, note, work, adopt)
			if creation.adopted {
				return journal.ErrAdopted
			}
			if adoptErr != nil {
				return errKeepEntry
			}
		}
		if note.Finished() {
			creation.redone = work.CreatedID()
		}
		return l.undo(ctx, note)
	})
	return cmp.Or(err, adoptErr)
}

// errKeepEntry has settle leave an entry for the next run, without a warning.
var errKeepEntry = errors.New("the entry stays")

// undoInStack removes what interrupted creations left in the stack of a URN, as far as it is certain that no state
// has it.
func (l leftovers) undoInStack(ctx context.Context, urn string) error {
	return l.settle(ctx, urn, func(note journal.Note, _ Work) bool { return note.Unrecorded() }, l.undo)
}

func (l leftovers) undo(ctx context.Context, note journal.Note) error {
	infer.GetLogger(ctx).InfoStatus("removing what an interrupted update left of " + note.URN)
	return l.registry.Decode(note.Work).Undo(ctx, l.host.Host)
}

// thawGuests undoes the interrupted work in the stack of a URN that may have left a guest frozen.
func (l leftovers) thawGuests(ctx context.Context, urn string) error {
	return l.settle(ctx, urn, func(note journal.Note, work Work) bool {
		freezer, freezes := work.(Freezer)
		return freezes && freezer.MayHaveFrozen() && note.Unrecorded()
	}, l.undo)
}

// keep erases the entry of an object that the engine has in its state after all, or has imported.
func (l leftovers) keep(ctx context.Context, urn, id string) error {
	describesIt := func(_ journal.Note, work Work) bool { return work.CreatedID() == id }
	return l.settle(ctx, urn, describesIt, func(context.Context, journal.Note) error { return nil })
}

// settle calls finish for each chosen entry of the stack whose writer is dead, and erases the entry. It passes over
// kinds of work that only a later release knows. A leftover that cannot be removed is no reason to fail another
// operation, so that is a warning, and its entry stays for the next try.
func (l leftovers) settle(
	ctx context.Context, urn string, chosen func(journal.Note, Work) bool, finish func(context.Context, journal.Note) error,
) error {
	entries, err := l.host.Journal.InStack(ctx, urn)
	if err != nil {
		return err
	}
	logger := infer.GetLogger(ctx)
	for _, entry := range entries {
		if work := l.registry.Decode(entry.Work); work == nil || !chosen(entry.Note, work) {
			continue
		}
		err := entry.Settle(ctx, logger.InfoStatus, finish)
		if errors.Is(err, errKeepEntry) {
			return nil
		}
		if host.IsConnection(err) || ctx.Err() != nil {
			return err
		}
		if err != nil {
			logger.Warningf("what an interrupted update left of %s could not be removed yet: %v", entry.URN, err)
		}
	}
	return nil
}
