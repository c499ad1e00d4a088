// Package host tests the provider on a whole hypervisor, which runs as a guest of the lab. `make test-host` runs it.
package host

import "github.com/libvirt-native/pulumi-libvirt-native/tests/harness"

type (
	props = harness.Props
	list  = harness.List
)
