package infer

import (
	"reflect"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// Ignored holds the patterns of the ignoreChanges option.
type Ignored []string

// Covers reports whether path is ignored, or lies inside something that is.
func (patterns Ignored) Covers(path string) bool {
	changed, err := resource.ParsePropertyPath(path)
	return err == nil && slices.ContainsFunc(patterns, func(pattern string) bool {
		ignore, err := resource.ParsePropertyPath(pattern)
		return err == nil && ignore.Contains(changed)
	})
}

// KeepIgnored returns next with its ignored values taken from actual. The engine only puts the old inputs back, and
// applying those would undo the very changes that the program wants left alone.
//
// A list is kept whole or not at all, because the entries at one index of the two need not be the same object.
func KeepIgnored[I any](ignored Ignored, actual, next I) I {
	if len(ignored) > 0 {
		ignored.keepProperties("", reflect.ValueOf(actual), reflect.ValueOf(&next).Elem())
	}
	return next
}

func (patterns Ignored) keepProperties(path string, actual, next reflect.Value) {
	for _, f := range field.Of(next.Type()) {
		at, from, to := field.Key(path, f.Property), f.In(actual), f.In(next)
		switch {
		case patterns.Covers(at):
			to.Set(from)
		case to.Kind() == reflect.Map:
			patterns.keepEntries(at, from, to)
		case to.Kind() == reflect.Pointer && to.Type().Elem().Kind() == reflect.Struct:
			patterns.keepInObject(at, from, to)
		}
	}
}

// keepInObject applies keepProperties to an optional object, for which nil stands for its defaults. It edits a copy,
// since the caller's inputs share the object.
func (patterns Ignored) keepInObject(path string, actual, next reflect.Value) {
	edited := reflect.New(next.Type().Elem())
	edited.Elem().Set(field.ValueOrDefaults(next))
	patterns.keepProperties(path, field.ValueOrDefaults(actual), edited.Elem())
	if !reflect.DeepEqual(edited.Elem().Interface(), field.ValueOrDefaults(next).Interface()) {
		next.Set(edited)
	}
}

func (patterns Ignored) keepEntries(path string, actual, next reflect.Value) {
	edited := reflect.MakeMap(next.Type())
	for key, value := range next.Seq2() {
		if !patterns.Covers(field.Key(path, key.String())) {
			edited.SetMapIndex(key, value)
		}
	}
	for key, value := range actual.Seq2() {
		if patterns.Covers(field.Key(path, key.String())) {
			edited.SetMapIndex(key, value)
		}
	}
	if edited.Len()+next.Len() > 0 {
		next.Set(edited)
	}
}

// withIgnoredFrom is KeepIgnored for the inputs in a stored state.
func withIgnoredFrom[I any](ignored Ignored, state any, inputs I) I {
	if len(ignored) == 0 {
		return inputs
	}
	return KeepIgnored(ignored, embeddedInputs[I](state), inputs)
}
