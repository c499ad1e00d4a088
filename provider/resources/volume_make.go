package resources

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/digitalocean/go-libvirt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// makeVolume creates a volume, as a copy of original unless that is nil, and calls fill on it unless that is nil.
func makeVolume(
	ctx context.Context, resourceType string, pool libvirt.StoragePool, file virtxml.VolumeFile,
	original *libvirt.StorageVol, fill func(libvirt.StorageVol) error,
) (*poolVolume, error) {
	h := hostOf(ctx)
	// The name is checked before it is noted, so that an undo never finds a stranger's volume under it.
	err := h.CheckVolumeName(ctx, pool, string(file.Name))
	if err == nil {
		err = intend(ctx, work{Volume: newVolumeWork(pool, file, fill != nil)})
	}
	var handle libvirt.StorageVol
	if err == nil {
		handle, err = h.CreateVolume(ctx, pool, virtxml.Volume(file), original)
	}
	if host.IsRefusal(err) || errors.Is(err, host.ErrVolumeExists) {
		retract(ctx)
	}
	if errors.Is(err, host.ErrVolumeExists) {
		return nil, fmt.Errorf("%w (%s)", nameTaken(resourceType, string(file.Name), pool.Name+"/"+string(file.Name)), replaceHint)
	}
	if err == nil && fill != nil {
		err = fill(handle)
	}
	if err != nil {
		return nil, err
	}
	return describeVolume(ctx, handle)
}

// volumeWork describes the volume closely, because a volume has no UUID that would prove it ours.
type volumeWork struct {
	PoolID   string `json:"pool"`
	Name     string `json:"name"`
	Capacity uint64 `json:"capacity"`
	// Filled says that content follows, which may make the volume larger.
	Filled  bool   `json:"filled,omitempty"`
	Backing string `json:"backing,omitempty"`
}

func newVolumeWork(pool libvirt.StoragePool, file virtxml.VolumeFile, filled bool) *volumeWork {
	return &volumeWork{host.FormatUUID(pool.UUID), string(file.Name), file.Capacity, filled, file.BackingPath()}
}

func (w *volumeWork) makes(id string) bool { return path.Base(id) == w.Name }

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
