package storage

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file finds pools, above all the one for a new volume.

// targetPool is a running pool, with what its type and place mean for a new volume.
type targetPool struct {
	pool    host.Pool
	backend virtxml.Backend
}

// recentPools holds a *concurrent.Fresh[targetPool] for each pool input.
type recentPools struct{ sync.Map }

// recentPool is poolForNewVolume, with one lookup for all volumes that are made within a moment. If the pool has gone since,
// libvirt refuses the volume.
func recentPool(ctx context.Context, h *host.Host, nameOrUUID string) (targetPool, error) {
	const maxAge = 2 * time.Second
	fresh, _ := host.Local[recentPools](h).LoadOrStore(nameOrUUID, new(concurrent.Fresh[targetPool]))
	return fresh.(*concurrent.Fresh[targetPool]).Get(ctx, "pool "+nameOrUUID, maxAge, func(ctx context.Context) (found targetPool, err error) {
		found.pool, found.backend, err = poolForNewVolume(ctx, h, nameOrUUID)
		return found, err
	})
}

// poolForNewVolume returns the running pool that a pool input names, and its backend.
func poolForNewVolume(ctx context.Context, h *host.Host, nameOrUUID string) (host.Pool, virtxml.Backend, error) {
	pool, err := runningPool(ctx, h, nameOrUUID)
	if err != nil {
		return pool, virtxml.Backend{}, err
	}
	backend, err := backendOf(ctx, pool)
	return pool, backend, err
}

// poolAndBackend returns a pool, which need not be running, and its backend.
func poolAndBackend(ctx context.Context, h *host.Host, nameOrUUID string) (host.Pool, virtxml.Backend, error) {
	pool, err := h.Pool(ctx, nameOrUUID)
	if err != nil {
		return pool, virtxml.Backend{}, err
	}
	backend, err := backendOf(ctx, pool)
	return pool, backend, err
}

func backendOf(ctx context.Context, pool host.Pool) (virtxml.Backend, error) {
	definition, err := pool.Live(ctx)
	return virtxml.BackendOf(definition), err
}

// runningPool finds the running pool that a pool input names. It sets up the default pool of a system daemon.
func runningPool(ctx context.Context, h *host.Host, nameOrUUID string) (host.Pool, error) {
	pool, err := h.Pool(ctx, nameOrUUID)
	if err == nil {
		err = requireRunningPool(ctx, pool)
	}
	unusable := host.IsNotFound(err) || errors.Is(err, errPoolStopped)
	switch {
	case unusable && nameOrUUID == defaultPool && h.HasImageDir():
		return setUpDefaultPool(ctx, h)
	case host.IsNotFound(err):
		return pool, noSuchPool(ctx, h, nameOrUUID)
	default:
		return pool, err
	}
}

// noSuchPool returns the error for a pool input that names none, with the pools that there are.
func noSuchPool(ctx context.Context, h *host.Host, nameOrUUID string) error {
	pools, err := h.Pools(ctx)
	if err != nil {
		return err
	}
	fix := "create one with a Pool resource"
	if len(pools) > 0 {
		names := make([]string, len(pools))
		for i, other := range pools {
			names[i] = other.Name
		}
		fix += ", or use one of: " + lifecycle.ShortList(names)
	}
	return fmt.Errorf("pool: there is no pool %q at %s; %s", nameOrUUID, h.URI(), fix)
}

func requireRunningPool(ctx context.Context, pool host.Pool) error {
	active, err := pool.Active(ctx)
	if err != nil || active {
		return err
	}
	return fmt.Errorf("pool %q %w; start it with `virsh pool-start`, or with `pulumi up --refresh` if it is in this stack",
		pool.Name, errPoolStopped)
}
