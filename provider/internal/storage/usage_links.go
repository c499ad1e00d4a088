package storage

import (
	"context"
	"path"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
)

// This file tells whether a file with a volume's name, in another directory, is the volume itself, because a link leads
// from that directory to its pool. No call resolves a link, so a file counts unless it is shown to be another.

// mayBeLinkedAs reports whether a path has the volume's file name in another directory, and is not known to be a copy.
func (v *poolVolume) mayBeLinkedAs(file string) bool {
	return path.IsAbs(file) && file != path.Clean(v.Path) && file != v.copyPath && path.Base(file) == path.Base(v.Path)
}

// changedWith reports whether the volume was last changed at the same instant as the file whose time pick takes from
// another volume. A guest may be writing, so the volume is read before and after.
func (v *poolVolume) changedWith(ctx context.Context, other host.Volume, pick func(host.VolumeTimes) time.Duration) (bool, error) {
	var times [3]host.VolumeTimes
	for i, volume := range []host.Volume{v.handle, other, v.handle} {
		var err error
		if times[i], err = volume.Times(ctx); host.IsRefusal(err) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	at := pick(times[1])
	return at > 0 && times[0].Own <= at && at <= times[2].Own, nil
}

// overlaysThroughLinks returns the volumes that are backed by this one under another path.
func (v *poolVolume) overlaysThroughLinks(ctx context.Context, byBacking map[string][]host.Volume) (linked []host.Volume, _ error) {
	for backing, volumes := range byBacking {
		if !v.mayBeLinkedAs(backing) {
			continue
		}
		for _, volume := range volumes {
			same, err := v.changedWith(ctx, volume, func(times host.VolumeTimes) time.Duration { return times.Backing })
			if err != nil {
				return nil, err
			}
			if same {
				linked = append(linked, volume)
			}
		}
	}
	return linked, nil
}

// usesThroughLink returns those uses of a file that may be of the volume. A pool's volume is told from it by its time, and
// any other disk by its length.
func (v *poolVolume) usesThroughLink(ctx context.Context, file string, uses []usage.Use) (linked []usage.Use, _ error) {
	other, err := v.handle.Host().ListedVolume(ctx, file)
	if err != nil && !host.IsRefusal(err) {
		return nil, err
	}
	if err == nil && other.Pool != v.handle.Pool {
		if same, err := v.changedWith(ctx, other, func(times host.VolumeTimes) time.Duration { return times.Own }); !same {
			return nil, err
		}
	}
	for _, use := range uses {
		if use.Disk == nil || use.Disk.Top != "" {
			infer.GetLogger(ctx).Warningf("%s has %s, which is volume %q if a link leads from there to its pool", use, file, v.Name)
			continue
		}
		length, err := use.Domain.DiskLength(ctx, use.Disk.Target)
		if err != nil && !host.IsRefusal(err) {
			return nil, err
		}
		// A running guest may have lengthened the file since the volume was read.
		if err == nil && (length == v.Length || (use.Live() && length > v.Length && !isRaw(v.Format))) {
			use.Where += ", as " + file + ", which seems to be the same file"
			linked = append(linked, use)
		}
	}
	return linked, nil
}
