package resources

import (
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/domain"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/guest"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lb"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/network"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/secret"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/storage"
)

// Serve prepares a resource for serving, with what every resource needs: recovery from an interrupted creation, and a
// check that the provider still reaches the hypervisor that the resource is on.
func Serve[I, O any, P lifecycle.HasStamp[O]](token string, resource infer.CustomResource[I, O]) infer.InferredResource {
	return lifecycle.Serve[I, O, P](token, resource, workKinds())
}

// workKinds lists everything that a creation may write to the journal.
func workKinds() lifecycle.Registry {
	return slices.Concat(domain.WorkKinds(), network.WorkKinds(), storage.WorkKinds(), secret.WorkKinds(), lb.WorkKinds(), guest.WorkKinds())
}
