// Package e2e tests the lifecycle of each resource end to end: the real Pulumi engine, the built plugin and a real
// libvirtd. CONTRIBUTING.md shows how to write such a test.
package e2e

import "github.com/libvirt-native/pulumi-libvirt-native/tests/harness"

type (
	props = harness.Props
	list  = harness.List
)
