package lifecycle

import (
	"bytes"
	"context"
	"crypto/sha256"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/note"
)

// This file records that a stack manages an object, so that a listing can tell it from those that were made by hand. What
// the provider creates bears a mark. Anything else that is in a state has an owner note. Neither allows a deletion.

// ownerNotes are by the resource's ID, and hold PROJECT/STACK.
var ownerNotes = note.Kind[string]{Name: "owner", Purpose: "pulumi-libvirt-native: this stack has imported the object"}

// Owners returns PROJECT/STACK by ID, for each of a host's objects that has an owner note.
func Owners(ctx context.Context, h *host.Host) (map[string]string, error) {
	return ownerNotes.List(ctx, h)
}

// Discoverable is a resource whose objects a listing shows.
type Discoverable[O any] interface {
	// BearsMark reports whether the object itself shows that the provider has created it.
	BearsMark(id string, state O) bool
}

// markAt is where the mark begins in a UUID.
const markAt = 11

// NewMarkedUUID returns a random UUID that ends in a checksum of the rest. It marks an object that has no metadata, and
// needs no call to write or to erase.
func NewMarkedUUID() string {
	id := host.UUID(uuid.New())
	copy(id[markAt:], markOf(id))
	return host.FormatUUID(id)
}

// IsMarkedUUID reports whether an ID came from NewMarkedUUID.
func IsMarkedUUID(text string) bool {
	id, isUUID := host.ParseUUID(text)
	return isUUID && bytes.Equal(id[markAt:], markOf(id))
}

// markOf returns the checksum that a marked UUID ends in.
func markOf(id host.UUID) []byte {
	sum := sha256.Sum256(append([]byte("pulumi-libvirt-native"), id[:markAt]...))
	return sum[:len(id)-markAt]
}

// withOwnerNote keeps the owner notes of a Discoverable resource.
type withOwnerNote[I, O any, P HasStamp[O]] struct {
	infer.CustomResource[I, O]
	resource Discoverable[O]
	// checker is the resource's own, or nil.
	checker infer.CustomCheck[I, O]
	// reads holds a readByID for each URN that this run has read without a state.
	reads *sync.Map
}

// readByID is the object that a Read without a state has found, for an import or a `get`.
type readByID struct {
	host *host.Host
	id   string
}

// Read writes the note of a refreshed object that has neither a mark nor a note, and erases that of one which is gone. For
// an import it leaves the writing to Check, because a resource's `get` sends the same request and takes nothing over.
func (r withOwnerNote[I, O, P]) Read(ctx context.Context, req infer.ReadRequest[O]) (infer.ReadResponse[O], error) {
	read, err := r.CustomResource.Read(ctx, req)
	if err != nil {
		return read, err
	}
	h, stamp := fleet.Current(ctx).Host, P(&read.State).stamp()
	// Only a stored state has a host. A `get` may give some properties of its own.
	byID := req.State == nil || P(req.State).stamp().Host == nil
	stamp.OwnerNote = byID || P(req.State).stamp().OwnerNote
	switch {
	case read.ID == "":
		if !byID && stamp.OwnerNote {
			err = ownerNotes.Delete(ctx, h, req.ID)
		}
	case byID:
		r.reads.Store(req.URN, readByID{host: h, id: read.ID})
	case !stamp.OwnerNote && !r.resource.BearsMark(read.ID, read.State):
		stamp.OwnerNote = true
		err = ownerNotes.Put(ctx, h, read.ID, stackName(req.URN))
	}
	return read, err
}

// Check writes the note of an object that is being imported, since the engine checks only those after it has read them.
// A preview writes it too, unless the stack has no provider resource yet: nothing else tells Check of a preview.
func (r withOwnerNote[I, O, P]) Check(ctx context.Context, req infer.CheckRequest[I, O]) (checked infer.CheckResponse[I], err error) {
	checked.Inputs = req.Inputs
	if r.checker != nil {
		checked, err = r.checker.Check(ctx, req)
	}
	read, importing := r.reads.LoadAndDelete(req.URN)
	if err != nil || len(checked.Failures) > 0 || !importing || fleet.From(ctx).Run.IsFirstPreview() {
		return checked, err
	}
	return checked, ownerNotes.Put(ctx, read.(readByID).host, read.(readByID).id, stackName(req.URN))
}

// Update keeps the state's record of the note.
func (r withOwnerNote[I, O, P]) Update(ctx context.Context, req infer.UpdateRequest[I, O]) (infer.UpdateResponse[O], error) {
	updated, err := r.CustomResource.Update(ctx, req)
	P(&updated.Output).stamp().OwnerNote = P(&req.State).stamp().OwnerNote
	return updated, err
}

// Delete erases the note after the object.
func (r withOwnerNote[I, O, P]) Delete(ctx context.Context, req infer.DeleteRequest[O]) error {
	if err := r.CustomResource.Delete(ctx, req); err != nil || !P(&req.State).stamp().OwnerNote {
		return err
	}
	return ownerNotes.Delete(ctx, fleet.Current(ctx).Host, req.ID)
}

// carryNotes takes an object's claim and its owner note, if it has them, to the host that the object has moved to.
func carryNotes(ctx context.Context, from, to *fleet.Host, urn, id string) error {
	if same, err := to.SameAs(ctx, from); err != nil || same {
		return err
	}
	if err := claims.Move(ctx, from.Host, to.Host, claimKey(urn, id)); err != nil {
		return err
	}
	return ownerNotes.Move(ctx, from.Host, to.Host, id)
}

// stackName makes PROJECT/STACK of urn:pulumi:STACK::PROJECT::TYPE::NAME.
func stackName(urn string) string {
	stack, rest, _ := strings.Cut(strings.TrimPrefix(urn, "urn:pulumi:"), "::")
	project, _, _ := strings.Cut(rest, "::")
	return project + "/" + stack
}
