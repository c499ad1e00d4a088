package resources

import (
	"context"
	"fmt"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
)

// restartRequired begins every warning of a restart. CI jobs search previews for it.
const restartRequired = "restart required: "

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

// nameTaken refuses to adopt or overwrite an object that the stack did not create.
func nameTaken(resourceType, name, id string) error {
	return fmt.Errorf("name: a %s named %q already exists; choose another name, or adopt it with "+
		"`pulumi import libvirt-native:index:%[1]s RESOURCE_NAME %[3]s`", resourceType, name, id)
}

// replaceHint follows nameTaken. With --replace the engine creates first, without asking the provider.
const replaceHint = "to use --replace under a fixed name, set the deleteBeforeReplace option"

const cleanupTimeout = 30 * time.Second

// cleanupContext lets a failed operation undo its work even after a timeout or Ctrl-C.
func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
}
