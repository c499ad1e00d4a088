package resources

import (
	"context"
	"fmt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
)

// deleteUnusedVolume refuses to delete a volume that backs another, or has a use that counts.
func deleteUnusedVolume(ctx context.Context, key string, stored change.Stored, counts func(host.DiskUse) bool) error {
	h := hostOf(ctx)
	volume, err := findStoredVolume(ctx, key, stored)
	if volume == nil {
		return err
	}
	users, err := usersOf(ctx, volume, counts)
	if err != nil {
		return err
	}
	if len(users) > 0 {
		return fmt.Errorf("volume %q is not deleted, because it is in use by %s; detach or delete those first, "+
			"or set the retainOnDelete option to leave the volume in place", volume.Name, shortList(users))
	}
	// A refusal would block every edit of a seed for as long as its domain has a snapshot.
	snapshots, err := h.SnapshotsNeeding(ctx, volume.handle, volume.Path)
	if err == nil {
		err = h.DeleteVolume(ctx, volume.handle)
	}
	if err == nil && len(snapshots) > 0 {
		infer.GetLogger(ctx).Warningf("the snapshots %s name the deleted %s; before a revert, point that disk at another "+
			"volume with `virsh snapshot-edit`", shortList(snapshots), volume.Path)
	}
	return err
}

func usersOf(ctx context.Context, volume *poolVolume, counts func(host.DiskUse) bool) ([]string, error) {
	h := hostOf(ctx)
	uses, err := h.DiskUses(ctx, volume.handle, volume.Path)
	if err != nil {
		return nil, err
	}
	overlays, err := h.Overlays(ctx, volume.Path)
	if err != nil {
		return nil, err
	}
	var users []string
	for _, use := range uses {
		switch {
		case !counts(use):
		case use.ManagedSave:
			users = append(users, fmt.Sprintf("the managed save of domain %q (disk %s)", use.Domain.Name, use.Target))
		default:
			users = append(users, fmt.Sprintf("domain %q (disk %s)", use.Domain.Name, use.Target))
		}
	}
	for _, overlay := range overlays {
		users = append(users, fmt.Sprintf("overlay %q", overlay.Pool+"/"+overlay.Name))
	}
	return users, nil
}
