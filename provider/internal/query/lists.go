package query

import (
	"context"
	"fmt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// This file serves the listings as functions, and as the protocol's List.

// ListQuery picks objects of a host.
type ListQuery struct {
	// A pattern for their names, with `*`, `?` and `[a-z]` as in a shell. Without it, all are listed.
	Name spec.NamePattern `pulumi:"name,optional"`
	HostQuery
}

// VolumeListQuery picks volumes of a host.
type VolumeListQuery struct {
	ListQuery
	// The name or UUID of their pool, which must be running. Without it, the volumes of all running pools are listed.
	Pool string `pulumi:"pool,optional"`
}

// Lister lists the objects of one kind whose names match.
type Lister[T any] func(context.Context, *fleet.Host, spec.NamePattern) ([]Entry[T], error)

func runQuery[T any](ctx context.Context, query ListQuery, list Lister[T]) ([]Entry[T], error) {
	h, err := lifecycle.NamedHost(ctx, query.HostName)
	if err != nil {
		return nil, err
	}
	return list(ctx, h, query.Name)
}

func (q VolumeListQuery) run(ctx context.Context) ([]Entry[VolumeDetails], error) {
	return runQuery(ctx, q.ListQuery, func(ctx context.Context, h *fleet.Host, name spec.NamePattern) ([]Entry[VolumeDetails], error) {
		pools, err := q.pools(ctx, h)
		if err != nil {
			return nil, err
		}
		return Volumes(ctx, h, pools, name)
	})
}

func (q VolumeListQuery) pools(ctx context.Context, h *fleet.Host) ([]host.Pool, error) {
	if q.Pool == "" {
		return h.ActivePools(ctx)
	}
	pool, err := h.Pool(ctx, q.Pool)
	if host.IsNotFound(err) {
		return nil, fmt.Errorf("pool: there is no pool %q at %s; give one that `virsh pool-list` shows", q.Pool, h.URI())
	}
	return []host.Pool{pool}, err
}

// List makes a resource's List call of a Lister.
func List[T any](list Lister[T]) func(context.Context, ListQuery) ([]infer.Listed, error) {
	return func(ctx context.Context, query ListQuery) ([]infer.Listed, error) {
		entries, err := runQuery(ctx, query, list)
		return importable(entries, query.HostName), err
	}
}

// ListVolumes is a Volume's List call.
func ListVolumes(ctx context.Context, query VolumeListQuery) ([]infer.Listed, error) {
	entries, err := query.run(ctx)
	return importable(entries, query.HostName), err
}

func importable[T any](entries []Entry[T], hostName string) (listed []infer.Listed) {
	for _, entry := range entries {
		if entry.Obstacle == "" {
			listed = append(listed, infer.Listed{ID: ImportID(hostName, entry.ID), Name: entry.Name})
		}
	}
	return listed
}

// ImportID returns the ID that imports an object from one of the provider's hosts, or with no name from that of its uri.
func ImportID(hostName, id string) string {
	if hostName == "" {
		return id
	}
	return hostName + "::" + id
}

// GetDomains lists the domains of a host, running or not. getDomain describes one in full.
type GetDomains struct{}

// ListedDomain is one of a host's domains.
type ListedDomain struct {
	Object
	DomainDetails
}

// FoundDomains is the result of getDomains.
type FoundDomains struct {
	// The domains, in the order of their names.
	Domains []ListedDomain `pulumi:"domains"`
}

// Invoke lists the domains.
func (GetDomains) Invoke(ctx context.Context, query ListQuery) (found FoundDomains, _ error) {
	entries, err := runQuery(ctx, query, Domains)
	for _, entry := range entries {
		found.Domains = append(found.Domains, ListedDomain{Object: entry.Object, DomainDetails: entry.Details})
	}
	return found, err
}

// GetNetworks lists the networks of a host, running or not. getNetwork describes one in full.
type GetNetworks struct{}

// ListedNetwork is one of a host's networks.
type ListedNetwork struct {
	Object
	NetworkDetails
}

// FoundNetworks is the result of getNetworks.
type FoundNetworks struct {
	// The networks, in the order of their names.
	Networks []ListedNetwork `pulumi:"networks"`
}

// Invoke lists the networks.
func (GetNetworks) Invoke(ctx context.Context, query ListQuery) (found FoundNetworks, _ error) {
	entries, err := runQuery(ctx, query, Networks)
	for _, entry := range entries {
		found.Networks = append(found.Networks, ListedNetwork{Object: entry.Object, NetworkDetails: entry.Details})
	}
	return found, err
}

// GetPools lists the pools of a host, running or not. getPool describes one in full.
type GetPools struct{}

// ListedPool is one of a host's pools.
type ListedPool struct {
	Object
	PoolDetails
}

// FoundPools is the result of getPools.
type FoundPools struct {
	// The pools, in the order of their names.
	Pools []ListedPool `pulumi:"pools"`
}

// Invoke lists the pools.
func (GetPools) Invoke(ctx context.Context, query ListQuery) (found FoundPools, _ error) {
	entries, err := runQuery(ctx, query, Pools)
	for _, entry := range entries {
		found.Pools = append(found.Pools, ListedPool{Object: entry.Object, PoolDetails: entry.Details})
	}
	return found, err
}

// GetVolumes lists the volumes of a host's running pools. getVolume describes one in full.
type GetVolumes struct{}

// ListedVolume is one of a host's volumes.
type ListedVolume struct {
	Object
	VolumeDetails
}

// FoundVolumes is the result of getVolumes.
type FoundVolumes struct {
	// The volumes, in the order of their names.
	Volumes []ListedVolume `pulumi:"volumes"`
}

// Invoke lists the volumes.
func (GetVolumes) Invoke(ctx context.Context, query VolumeListQuery) (found FoundVolumes, _ error) {
	entries, err := query.run(ctx)
	for _, entry := range entries {
		found.Volumes = append(found.Volumes, ListedVolume{Object: entry.Object, VolumeDetails: entry.Details})
	}
	return found, err
}
