package storage

import (
	"context"
	"fmt"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

func cannotShrink(from, to spec.Size) string {
	return fmt.Sprintf("a volume cannot shrink from %s to %s without losing data; set size to %[1]s or more", from, to)
}

func cannotGrow(state VolumeState) string {
	return fmt.Sprintf("libvirt cannot grow a volume in a pool of type %s; grow %s with the storage's own tools, such as `lvextend`, "+
		"then run `virsh pool-refresh %s` and `pulumi up --refresh`", state.PoolType, state.Path, state.PoolName)
}

// outgrownBy reports whether next asks for a larger volume. A size that fits in what the storage added by rounding up
// does not.
func (s *VolumeState) outgrownBy(next spec.VolumeArgs) bool {
	return next.Capacity() != s.Capacity() && next.Capacity() > s.SizeBytes
}

// growVolume gives a volume the size in want, and returns the size that it ends up with.
func growVolume(ctx context.Context, h *host.Host, key string, want VolumeState) (uint64, error) {
	bytes := spec.PoolType(want.PoolType).RoundUp(want.Capacity())
	volume, err := want.stored(key).find(ctx, h)
	switch {
	case err != nil:
		return 0, err
	case volume == nil:
		return 0, lifecycle.NoLongerExists("volume", want.Name)
	case volume.Format == "":
		return 0, fmt.Errorf("size: %w", volume.unknownFormat("set format"))
	case volume.Capacity > bytes:
		return 0, fmt.Errorf("size: %s", cannotShrink(spec.SizeOf(volume.Capacity), want.Size))
	}
	index, err := usage.Domains(ctx, h)
	if err != nil {
		return 0, err
	}
	above, err := volume.file().filesAbove(ctx, index, 0)
	if err != nil {
		return 0, err
	}
	if len(above) > 0 {
		return 0, fmt.Errorf("size: volume %q is not the top of its chain, so growing it would grow no disk: %s; merge that back "+
			"first, as with %s, or undo the change", volume.Name, lifecycle.ShortList(above), virtxml.MergeCommand(volume.Path))
	}
	err = resizeVolume(ctx, volume, bytes, want.PoolType == string(spec.PoolZFS))
	if host.HasCode(err, host.CodeNoSupport) {
		err = fmt.Errorf("size: %s", cannotGrow(want))
	}
	return bytes, err
}

// resizeVolume grows a volume through the running domains that have it open, or else by itself. A device is always
// grown by itself first, because QEMU can only notice that it grew.
func resizeVolume(ctx context.Context, volume *poolVolume, bytes uint64, device bool) error {
	uses, err := volume.uses(ctx)
	if err != nil {
		return err
	}
	uses = slices.DeleteFunc(uses, func(use usage.Use) bool { return !use.Live() || use.Disk == nil })
	if volume.Capacity < bytes && (device || len(uses) == 0) {
		if err := volume.grow(ctx, bytes); err != nil {
			return err
		}
	}
	for _, use := range uses {
		if err := use.Domain.GrowLiveDisk(ctx, use.Disk.Target, bytes); err != nil {
			return err
		}
	}
	return nil
}

// grow resizes a volume that no running domain has open.
func (v *poolVolume) grow(ctx context.Context, bytes uint64) error {
	if v.misread {
		return v.handle.Extend(ctx, bytes) // libvirt would edit the header that the guest wrote.
	}
	return v.handle.Grow(ctx, bytes)
}
