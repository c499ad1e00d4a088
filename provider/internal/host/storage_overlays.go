package host

import (
	"context"
	"path"
	"sync"
	"time"

	"github.com/digitalocean/go-libvirt"
)

// trustFor is how long we trust that a volume is not an overlay of another. Short of a rebase it can only become one
// by being made anew, which this process notices at once when it is the maker.
const trustFor = 30 * time.Second

// storageUsage answers who uses a volume. libvirt keeps no such index, so it takes a look at every domain and
// volume; storageUsage lets the many deletions of one run share those looks.
type storageUsage struct {
	disks    survey[map[string][]DiskUse]            // by path and by POOL/NAME
	overlays survey[map[string][]libvirt.StorageVol] // by backing path

	backing   sync.Map // POOL/NAME -> sighting
	rescanned sync.Map // pool name -> sighting
}

type sighting struct {
	at          time.Time
	backingPath string
}

func (u *storageUsage) forget(pool, name string) { u.backing.Delete(pool + "/" + name) }

func recent(sightings *sync.Map, key string) (sighting, bool) {
	entry, _ := sightings.Load(key)
	seen, _ := entry.(sighting)
	return seen, time.Since(seen.at) < trustFor
}

// Overlays lists the volumes of all running pools that are backed by the volume at volumePath.
func (h *Host) Overlays(ctx context.Context, volumePath string) (overlays []libvirt.StorageVol, _ error) {
	byBacking, err := h.usage.overlays.fresh(ctx, h, "volumes", h.surveyOverlays)
	if err != nil {
		return nil, err
	}
	// Only a no is trusted, so that an overlay which has just been rebased does not stand in the way.
	suspects := byBacking[path.Clean(volumePath)]
	backings, err := mapConcurrently(suspects, func(volume libvirt.StorageVol) (string, error) { return h.readBacking(ctx, volume) })
	for i, backing := range backings {
		if backing == path.Clean(volumePath) {
			overlays = append(overlays, suspects[i])
		}
	}
	return overlays, err
}

func (h *Host) surveyOverlays(ctx context.Context) (map[string][]libvirt.StorageVol, error) {
	pools, err := h.Pools(ctx, libvirt.ConnectListStoragePoolsActive)
	if err != nil {
		return nil, err
	}
	byBacking := map[string][]libvirt.StorageVol{}
	for _, pool := range pools {
		if err := h.indexOverlays(ctx, pool, byBacking); err != nil {
			return nil, storageError(err, "look for overlays in pool", pool.Name)
		}
	}
	return byBacking, nil
}

func (h *Host) indexOverlays(ctx context.Context, pool libvirt.StoragePool, byBacking map[string][]libvirt.StorageVol) error {
	if _, ok := recent(&h.usage.rescanned, pool.Name); !ok {
		if err := h.rescanPool(ctx, pool); err != nil {
			return err
		}
		h.usage.rescanned.Store(pool.Name, sighting{at: time.Now()})
	}
	volumes, err := h.listVolumes(ctx, pool)
	if HasCode(err, libvirt.ErrNoStoragePool, libvirt.ErrOperationInvalid) {
		return nil // The pool was stopped since it was listed.
	}
	if err != nil {
		return err
	}
	var unread []libvirt.StorageVol
	for _, volume := range volumes {
		if seen, ok := recent(&h.usage.backing, volume.Pool+"/"+volume.Name); ok {
			byBacking[seen.backingPath] = append(byBacking[seen.backingPath], volume)
		} else {
			unread = append(unread, volume)
		}
	}
	backings, err := mapConcurrently(unread, func(volume libvirt.StorageVol) (string, error) { return h.readBacking(ctx, volume) })
	for i, backing := range backings {
		byBacking[backing] = append(byBacking[backing], unread[i])
	}
	return err
}

func (h *Host) listVolumes(ctx context.Context, pool libvirt.StoragePool) ([]libvirt.StorageVol, error) {
	return Call(ctx, h, func(l *libvirt.Libvirt) ([]libvirt.StorageVol, error) {
		volumes, _, err := l.StoragePoolListAllVolumes(pool, 1, 0)
		return volumes, err
	})
}

// readBacking finds no backing path for a volume that libvirt cannot read: a file that has just been deleted, or a
// stray one that the daemon may not open, must not block every deletion on the host.
func (h *Host) readBacking(ctx context.Context, volume libvirt.StorageVol) (string, error) {
	seen := sighting{at: time.Now()}
	definition, err := h.VolumeDefinition(ctx, volume)
	if IsRefusal(err) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	if definition.BackingStore != nil {
		seen.backingPath = path.Clean(definition.BackingStore.Path)
	}
	h.usage.backing.Store(volume.Pool+"/"+volume.Name, seen)
	return seen.backingPath, nil
}
