package storage

import (
	"context"
	"fmt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file gives a new host its default pool, as virt-install does. The pool belongs to the host: it is in no state and
// no journal, so nothing deletes it.

const defaultPool = "default"

// defaultPoolTurn makes the volumes of one run wait while one of them sets the default pool up.
type defaultPoolTurn struct{ concurrent.Mutex }

// setUpDefaultPool returns the default pool, which it defines and starts if need be. A stopped one that is not in the
// usual directory is refused, because its owner may have a reason.
func setUpDefaultPool(ctx context.Context, h *host.Host) (host.Pool, error) {
	unlock, err := host.Local[defaultPoolTurn](h).Lock(ctx, "the default pool")
	if err != nil {
		return host.Pool{}, err
	}
	defer unlock()

	usual, err := h.ImageDir(ctx)
	if err != nil {
		return host.Pool{}, fmt.Errorf("pool: %w", err)
	}
	directory := spec.Directory(usual)
	pool, err := h.Pool(ctx, defaultPool)
	if host.IsNotFound(err) {
		pool, err = defineDefaultPool(ctx, h, directory)
	}
	if err != nil {
		return pool, err
	}
	status, err := pool.Status(ctx)
	if err != nil || status.Active {
		return pool, err
	}
	if has := virtxml.PoolArgs(&status.Definition, false); has.Type != spec.PoolDir || has.Path != directory {
		return pool, requireRunningPool(ctx, pool)
	}
	if err = pool.MakeDirectory(ctx); err == nil {
		err = pool.Start(ctx)
	}
	if err == nil {
		infer.GetLogger(ctx).Warningf("started pool %q, which was not running", defaultPool)
	} else if host.IsRefusal(err) && requireRunningPool(ctx, pool) == nil {
		return pool, nil // Another stack has just started it.
	}
	return pool, err
}

func defineDefaultPool(ctx context.Context, h *host.Host, directory spec.Directory) (host.Pool, error) {
	pool, refusal := h.DefinePool(ctx, virtxml.Pool(spec.PoolArgs{Name: defaultPool, Type: spec.PoolDir, Path: directory}))
	if refusal == nil {
		infer.GetLogger(ctx).Warningf("%s had no pool %q, so it now has one in %s; no stack owns it, and it stays after a destroy",
			h.URI(), defaultPool, directory)
		return pool, pool.SetAutostart(ctx, true)
	}
	if !host.IsRefusal(refusal) {
		return pool, refusal
	}
	// Either another stack has just defined it, or a pool of another name has the directory.
	pool, err := h.Pool(ctx, defaultPool)
	if host.IsNotFound(err) {
		err = fmt.Errorf("%w (%w)", noSuchPool(ctx, h, defaultPool), refusal)
	}
	return pool, err
}
