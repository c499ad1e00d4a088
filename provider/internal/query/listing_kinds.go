package query

import (
	"context"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/domain"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/network"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/storage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file lists each kind of object. It reads them as an import would, and writes nothing.

// DomainDetails are what a listing adds for a domain.
type DomainDetails struct {
	// The power state.
	State spec.PowerState `pulumi:"state"`
}

// Domains lists a host's domains, but for the provider's own helpers. It does not fill in their Uses.
func Domains(ctx context.Context, h *fleet.Host, name spec.NamePattern) ([]Entry[DomainDetails], error) {
	domains, err := h.Domains(ctx, host.ActiveDomains|host.InactiveDomains)
	if err != nil {
		return nil, err
	}
	transient, err := h.Domains(ctx, host.TransientDomains)
	if err != nil {
		return nil, err
	}
	domains = slices.DeleteFunc(domains, func(d host.Domain) bool { return !name.Matches(d.Name) })
	return describeAll(ctx, h, domains, func(ctx context.Context, d host.Domain) (Entry[DomainDetails], error) {
		entry := Entry[DomainDetails]{Object: Object{ID: d.ID(), Name: d.Name}, Details: DomainDetails{State: spec.NoState}}
		summary, err := domain.Summarize(ctx, d)
		if err != nil {
			return entry, err
		}
		if summary.Helper {
			return Entry[DomainDetails]{}, nil
		}
		entry.Details.State, entry.Created = summary.Power, summary.Recorded
		entry.checkInputs(summary.Args)
		if slices.ContainsFunc(transient, func(other host.Domain) bool { return other.UUID == d.UUID }) {
			entry.Obstacle = isTransient
		}
		return entry, nil
	})
}

// NetworkDetails are what a listing adds for a network.
type NetworkDetails struct {
	// Whether the network is running.
	Active bool `pulumi:"active"`
}

// Networks lists a host's networks.
func Networks(ctx context.Context, h *fleet.Host, name spec.NamePattern) ([]Entry[NetworkDetails], error) {
	networks, err := h.Networks(ctx)
	if err != nil {
		return nil, err
	}
	networks = slices.DeleteFunc(networks, func(n host.Network) bool { return !name.Matches(n.Name) })
	return describeAll(ctx, h, networks, func(ctx context.Context, n host.Network) (Entry[NetworkDetails], error) {
		entry := Entry[NetworkDetails]{Object: Object{ID: n.ID(), Name: n.Name}, Created: lifecycle.IsMarkedUUID(n.ID())}
		status, err := n.Status(ctx)
		if err != nil {
			return entry, err
		}
		entry.Details.Active = status.Active
		def, err := n.Saved(ctx)
		if err != nil {
			return entry, err
		}
		entry.Keys = []usage.Key{{Kind: usage.Network, Name: n.Name}, {Kind: usage.Bridge, Name: virtxml.OwnBridge(def)}}
		args, err := virtxml.ImportNetwork(def)
		entry.checkInputs(args)
		if !status.Persistent {
			entry.Obstacle = isTransient
		}
		return entry, err
	})
}

// PoolDetails are what a listing adds for a pool.
type PoolDetails struct {
	// libvirt's name for the type of pool, such as `dir`.
	Type string `pulumi:"type"`
	// Whether the pool is running. The volumes of one that is not cannot be listed.
	Active bool `pulumi:"active"`
}

// Pools lists a host's storage pools.
func Pools(ctx context.Context, h *fleet.Host, name spec.NamePattern) ([]Entry[PoolDetails], error) {
	pools, err := h.Pools(ctx)
	if err != nil {
		return nil, err
	}
	transient, err := h.TransientPools(ctx)
	if err != nil {
		return nil, err
	}
	pools = slices.DeleteFunc(pools, func(p host.Pool) bool { return !name.Matches(p.Name) })
	return describeAll(ctx, h, pools, func(ctx context.Context, p host.Pool) (Entry[PoolDetails], error) {
		entry := Entry[PoolDetails]{Object: Object{ID: p.ID(), Name: p.Name}, Created: lifecycle.IsMarkedUUID(p.ID())}
		read, err := storage.Pool{}.Read(ctx, infer.ReadRequest[storage.PoolState]{ID: p.ID()})
		if read.ID == "" && err == nil {
			entry.ID = "" // It has just gone.
		}
		entry.Details = PoolDetails{Type: string(read.State.Type), Active: read.State.Active}
		entry.Keys = []usage.Key{{Kind: usage.Pool, Name: p.Name}}
		entry.checkInputs(read.State.PoolArgs)
		if slices.ContainsFunc(transient, func(other host.Pool) bool { return other.UUID == p.UUID }) {
			entry.Obstacle = isTransient
		}
		return entry, err
	})
}

// VolumeDetails are what a listing adds for a volume.
type VolumeDetails struct {
	// The name of its pool.
	Pool string `pulumi:"pool"`
	// The volume's path on the hypervisor.
	Path string `pulumi:"path"`
	// The size that a guest sees.
	SizeBytes uint64 `pulumi:"sizeBytes"`
}

// Volumes lists the volumes of some running pools.
func Volumes(ctx context.Context, h *fleet.Host, pools []host.Pool, name spec.NamePattern) ([]Entry[VolumeDetails], error) {
	var volumes []host.Volume
	for _, pool := range pools {
		listed, err := storage.RescannedVolumes(ctx, pool)
		if err != nil {
			return nil, err
		}
		volumes = append(volumes, listed...)
	}
	volumes = slices.DeleteFunc(volumes, func(v host.Volume) bool { return !name.Matches(v.Name) })
	return describeAll(ctx, h, volumes, describeVolume)
}

func describeVolume(ctx context.Context, v host.Volume) (Entry[VolumeDetails], error) {
	entry := Entry[VolumeDetails]{Object: Object{ID: v.Key, Name: v.Name}, Details: VolumeDetails{Pool: v.Pool}}
	summary, err := storage.Summarize(ctx, v)
	if err != nil {
		return entry, err
	}
	entry.ID, entry.Created = summary.ID, summary.Created
	entry.Details.Path, entry.Details.SizeBytes = summary.Path, summary.Capacity
	entry.Keys = storage.VolumeKeys(v, summary.Path)
	entry.Uses = []usage.Key{{Kind: usage.Pool, Name: v.Pool}, usage.FileKey(summary.Backing)}
	entry.Obstacle = summary.Obstacle
	return entry, nil
}

// Filters lists a host's network filters. A daemon without that driver, such as a session's, has none.
func Filters(ctx context.Context, h *fleet.Host, name spec.NamePattern) ([]Entry[struct{}], error) {
	filters, err := h.Filters(ctx)
	if err != nil && !host.IsRefusal(err) {
		return nil, err
	}
	filters = slices.DeleteFunc(filters, func(f host.Filter) bool { return !name.Matches(f.Name) })
	return describeAll(ctx, h, filters, func(ctx context.Context, f host.Filter) (Entry[struct{}], error) {
		entry := Entry[struct{}]{Object: Object{ID: f.ID(), Name: f.Name}, Created: lifecycle.IsMarkedUUID(f.ID())}
		read, err := network.NetworkFilter{}.Read(ctx, infer.ReadRequest[network.NetworkFilterState]{ID: f.ID()})
		if read.ID == "" && err == nil {
			entry.ID = "" // It has just gone.
		}
		entry.Keys = []usage.Key{{Kind: usage.Filter, Name: f.Name}}
		for _, reference := range read.State.Filters {
			entry.Uses = append(entry.Uses, usage.Key{Kind: usage.Filter, Name: reference.Name})
		}
		entry.checkInputs(read.State.NetworkFilterArgs)
		return entry, err
	})
}
