// Package release checks that a release installs, and that it reads an earlier release's state.
package release

import "github.com/libvirt-native/pulumi-libvirt-native/tests/harness"

type (
	props = harness.Props
	list  = harness.List
)
