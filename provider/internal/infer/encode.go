package infer

import (
	"reflect"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// encoder turns a struct back into properties, and restores the marks that decoding took off.
type encoder struct {
	unknown field.Paths
	secret  field.Paths
	// previewingCreate makes the omitted inputs that creation will choose unknown.
	previewingCreate bool
	// visibleOnly leaves out the properties that only a resource's state has use for.
	visibleOnly bool
}

func (e encoder) encode(value any) property.Map {
	return e.object("", reflect.ValueOf(value))
}

func (e encoder) object(path string, from reflect.Value) property.Map {
	properties := map[string]property.Value{}
	for _, f := range field.Of(from.Type()) {
		at, value := field.Key(path, f.Property), f.In(from)
		_, hasDefault := f.Default()
		switch {
		case e.visibleOnly && f.Hidden():
		case e.previewingCreate && f.Kept() && value.IsZero():
			properties[f.Property] = property.New(property.Computed)
		case f.Optional && !hasDefault && value.IsZero() && !slices.Contains(e.unknown, at):
		case f.Secret() || (f.Derived() && len(e.secret) > 0):
			properties[f.Property] = e.value(at, value).WithSecret(true)
		default:
			properties[f.Property] = e.value(at, value)
		}
	}
	return property.NewMap(properties)
}

func (e encoder) value(path string, from reflect.Value) property.Value {
	value := property.New(property.Computed)
	if !slices.Contains(e.unknown, path) {
		value = e.known(path, reflect.Indirect(from))
	}
	return value.WithSecret(slices.Contains(e.secret, path))
}

func (e encoder) known(path string, from reflect.Value) property.Value {
	switch from.Kind() {
	case reflect.String:
		if !field.Known(from.String()) {
			return property.New(property.Computed)
		}
		if from.Type() == reflect.TypeFor[field.Any]() {
			return valueOfJSON(from.String())
		}
		return property.New(from.String())
	case reflect.Bool:
		return property.New(from.Bool())
	case reflect.Int:
		return property.New(float64(from.Int()))
	case reflect.Uint64:
		return property.New(float64(from.Uint()))
	case reflect.Struct:
		if from.CanAddr() && from.Addr().Type().Implements(reflect.TypeFor[field.Packed]()) {
			return property.New(from.Addr().Interface().(field.Packed).Pack())
		}
		return property.New(e.object(path, from))
	case reflect.Slice:
		elements := make([]property.Value, from.Len())
		for i := range elements {
			elements[i] = e.value(field.Index(path, i), from.Index(i))
		}
		return property.New(property.NewArray(elements))
	case reflect.Map:
		entries := map[string]property.Value{}
		for key, entry := range from.Seq2() {
			entries[key.String()] = e.value(field.Key(path, key.String()), entry)
		}
		return property.New(property.NewMap(entries))
	case reflect.Invalid:
		return property.Value{}
	default:
		panic("infer: " + path + " has the unsupported type " + from.Type().String())
	}
}

// topLevelPaths widens paths to their top-level properties. Outputs are marked secret that way because a refresh
// can move a list's elements, which would leave a mark on the wrong one.
func topLevelPaths(paths field.Paths) field.Paths {
	whole := make(field.Paths, len(paths))
	for i, path := range paths {
		whole[i] = field.Top(path)
	}
	return whole
}
