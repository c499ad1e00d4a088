package lifecycle

import (
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
)

var diffKinds = map[change.Kind]infer.DiffKind{change.Add: infer.Add, change.Update: infer.Update, change.Delete: infer.Delete}

// DiffOf turns a plan into the diff that the engine shows.
func DiffOf(plan change.Plan, deleteFirst bool) infer.DiffResponse {
	diff := infer.DiffResponse{DetailedDiff: map[string]infer.PropertyDiff{}, DeleteBeforeReplace: deleteFirst}
	for _, c := range plan {
		property := infer.PropertyDiff{Kind: diffKinds[c.Kind], Replace: c.Effect == change.Replace}
		// One entry of a list may go where another comes.
		if earlier, repeated := diff.DetailedDiff[c.Path]; repeated {
			property = infer.PropertyDiff{Kind: infer.Update, Replace: property.Replace || earlier.Replace}
		}
		diff.DetailedDiff[c.Path] = property
	}
	return diff
}

// ParentOf is the first part of an ID of the form PARENT/CHILD.
func ParentOf(id string) string {
	parent, _, _ := strings.Cut(id, "/")
	return parent
}

// NamesParent reports whether an input gives the parent of the child with this ID, by UUID or by name.
func NamesParent(input, id, parentName string) bool {
	return input == parentName || strings.EqualFold(input, ParentOf(id))
}

// DiffOfChild is DiffOf for a resource with an ID of the form PARENT/CHILD, whose named input gives the parent. Another
// spelling of the same parent is no replacement. A replacement deletes first, since it may need the child's place.
func DiffOfChild(plan change.Plan, input, parent, id, parentName string) infer.DiffResponse {
	if NamesParent(parent, id, parentName) {
		plan.Set(input, change.None, "")
	}
	return DiffOf(plan, true)
}
