package resources

import (
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
)

var diffKinds = map[change.Kind]infer.DiffKind{change.Add: infer.Add, change.Update: infer.Update, change.Delete: infer.Delete}

// diffOf shows a plan to the engine.
func diffOf(plan change.Plan, deleteFirst bool) infer.DiffResponse {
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

// parentOf is the first part of an ID of the form PARENT/CHILD.
func parentOf(id string) string {
	parent, _, _ := strings.Cut(id, "/")
	return parent
}

// namesParent reports whether an input gives the parent of the child with this ID, by UUID or by name.
func namesParent(input, id, parentName string) bool {
	return input == parentName || strings.EqualFold(input, parentOf(id))
}

// diffOfChild does not count another spelling of the parent as a replacement.
// The child is deleted first, since its replacement may need its place.
func diffOfChild(plan change.Plan, input, parent, id, parentName string) infer.DiffResponse {
	if namesParent(parent, id, parentName) {
		plan.Set(input, change.None, "")
	}
	return diffOf(plan, true)
}
