package resources

import (
	"context"
	"fmt"
	"slices"

	"github.com/digitalocean/go-libvirt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func cannotShrink(from, to spec.Size) string {
	return fmt.Sprintf("a volume cannot shrink from %s to %s without losing data; set size to %[1]s or more", from, to)
}

func cannotGrow(state VolumeState) string {
	return fmt.Sprintf("libvirt cannot grow a volume in a pool of type %s; grow %s with the storage's own tools, such as `lvextend`, "+
		"then run `virsh pool-refresh %s` and `pulumi up --refresh`", state.PoolType, state.Path, state.PoolName)
}

// outgrownBy is false for a size that fits in what the storage added by rounding up.
func (s *VolumeState) outgrownBy(next spec.VolumeArgs) bool {
	return next.Capacity() != s.Capacity() && next.Capacity() > s.SizeBytes
}

// grow returns the size that the volume ends up with.
func (Volume) grow(ctx context.Context, key string, want VolumeState) (uint64, error) {
	bytes := spec.PoolType(want.PoolType).RoundUp(want.Capacity())
	volume, err := findStoredVolume(ctx, key, want.Stored)
	switch {
	case err != nil:
		return 0, err
	case volume == nil:
		return 0, fmt.Errorf("volume %q no longer exists; run `pulumi up --refresh` to make it anew", want.Name)
	case volume.Capacity > bytes:
		return 0, fmt.Errorf("size: %s", cannotShrink(spec.SizeOf(volume.Capacity), want.Size))
	}
	err = resizeVolume(ctx, volume, bytes, want.PoolType == string(spec.PoolZFS))
	if host.HasCode(err, libvirt.ErrNoSupport) {
		err = fmt.Errorf("size: %s", cannotGrow(want))
	}
	return bytes, err
}

// resizeVolume goes through the running domains that have the volume open. QEMU cannot grow a device, only notice that it grew.
func resizeVolume(ctx context.Context, volume *poolVolume, bytes uint64, device bool) error {
	h := hostOf(ctx)
	uses, err := h.DiskUses(ctx, volume.handle, volume.Path)
	if err != nil {
		return err
	}
	uses = slices.DeleteFunc(uses, func(use host.DiskUse) bool { return !use.Live || use.Backing })
	if volume.Capacity < bytes && (device || len(uses) == 0) {
		if err := h.GrowVolume(ctx, volume.handle, bytes); err != nil {
			return err
		}
	}
	for _, use := range uses {
		if err := h.GrowAttachedVolume(ctx, use, bytes); err != nil {
			return err
		}
	}
	return nil
}
