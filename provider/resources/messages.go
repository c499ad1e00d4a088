package resources

import (
	"fmt"
	"slices"
	"strings"
)

// This file holds the wording that several resources share.

// restartRequired begins every warning of a restart. CI jobs search previews for it.
const restartRequired = "restart required: "

// nameTaken refuses to adopt or overwrite an object that the stack did not create.
func nameTaken(resourceType, name, id string) error {
	return fmt.Errorf("name: a %s named %q already exists; choose another name, or adopt it with "+
		"`pulumi import libvirt-native:index:%[1]s RESOURCE_NAME %[3]s`", resourceType, name, id)
}

// replaceHint follows nameTaken. With --replace the engine creates first, without asking the provider.
const replaceHint = "to use --replace under a fixed name, set the deleteBeforeReplace option"

// shortList sorts and joins the distinct items, and counts those that would make a message too long.
func shortList(items []string) string {
	const shown = 10
	items = slices.Compact(slices.Sorted(slices.Values(items)))
	if len(items) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
	}
	return strings.Join(items, ", ")
}
