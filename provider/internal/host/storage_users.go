package host

import (
	"context"
	"path"
	"slices"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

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

// DiskUses lists the disks that depend on the volume at volumePath. The answer is never older than the call.
func (h *Host) DiskUses(ctx context.Context, volume libvirt.StorageVol, volumePath string) ([]DiskUse, error) {
	disks, err := h.usage.disks.fresh(ctx, h, "disks", h.surveyDisks)
	return usesOf(disks, volume, volumePath), storageError(err, "find the domains that use volume", volume.Name)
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
	const action = "find the domains that use pool"
	volumes, err := h.listVolumes(ctx, pool)
	if err != nil || len(volumes) == 0 {
		return nil, storageError(err, action, pool.Name)
	}
	disks, err := h.usage.disks.fresh(ctx, h, "disks", h.surveyDisks)
	if err != nil {
		return nil, storageError(err, action, pool.Name)
	}
	users, err := mapConcurrently(volumes, func(volume libvirt.StorageVol) (users []string, _ error) {
		volumePath, err := Call(ctx, h, func(l *libvirt.Libvirt) (string, error) { return l.StorageVolGetPath(volume) })
		if err != nil && !IsNotFound(err) {
			return nil, err
		}
		for _, use := range usesOf(disks, volume, volumePath) {
			if use.Live {
				users = append(users, use.Domain.Name)
			}
		}
		return users, nil
	})
	return slices.Concat(users...), storageError(err, action, pool.Name)
}

// surveyDisks reads the managed saves last, so that it misses no running domain that is being saved.
func (h *Host) surveyDisks(ctx context.Context) (map[string][]DiskUse, error) {
	disks := map[string][]DiskUse{}
	for _, view := range []struct {
		domains libvirt.ConnectListAllDomainsFlags
		use     DiskUse
	}{
		{libvirt.ConnectListDomainsActive, DiskUse{Live: true}},
		{libvirt.ConnectListDomainsPersistent, DiskUse{}},
		{libvirt.ConnectListDomainsManagedsave, DiskUse{ManagedSave: true}},
	} {
		domains, err := h.domains(ctx, view.domains)
		if err != nil {
			return nil, err
		}
		found, err := mapConcurrently(domains, func(domain libvirt.Domain) (map[string][]DiskUse, error) {
			use := view.use
			use.Domain = domain
			return h.disksOf(ctx, use)
		})
		if err != nil {
			return nil, err
		}
		for _, ofDomain := range found {
			for key, uses := range ofDomain {
				disks[key] = append(disks[key], uses...)
			}
		}
	}
	return disks, nil
}

// disksOf passes over a managed save that libvirt cannot read: it has just been resumed, or never can be.
func (h *Host) disksOf(ctx context.Context, use DiskUse) (map[string][]DiskUse, error) {
	definition, err := Domain{use.Domain, h}.parse(Call(ctx, h, func(l *libvirt.Libvirt) (string, error) {
		switch {
		case use.ManagedSave:
			return l.DomainManagedSaveGetXMLDesc(use.Domain, 0)
		case use.Live:
			return l.DomainGetXMLDesc(use.Domain, 0)
		default:
			return l.DomainGetXMLDesc(use.Domain, libvirt.DomainXMLInactive)
		}
	}))
	if IsNotFound(err) || use.ManagedSave && IsRefusal(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	disks := map[string][]DiskUse{}
	indexDisks(disks, use, definition)
	return disks, nil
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
