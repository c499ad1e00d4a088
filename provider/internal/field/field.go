// Package field reads the struct tags that declare a property. The codec, the schema, the plan and the reference
// docs all take a property's name, default and effect from here, so each is stated once.
//
//	pulumi:"name,optional"   the property's name; a name that starts with __ is stored, but is not in the schema or a diff
//	provider:"secret"        always a secret
//	provider:"derived"       an output that is a secret if any input is
//	provider:"autoname"      the name that Pulumi's autonaming fills in
//	provider:"follows"       an ID that begins with a domain's, whose host the resource takes
//	default:"true"           the value of an omitted property, which is then always stored
//	range:"1,4096"           the bounds of a number
//	omitted:"keep"           chosen at creation when omitted; after that, omitting it is no change
//	omitted:"defaults"       an object whose absence means the same as {}
//	order:"any"              a list whose order means nothing
//	effect:"live,restart"    what a change does: the usual effect first, then those that some values have
//
// An optional property that holds its zero value is absent, unless it has a default. Use a pointer where zero and
// absent differ. The field's doc comment is the property's description.
package field

import (
	"reflect"
	"strconv"
	"strings"
	"sync"
)

// Field is one property of a struct.
type Field struct {
	reflect.StructField
	Owner    reflect.Type // the struct that declares it, which may be an embedded one
	Property string
	Optional bool
}

var fieldsByType sync.Map

// Of lists the properties of a struct type in order, those of embedded structs included.
func Of(t reflect.Type) []Field {
	if cached, ok := fieldsByType.Load(t); ok {
		return cached.([]Field)
	}
	var fields []Field
	for _, f := range reflect.VisibleFields(t) {
		tag, ok := f.Tag.Lookup("pulumi")
		if !ok {
			continue
		}
		owner := t
		if len(f.Index) > 1 {
			owner = t.FieldByIndex(f.Index[:len(f.Index)-1]).Type
		}
		name, option, _ := strings.Cut(tag, ",")
		fields = append(fields, Field{StructField: f, Owner: owner, Property: name, Optional: option == "optional"})
	}
	fieldsByType.Store(t, fields)
	return fields
}

// Named finds a property of a struct type.
func Named(t reflect.Type, property string) (Field, bool) {
	for _, f := range Of(t) {
		if f.Property == property {
			return f, true
		}
	}
	return Field{}, false
}

// In returns the field's value in a struct.
func (f Field) In(parent reflect.Value) reflect.Value { return parent.FieldByIndex(f.Index) }

// Hidden reports whether the property is the provider's own bookkeeping.
func (f Field) Hidden() bool { return strings.HasPrefix(f.Property, "__") }

// Secret reports whether the property is always a secret.
func (f Field) Secret() bool { return f.Tag.Get("provider") == "secret" }

// Derived reports whether the property is an output that could give a secret input away.
func (f Field) Derived() bool { return f.Tag.Get("provider") == "derived" }

// Autoname reports whether autonaming fills the property in.
func (f Field) Autoname() bool { return f.Tag.Get("provider") == "autoname" }

// Follows reports whether the property leads to the domain whose host the resource takes.
func (f Field) Follows() bool { return f.Tag.Get("provider") == "follows" }

// Kept reports whether omitting the property keeps its present value.
func (f Field) Kept() bool { return f.Tag.Get("omitted") == "keep" }

// Default returns the text of the property's default.
func (f Field) Default() (string, bool) { return f.Tag.Lookup("default") }

// SetDefault gives the field its default, if it has one.
func (f Field) SetDefault(parent reflect.Value) {
	text, ok := f.Default()
	if !ok {
		return
	}
	switch v := f.In(parent); v.Kind() {
	case reflect.Bool:
		v.SetBool(text == "true")
	case reflect.Int:
		n, err := strconv.Atoi(text)
		if err != nil {
			panic("the default of " + f.Property + " is not a number")
		}
		v.SetInt(int64(n))
	default:
		v.SetString(text)
	}
}

// Defaults returns the struct that {} decodes to.
func Defaults[T any]() T {
	return defaultsOf(reflect.TypeFor[T]()).Interface().(T)
}

func defaultsOf(t reflect.Type) reflect.Value {
	v := reflect.New(t).Elem()
	for _, f := range Of(t) {
		f.SetDefault(v)
	}
	return v
}

// OrDefaults returns an optional object, or what {} decodes to when it is absent.
func OrDefaults[T any](object *T) T {
	if object == nil {
		return Defaults[T]()
	}
	return *object
}

// ValueOrDefaults is OrDefaults for a type that is known only at run time.
func ValueOrDefaults(pointer reflect.Value) reflect.Value {
	if pointer.IsNil() {
		return defaultsOf(pointer.Type().Elem())
	}
	return pointer.Elem()
}

// Elem strips pointers, lists and maps from a type.
func Elem(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	return t
}
