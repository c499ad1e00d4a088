package resources

import (
	"context"
	"errors"
	"fmt"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file brings a pool's storage into use. The most that it ever makes is a directory.

// poolHints say what to check when a pool does not start.
var poolHints = map[spec.PoolType]string{
	spec.PoolFS:      "the device must already hold a file system, since the provider never formats one",
	spec.PoolNetFS:   "check that the hypervisor can mount the export",
	spec.PoolLogical: "the volume group must already exist, so make it with `vgcreate`",
	spec.PoolZFS:     "the ZFS pool must already exist, so make it with `zpool create`",
	spec.PoolISCSI:   "check that the hypervisor has open-iscsi and may log in to the target",
	spec.PoolRBD:     "check that the hypervisor reaches the monitors, and that the Ceph pool and the key exist",
}

func (p Pool) define(ctx context.Context, def *libvirtxml.StoragePool, state *PoolState) (libvirt.StoragePool, error) {
	if state.Type.IsMounted() {
		if err := p.makeMountPoint(ctx, def.UUID, state); err != nil {
			return libvirt.StoragePool{}, err
		}
	}
	pool, err := hostOf(ctx).DefinePool(ctx, def)
	if state.Type != spec.PoolDir && host.HasCode(err, libvirt.ErrInternalError) {
		err = fmt.Errorf("type: %w; check that libvirt's %s storage driver is installed on the hypervisor", err, state.Type)
	}
	return pool, err
}

// makeMountPoint runs the pool as a plain directory for a moment. A failed mount would not tell whether the directory
// was missing, and so whether it is ours to remove.
func (p Pool) makeMountPoint(ctx context.Context, id string, state *PoolState) error {
	h := hostOf(ctx)
	def := virtxml.Pool(spec.PoolArgs{Name: state.Name, Type: spec.PoolDir, Path: state.Directory()})
	def.UUID = id
	pool, err := h.DefinePool(ctx, def)
	if err == nil {
		err = p.startDirectory(ctx, pool, state)
	}
	if err != nil {
		return err
	}
	return h.StopPool(ctx, pool)
}

func (p Pool) start(ctx context.Context, pool libvirt.StoragePool, state *PoolState) error {
	h := hostOf(ctx)
	active, err := h.PoolActive(ctx, pool)
	switch {
	case err != nil || active:
		return err
	case state.Type == spec.PoolDir:
		return p.startDirectory(ctx, pool, state)
	case state.Type.IsMounted():
		// The mount point may have been removed while the pool was stopped.
		if err := h.MakePoolDirectory(ctx, pool); err != nil {
			return err
		}
	}
	if err = h.StartPool(ctx, pool); host.IsRefusal(err) {
		return fmt.Errorf("source: %w; %s", err, poolHints[state.Type])
	}
	return err
}

// startDirectory learns whether the directory exists by starting without it, since libvirt has no call that asks.
func (Pool) startDirectory(ctx context.Context, pool libvirt.StoragePool, state *PoolState) error {
	h := hostOf(ctx)
	if err := h.StartPool(ctx, pool); !host.HasCode(err, libvirt.ErrSystemError) {
		return err
	}
	id := host.FormatUUID(pool.UUID)
	if err := intend(ctx, work{Pool: &poolWork{UUID: id, MadeDirectory: state.Directory()}}); err != nil {
		return err
	}
	err := h.MakePoolDirectory(ctx, pool)
	if err == nil {
		err = h.StartPool(ctx, pool)
	}
	if host.IsRefusal(err) {
		// So the trouble was not a missing directory, and whatever is there is not ours.
		err = errors.Join(fmt.Errorf("path: %w; give a directory that libvirt can make or write to", err),
			intend(ctx, work{Pool: &poolWork{UUID: id}}))
	}
	state.MadeDirectory = state.MadeDirectory || err == nil
	return err
}

// stop spares running guests: stopping any pool but a directory unmounts, deactivates or logs out of its storage.
func (Pool) stop(ctx context.Context, pool libvirt.StoragePool, state PoolState) error {
	h := hostOf(ctx)
	if state.Type == spec.PoolDir || !state.Active {
		return h.StopPool(ctx, pool)
	}
	const fix = "or set the retainOnDelete option to leave the pool in place"
	users, err := h.RunningUsersOfPool(ctx, pool)
	if err != nil {
		return err
	}
	if len(users) > 0 {
		return fmt.Errorf("pool %q is not deleted, because it is in use by the running domains %s; stop those first, %s",
			pool.Name, shortList(users), fix)
	}
	if err = h.StopPool(ctx, pool); host.IsRefusal(err) {
		return fmt.Errorf("%w; end whatever else uses its storage, %s", err, fix)
	}
	return err
}
