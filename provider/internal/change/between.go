package change

import (
	"maps"
	"reflect"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// Between compares two input structs, giving each change the usual effect in its tag. An unknown value counts as
// changed, and hidden properties do not count. Resources whose effects depend on the values refine the result.
func Between[T any](old, next T, unknown field.Paths) Plan {
	c := comparison{unknown: unknown}
	c.structs("", reflect.ValueOf(old), reflect.ValueOf(next), None)
	return c.plan
}

// Same reports whether next asks for nothing that old does not have.
func Same[T any](old, next T) bool {
	return same(reflect.ValueOf(old), reflect.ValueOf(next))
}

// Keep returns next with its omitted top-level `omitted:"keep"` inputs taken from old.
func Keep[T any](old, next T) T {
	from, to := reflect.ValueOf(old), reflect.ValueOf(&next).Elem()
	for _, f := range field.Of(to.Type()) {
		if f.Kept() && f.In(to).IsZero() {
			f.In(to).Set(f.In(from))
		}
	}
	return next
}

func same(old, next reflect.Value) bool {
	var c comparison
	c.values("value", old, next, None)
	return len(c.plan) == 0
}

type comparison struct {
	unknown field.Paths
	plan    Plan
}

func (c *comparison) add(path string, kind Kind, effect Effect) {
	c.plan = append(c.plan, Change{Path: path, Kind: kind, Effect: effect})
}

func (c *comparison) structs(path string, old, next reflect.Value, inherited Effect) {
	for _, f := range field.Of(old.Type()) {
		// Most inputs are omitted on both sides, and a refresh compares every resource.
		if f.Hidden() || (len(c.unknown) == 0 && f.In(old).IsZero() && f.In(next).IsZero()) {
			continue
		}
		effect := inherited
		if declared := Declared(f); len(declared) > 0 {
			effect = declared[0]
		}
		c.property(field.Key(path, f.Property), f, f.In(old), f.In(next), effect)
	}
}

func (c *comparison) property(path string, f field.Field, old, next reflect.Value, effect Effect) {
	_, hasDefault := f.Default()
	switch {
	case c.unknown.Covers(path):
		c.add(path, Update, effect)
	case f.Kept() && next.IsZero():
	case f.Tag.Get("omitted") == "defaults":
		c.values(path, field.ValueOrDefaults(old), field.ValueOrDefaults(next), effect)
	case f.Tag.Get("order") == "any" && !c.unknown.Touches(path) && sameElements(old, next):
	case f.Optional && !hasDefault && empty(old) != empty(next):
		c.add(path, presence(empty(old)), effect)
	default:
		c.values(path, old, next, effect)
	}
}

func (c *comparison) values(path string, old, next reflect.Value, effect Effect) {
	switch {
	case c.unknown.Covers(path):
		c.add(path, Update, effect)
	case old.Kind() == reflect.Struct:
		c.structs(path, old, next, effect)
	case old.Kind() == reflect.Slice:
		c.lists(path, old, next, effect)
	case old.Kind() == reflect.Map:
		c.maps(path, old, next, effect)
	case old.Kind() != reflect.Pointer:
		if comparisonKey(old) != comparisonKey(next) {
			c.add(path, Update, effect)
		}
	case old.IsNil() != next.IsNil():
		c.add(path, presence(old.IsNil()), effect)
	case !old.IsNil():
		c.values(path, old.Elem(), next.Elem(), effect)
	}
}

func (c *comparison) lists(path string, old, next reflect.Value, effect Effect) {
	for i := range max(old.Len(), next.Len()) {
		if i < old.Len() && i < next.Len() {
			c.values(field.Index(path, i), old.Index(i), next.Index(i), effect)
		} else {
			c.add(field.Index(path, i), presence(i >= old.Len()), effect)
		}
	}
}

func (c *comparison) maps(path string, old, next reflect.Value, effect Effect) {
	keys := map[string]reflect.Value{}
	for _, key := range append(old.MapKeys(), next.MapKeys()...) {
		keys[key.String()] = key
	}
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		before, after := old.MapIndex(keys[name]), next.MapIndex(keys[name])
		if before.IsValid() && after.IsValid() {
			c.values(field.Key(path, name), before, after, effect)
		} else {
			c.add(field.Key(path, name), presence(!before.IsValid()), effect)
		}
	}
}

func sameElements(old, next reflect.Value) bool {
	if old.Len() != next.Len() {
		return false
	}
	var unmatched []reflect.Value
	for _, element := range old.Seq2() {
		unmatched = append(unmatched, element)
	}
	for _, element := range next.Seq2() {
		i := slices.IndexFunc(unmatched, func(candidate reflect.Value) bool { return same(candidate, element) })
		if i < 0 {
			return false
		}
		unmatched = slices.Delete(unmatched, i, i+1)
	}
	return true
}

func presence(wasAbsent bool) Kind {
	if wasAbsent {
		return Add
	}
	return Delete
}

func empty(v reflect.Value) bool {
	if v.Kind() == reflect.Slice || v.Kind() == reflect.Map {
		return v.Len() == 0
	}
	return v.IsZero()
}

func comparisonKey(v reflect.Value) any {
	switch scalar := v.Interface().(type) {
	case field.Keyer:
		return scalar.Key()
	case field.Normalizer:
		if normal, err := scalar.Normalize(); err == nil {
			return normal
		}
	}
	return v.Interface()
}

// compareItems compares one pair of items of a list. A property without an effect of its own restarts.
func compareItems[T any](path string, old, next T, unknown field.Paths) Plan {
	c := comparison{unknown: unknown}
	c.values(path, reflect.ValueOf(old), reflect.ValueOf(next), Restart)
	return c.plan
}
