package resources

import (
	"context"
	"errors"
	"fmt"

	"github.com/digitalocean/go-libvirt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

func backendOf(ctx context.Context, pool libvirt.StoragePool) (virtxml.Backend, error) {
	definition, err := hostOf(ctx).PoolDefinition(ctx, pool)
	return virtxml.BackendOf(definition), err
}

// volumeOrder is a volume to make: as a copy of original unless that is nil, and then filled unless fill is nil.
type volumeOrder struct {
	resourceType string
	pool         libvirt.StoragePool
	backend      virtxml.Backend
	file         virtxml.VolumeFile
	original     *libvirt.StorageVol
	fill         func(libvirt.StorageVol) error
}

func (o volumeOrder) content() virtxml.Content {
	switch {
	case o.original != nil:
		return virtxml.Cloned
	case o.fill != nil:
		return virtxml.Uploaded
	default:
		return virtxml.Blank
	}
}

func (o volumeOrder) make(ctx context.Context) (*poolVolume, error) {
	file, err := o.backend.Fit(o.file, o.content())
	if err != nil {
		return nil, err
	}
	definition, err := virtxml.VolumeWithExtra(file)
	if err != nil {
		return nil, err
	}
	h, name := hostOf(ctx), string(file.Name)
	noted := &volumeWork{
		PoolID: host.FormatUUID(o.pool.UUID), Name: name, Key: o.backend.Key(file.Name),
		Capacity: file.Capacity, Filled: o.fill != nil, Backing: file.BackingPath(),
	}
	// The name is checked before it is noted, so that an undo never finds a stranger's volume under it.
	if err = h.CheckVolumeName(ctx, o.pool, name); err == nil {
		err = intend(ctx, work{Volume: noted})
	}
	var handle libvirt.StorageVol
	if err == nil {
		handle, err = h.CreateVolume(ctx, o.pool, definition, o.original)
	}
	if host.IsRefusal(err) || errors.Is(err, host.ErrVolumeExists) {
		retract(ctx)
	}
	if errors.Is(err, host.ErrVolumeExists) {
		return nil, fmt.Errorf("%w (%s)", nameTaken(o.resourceType, name, o.pool.Name+"/"+name), replaceHint)
	}
	if err == nil && handle.Key != noted.Key {
		noted.Key = handle.Key
		err = intend(ctx, work{Volume: noted})
	}
	if err == nil && o.fill != nil {
		err = o.fill(handle)
	}
	if err != nil {
		return nil, err
	}
	return describeVolume(ctx, handle)
}

// volumeWork describes the volume closely, because a volume has no UUID that would prove it ours.
type volumeWork struct {
	PoolID string `json:"pool"`
	Name   string `json:"name"`
	// Key is empty for a logical volume until LVM has chosen it.
	Key      string `json:"key,omitempty"`
	Capacity uint64 `json:"capacity"`
	// Filled says that content follows, which may make the volume larger.
	Filled  bool   `json:"filled,omitempty"`
	Backing string `json:"backing,omitempty"`
}

func (w *volumeWork) makes(id string) bool { return id == w.Key }

func (w *volumeWork) undo(ctx context.Context, during period) error {
	var volume *poolVolume
	handle, err := hostOf(ctx).PoolVolume(ctx, w.PoolID, w.Name)
	if err == nil {
		volume, err = describeVolume(ctx, handle)
	}
	if host.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	users, err := usersOf(ctx, volume, func(host.DiskUse) bool { return true })
	if err != nil {
		return err
	}
	if len(users) > 0 || !w.describes(volume.VolumeFile, during) {
		infer.GetLogger(ctx).Warningf("an interrupted update began a volume %q, but the one at %s is in use or has changed since, "+
			"so it is left alone; if it holds nothing of value, delete it with `virsh vol-delete`", w.Name, volume.Path)
		return nil
	}
	return hostOf(ctx).DeleteVolume(ctx, handle)
}

func (w *volumeWork) describes(file virtxml.VolumeFile, during period) bool {
	// Block storage rounds a size up to its extents.
	const largestExtent = 64 << 20
	sized := file.Capacity == w.Capacity || file.Capacity > w.Capacity && (w.Filled || file.Block && file.Capacity-w.Capacity < largestExtent)
	return sized && file.BackingPath() == w.Backing && (file.Modified.IsZero() || during.includes(file.Modified))
}
