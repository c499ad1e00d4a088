package query

import (
	"context"
	"fmt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/domain"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/network"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/storage"
)

// This file holds the functions that describe one existing object, as an import of it would.

// GetDomain describes an existing domain, with its power state and addresses.
type GetDomain struct{}

// GetNetwork describes an existing network.
type GetNetwork struct{}

// GetPool describes an existing storage pool.
type GetPool struct{}

// GetVolume describes an existing volume.
type GetVolume struct{}

// ObjectQuery names an object.
type ObjectQuery struct {
	// The object's name or UUID.
	Name string `pulumi:"name"`
	HostQuery
}

// VolumeQuery names a volume.
type VolumeQuery struct {
	// The volume's name, or without `pool` also its key or path.
	Name string `pulumi:"name"`
	// The name or UUID of its pool. Without it, the name must be in one pool only.
	Pool string `pulumi:"pool,optional"`
	HostQuery
}

// Found is what every such function returns.
type Found struct {
	// The ID that a resource for this object has: libvirt's key for a volume, else the UUID.
	ID string `pulumi:"id"`
}

// FoundDomain is the result of getDomain.
type FoundDomain struct {
	Found
	domain.DomainState
}

// FoundNetwork is the result of getNetwork.
type FoundNetwork struct {
	Found
	network.NetworkState
}

// FoundPool is the result of getPool.
type FoundPool struct {
	Found
	storage.PoolState
}

// FoundVolume is the result of getVolume.
type FoundVolume struct {
	Found
	storage.VolumeState
}

// Invoke reads the domain as an import would.
func (GetDomain) Invoke(ctx context.Context, query ObjectQuery) (found FoundDomain, err error) {
	found.ID, found.DomainState, err = lookUp[spec.DomainArgs](ctx, query.HostQuery, domain.Domain{}, "domain", query.Name, "list --all")
	found.HostName = query.HostName
	return found, err
}

// Invoke reads the network as an import would.
func (GetNetwork) Invoke(ctx context.Context, query ObjectQuery) (found FoundNetwork, err error) {
	found.ID, found.NetworkState, err = lookUp[spec.NetworkArgs](
		ctx, query.HostQuery, network.Network{}, "network", query.Name, "net-list --all")
	found.HostName = query.HostName
	return found, err
}

// Invoke reads the pool as an import would.
func (GetPool) Invoke(ctx context.Context, query ObjectQuery) (found FoundPool, err error) {
	found.ID, found.PoolState, err = lookUp[spec.PoolArgs](ctx, query.HostQuery, storage.Pool{}, "pool", query.Name, "pool-list --all")
	found.HostName = query.HostName
	return found, err
}

// Invoke reads the volume as an import would.
func (GetVolume) Invoke(ctx context.Context, query VolumeQuery) (found FoundVolume, err error) {
	if query.Pool != "" {
		query.Name = query.Pool + "/" + query.Name
	}
	found.ID, found.VolumeState, err = lookUp[spec.VolumeArgs](ctx, query.HostQuery, storage.Volume{}, "volume", query.Name, "vol-list POOL")
	found.HostName = query.HostName
	return found, err
}

// lookUp imports an object by name. listing is the virsh command that shows the names there are.
func lookUp[I, O any](
	ctx context.Context, on HostQuery, resource infer.CustomResource[I, O], kind, name, listing string,
) (id string, state O, _ error) {
	h, err := lifecycle.NamedHost(ctx, on.HostName)
	if err != nil {
		return "", state, err
	}
	read, err := resource.Read(fleet.On(ctx, h), infer.ReadRequest[O]{ID: name})
	if err == nil && read.ID == "" {
		err = fmt.Errorf("name: there is no %s %q at %s; give one that `virsh %s` shows", kind, name, h.URI(), listing)
	}
	return read.ID, read.State, err
}
