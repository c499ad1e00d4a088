package host

import (
	"context"
	"errors"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"
)

// ErrVolumeExists means that a pool already has a volume of the name.
var ErrVolumeExists = errors.New("the name is taken")

// Volumes lists the volumes that libvirt knows the pool to have. The pool must be running.
func (p Pool) Volumes(ctx context.Context) ([]Volume, error) {
	volumes, err := call(ctx, p.host, func(l *libvirt.Libvirt) (volumes []Volume, _ error) {
		listed, _, err := l.StoragePoolListAllVolumes(p.StoragePool, 1, 0)
		for _, volume := range listed {
			volumes = append(volumes, Volume{StorageVol: volume, host: p.host})
		}
		return volumes, err
	})
	return volumes, poolError("list the volumes of", p.Name, err)
}

// Volume finds a volume by name. It rescans the pool before it reports that there is none.
func (p Pool) Volume(ctx context.Context, name string) (Volume, error) {
	volume, err := p.ListedVolume(ctx, name)
	if IsNotFound(err) {
		if err = p.Rescan(ctx); err == nil {
			volume, err = p.ListedVolume(ctx, name)
		}
	}
	return volume, volumeError("look up", p.Name+"/"+name, err)
}

// ListedVolume is Volume without the rescan, for a volume that libvirt has made itself.
func (p Pool) ListedVolume(ctx context.Context, name string) (Volume, error) {
	volume, err := call(ctx, p.host, func(l *libvirt.Libvirt) (libvirt.StorageVol, error) {
		return l.StorageVolLookupByName(p.StoragePool, name)
	})
	return Volume{StorageVol: volume, host: p.host}, err
}

// CreateVolume makes a volume, as a copy of original unless that is nil. It never overwrites: see ErrVolumeExists.
func (p Pool) CreateVolume(ctx context.Context, def *libvirtxml.StorageVolume, original *Volume) (Volume, error) {
	doc, err := def.Marshal()
	if err != nil {
		return Volume{}, volumeError("describe", def.Name, err)
	}
	do, create := p.host.doSlow, func(l *libvirt.Libvirt) (libvirt.StorageVol, error) {
		return l.StorageVolCreateXML(p.StoragePool, doc, 0)
	}
	if original != nil {
		do, create = p.host.streamCopy, func(l *libvirt.Libvirt) (libvirt.StorageVol, error) {
			return l.StorageVolCreateXMLFrom(p.StoragePool, doc, original.StorageVol, 0)
		}
	}
	volume, err := callWith(ctx, do, create)
	// libvirt's list may hold a file that is gone, or lack one that is there, and it reports a clash in three ways.
	if HasCode(err, libvirt.ErrStorageVolExist, libvirt.ErrOperationInvalid, libvirt.ErrInternalError) {
		switch checked := p.checkNameFree(ctx, def.Name); {
		case checked == nil:
			volume, err = callWith(ctx, do, create)
		case errors.Is(checked, ErrVolumeExists):
			err = checked
		default:
			err = errors.Join(err, checked) // The refusal tells the caller that nothing was made.
		}
	}
	return Volume{StorageVol: volume, host: p.host}, volumeError("create", def.Name, err)
}

// CheckVolumeName returns ErrVolumeExists if the pool is known to have such a volume. It rescans the pool only to
// confirm that, since a rescan takes as long as the pool is large.
func (p Pool) CheckVolumeName(ctx context.Context, name string) error {
	if err := p.checkNameUnlisted(ctx, name); !errors.Is(err, ErrVolumeExists) {
		return err
	}
	return p.checkNameFree(ctx, name)
}

func (p Pool) checkNameFree(ctx context.Context, name string) error {
	if err := p.Rescan(ctx); err != nil {
		return err
	}
	return p.checkNameUnlisted(ctx, name)
}

func (p Pool) checkNameUnlisted(ctx context.Context, name string) error {
	_, err := p.ListedVolume(ctx, name)
	if err == nil {
		return ErrVolumeExists
	}
	return IgnoreNotFound(err)
}
