package domain

import (
	"context"
	"fmt"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/network"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/storage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file looks up the volumes, networks and filters that a domain refers to.

// diskImage looks up what a disk's inputs point at.
func diskImage(ctx context.Context, h *host.Host, disk spec.DomainDisk) (virtxml.DiskImage, error) {
	find := h.Volume
	if disk.VolumeID != "" {
		find = func(ctx context.Context, id string) (host.Volume, error) { return storage.DueVolume(ctx, h, id) }
	}
	volume, err := find(ctx, disk.Source())
	switch {
	case host.IsNotFound(err) && disk.VolumeID == "":
		image := virtxml.PathImage(string(disk.Path))
		return image, storage.CheckLooseFile(ctx, h, disk, image)
	case host.IsNotFound(err):
		return virtxml.DiskImage{}, fmt.Errorf("there is no volume %q in a running pool; give the id of a Volume, "+
			"or use path for a file outside any pool", disk.VolumeID)
	case err != nil:
		return virtxml.DiskImage{}, err
	}
	def, err := volume.Definition(ctx)
	if err != nil {
		return virtxml.DiskImage{}, err
	}
	image, err := volumeImage(ctx, h, volume.Pool, def)
	if err == nil {
		image.Format, err = storage.DiskFormat(ctx, volume, disk)
	}
	if err == nil && image.Format == string(spec.FormatQCOW2) {
		image.Chain, err = storage.ChainToDeclare(ctx, volume)
	}
	return image, err
}

// volumeImage describes a volume for a disk. One without a path on the host needs its pool's source too.
func volumeImage(ctx context.Context, h *host.Host, poolName string, volume *libvirtxml.StorageVolume) (virtxml.DiskImage, error) {
	if volume.Type != "network" {
		return virtxml.VolumeImage(volume), nil
	}
	pool, err := h.Pool(ctx, poolName)
	if err != nil {
		return virtxml.DiskImage{}, err
	}
	status, err := pool.Status(ctx)
	return virtxml.NetworkVolumeImage(volume, &status.Definition), err
}

// newDomainEdit returns an edit that looks up on the host what the inputs refer to.
func newDomainEdit(ctx context.Context, h *host.Host) *virtxml.DomainEdit {
	return &virtxml.DomainEdit{
		LogDir:              h.DomainLogDir(),
		NVRAMDir:            h.NVRAMDir(),
		Image:               func(disk spec.DomainDisk) (virtxml.DiskImage, error) { return diskImage(ctx, h, disk) },
		MovedFile:           func(id string) (string, error) { return movedFile(ctx, h, id) },
		CheckWritable:       func(source string) error { return storage.CheckWritable(ctx, h, source) },
		RequireFilter:       func(name string) error { return network.RequireFilter(ctx, h, name) },
		RequirePortForwards: func() error { return requirePortForwards(ctx, h) },
		MACSource:           func(disk string) (virtxml.MACSource, error) { return macSource(ctx, h, disk) },
		NetworkName: func(nameOrUUID string) (string, error) {
			found, err := network.Require(ctx, h, nameOrUUID)
			return found.Name, err
		},
	}
}

// movedFile returns the path of a volume that is a file, or the ID itself for a file outside any pool.
func movedFile(ctx context.Context, h *host.Host, id string) (string, error) {
	volume, err := storage.DueVolume(ctx, h, id)
	if err != nil {
		return id, host.IgnoreNotFound(err)
	}
	return volume.Key, nil
}

func requirePortForwards(ctx context.Context, h *host.Host) error {
	const firstWithPasst = 9
	major, err := h.MajorVersion(ctx)
	if err == nil && major < firstWithPasst {
		return fmt.Errorf("they need libvirt %d, and the host has libvirt %d; %s", firstWithPasst, major, withoutForwards)
	}
	return err
}

// requireNetworks checks that the networks of the saved interfaces with these MACs are running.
func (v *vm) requireNetworks(ctx context.Context, macs ...string) error {
	for _, mac := range macs {
		if name := virtxml.NetworkOf(v.saved, mac); name != "" {
			if err := network.RequireRunning(ctx, v.Host(), name); err != nil {
				return fmt.Errorf("interfaces: %w", err)
			}
		}
	}
	return nil
}
