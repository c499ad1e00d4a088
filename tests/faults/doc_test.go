// Package faults breaks runs of the engine at their calls to libvirt, and checks that the next run converges.
package faults

import "github.com/libvirt-native/pulumi-libvirt-native/tests/harness"

type (
	props = harness.Props
	list  = harness.List
)
