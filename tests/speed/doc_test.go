// Package speed is `make bench`, which measures the provider against virsh and the bare engine.
package speed

import "github.com/libvirt-native/pulumi-libvirt-native/tests/harness"

type (
	props = harness.Props
	list  = harness.List
)
