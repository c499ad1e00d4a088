package field

import (
	"fmt"
	"reflect"
)

// Failure is one refused input.
type Failure struct {
	Property string
	Reason   string
}

// Validator is an input struct, at any depth, with rules that span its properties.
type Validator interface {
	Validate(r Report)
}

// Report collects a Validator's failures. Paths are relative to the struct being validated.
type Report struct {
	path     string
	unknown  Paths
	failures *[]Failure
}

// Failf refuses a property, or the whole struct when path is empty. It ignores a property that is still unknown, which
// is checked again when its value arrives.
func (r Report) Failf(path, format string, args ...any) {
	path = Join(r.path, path)
	if !r.unknown.Covers(path) {
		*r.failures = append(*r.failures, Failure{Property: path, Reason: fmt.Sprintf(format, args...)})
	}
}

// Unknown reports whether any part of any of the properties is not yet known.
func (r Report) Unknown(paths ...string) bool {
	for _, path := range paths {
		if r.unknown.Touches(Join(r.path, path)) {
			return true
		}
	}
	return false
}

// Validate runs every Validator in inputs, innermost first.
func Validate(inputs any, unknown Paths) []Failure {
	var failures []Failure
	Walk(inputs, func(path string, v reflect.Value) {
		if validator, ok := v.Interface().(Validator); ok && v.Kind() == reflect.Struct && !unknown.Covers(path) {
			validator.Validate(Report{path: path, unknown: unknown, failures: &failures})
		}
	})
	return failures
}

// Apply runs one rule on the top level of the inputs.
func Apply(rule func(Report), unknown Paths) []Failure {
	var failures []Failure
	rule(Report{unknown: unknown, failures: &failures})
	return failures
}

// Walk visits every value in a struct, children before their parent.
func Walk(root any, visit func(path string, v reflect.Value)) {
	walk("", reflect.ValueOf(root), visit)
}

func walk(path string, v reflect.Value, visit func(string, reflect.Value)) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			walk(path, v.Elem(), visit)
		}
		return
	case reflect.Struct:
		for _, f := range Of(v.Type()) {
			walk(Key(path, f.Property), f.In(v), visit)
		}
	case reflect.Slice:
		for i := range v.Len() {
			walk(Index(path, i), v.Index(i), visit)
		}
	case reflect.Map:
		for key, entry := range v.Seq2() {
			walk(Key(path, key.String()), entry, visit)
		}
	}
	visit(path, v)
}
