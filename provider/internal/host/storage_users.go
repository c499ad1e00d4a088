package host

import (
	"context"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// trustFor is how long we trust that a volume is not an overlay of another. Short of a rebase it can only become one
// by being made anew, which this process notices at once when it is the maker.
const trustFor = 30 * time.Second

// DiskUse is a disk of a domain that depends on a volume.
type DiskUse struct {
	Domain libvirt.Domain
	// Target is the disk's name in the domain, such as vda.
	Target string
	// Live is set if the running instance has the disk, and clear if it is the saved definition that does.
	Live bool
	// ManagedSave is set if it is the domain's managed save that has the disk, and could not be resumed without it.
	ManagedSave bool
	// Backing is set if the volume is not the disk itself but lies under it.
	Backing bool
}

// storageUsage answers who uses a volume. libvirt keeps no such index, so it takes a look at every domain and
// volume; storageUsage lets the many deletions of one run share those looks.
type storageUsage struct {
	// disks, by path and by POOL/NAME, is guarded by the host's lock for disk surveys.
	disks      map[string][]DiskUse
	surveyedAt time.Time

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

// DiskUses lists the disks that depend on the volume at volumePath. The answer is never older than the call:
// callers that arrive during one survey of the domains share the next.
func (h *Host) DiskUses(ctx context.Context, volume libvirt.StorageVol, volumePath string) ([]DiskUse, error) {
	asked := time.Now()
	unlock, err := h.Lock(ctx, "the survey of disks")
	if err != nil {
		return nil, err
	}
	defer unlock()
	if !h.usage.surveyedAt.After(asked) {
		started := time.Now()
		disks, err := Call(ctx, h, surveyDisks)
		if err != nil {
			return nil, storageError(err, "find the domains that use volume", volume.Name)
		}
		h.usage.disks, h.usage.surveyedAt = disks, started
	}
	return usesOf(h.usage.disks, volume, volumePath), nil
}

// usesOf looks a volume up under each name that a disk can have for it. The path of a Ceph image is CEPH-POOL/IMAGE,
// which must not be taken for a volume in libvirt's pool of that name.
func usesOf(disks map[string][]DiskUse, volume libvirt.StorageVol, volumePath string) []DiskUse {
	source := path.Clean(volumePath)
	if !path.IsAbs(source) {
		source = spec.RBDPrefix + volumePath
	}
	return slices.Concat(disks[source], disks[volume.Pool+"/"+volume.Name])
}

// RunningUsersOfPool names the running domains that have a volume of the pool open.
func (h *Host) RunningUsersOfPool(ctx context.Context, pool libvirt.StoragePool) ([]string, error) {
	users, err := Call(ctx, h, func(l *libvirt.Libvirt) (users []string, err error) {
		volumes, _, err := l.StoragePoolListAllVolumes(pool, 1, 0)
		if err != nil || len(volumes) == 0 {
			return nil, err
		}
		disks, err := surveyDisks(l)
		if err != nil {
			return nil, err
		}
		for _, volume := range volumes {
			volumePath, err := l.StorageVolGetPath(volume)
			if err != nil && !IsNotFound(err) {
				return nil, err
			}
			for _, use := range usesOf(disks, volume, volumePath) {
				if use.Live {
					users = append(users, use.Domain.Name)
				}
			}
		}
		return users, nil
	})
	return users, storageError(err, "find the domains that use pool", pool.Name)
}

func surveyDisks(l *libvirt.Libvirt) (map[string][]DiskUse, error) {
	disks := map[string][]DiskUse{}
	for _, view := range []struct {
		domains libvirt.ConnectListAllDomainsFlags
		xml     libvirt.DomainXMLFlags
		live    bool
	}{
		{libvirt.ConnectListDomainsActive, 0, true},
		{libvirt.ConnectListDomainsPersistent, libvirt.DomainXMLInactive, false},
	} {
		domains, _, err := l.ConnectListAllDomains(1, view.domains)
		if err != nil {
			return nil, err
		}
		for _, domain := range domains {
			xml, err := l.DomainGetXMLDesc(domain, view.xml)
			if IsNotFound(err) {
				continue
			}
			var definition libvirtxml.Domain
			if err == nil {
				err = definition.Unmarshal(xml)
			}
			if err != nil {
				return nil, fmt.Errorf("read domain %q: %w", domain.Name, err)
			}
			indexDisks(disks, DiskUse{Domain: domain, Live: view.live}, &definition)
		}
	}
	return disks, surveyManagedSaves(l, disks)
}

// surveyManagedSaves passes over a save that libvirt cannot read: it has just been resumed, or never can be.
func surveyManagedSaves(l *libvirt.Libvirt, disks map[string][]DiskUse) error {
	domains, _, err := l.ConnectListAllDomains(1, libvirt.ConnectListDomainsManagedsave)
	if err != nil {
		return err
	}
	for _, domain := range domains {
		xml, err := l.DomainManagedSaveGetXMLDesc(domain, 0)
		if IsRefusal(err) {
			continue
		}
		var definition libvirtxml.Domain
		if err == nil {
			err = definition.Unmarshal(xml)
		}
		if err != nil {
			return fmt.Errorf("read the managed save of domain %q: %w", domain.Name, err)
		}
		indexDisks(disks, DiskUse{Domain: domain, ManagedSave: true}, &definition)
	}
	return nil
}

func indexDisks(disks map[string][]DiskUse, use DiskUse, def *libvirtxml.Domain) {
	// QEMU reads this file at every start, that of a managed save too.
	if file := virtxml.IgnitionFile(def); file != "" {
		use.Target = "ignition"
		disks[path.Clean(file)] = append(disks[path.Clean(file)], use)
	}
	devices := def.Devices
	if devices == nil {
		return
	}
	add := func(source *libvirtxml.DomainDiskSource) {
		if key := virtxml.SourceKey(source); key != "" {
			disks[key] = append(disks[key], use)
		}
	}
	for _, disk := range devices.Disks {
		use.Target, use.Backing = disk.Target.Dev, false
		add(disk.Source)
		use.Backing = true
		for store := disk.BackingStore; store != nil; store = store.BackingStore {
			add(store.Source)
		}
	}
}

// Overlays lists the volumes of all running pools that are backed by the volume at volumePath.
func (h *Host) Overlays(ctx context.Context, volumePath string) ([]libvirt.StorageVol, error) {
	unlock, err := h.Lock(ctx, "the survey of volumes")
	if err != nil {
		return nil, err
	}
	defer unlock()
	pools, err := h.Pools(ctx, libvirt.ConnectListStoragePoolsActive)
	if err != nil {
		return nil, err
	}
	var overlays []libvirt.StorageVol
	for _, pool := range pools {
		found, err := h.overlaysIn(ctx, pool, volumePath)
		if err != nil {
			return nil, storageError(err, "look for overlays in pool", pool.Name)
		}
		overlays = append(overlays, found...)
	}
	return overlays, nil
}

func (h *Host) overlaysIn(
	ctx context.Context, pool libvirt.StoragePool, volumePath string,
) ([]libvirt.StorageVol, error) {
	if _, ok := recent(&h.usage.rescanned, pool.Name); !ok {
		if err := h.rescanPool(ctx, pool); err != nil {
			return nil, err
		}
		h.usage.rescanned.Store(pool.Name, sighting{at: time.Now()})
	}
	volumes, err := Call(ctx, h, func(l *libvirt.Libvirt) ([]libvirt.StorageVol, error) {
		volumes, _, err := l.StoragePoolListAllVolumes(pool, 1, 0)
		return volumes, err
	})
	if HasCode(err, libvirt.ErrNoStoragePool, libvirt.ErrOperationInvalid) {
		return nil, nil // The pool was stopped since it was listed.
	}
	if err != nil {
		return nil, err
	}
	var overlays []libvirt.StorageVol
	for _, volume := range volumes {
		backed, err := h.isBackedBy(ctx, volume, path.Clean(volumePath))
		if err != nil {
			return nil, err
		}
		if backed {
			overlays = append(overlays, volume)
		}
	}
	return overlays, nil
}

// isBackedBy answers no for a volume that libvirt cannot read: a file that has just been deleted, or a stray one
// that the daemon may not open, must not block every deletion on the host.
func (h *Host) isBackedBy(ctx context.Context, volume libvirt.StorageVol, basePath string) (bool, error) {
	key := volume.Pool + "/" + volume.Name
	if seen, ok := recent(&h.usage.backing, key); ok && seen.backingPath != basePath {
		return false, nil
	}
	seen := sighting{at: time.Now()}
	definition, err := h.VolumeDefinition(ctx, volume)
	if IsRefusal(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if definition.BackingStore != nil {
		seen.backingPath = path.Clean(definition.BackingStore.Path)
	}
	h.usage.backing.Store(key, seen)
	return seen.backingPath == basePath, nil
}
