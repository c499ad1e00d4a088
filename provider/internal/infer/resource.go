// Package infer serves typed Go structs over Pulumi's provider protocol. It has the shape of pulumi-go-provider's
// package of the same name, and knows nothing of libvirt. Package field explains the struct tags, and package schema
// infers the schema from them.
package infer

import (
	"context"
	"errors"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// CustomResource is a resource with inputs I and state O. O embeds I, and adds the outputs.
type CustomResource[I, O any] interface {
	Diff(context.Context, DiffRequest[I, O]) (DiffResponse, error)
	Create(context.Context, CreateRequest[I]) (CreateResponse[O], error)
	Read(context.Context, ReadRequest[O]) (ReadResponse[O], error)
	Update(context.Context, UpdateRequest[I, O]) (UpdateResponse[O], error)
	Delete(context.Context, DeleteRequest[O]) error
}

// CustomCheck is a resource that warns about inputs, or refuses them for a reason that needs its state or the
// provider's config. It runs only on inputs that decoded, have their defaults and name, and passed every
// field.Validator.
type CustomCheck[I, O any] interface {
	Check(context.Context, CheckRequest[I, O]) (CheckResponse[I], error)
}

// CheckRequest holds inputs that may still be partly unknown.
type CheckRequest[I, O any] struct {
	URN     string
	Name    string // the resource's name in the program
	Inputs  I
	Unknown field.Paths
	// State is nil for a new resource or a replacement. An engine too old to send it gives just the old inputs.
	State *O
}

// CheckResponse holds the inputs that the engine stores.
type CheckResponse[I any] struct {
	Inputs   I
	Failures []field.Failure
}

// DiffRequest compares the state with new inputs. A refresh sends the fresh state and the stored inputs.
type DiffRequest[I, O any] struct {
	ID        string
	State     O
	Inputs    I
	Unknown   field.Paths
	Autonamed bool // a replacement would get another name
}

// DiffResponse lists what changes. Paths that the program ignores are dropped from it afterwards.
type DiffResponse struct {
	DetailedDiff        map[string]PropertyDiff
	DeleteBeforeReplace bool
	HasChanges          bool // update even though DetailedDiff is empty
}

// PropertyDiff is the change to one path.
type PropertyDiff struct {
	Kind    DiffKind
	Replace bool
}

// DiffKind says whether a property appears, disappears or takes another value.
type DiffKind int

// The kinds of PropertyDiff.
const (
	Update DiffKind = iota
	Add
	Delete
)

// CreateRequest asks for a new object. A preview never sends one: infer answers that from the inputs, and marks
// whatever creation decides as unknown.
type CreateRequest[I any] struct {
	URN    string
	Name   string // the resource's name in the program
	Inputs I
	// Canonical is the same for two requests with the same inputs, whatever name was generated. It holds their secrets.
	Canonical []byte
}

// CreateResponse describes the new object. The engine records it when there is no error, or a Partial one.
type CreateResponse[O any] struct {
	ID     string
	Output O
}

// ReadRequest asks for an object's present state.
type ReadRequest[O any] struct {
	URN   string
	ID    string
	State *O // nil for an import
}

// ReadResponse holds an object's present state, or no ID if the object is gone. The inputs are taken from State, so
// drift shows in both.
type ReadResponse[O any] struct {
	ID    string
	State O
}

// UpdateRequest asks to bring an object to new inputs. After a Partial failure it also arrives without any diff.
type UpdateRequest[I, O any] struct {
	URN     string
	ID      string
	State   O
	Inputs  I
	Unknown field.Paths
	// Ignored inputs have the values of State. An update that reads the real object takes them from it with KeepIgnored.
	Ignored Ignored
	DryRun  bool
}

// UpdateResponse describes the updated object. The engine records it when there is no error, or a Partial one.
type UpdateResponse[O any] struct {
	Output  O
	Unknown field.Paths // in a dry run, the outputs that the update may change
}

// DeleteRequest names the object to delete.
type DeleteRequest[O any] struct {
	URN   string
	ID    string
	State O
}

// Partial marks an error of Create or Update after which the object exists as the response describes it. The engine
// records the response, and calls Update on its next run. Partial(nil) is nil.
func Partial(err error) error {
	if err == nil {
		return nil
	}
	return partialError{error: err}
}

// IsPartial reports whether err was marked by Partial.
func IsPartial(err error) bool { return errors.As(err, new(partialError)) }

type partialError struct{ error }

func (e partialError) Unwrap() error { return e.error }
