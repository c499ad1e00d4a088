// Package change turns old and new inputs into a list of changes, each with its effect. Diff, the preview's
// warnings, Update and the docs all read that one plan. It is pure.
package change

import (
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// Effect is how much a change disturbs a resource. A greater value disturbs more.
type Effect int

// The effects that an `effect` tag can name.
const (
	None    Effect = iota // only the provider reads the input
	Live                  // applied without interrupting anything
	Move                  // the data is copied to another place, under a VM that keeps running
	Restart               // the same object is stopped and started
	Replace               // a new object takes the old one's place
)

var effectNames = []string{"none", "live", "move", "restart", "replace"}

func (e Effect) String() string { return effectNames[e] }

// Declared returns the effects in a field's tag, the usual one first. A nested field without any has its parent's.
func Declared(f field.Field) []Effect {
	var effects []Effect
	for name := range strings.SplitSeq(f.Tag.Get("effect"), ",") {
		if i := slices.Index(effectNames, name); i >= 0 {
			effects = append(effects, Effect(i))
		}
	}
	return effects
}

// Kind says whether a property appears, disappears or takes another value.
type Kind int

// The kinds of change.
const (
	Update Kind = iota
	Add
	Delete
)

// Change is one property that differs.
type Change struct {
	Path   string
	Kind   Kind
	Effect Effect
	Hint   string // how the user could have had a milder effect
}

// Plan is every change between two sets of inputs.
type Plan []Change

// Effect is the greatest effect in the plan.
func (p Plan) Effect() Effect {
	effect := None
	for _, c := range p {
		effect = max(effect, c.Effect)
	}
	return effect
}

// Has reports whether anything at, inside or around one of the paths changes.
func (p Plan) Has(paths ...string) bool {
	return slices.ContainsFunc(p, func(c Change) bool { return field.Paths(paths).Touches(c.Path) })
}

// Only keeps the changes that have the given effect.
func (p Plan) Only(effect Effect) Plan {
	return slices.DeleteFunc(slices.Clone(p), func(c Change) bool { return c.Effect != effect })
}

// Without drops the changes at or inside the paths.
func (p Plan) Without(paths ...string) Plan {
	return slices.DeleteFunc(slices.Clone(p), func(c Change) bool { return field.Paths(paths).Covers(c.Path) })
}

// Set gives the changes at or inside path another of their declared effects, where it depends on the values.
func (p Plan) Set(path string, effect Effect, hint string) {
	for i := range p {
		if field.Within(p[i].Path, path) {
			p[i].Effect, p[i].Hint = effect, hint
		}
	}
}

// Inputs lists the top-level inputs that change, sorted.
func (p Plan) Inputs() []string {
	inputs := make([]string, len(p))
	for i, c := range p {
		inputs[i] = field.Top(c.Path)
	}
	slices.Sort(inputs)
	return slices.Compact(inputs)
}
