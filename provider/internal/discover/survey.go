package discover

import (
	"context"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/note"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/query"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
)

// kind is a type of object.
type kind struct {
	// resource is the name of its resource, and noun what messages and resource names call it.
	resource, noun string
}

// The kinds, of which kinds gives the order in the file.
var (
	poolKind    = kind{resource: "Pool", noun: "pool"}
	volumeKind  = kind{resource: "Volume", noun: "volume"}
	networkKind = kind{resource: "Network", noun: "network"}
	filterKind  = kind{resource: "NetworkFilter", noun: "filter"}
	domainKind  = kind{resource: "Domain", noun: "domain"}

	kinds = []kind{poolKind, volumeKind, networkKind, filterKind, domainKind}
)

// object is an entry of any listing.
type object struct {
	query.Entry[struct{}]
	kind kind
	// pool is that of a volume.
	pool string
	// stopped is set for a pool or a network that is not running, and halted for a domain that is neither running nor off.
	stopped, halted bool
}

// inventory is all that a host has.
type inventory struct {
	objects []object
	// secrets counts the secret objects that are the user's, and notes those that are the provider's.
	secrets, notes int
}

func objectOf[T any](k kind, e query.Entry[T]) object {
	return object{kind: k, Entry: query.Entry[struct{}]{
		Object: e.Object, Created: e.Created, Owner: e.Owner, Obstacle: e.Obstacle, Keys: e.Keys, Uses: e.Uses,
	}}
}

// survey lists the domains first, because that makes libvirt notice their disks in a pool that it takes for empty.
func survey(ctx context.Context, h *fleet.Host) (found inventory, _ error) {
	for _, add := range []func(context.Context, *fleet.Host) error{found.addDomains, found.addStorage, found.addNetworks, found.countSecrets} {
		if err := add(ctx, h); err != nil {
			return found, err
		}
	}
	slices.SortStableFunc(found.objects, func(a, b object) int { return slices.Index(kinds, a.kind) - slices.Index(kinds, b.kind) })
	return found, nil
}

func (i *inventory) addDomains(ctx context.Context, h *fleet.Host) error {
	index, err := usage.RecentDomains(ctx, h.Host)
	if err != nil {
		return err
	}
	uses := index.KeysByDomain()
	domains, err := query.Domains(ctx, h, "")
	for _, domain := range domains {
		domain.Uses = uses[domain.ID]
		listed := objectOf(domainKind, domain)
		listed.halted = slices.Contains([]spec.PowerState{spec.Paused, spec.Suspended}, domain.Details.State)
		i.objects = append(i.objects, listed)
	}
	return err
}

func (i *inventory) addStorage(ctx context.Context, h *fleet.Host) error {
	pools, err := query.Pools(ctx, h, "")
	if err != nil {
		return err
	}
	for _, pool := range pools {
		listed := objectOf(poolKind, pool)
		listed.stopped = !pool.Details.Active
		i.objects = append(i.objects, listed)
	}
	running, err := h.ActivePools(ctx)
	if err != nil {
		return err
	}
	volumes, err := query.Volumes(ctx, h, running, "")
	for _, volume := range volumes {
		listed := objectOf(volumeKind, volume)
		listed.pool = volume.Details.Pool
		i.objects = append(i.objects, listed)
	}
	return err
}

func (i *inventory) addNetworks(ctx context.Context, h *fleet.Host) error {
	networks, err := query.Networks(ctx, h, "")
	if err != nil {
		return err
	}
	for _, network := range networks {
		listed := objectOf(networkKind, network)
		listed.stopped = !network.Details.Active
		i.objects = append(i.objects, listed)
	}
	filters, err := query.Filters(ctx, h, "")
	for _, filter := range filters {
		i.objects = append(i.objects, objectOf(filterKind, filter))
	}
	return err
}

func (i *inventory) countSecrets(ctx context.Context, h *fleet.Host) error {
	secrets, err := note.Secrets(ctx, h.Host)
	for _, secret := range secrets {
		if secret.HasUsage {
			i.secrets++
		} else {
			i.notes++
		}
	}
	return err
}
