package infer

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// decoded is a typed value, with the unknown paths, secret paths and failures that were found in decoding it.
type decoded[T any] struct {
	value T
	decoder
}

// decoder fills in a struct from properties, and collects what the struct cannot hold.
type decoder struct {
	unknown  field.Paths
	secret   field.Paths
	failures []field.Failure
}

// decode converts properties to a struct, and goes on after a failure. Check can then report all failures, and state,
// whose failures are ignored, can be read whichever release wrote it.
func decode[T any](properties property.Map) decoded[T] {
	var d decoded[T]
	d.object("", properties, reflect.ValueOf(&d.value).Elem())
	return d
}

func (d *decoder) failf(path, format string, args ...any) {
	d.failures = append(d.failures, field.Failure{Property: path, Reason: fmt.Sprintf(format, args...)})
}

func (d *decoder) object(path string, from property.Map, to reflect.Value) {
	var names []string
	for _, f := range field.Of(to.Type()) {
		names = append(names, f.Property)
		at, value := field.Key(path, f.Property), from.Get(f.Property)
		if !value.IsNull() && (!value.IsString() || value.AsString() != "" || f.Type == reflect.TypeFor[*string]()) {
			d.decodeValue(at, value.WithSecret(value.Secret() || f.Secret()), f.In(to))
			d.checkRange(at, f, value)
			continue
		}
		f.SetDefault(to)
		if !f.Optional {
			d.failf(at, "is required; give it a value")
		}
	}
	for key := range from.AllStable {
		if !strings.HasPrefix(key, "__") && !slices.Contains(names, key) {
			d.failf(field.Key(path, key), "is not a known property; use one of: %s", strings.Join(names, ", "))
		}
	}
}

func (d *decoder) checkRange(path string, f field.Field, value property.Value) {
	if !value.IsNumber() {
		return
	}
	var low, high float64
	if _, err := fmt.Sscanf(f.Tag.Get("range"), "%f,%f", &low, &high); err != nil {
		return
	}
	if number := value.AsNumber(); number < low || number > high {
		shown := fmt.Sprint(number)
		if d.secret.Covers(path) {
			shown = "the number"
		}
		d.failf(path, "%s is out of range; choose a number from %.0f to %.0f", shown, low, high)
	}
}

func (d *decoder) decodeValue(path string, from property.Value, to reflect.Value) {
	if from.Secret() {
		d.secret = append(d.secret, path)
	}
	if to.Kind() == reflect.Pointer {
		to.Set(reflect.New(to.Type().Elem()))
		to = to.Elem()
	}
	switch kind := to.Kind(); {
	case to.Type() == reflect.TypeFor[field.Any]() && !from.IsComputed():
		d.decodeAny(path, from, to)
	case from.IsComputed():
		d.unknown = append(d.unknown, path)
		if kind == reflect.String {
			to.SetString(field.UnknownString)
		}
	case kind == reflect.Struct && from.IsString() && to.Addr().Type().Implements(reflect.TypeFor[field.Packed]()):
		to.Addr().Interface().(field.Packed).Unpack(from.AsString())
	case kind == reflect.Struct && from.IsMap():
		d.object(path, from.AsMap(), to)
	case kind == reflect.Map && from.IsMap():
		d.entries(path, from.AsMap(), to)
	case kind == reflect.Slice && from.IsArray():
		to.Set(reflect.MakeSlice(to.Type(), from.AsArray().Len(), from.AsArray().Len()))
		for i, element := range from.AsArray().All {
			d.decodeValue(field.Index(path, i), element, to.Index(i))
		}
	default:
		d.scalar(path, from, to)
	}
}

func (d *decoder) entries(path string, from property.Map, to reflect.Value) {
	to.Set(reflect.MakeMap(to.Type()))
	for key, value := range from.AllStable {
		if value.IsNull() {
			continue
		}
		entry := reflect.New(to.Type().Elem()).Elem()
		d.decodeValue(field.Key(path, key), value, entry)
		to.SetMapIndex(reflect.ValueOf(key), entry)
	}
}

func (d *decoder) scalar(path string, from property.Value, to reflect.Value) {
	switch kind := to.Kind(); {
	case kind == reflect.String && from.IsString():
		d.text(path, from.AsString(), to)
	case kind == reflect.String && from.IsNumber() && to.Type().Implements(reflect.TypeFor[field.Normalizer]()):
		// The type's own message shows the fix for a bare number.
		d.text(path, strconv.FormatFloat(from.AsNumber(), 'f', -1, 64), to)
	case kind == reflect.Bool && from.IsBool():
		to.SetBool(from.AsBool())
	case kind == reflect.Int && from.IsNumber() && isWhole(from.AsNumber()):
		to.SetInt(int64(from.AsNumber()))
	case kind == reflect.Uint64 && from.IsNumber() && from.AsNumber() >= 0:
		to.SetUint(uint64(from.AsNumber()))
	default:
		d.failf(path, "has the wrong type; give it %s", kindNames[kind])
	}
}

// isWhole reports whether a number is an exact integer. A larger one than 2⁵³ is not exact, and could wrap around in an
// int.
func isWhole(number float64) bool { return number == math.Trunc(number) && math.Abs(number) <= 1<<53 }

var kindNames = map[reflect.Kind]string{
	reflect.String: "a string", reflect.Bool: "true or false", reflect.Int: "a whole number",
	reflect.Uint64: "a number that is not negative", reflect.Slice: "a list", reflect.Map: "a map",
	reflect.Struct: "an object",
}

func (d *decoder) text(path, text string, to reflect.Value) {
	to.SetString(text)
	var err error
	switch typed := to.Interface().(type) {
	case field.Enum:
		text, err = enumValue(typed, text)
	case field.Normalizer:
		text, err = typed.Normalize()
	}
	if err != nil {
		d.failf(path, "%v", err)
		return
	}
	to.SetString(text)
}

func enumValue(enum field.Enum, text string) (string, error) {
	var allowed []string
	for _, member := range enum.Values() {
		if strings.EqualFold(member.Value, text) {
			return member.Value, nil
		}
		allowed = append(allowed, member.Value)
	}
	return "", fmt.Errorf("%q is not allowed; use one of: %s", text, strings.Join(allowed, ", "))
}
