// Package lifecycle holds what every resource shares: the choice of its host, the check that this is still the hypervisor
// that the resource is on, recovery from an interrupted creation or move, diffs, and common errors. It knows no resource.
package lifecycle

import (
	"sync"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
)

// Serve prepares a resource for serving, with the choice of its host, the host check and recovery around its methods. The
// registry must have every resource's kinds of work, because a deletion undoes the leftovers of its whole stack.
func Serve[I, O any, P HasStamp[O]](token string, resource infer.CustomResource[I, O], registry Registry) infer.InferredResource {
	return infer.Resource(token, resource, func(inner infer.CustomResource[I, O]) infer.CustomResource[I, O] {
		var wrapped infer.CustomResource[I, O] = withRecovery[I, O, P]{CustomResource: inner, registry: registry}
		checker, _ := inner.(infer.CustomCheck[I, O])
		if discoverable, ok := inner.(Discoverable[O]); ok {
			noted := withOwnerNote[I, O, P]{CustomResource: wrapped, resource: discoverable, checker: checker, reads: new(sync.Map)}
			wrapped, checker = noted, noted
		}
		served := withHostChoice[I, O, P]{CustomResource: withHostCheck[I, O, P]{CustomResource: wrapped}, checker: checker, registry: registry}
		served.mover, _ = inner.(Mover[O])
		return served
	})
}
