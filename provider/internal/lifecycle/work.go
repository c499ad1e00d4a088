package lifecycle

import (
	"context"
	"encoding/json"
	"reflect"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
)

// Work describes what a creation is about to make. It is stored in the journal as JSON, where anyone who can list
// libvirt's secret objects can read it, so it holds names and IDs and never content.
type Work interface {
	// Kind is the key under which the journal stores this type of work. Stored notes depend on it, so it never changes.
	Kind() string
	// CreatedID is the ID of the resource that the work makes, or empty if no ID stands for it.
	CreatedID() string
	// Undo removes whatever part of the work was done, which may be none, and nothing else.
	Undo(ctx context.Context, h *host.Host) error
}

// Freezer is a Work that may have left a guest frozen. Whatever the stack does next undoes it, even a refresh.
type Freezer interface {
	Work
	MayHaveFrozen() bool
}

// UUIDWork is embedded in the Work of an object whose UUID the provider has chosen, and is its ID.
type UUIDWork struct {
	UUID string `json:"uuid"`
}

// CreatedID returns the UUID.
func (w UUIDWork) CreatedID() string { return w.UUID }

// Registry lists the kinds of work that can be read back from the journal, as a pointer to an empty value of each.
type Registry []Work

// Decode reads the work in a journal note. It returns nil for one that it cannot read, such as a later release's.
func (r Registry) Decode(stored json.RawMessage) Work {
	var byKind map[string]*json.RawMessage
	if json.Unmarshal(stored, &byKind) != nil {
		return nil
	}
	for _, empty := range r {
		fields := byKind[empty.Kind()]
		if fields == nil {
			continue
		}
		work := reflect.New(reflect.TypeOf(empty).Elem()).Interface().(Work)
		if json.Unmarshal(*fields, work) != nil {
			return nil
		}
		return work
	}
	return nil
}

// StoredForm returns the value whose JSON stands for the work in a journal note.
func StoredForm(work Work) any { return map[string]Work{work.Kind(): work} }
