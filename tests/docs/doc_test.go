// Package docs checks the links and code blocks of the documentation.
package docs

import "github.com/libvirt-native/pulumi-libvirt-native/tests/harness"

type (
	props = harness.Props
	list  = harness.List
)
