package host

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"
)

// ErrVolumeExists means that a pool already has a volume of the name.
var ErrVolumeExists = errors.New("the name is taken")

// Volume finds a volume by key or path. The error is IsNotFound if no running pool has it.
func (h *Host) Volume(ctx context.Context, keyOrPath string) (libvirt.StorageVol, error) {
	volume, err := Call(ctx, h, func(l *libvirt.Libvirt) (libvirt.StorageVol, error) {
		volume, err := l.StorageVolLookupByKey(keyOrPath)
		if IsNotFound(err) && path.IsAbs(keyOrPath) {
			return l.StorageVolLookupByPath(keyOrPath)
		}
		return volume, err
	})
	if !IsNotFound(err) || !path.IsAbs(keyOrPath) {
		return volume, storageError(err, "look up volume", keyOrPath)
	}
	// The file may have been put in a pool's directory since libvirt last looked.
	pool, poolErr := Call(ctx, h, func(l *libvirt.Libvirt) (libvirt.StoragePool, error) {
		return l.StoragePoolLookupByTargetPath(path.Dir(keyOrPath))
	})
	switch {
	case poolErr == nil:
		return h.VolumeIn(ctx, pool, path.Base(keyOrPath))
	case !IsNotFound(poolErr):
		err = poolErr
	}
	return volume, storageError(err, "look up volume", keyOrPath)
}

// ListedVolume is Volume in one call, for a key that libvirt's lists already hold.
func (h *Host) ListedVolume(ctx context.Context, key string) (libvirt.StorageVol, error) {
	volume, err := Call(ctx, h, func(l *libvirt.Libvirt) (libvirt.StorageVol, error) { return l.StorageVolLookupByKey(key) })
	return volume, storageError(err, "look up volume", key)
}

// PoolVolume finds a volume by name. The error is IsNotFound if the pool or the volume is missing.
func (h *Host) PoolVolume(ctx context.Context, poolNameOrUUID, name string) (libvirt.StorageVol, error) {
	pool, err := h.Pool(ctx, poolNameOrUUID)
	if err != nil {
		return libvirt.StorageVol{}, err
	}
	return h.VolumeIn(ctx, pool, name)
}

// VolumeIn is PoolVolume for a pool that has been looked up.
func (h *Host) VolumeIn(ctx context.Context, pool libvirt.StoragePool, name string) (libvirt.StorageVol, error) {
	lookUp := func(l *libvirt.Libvirt) (libvirt.StorageVol, error) { return l.StorageVolLookupByName(pool, name) }
	volume, err := Call(ctx, h, lookUp)
	if IsNotFound(err) {
		if err = h.rescanPool(ctx, pool); err == nil {
			volume, err = Call(ctx, h, lookUp)
		}
	}
	return volume, storageError(err, "look up volume", pool.Name+"/"+name)
}

// VolumeDefinition reads a volume's path, format, capacity (in bytes) and backing store.
func (h *Host) VolumeDefinition(ctx context.Context, volume libvirt.StorageVol) (*libvirtxml.StorageVolume, error) {
	definition, err := Call(ctx, h, func(l *libvirt.Libvirt) (*libvirtxml.StorageVolume, error) {
		xml, err := l.StorageVolGetXMLDesc(volume, 0)
		if err != nil {
			return nil, err
		}
		definition := &libvirtxml.StorageVolume{}
		return definition, definition.Unmarshal(xml)
	})
	return definition, storageError(err, "read volume", volume.Name)
}

// CreateVolume makes a volume, as a copy of original unless that is nil. It never overwrites: see ErrVolumeExists.
func (h *Host) CreateVolume(
	ctx context.Context, pool libvirt.StoragePool, definition *libvirtxml.StorageVolume, original *libvirt.StorageVol,
) (libvirt.StorageVol, error) {
	defer h.usage.forget(pool.Name, definition.Name)
	xml, err := definition.Marshal()
	if err != nil {
		return libvirt.StorageVol{}, storageError(err, "describe volume", definition.Name)
	}
	do, create := h.DoSlow, func(l *libvirt.Libvirt) (libvirt.StorageVol, error) {
		return l.StorageVolCreateXML(pool, xml, 0)
	}
	if original != nil {
		do, create = h.streamCopy, func(l *libvirt.Libvirt) (libvirt.StorageVol, error) {
			return l.StorageVolCreateXMLFrom(pool, xml, *original, 0)
		}
	}
	volume, err := callWith(ctx, do, create)
	// libvirt's list may hold a file that is gone, or lack one that is there, and it reports a clash in three ways.
	if HasCode(err, libvirt.ErrStorageVolExist, libvirt.ErrOperationInvalid, libvirt.ErrInternalError) {
		if err = h.checkNameFree(ctx, pool, definition.Name); err == nil {
			volume, err = callWith(ctx, do, create)
		}
	}
	return volume, storageError(err, "create volume", definition.Name)
}

// CheckVolumeName returns ErrVolumeExists if the pool is known to have such a volume. It rescans the pool only to
// confirm that, since a rescan takes as long as the pool is large.
func (h *Host) CheckVolumeName(ctx context.Context, pool libvirt.StoragePool, name string) error {
	if err := h.checkNameUnlisted(ctx, pool, name); !errors.Is(err, ErrVolumeExists) {
		return err
	}
	return h.checkNameFree(ctx, pool, name)
}

func (h *Host) checkNameFree(ctx context.Context, pool libvirt.StoragePool, name string) error {
	if err := h.rescanPool(ctx, pool); err != nil {
		return err
	}
	return h.checkNameUnlisted(ctx, pool, name)
}

func (h *Host) checkNameUnlisted(ctx context.Context, pool libvirt.StoragePool, name string) error {
	err := h.Do(ctx, func(l *libvirt.Libvirt) error {
		_, err := l.StorageVolLookupByName(pool, name)
		return err
	})
	switch {
	case err == nil:
		return ErrVolumeExists
	case IsNotFound(err):
		return nil
	default:
		return err
	}
}

// GrowVolume resizes a volume that no running domain has open. libvirt refuses to shrink it.
func (h *Host) GrowVolume(ctx context.Context, volume libvirt.StorageVol, bytes uint64) error {
	err := h.DoSlow(ctx, func(l *libvirt.Libvirt) error { return l.StorageVolResize(volume, bytes, 0) })
	return storageError(err, "grow volume", volume.Name)
}

// GrowAttachedVolume resizes a volume through the running domain that has it open, so the guest sees the new size.
func (h *Host) GrowAttachedVolume(ctx context.Context, use DiskUse, bytes uint64) error {
	err := h.DoSlow(ctx, func(l *libvirt.Libvirt) error {
		// Unlike a volume resize, a block resize would shrink without complaint.
		_, capacity, _, err := l.DomainGetBlockInfo(use.Domain, use.Target, 0)
		if err != nil || capacity >= bytes {
			return err
		}
		return l.DomainBlockResize(use.Domain, use.Target, bytes, libvirt.DomainBlockResizeBytes)
	})
	return storageError(err, fmt.Sprintf("grow disk %s of domain", use.Target), use.Domain.Name)
}

// DeleteVolume deletes a volume, whoever uses it: see DiskUses and Overlays. One that is gone counts as deleted.
func (h *Host) DeleteVolume(ctx context.Context, volume libvirt.StorageVol) error {
	err := h.DoSlow(ctx, func(l *libvirt.Libvirt) error { return l.StorageVolDelete(volume, 0) })
	if IsNotFound(err) {
		return nil
	}
	return storageError(err, "delete volume", volume.Name)
}

// ReadSmallVolume returns up to limit bytes of a volume. A buffer never stalls, so the stream can share a connection.
func (h *Host) ReadSmallVolume(ctx context.Context, volume libvirt.StorageVol, limit uint64) ([]byte, error) {
	content, err := Call(ctx, h, func(l *libvirt.Libvirt) ([]byte, error) {
		var content bytes.Buffer
		err := l.StorageVolDownload(volume, &content, 0, limit, 0)
		return content.Bytes(), err
	})
	if err != nil {
		return nil, storageError(err, "read volume", volume.Name)
	}
	return content, nil
}
