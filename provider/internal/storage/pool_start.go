package storage

import (
	"context"
	"errors"
	"fmt"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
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

// poolSetup makes a pool match its state, and notes in the state what it finds and makes.
type poolSetup struct {
	state *PoolState
	// recordDirectory is told of a directory before that is made, and of an empty one if it was not made after all.
	recordDirectory func(spec.Directory) error
	// keepsAutostart is set for an update whose preview showed no change of it.
	keepsAutostart bool
}

// apply starts a defined pool if it is stopped, sets its autostart, and reads it back.
func (p poolSetup) apply(ctx context.Context, pool host.Pool) error {
	if err := p.start(ctx, pool); err != nil {
		return err
	}
	if !p.keepsAutostart {
		if err := pool.SetAutostart(ctx, p.state.Autostart); err != nil {
			return err
		}
	}
	return p.state.read(ctx, pool)
}

func (p poolSetup) define(ctx context.Context, h *host.Host, def *libvirtxml.StoragePool) (host.Pool, error) {
	if p.state.Type.IsMounted() {
		if err := p.makeMountPoint(ctx, h, def.UUID); err != nil {
			return host.Pool{}, err
		}
	}
	pool, err := h.DefinePool(ctx, def)
	if p.state.Type != spec.PoolDir && host.HasCode(err, host.CodeInternalError) {
		err = fmt.Errorf("type: %w; check that libvirt's %s storage driver is installed on the hypervisor", err, p.state.Type)
	}
	return pool, err
}

// makeMountPoint makes a mounted pool's directory, by running the pool as a plain directory for a moment. A failed
// mount would not tell whether the directory was missing, and so whether it is ours to remove.
func (p poolSetup) makeMountPoint(ctx context.Context, h *host.Host, id string) error {
	def := virtxml.Pool(spec.PoolArgs{Name: p.state.Name, Type: spec.PoolDir, Path: p.state.Directory()})
	def.UUID = id
	pool, err := h.DefinePool(ctx, def)
	if err == nil {
		err = p.startDirectory(ctx, pool)
	}
	if err != nil {
		return err
	}
	return pool.Stop(ctx)
}

func (p poolSetup) start(ctx context.Context, pool host.Pool) error {
	active, err := pool.Active(ctx)
	switch {
	case err != nil || active:
		return err
	case p.state.Type == spec.PoolDir:
		return p.startDirectory(ctx, pool)
	case p.state.Type.IsMounted():
		// The mount point may have been removed while the pool was stopped.
		if err := pool.MakeDirectory(ctx); err != nil {
			return err
		}
	}
	if err = pool.Start(ctx); host.IsRefusal(err) {
		return fmt.Errorf("source: %w; %s", err, poolHints[p.state.Type])
	}
	return err
}

// startDirectory starts a dir pool, and makes its directory if that is missing. libvirt has no call that asks whether a
// directory exists, so it tries to start first.
func (p poolSetup) startDirectory(ctx context.Context, pool host.Pool) error {
	if err := pool.Start(ctx); !host.HasCode(err, host.CodeSystemError) {
		return err
	}
	if err := p.recordDirectory(p.state.Directory()); err != nil {
		return err
	}
	err := pool.MakeDirectory(ctx)
	if err == nil {
		err = pool.Start(ctx)
	}
	if host.IsRefusal(err) {
		// So the trouble was not a missing directory, and whatever is there is not ours.
		err = errors.Join(fmt.Errorf("path: %w; give a directory that libvirt can make or write to", err),
			p.recordDirectory(""))
	}
	p.state.MadeDirectory = p.state.MadeDirectory || err == nil
	return err
}

// stopPool stops a pool, unless that would take storage from a running guest: stopping any pool but a directory
// unmounts, deactivates or logs out of its storage.
func stopPool(ctx context.Context, pool host.Pool, state PoolState) error {
	if state.Type == spec.PoolDir || !state.Active {
		return pool.Stop(ctx)
	}
	const fix = "or set the retainOnDelete option to leave the pool in place"
	users, err := runningUsersOfPool(ctx, pool)
	if err != nil {
		return err
	}
	if len(users) > 0 {
		return fmt.Errorf("pool %q is not deleted, because it is in use by the running domains %s; stop those first, %s",
			pool.Name, lifecycle.ShortList(users), fix)
	}
	if err = pool.Stop(ctx); host.IsRefusal(err) {
		return fmt.Errorf("%w; end whatever else uses its storage, %s", err, fix)
	}
	return err
}
