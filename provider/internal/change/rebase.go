package change

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// Rebase returns what an update should make of an object: the changes that lead from old to next, which the preview
// showed, and otherwise the values that it has now.
//
// A list that both the program and something else have changed is merged if its order does not count. Otherwise it is an
// error, and the result has the program's.
func Rebase[T any](old, actual, next T) (T, error) {
	r := rebasing{edited: Between(old, next, nil), drifted: Between(old, actual, nil)}
	r.properties("", reflect.ValueOf(old), reflect.ValueOf(actual), reflect.ValueOf(&next).Elem())
	if len(r.conflicts) == 0 {
		return next, nil
	}
	return next, fmt.Errorf("%s: something else has changed this list since the last refresh, and this edit would overwrite that; "+
		"run `pulumi refresh`, and preview the edit again", strings.Join(r.conflicts, ", "))
}

type rebasing struct {
	edited, drifted Plan
	conflicts       []string
}

func (r *rebasing) properties(path string, old, actual, next reflect.Value) {
	for _, f := range field.Of(next.Type()) {
		at, was, is, want := field.Key(path, f.Property), f.In(old), f.In(actual), f.In(next)
		switch {
		case !r.drifted.Has(at), f.Kept() && want.IsZero():
		case f.Tag.Get("omitted") == "defaults":
			object := reflect.New(want.Type().Elem()) // a copy, since the caller's inputs share the object
			object.Elem().Set(field.ValueOrDefaults(want))
			r.properties(at, field.ValueOrDefaults(was), field.ValueOrDefaults(is), object.Elem())
			want.Set(object)
		case !r.edited.Has(at):
			want.Set(is)
		case want.Kind() != reflect.Slice, same(is, want):
		case f.Tag.Get("order") == "any":
			want.Set(withAdditions(was, is, want))
		default:
			r.conflicts = append(r.conflicts, at)
		}
	}
}

// withAdditions returns the list next, and after it the items that only actual has.
func withAdditions(old, actual, next reflect.Value) reflect.Value {
	merged := reflect.AppendSlice(reflect.Zero(next.Type()), next)
	for _, item := range actual.Seq2() {
		if !hasItem(old, item) && !hasItem(next, item) {
			merged = reflect.Append(merged, item)
		}
	}
	return merged
}

func hasItem(list, item reflect.Value) bool {
	for _, other := range list.Seq2() {
		if same(other, item) {
			return true
		}
	}
	return false
}
