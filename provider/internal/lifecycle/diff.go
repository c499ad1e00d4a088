package lifecycle

import (
	"context"
	"strings"
	"sync"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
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

// plannedNames holds, by UUID, the name that this run's program gives each domain.
type plannedNames struct{ sync.Map }

// PlanName records the name that a domain is to have. The engine plans a domain before the resources that refer to it.
func PlanName(ctx context.Context, id, name string) {
	host.Local[plannedNames](fleet.From(ctx).Default().Host).Store(id, name)
}

// NamesParent reports whether an input gives the parent of the child with this ID: by UUID, by the name that the child
// knows it by, or by the one that it is being renamed to.
func NamesParent(ctx context.Context, input, id, parentName string) bool {
	planned, _ := host.Local[plannedNames](fleet.From(ctx).Default().Host).Load(ParentOf(id))
	return input == parentName || strings.EqualFold(input, ParentOf(id)) || (input != "" && planned == input)
}

// DiffOfChild is DiffOf for a resource with an ID of the form PARENT/CHILD, whose named input gives the parent. Another
// spelling of the same parent is no replacement. A replacement deletes first, since it may need the child's place.
func DiffOfChild(ctx context.Context, plan change.Plan, input, parent, id, parentName string) infer.DiffResponse {
	if NamesParent(ctx, parent, id, parentName) {
		plan.Set(input, change.None, "")
	}
	return DiffOf(plan, true)
}
