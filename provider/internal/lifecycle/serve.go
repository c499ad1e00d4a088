// Package lifecycle holds what every resource shares: recovery from an interrupted creation, the check that the provider
// still reaches the hypervisor that a resource is on, diffs, and common errors. It knows no resource.
package lifecycle

import "github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"

// Serve prepares a resource for serving, with recovery and the host check around its methods. The registry must have
// every resource's kinds of work, because a deletion undoes the leftovers of its whole stack.
func Serve[I, O any, P HasStamp[O]](token string, resource infer.CustomResource[I, O], registry Registry) infer.InferredResource {
	return infer.Resource(token, resource, func(inner infer.CustomResource[I, O]) infer.CustomResource[I, O] {
		return withHostCheck[I, O, P]{CustomResource: withRecovery[I, O, P]{CustomResource: inner, registry: registry}}
	})
}
