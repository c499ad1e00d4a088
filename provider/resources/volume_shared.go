package resources

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/digitalocean/go-libvirt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file holds what every resource that is a volume underneath has in common.

var errPoolStopped = errors.New("is not running")

// poolVolume is a volume that exists.
type poolVolume struct {
	virtxml.VolumeFile

	handle libvirt.StorageVol
}

func describeVolume(ctx context.Context, handle libvirt.StorageVol) (*poolVolume, error) {
	definition, err := hostOf(ctx).VolumeDefinition(ctx, handle)
	if err != nil {
		return nil, err
	}
	return &poolVolume{VolumeFile: virtxml.VolumeFileOf(definition), handle: handle}, nil
}

func storedIn(pool libvirt.StoragePool) change.Stored {
	return change.Stored{PoolName: pool.Name, PoolID: host.FormatUUID(pool.UUID)}
}

// poolForNewVolume resolves a pool input.
func poolForNewVolume(ctx context.Context, nameOrUUID string) (libvirt.StoragePool, error) {
	h := hostOf(ctx)
	pool, err := h.Pool(ctx, nameOrUUID)
	if err == nil {
		return pool, requireRunningPool(ctx, pool)
	}
	if !host.IsNotFound(err) {
		return pool, err
	}
	pools, err := h.Pools(ctx, 0)
	if err != nil {
		return pool, err
	}
	fix := "create one with a Pool resource"
	if len(pools) > 0 {
		names := make([]string, len(pools))
		for i, other := range pools {
			names[i] = other.Name
		}
		fix += ", or use one of: " + shortList(names)
	}
	return pool, fmt.Errorf("pool: there is no pool %q at %s; %s", nameOrUUID, h.URI(), fix)
}

func requireRunningPool(ctx context.Context, pool libvirt.StoragePool) error {
	active, err := hostOf(ctx).PoolActive(ctx, pool)
	if err != nil || active {
		return err
	}
	return fmt.Errorf("pool %q %w; start it with `virsh pool-start`, or with `pulumi up --refresh` if it is in this stack",
		pool.Name, errPoolStopped)
}

// findStoredVolume returns the volume that a state describes, or nil if it is gone. A stopped pool hides its
// volumes, which is errPoolStopped and not absence.
func findStoredVolume(ctx context.Context, key string, stored change.Stored) (*poolVolume, error) {
	h := hostOf(ctx)
	pool, err := h.Pool(ctx, stored.PoolID)
	if host.IsNotFound(err) {
		return nil, checkNoNamesake(ctx, key, stored)
	}
	if err != nil {
		return nil, err
	}
	// Only a running pool lists a volume, so finding it there saves asking.
	handle, err := h.ListedVolume(ctx, key)
	if host.IsRefusal(err) || err == nil && handle.Pool != pool.Name {
		if err := requireRunningPool(ctx, pool); err != nil {
			return nil, err
		}
		handle, err = h.Volume(ctx, key)
	}
	var volume *poolVolume
	if err == nil {
		volume, err = describeVolume(ctx, handle)
	}
	return volume, unlessGone(err)
}

// checkNoNamesake keeps the provider off a volume that only shares its key with ours, whose pool is gone.
func checkNoNamesake(ctx context.Context, key string, stored change.Stored) error {
	h := hostOf(ctx)
	_, err := h.Volume(ctx, key)
	if host.IsNotFound(err) {
		infer.GetLogger(ctx).Warningf("%s has no pool with the UUID %s (%q), so the volume counts as deleted; "+
			"its file may still be at %s", h.URI(), stored.PoolID, stored.PoolName, key)
		return nil
	}
	if err != nil {
		return err
	}
	return fmt.Errorf("%s at %s is not in the pool that it was made in (UUID %s), so it may be another hypervisor's; "+
		"check the provider's uri, or, if the pool was defined anew, run `pulumi state delete` and import the volume",
		key, h.URI(), stored.PoolID)
}

// refreshVolume is findStoredVolume for a refresh, which must get past a stopped pool for `up` to start it.
// The volume is then nil, although it exists.
func refreshVolume(ctx context.Context, key string, stored change.Stored) (volume *poolVolume, exists bool, err error) {
	volume, err = findStoredVolume(ctx, key, stored)
	if errors.Is(err, errPoolStopped) {
		infer.GetLogger(ctx).Warningf("the volume was not refreshed: %v", err)
		return nil, true, nil
	}
	return volume, volume != nil, err
}

// importVolume finds a volume by key, path, POOL/NAME or a name that only one pool has. It returns nil for none.
func importVolume(ctx context.Context, id string) (*poolVolume, change.Stored, error) {
	h := hostOf(ctx)
	handle, err := h.Volume(ctx, id)
	if host.IsNotFound(err) && !path.IsAbs(id) {
		if pool, name, ok := strings.Cut(id, "/"); ok {
			handle, err = h.PoolVolume(ctx, pool, name)
		} else {
			handle, err = onlyVolumeNamed(ctx, id, err)
		}
	}
	if host.IsNotFound(err) {
		return nil, change.Stored{}, nil
	}
	if err != nil {
		return nil, change.Stored{}, err
	}
	pool, err := h.Pool(ctx, handle.Pool)
	if err != nil {
		return nil, change.Stored{}, err
	}
	stored := storedIn(pool)
	stored.Imported = true
	volume, err := describeVolume(ctx, handle)
	return volume, stored, err
}

func onlyVolumeNamed(ctx context.Context, name string, notFound error) (libvirt.StorageVol, error) {
	h := hostOf(ctx)
	var found libvirt.StorageVol
	pools, err := h.Pools(ctx, libvirt.ConnectListStoragePoolsActive)
	if err != nil {
		return found, err
	}
	var ids []string
	for _, pool := range pools {
		handle, err := h.VolumeIn(ctx, pool, name)
		if err == nil {
			found, ids = handle, append(ids, pool.Name+"/"+name)
		} else if !host.IsNotFound(err) && !host.HasCode(err, libvirt.ErrOperationInvalid) {
			return found, err
		}
	}
	switch len(ids) {
	case 0:
		return found, notFound
	case 1:
		return found, nil
	default:
		return found, fmt.Errorf("several pools have a volume named %q; import one of: %s", name, shortList(ids))
	}
}
