package query

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
)

// This file holds what the listings of all kinds of object share. They serve the plural functions, the protocol's List
// and the discover command.

// Object is what a listing shows of any object.
type Object struct {
	// The ID that a resource for this object has: libvirt's key for a volume, else the UUID.
	ID string `pulumi:"id"`
	// The object's name in libvirt.
	Name string `pulumi:"name"`
	// Whether a stack has created or imported it.
	Managed bool `pulumi:"managed"`
}

// Entry is an object, with what an import of it needs to know.
type Entry[T any] struct {
	Object
	// Details are zero if the object could not be read.
	Details T
	// Created is set if the provider has made the object, and Owner is PROJECT/STACK if a stack has noted it as its own.
	Created bool
	Owner   string
	// Obstacle says why it cannot be imported, or is empty.
	Obstacle string
	// Keys are what other objects know it by, and Uses are the keys of those that it needs.
	Keys, Uses []usage.Key
}

// isTransient is the obstacle of an object that has no saved definition.
const isTransient = "it is transient, and ends when it stops; define it first"

// checkInputs notes an obstacle if no program could declare the inputs that an import gives.
func (e *Entry[T]) checkInputs(args any) {
	if failures := field.Validate(args, nil); len(failures) > 0 {
		e.Obstacle = fmt.Sprintf("no program could declare it: %s: %s", failures[0].Property, failures[0].Reason)
	}
}

// describeAll returns an entry for each handle, by name. It leaves out an object that has just gone, or whose entry has no
// ID. Any other failure of one object is its obstacle, so that it does not hide the rest.
func describeAll[H, T any](
	ctx context.Context, h *fleet.Host, handles []H, describe func(context.Context, H) (Entry[T], error),
) ([]Entry[T], error) {
	owners, err := lifecycle.Owners(ctx, h.Host)
	if err != nil {
		return nil, err
	}
	entries, err := concurrent.Map(handles, host.SurveyWidth, func(handle H) (Entry[T], error) {
		entry, err := describe(fleet.On(ctx, h), handle)
		switch {
		case host.IsConnection(err) || ctx.Err() != nil:
			return entry, cmp.Or(err, context.Cause(ctx))
		case host.IsNotFound(err):
			entry.ID = ""
		case err != nil:
			entry.Obstacle = err.Error()
		}
		entry.Owner = owners[entry.ID]
		entry.Managed = entry.Created || entry.Owner != ""
		return entry, nil
	})
	entries = slices.DeleteFunc(entries, func(e Entry[T]) bool { return e.ID == "" })
	slices.SortFunc(entries, func(a, b Entry[T]) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return entries, err
}
