// Package inputs changes every input in schema.json, and looks for the change in libvirt or in a guest.
package inputs

import "github.com/libvirt-native/pulumi-libvirt-native/tests/harness"

type (
	props = harness.Props
	list  = harness.List
)
