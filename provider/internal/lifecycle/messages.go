package lifecycle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
)

// These begin every warning of a restart, a move and a revert. CI jobs search previews for them.
const (
	RestartRequired = "restart required: "
	MoveRequired    = "move required: "
	RevertRequired  = "revert required: "
)

// NameTaken is the error for a name that an object which the stack did not create already has.
func NameTaken(resourceType, name, id string) error {
	return fmt.Errorf("name: a %s named %q already exists; choose another name, or adopt it with "+
		"`pulumi import libvirt-native:index:%[1]s RESOURCE_NAME %[3]s`", resourceType, name, id)
}

// WithReplaceHint adds advice on --replace to NameTaken's error. With that flag the engine creates first, without
// asking the provider, so the name may be taken by the very resource that is being replaced.
func WithReplaceHint(nameTaken error) error {
	return fmt.Errorf("%w (to use --replace under a fixed name, set the deleteBeforeReplace option)", nameTaken)
}

// CheckNameFree judges the result of looking up the name of an object that is about to be created. It returns nil only
// if libvirt answered that there is none.
func CheckNameFree(resourceType, name, foundID string, lookupErr error) error {
	if lookupErr == nil {
		return NameTaken(resourceType, name, foundID)
	}
	return host.IgnoreNotFound(lookupErr)
}

// NoLongerExists is the error of an update whose object something else has deleted. kind is a word such as "pool".
func NoLongerExists[S ~string](kind string, name S) error {
	return fmt.Errorf("%s %q no longer exists; run `pulumi up --refresh` to create it again", kind, name)
}

// ShortList sorts and joins the distinct items, and counts those that would make a message too long.
func ShortList(items []string) string {
	const shown = 10
	items = slices.Compact(slices.Sorted(slices.Values(items)))
	if len(items) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
	}
	return strings.Join(items, ", ")
}
