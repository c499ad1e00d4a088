package storage

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file is what a domain asks and tells about the volumes of its disks.

// DiskFormat returns the driver type for a disk on a volume. It refuses a volume that is no longer the top of its chain,
// unless the disk only reads it.
func DiskFormat(ctx context.Context, handle host.Volume, disk spec.DomainDisk) (string, error) {
	volume, err := describeVolume(ctx, handle)
	if err != nil {
		return "", err
	}
	if disk.Writable() {
		stopOffering(handle)
		if err := volume.file().checkWritable(ctx); err != nil {
			return "", err
		}
	}
	if disk.Format != "" {
		return string(disk.Format), nil
	}
	if err := volume.settleFormat(ctx); err != nil {
		return "", err
	}
	if volume.Format == "" {
		return "", volume.unknownFormat("set format on the Domain's disk, or on a Volume that imports it")
	}
	if volume.Format == spec.FormatISO && disk.Writable() {
		infer.GetLogger(ctx).Warningf("volume %q is an ISO image, but the guest gets it as a hard disk that it can write to, and may "+
			"not boot from it; list it in the Domain's disks with device \"cdrom\", or set readOnly", volume.Name)
	}
	return virtxml.DriverType(volume.Format), nil
}

// CheckLooseFile checks a disk whose file is in no running pool, and whose format has been guessed from its name.
func CheckLooseFile(ctx context.Context, h *host.Host, disk spec.DomainDisk, guessed virtxml.DiskImage) error {
	source := virtxml.SourceKey(guessed.Source)
	noted, exists, err := volumeNotes.Get(ctx, h, source)
	if exists && disk.Format == "" && virtxml.DriverType(noted.Format) != guessed.Format {
		return fmt.Errorf("%s is on record as a %s volume, but is in no running pool; start its pool, or set format", source, noted.Format)
	}
	if err != nil || !disk.Writable() {
		return err
	}
	return looseFile(h, source).checkWritable(ctx)
}

// CheckWritable refuses a source that a guest must not write to. It need not be in a pool.
func CheckWritable(ctx context.Context, h *host.Host, source string) error {
	file, err := fileAt(ctx, h, source)
	if err != nil {
		return err
	}
	return file.checkWritable(ctx)
}

// CheckWritableAfter is CheckWritable for a disk of the domain that is to take another's place.
func CheckWritableAfter(ctx context.Context, leaving host.Domain, source string) error {
	file, err := fileAt(ctx, leaving.Host(), source)
	if err != nil {
		return err
	}
	file.leaving = leaving.ID()
	return file.checkWritable(ctx)
}

// fileAt returns the file behind a disk's source key.
func fileAt(ctx context.Context, h *host.Host, source string) (diskFile, error) {
	volume, err := describeSource(ctx, h, source)
	if volume == nil {
		return looseFile(h, source), err
	}
	return volume.file(), nil
}

// WarnOfOverlays warns if a guest is about to write to a file that overlays lie over. That is no refusal, because an overlay
// that has been merged often stays behind.
func WarnOfOverlays(ctx context.Context, h *host.Host, source string) error {
	volume, err := describeSource(ctx, h, source)
	if volume == nil {
		return err
	}
	found, err := overlaysOf(ctx, volume, usage.RecentAge)
	if len(found.users) > 0 {
		infer.GetLogger(ctx).Warningf("the guest writes to volume %q, which spoils %s", volume.Name, lifecycle.ShortList(found.users))
	}
	return err
}

// VolumeAt finds the volume behind a disk's source key. It returns the zero volume for a source outside any running pool.
func VolumeAt(ctx context.Context, h *host.Host, source string) (volume host.Volume, err error) {
	if spec.DiskURL(source).Parts() != nil {
		return volume, nil
	}
	if image, isCeph := strings.CutPrefix(source, spec.RBDPrefix); isCeph {
		volume, err = h.Volume(ctx, image)
	} else if pool, name, _ := strings.Cut(source, "/"); pool != "" {
		volume, err = h.PoolVolume(ctx, pool, name)
	} else if source != "" {
		volume, err = h.Volume(ctx, source)
	}
	if host.IsRefusal(err) {
		return host.Volume{}, nil
	}
	return volume, err
}

// VolumeIDAt returns the ID of the volume behind a disk's source key, or nothing for a source that is no volume.
func VolumeIDAt(ctx context.Context, h *host.Host, source string) (string, error) {
	handle, err := VolumeAt(ctx, h, source)
	if err != nil || handle.Key == "" {
		return "", err
	}
	noted, _, err := volumeNotes.Get(ctx, h, handle.Key)
	return cmp.Or(noted.ID, handle.Key), err
}

// describeSource is describeVolume for a disk's source key. It returns nil for a source that is no volume.
func describeSource(ctx context.Context, h *host.Host, source string) (*poolVolume, error) {
	handle, err := VolumeAt(ctx, h, source)
	if err != nil || handle.Key == "" {
		return nil, err
	}
	volume, err := describeVolume(ctx, handle)
	if host.IsRefusal(err) {
		return nil, nil
	}
	return volume, err
}

// CheckRevertible refuses to take a source back to a snapshot that it does not hold, or while other files lie over it.
func CheckRevertible(ctx context.Context, h *host.Host, source, snapshot string) error {
	volume, err := describeSource(ctx, h, source)
	if volume == nil {
		return err
	}
	held, err := InternalSnapshots(ctx, volume.handle)
	if err != nil {
		return err
	}
	if !slices.Contains(held, snapshot) {
		return fmt.Errorf("volume %q does not hold snapshot %q, so it has been replaced since; take a new snapshot", volume.Name, snapshot)
	}
	if err := awaitBusyPools(ctx, volume); err != nil {
		return err
	}
	found, err := overlaysOf(ctx, volume, 0)
	if len(found.users) > 0 {
		return fmt.Errorf("volume %q is the base of %s, which a revert would spoil; delete that first",
			volume.Name, lifecycle.ShortList(found.users))
	}
	return err
}
