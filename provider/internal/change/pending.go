package change

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// Pending holds the inputs for which a running VM differs from its saved definition. Each has a note of what the VM
// runs with, so that undoing an edit also undoes the need for a restart.
type Pending map[string]string

// After returns what is pending once the saved definition has gone from saved to next, and before anything is plugged.
//
// The hotplugged inputs stay pending until the caller has compared them with the running VM itself. libvirt rewrites
// many other settings when it starts a VM, so the rest are followed by their fingerprints.
func (p Pending) After(plan Plan, saved, next spec.DomainArgs, hotplugged []string) Pending {
	after := Pending{}
	maps.Copy(after, p)
	for _, c := range plan {
		input := field.Top(c.Path)
		lags := c.Effect == Restart || (c.Effect == Live && slices.Contains(hotplugged, input))
		if _, already := after[input]; lags && !already {
			after[input] = fingerprint(saved, input)
		}
	}
	maps.DeleteFunc(after, func(input, was string) bool {
		return !slices.Contains(hotplugged, input) && was != withheld && was == fingerprint(next, input)
	})
	return after
}

// Inputs lists the pending inputs in order.
func (p Pending) Inputs() []string { return slices.Sorted(maps.Keys(p)) }

// Memory is what the VM runs with. Its balloon is no guide to that, since it moves as the guest allows.
func (p Pending) Memory(saved spec.Size) spec.Size {
	if was, pending := p["memory"]; pending {
		return spec.Size(was)
	}
	return saved
}

// withheld stands for a value with a password. Anyone may read metadata, and a short password can be found from its
// hash. It equals nothing, so such a change stays pending even when it is undone.
const withheld = "withheld"

// fingerprint is the note of an input's value: a hash, or for the memory the size itself.
func fingerprint(args spec.DomainArgs, input string) string {
	if (input == "graphics" && field.OrDefaults(args.Graphics).Password != "") ||
		(input == "extraXml" && strings.Contains(strings.ToLower(string(args.ExtraXML)), "passw")) {
		return withheld
	}
	f, known := field.Named(reflect.TypeFor[spec.DomainArgs](), input)
	if input == "memory" || !known {
		return string(args.Memory)
	}
	// Inputs are plain data, which always encodes.
	encoded, _ := json.Marshal(f.In(reflect.ValueOf(explicit(args))).Interface())
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}
