package storage

import (
	"cmp"
	"context"
	"fmt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// newVolume is a Volume that is being created.
type newVolume struct {
	creation *lifecycle.Creation
	pool     host.Pool
	backend  virtxml.Backend
	args     spec.VolumeArgs
}

func (n newVolume) create(ctx context.Context) (*poolVolume, error) {
	switch {
	case n.args.Source != "":
		return n.fromSource(ctx)
	case n.args.CloneOf != "":
		return n.fromOriginal(ctx)
	}
	file := virtxml.VolumeFile{Name: n.args.Name, Format: n.formatOr(spec.FormatQCOW2), Capacity: n.args.Capacity()}
	if n.args.BackingVolumeID != "" {
		return n.overlay(ctx, file)
	}
	return n.make(ctx, file, nil, nil)
}

// overlay creates the volume over its base. It sends independent calls together, since a stack may have an overlay for each
// of many VMs.
func (n newVolume) overlay(ctx context.Context, file virtxml.VolumeFile) (volume *poolVolume, _ error) {
	const input = "backingVolumeId"
	if fleet.From(ctx).HasNamedHosts() {
		// Fetching the base from another host can take minutes, and the checks below must be newer than that.
		if _, err := DueVolume(ctx, n.pool.Host(), n.args.BackingVolumeID); host.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	var backing *poolVolume
	var running *usage.Index
	var free *freeName
	err := concurrent.All(
		func() (err error) {
			backing, err = n.findOrigin(ctx, n.pool.Host(), input, n.args.BackingVolumeID)
			return err
		},
		func() (err error) { running, err = usage.RunningDomains(ctx, n.pool.Host()); return err },
		func() (err error) { free, err = n.request(file).checkName(ctx); return err },
	)
	if err != nil {
		return nil, err
	}
	writer, err := backing.writerIn(ctx, running)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", input, err)
	}
	if writer != nil {
		return nil, fmt.Errorf("%s: the running %s writes to volume %q, so the result would be torn; stop that VM first, or use cloneOf",
			input, writer, backing.Name)
	}
	file.Backing, file.Capacity = &backing.VolumeFile, max(file.Capacity, backing.Capacity)
	request := n.request(file)
	request.free = free
	err = concurrent.All(
		func() (err error) { volume, err = request.make(ctx, n.creation); return err },
		func() error { return warnOfOtherData(ctx, input, backing) },
	)
	return volume, err
}

// formatOr returns the format in the inputs. Without one it returns usual, or raw in a pool that holds no files.
func (n newVolume) formatOr(usual spec.VolumeFormat) spec.VolumeFormat {
	if !n.backend.Type.HoldsFiles() {
		usual = spec.FormatRaw
	}
	return cmp.Or(n.args.Format, usual)
}

// make creates and fills the volume.
func (n newVolume) make(
	ctx context.Context, file virtxml.VolumeFile, original *host.Volume, fill func(*poolVolume) error,
) (*poolVolume, error) {
	request := n.request(file)
	request.original, request.fill = original, fill
	return request.make(ctx, n.creation)
}

// request describes the volume. A device gets its whole size at once, since it may not be able to grow after it is filled.
func (n newVolume) request(file virtxml.VolumeFile) volumeRequest {
	if n.sizedAtOnce() {
		file.Capacity = max(file.Capacity, n.args.Capacity())
	}
	file.Permissions, file.Extra = n.args.Permissions, n.args.ExtraXML
	return volumeRequest{resourceType: "Volume", pool: n.pool, backend: n.backend, file: file}
}

// sizedAtOnce reports whether the volume is created at its final size. That holds for devices, but not for Ceph, whose
// clones start with the size of their original.
func (n newVolume) sizedAtOnce() bool {
	return !n.backend.Type.HoldsFiles() && n.backend.Type != spec.PoolRBD
}

// fromLocalOriginal copies the volume that cloneOf gives, which is on the same host.
func (n newVolume) fromLocalOriginal(ctx context.Context) (*poolVolume, error) {
	original, err := n.origin(ctx, n.pool.Host(), "cloneOf", n.args.CloneOf)
	if err != nil {
		return nil, err
	}
	writer, err := original.runningWriter(ctx)
	if err != nil {
		return nil, err
	}
	if writer != nil {
		return n.fromRunningDisk(ctx, original, *writer)
	}
	if n.backend.Type == spec.PoolRBD && original.handle.Pool != n.pool.Name {
		return nil, fmt.Errorf("cloneOf: libvirt can copy into the rbd pool %q only from that pool; bring the image in with `rbd import`",
			n.pool.Name)
	}
	infer.GetLogger(ctx).InfoStatus(fmt.Sprintf("copying %s", original.Name))
	file := virtxml.VolumeFile{
		Name: n.args.Name, Format: n.formatOr(original.Format), Capacity: original.Capacity,
	}
	if original.misread {
		return n.fromBytesOf(ctx, original, file)
	}
	return n.make(ctx, file, &original.handle, func(volume *poolVolume) error {
		if err := checkStillRaw(ctx, original); err != nil {
			return err
		}
		return n.growFrom(ctx, volume, original.Capacity)
	})
}

// fromBytesOf copies a raw volume that libvirt would convert, because it takes it for another format.
func (n newVolume) fromBytesOf(ctx context.Context, original *poolVolume, file virtxml.VolumeFile) (*poolVolume, error) {
	if !isRaw(file.Format) {
		return nil, fmt.Errorf("format: volume %q is raw, but its guest has written a header that libvirt takes it by, so it cannot "+
			"be converted; remove format, or use backingVolumeId", original.Name)
	}
	return n.make(ctx, file, nil, func(volume *poolVolume) error {
		if err := (stream{from: original}).into(ctx, volume.handle); err != nil {
			return err
		}
		return n.growFrom(ctx, volume, original.Capacity)
	})
}

// checkStillRaw fails if a rescan, just before libvirt copied a raw volume, may have made it take that for another format.
func checkStillRaw(ctx context.Context, original *poolVolume) error {
	if !isRaw(original.Format) {
		return nil
	}
	now, err := probeVolume(ctx, original.handle)
	if err == nil && !isRaw(now.probed.Format) {
		return fmt.Errorf("cloneOf: libvirt took the raw volume %q for %s while it was copied; update again", original.Name, now.probed.Format)
	}
	return err
}

// checkFits refuses a size that is less than the bytes of the disk which an input gives.
func (n newVolume) checkFits(input string, bytes uint64) error {
	if n.args.Size == "" || n.args.Capacity() >= bytes {
		return nil
	}
	return fmt.Errorf("size: %s is smaller than the disk in %s; set size to %s or more, or remove it",
		n.args.Size, input, spec.SizeOf(bytes))
}

// growFrom grows a volume that was filled with so many bytes to the size in the inputs.
func (n newVolume) growFrom(ctx context.Context, volume *poolVolume, bytes uint64) error {
	if n.args.Size.Bytes() <= bytes || n.sizedAtOnce() {
		return nil
	}
	size := n.backend.Type.RoundUp(n.args.Capacity())
	if isRaw(volume.Format) && !volume.Block && !volume.Encrypted {
		// libvirt probes what was just written, at a moment of its own choosing.
		return volume.handle.Extend(ctx, size)
	}
	return volume.handle.Grow(ctx, size)
}
