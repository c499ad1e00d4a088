package host

import (
	"context"
	"fmt"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"
)

// PoolStatus is a storage pool as libvirt has it now.
type PoolStatus struct {
	// Definition is the persistent one.
	Definition                    libvirtxml.StoragePool
	Active, Autostart             bool
	CapacityBytes, AvailableBytes uint64
}

// Pool finds a storage pool by UUID or name.
func (h *Host) Pool(ctx context.Context, nameOrUUID string) (libvirt.StoragePool, error) {
	pool, err := findObject(ctx, h, nameOrUUID, (*libvirt.Libvirt).StoragePoolLookupByUUID, (*libvirt.Libvirt).StoragePoolLookupByName)
	return pool, storageError(err, "look up pool", nameOrUUID)
}

// Pools lists the storage pools that match flags; zero matches all.
func (h *Host) Pools(
	ctx context.Context, flags libvirt.ConnectListAllStoragePoolsFlags,
) ([]libvirt.StoragePool, error) {
	pools, err := Call(ctx, h, func(l *libvirt.Libvirt) ([]libvirt.StoragePool, error) {
		pools, _, err := l.ConnectListAllStoragePools(1, flags)
		return pools, err
	})
	if err != nil {
		return nil, fmt.Errorf("list pools: %w", err)
	}
	return pools, nil
}

// PoolStatus reads a pool.
func (h *Host) PoolStatus(ctx context.Context, pool libvirt.StoragePool) (PoolStatus, error) {
	status, err := Call(ctx, h, func(l *libvirt.Libvirt) (status PoolStatus, err error) {
		xml, err := l.StoragePoolGetXMLDesc(pool, libvirt.StorageXMLInactive)
		if err != nil {
			return status, err
		}
		autostart, err := l.StoragePoolGetAutostart(pool)
		if err != nil {
			return status, err
		}
		state, capacity, _, available, err := l.StoragePoolGetInfo(pool)
		if err != nil {
			return status, err
		}
		status.Active = libvirt.StoragePoolState(state) != libvirt.StoragePoolInactive
		status.Autostart, status.CapacityBytes, status.AvailableBytes = autostart != 0, capacity, available
		return status, status.Definition.Unmarshal(xml)
	})
	return status, storageError(err, "read pool", pool.Name)
}

// PoolDefinition reads the definition that a pool is running with.
func (h *Host) PoolDefinition(ctx context.Context, pool libvirt.StoragePool) (*libvirtxml.StoragePool, error) {
	doc, err := Call(ctx, h, func(l *libvirt.Libvirt) (string, error) { return l.StoragePoolGetXMLDesc(pool, 0) })
	definition := &libvirtxml.StoragePool{}
	if err == nil {
		err = definition.Unmarshal(doc)
	}
	return definition, storageError(err, "read pool", pool.Name)
}

// PoolActive reports whether a pool is running. The volumes of one that is not cannot be seen.
func (h *Host) PoolActive(ctx context.Context, pool libvirt.StoragePool) (bool, error) {
	active, err := Call(ctx, h, func(l *libvirt.Libvirt) (int32, error) { return l.StoragePoolIsActive(pool) })
	return active != 0, storageError(err, "read pool", pool.Name)
}

// DefinePool defines a pool without starting it.
func (h *Host) DefinePool(ctx context.Context, definition *libvirtxml.StoragePool) (libvirt.StoragePool, error) {
	pool, err := Call(ctx, h, func(l *libvirt.Libvirt) (libvirt.StoragePool, error) {
		xml, err := definition.Marshal()
		if err != nil {
			return libvirt.StoragePool{}, err
		}
		return l.StoragePoolDefineXML(xml, 0)
	})
	return pool, storageError(err, "define pool", definition.Name)
}

// StartPool starts a pool whose storage exists.
func (h *Host) StartPool(ctx context.Context, pool libvirt.StoragePool) error {
	err := h.DoSlow(ctx, func(l *libvirt.Libvirt) error { return l.StoragePoolCreate(pool, 0) })
	return storageError(err, "start pool", pool.Name)
}

// MakePoolDirectory makes the directory of a dir, fs or netfs pool, if it is missing. It is not for other types, whose
// devices the same call would format.
func (h *Host) MakePoolDirectory(ctx context.Context, pool libvirt.StoragePool) error {
	err := h.DoSlow(ctx, func(l *libvirt.Libvirt) error { return l.StoragePoolBuild(pool, 0) })
	return storageError(err, "make the directory of pool", pool.Name)
}

// SetPoolAutostart says whether a pool starts with the daemon.
func (h *Host) SetPoolAutostart(ctx context.Context, pool libvirt.StoragePool, autostart bool) error {
	err := h.Do(ctx, func(l *libvirt.Libvirt) error { return l.StoragePoolSetAutostart(pool, flagOf(autostart)) })
	return storageError(err, "set autostart of pool", pool.Name)
}

// StopPool stops a pool if it is running. Its data stays.
func (h *Host) StopPool(ctx context.Context, pool libvirt.StoragePool) error {
	active, err := h.PoolActive(ctx, pool)
	if err != nil || !active {
		return err
	}
	err = h.DoSlow(ctx, func(l *libvirt.Libvirt) error { return l.StoragePoolDestroy(pool) })
	return storageError(err, "stop pool", pool.Name)
}

// DeletePoolStorage removes the storage of a stopped pool. For a dir, fs or netfs pool that is an rmdir, which fails unless the
// directory is empty; for other types it can wipe a device.
func (h *Host) DeletePoolStorage(ctx context.Context, pool libvirt.StoragePool) error {
	err := h.DoSlow(ctx, func(l *libvirt.Libvirt) error { return l.StoragePoolDelete(pool, 0) })
	return storageError(err, "remove the storage of pool", pool.Name)
}

// UndefinePool removes a stopped pool's definition.
func (h *Host) UndefinePool(ctx context.Context, pool libvirt.StoragePool) error {
	err := h.Do(ctx, func(l *libvirt.Libvirt) error { return l.StoragePoolUndefine(pool) })
	return storageError(err, "undefine pool", pool.Name)
}

// rescanPool makes libvirt notice files that were added or removed behind its back. libvirt declines while a volume
// is being made in the pool, which can last minutes; its list then stands, and only a lost connection is an error.
func (h *Host) rescanPool(ctx context.Context, pool libvirt.StoragePool) error {
	err := h.DoSlow(ctx, func(l *libvirt.Libvirt) error { return l.StoragePoolRefresh(pool, 0) })
	if IsRefusal(err) {
		return nil
	}
	return storageError(err, "rescan pool", pool.Name)
}
