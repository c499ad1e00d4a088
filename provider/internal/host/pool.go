package host

import (
	"context"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"
)

// Pool is one storage pool of a host.
type Pool struct {
	libvirt.StoragePool
	host *Host
}

// PoolStatus is a storage pool as libvirt has it now.
type PoolStatus struct {
	// Definition is the persistent one.
	Definition                    libvirtxml.StoragePool
	Active, Autostart             bool
	CapacityBytes, AvailableBytes uint64
}

// Pool finds a storage pool by UUID or name.
func (h *Host) Pool(ctx context.Context, nameOrUUID string) (Pool, error) {
	pool, err := findObject(ctx, h, nameOrUUID, (*libvirt.Libvirt).StoragePoolLookupByUUID, (*libvirt.Libvirt).StoragePoolLookupByName)
	return Pool{StoragePool: pool, host: h}, poolError("look up", nameOrUUID, err)
}

// Pools lists the storage pools, running or not.
func (h *Host) Pools(ctx context.Context) ([]Pool, error) { return h.pools(ctx, 0) }

// ActivePools lists the storage pools that are running.
func (h *Host) ActivePools(ctx context.Context) ([]Pool, error) {
	return h.pools(ctx, libvirt.ConnectListStoragePoolsActive)
}

// TransientPools lists the storage pools that have no saved definition.
func (h *Host) TransientPools(ctx context.Context) ([]Pool, error) {
	return h.pools(ctx, libvirt.ConnectListStoragePoolsTransient)
}

func (h *Host) pools(ctx context.Context, flags libvirt.ConnectListAllStoragePoolsFlags) ([]Pool, error) {
	pools, err := call(ctx, h, func(l *libvirt.Libvirt) (pools []Pool, _ error) {
		listed, _, err := l.ConnectListAllStoragePools(1, flags)
		for _, pool := range listed {
			pools = append(pools, Pool{StoragePool: pool, host: h})
		}
		return pools, err
	})
	return pools, objectError("list", "pools", err)
}

// DefinePool defines a pool without starting it.
func (h *Host) DefinePool(ctx context.Context, def *libvirtxml.StoragePool) (Pool, error) {
	doc, err := def.Marshal()
	if err != nil {
		return Pool{}, poolError("define", def.Name, err)
	}
	pool, err := call(ctx, h, func(l *libvirt.Libvirt) (libvirt.StoragePool, error) { return l.StoragePoolDefineXML(doc, 0) })
	return Pool{StoragePool: pool, host: h}, poolError("define", def.Name, err)
}

// Host is the host that the pool is on.
func (p Pool) Host() *Host { return p.host }

// ID is the pool's UUID.
func (p Pool) ID() string { return FormatUUID(p.UUID) }

// Status reads the pool's saved definition, state and size.
func (p Pool) Status(ctx context.Context) (PoolStatus, error) {
	status, err := call(ctx, p.host, func(l *libvirt.Libvirt) (status PoolStatus, err error) {
		doc, err := l.StoragePoolGetXMLDesc(p.StoragePool, libvirt.StorageXMLInactive)
		if err != nil {
			return status, err
		}
		autostart, err := l.StoragePoolGetAutostart(p.StoragePool)
		if err != nil {
			return status, err
		}
		state, capacity, _, available, err := l.StoragePoolGetInfo(p.StoragePool)
		if err != nil {
			return status, err
		}
		status.Active = libvirt.StoragePoolState(state) != libvirt.StoragePoolInactive
		status.Autostart, status.CapacityBytes, status.AvailableBytes = autostart != 0, capacity, available
		err = status.Definition.Unmarshal(doc)
		return status, err
	})
	return status, poolError("read", p.Name, err)
}

// Live reads the definition that the pool is running with.
func (p Pool) Live(ctx context.Context) (*libvirtxml.StoragePool, error) {
	doc, err := call(ctx, p.host, func(l *libvirt.Libvirt) (string, error) { return l.StoragePoolGetXMLDesc(p.StoragePool, 0) })
	def := &libvirtxml.StoragePool{}
	if err == nil {
		err = def.Unmarshal(doc)
	}
	return def, poolError("read", p.Name, err)
}

// Active reports whether the pool is running. The volumes of one that is not cannot be seen.
func (p Pool) Active(ctx context.Context) (bool, error) {
	active, err := call(ctx, p.host, func(l *libvirt.Libvirt) (int32, error) { return l.StoragePoolIsActive(p.StoragePool) })
	return active != 0, poolError("read", p.Name, err)
}

// Start starts a pool whose storage exists.
func (p Pool) Start(ctx context.Context) error {
	return p.doSlow(ctx, "start", func(l *libvirt.Libvirt) error { return l.StoragePoolCreate(p.StoragePool, 0) })
}

// MakeDirectory makes the directory of a dir, fs or netfs pool, if it is missing. It is not for other types, whose
// devices the same call would format.
func (p Pool) MakeDirectory(ctx context.Context) error {
	return p.doSlow(ctx, "make the directory of", func(l *libvirt.Libvirt) error { return l.StoragePoolBuild(p.StoragePool, 0) })
}

// SetAutostart says whether the pool starts with the daemon.
func (p Pool) SetAutostart(ctx context.Context, autostart bool) error {
	return p.do(ctx, "set autostart of", func(l *libvirt.Libvirt) error {
		return l.StoragePoolSetAutostart(p.StoragePool, flagOf(autostart))
	})
}

// Stop stops the pool if it is running. Its data stays.
func (p Pool) Stop(ctx context.Context) error {
	active, err := p.Active(ctx)
	if err != nil || !active {
		return err
	}
	return p.doSlow(ctx, "stop", func(l *libvirt.Libvirt) error { return l.StoragePoolDestroy(p.StoragePool) })
}

// DeleteStorage removes the storage of a stopped pool. For a dir, fs or netfs pool that is an rmdir, which fails unless
// the directory is empty; for other types it can wipe a device.
func (p Pool) DeleteStorage(ctx context.Context) error {
	return p.doSlow(ctx, "remove the storage of", func(l *libvirt.Libvirt) error { return l.StoragePoolDelete(p.StoragePool, 0) })
}

// Undefine removes a stopped pool's definition.
func (p Pool) Undefine(ctx context.Context) error {
	return p.do(ctx, "undefine", func(l *libvirt.Libvirt) error { return l.StoragePoolUndefine(p.StoragePool) })
}

func (p Pool) do(ctx context.Context, action string, fn func(*libvirt.Libvirt) error) error {
	return poolError(action, p.Name, p.host.do(ctx, fn))
}

func (p Pool) doSlow(ctx context.Context, action string, fn func(*libvirt.Libvirt) error) error {
	return poolError(action, p.Name, p.host.doSlow(ctx, fn))
}
