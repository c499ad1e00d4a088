package storage

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// origin finds the volume that an input refers to, and warns if it may not hold what the program means.
func (n newVolume) origin(ctx context.Context, h *host.Host, input, id string) (*poolVolume, error) {
	volume, err := n.findOrigin(ctx, h, input, id)
	if err != nil {
		return nil, err
	}
	return volume, warnOfOtherData(ctx, input, volume)
}

// describeByID reads the volume that has an ID. One that is beside the new volume takes one round trip.
func (n newVolume) describeByID(ctx context.Context, h *host.Host, id string) (*poolVolume, error) {
	if h == n.pool.Host() && n.backend.Key(spec.Name(path.Base(id))) == id {
		if volume, err := describeInPlace(ctx, h, n.pool.Name, id); volume != nil || err != nil {
			return volume, err
		}
	}
	handle, err := DueVolume(ctx, h, id)
	if err != nil {
		return nil, err
	}
	return describeVolume(ctx, handle)
}

// findOrigin finds the volume that an input refers to. It refuses one whose format is unknown, or that is larger than size.
func (n newVolume) findOrigin(ctx context.Context, h *host.Host, input, id string) (*poolVolume, error) {
	volume, err := n.describeByID(ctx, h, id)
	if err == nil {
		err = volume.settleFormat(ctx)
	}
	if host.IsNotFound(err) {
		return nil, fmt.Errorf("%s: no running pool has a volume %q; give a Volume's id, or the path of a volume in a pool",
			input, id)
	}
	if err != nil {
		return nil, err
	}
	if volume.Format == "" {
		return nil, fmt.Errorf("%s: %w", input, volume.unknownFormat("import it as a Volume that has format"))
	}
	return volume, n.checkFits(input, volume.Capacity)
}

// runningWriter returns the disk through which a guest writes to the volume, or nil.
func (v *poolVolume) runningWriter(ctx context.Context) (*usage.Use, error) {
	running, err := usage.RunningDomains(ctx, v.handle.Host())
	if err != nil {
		return nil, err
	}
	return v.writerIn(ctx, running)
}

// writerIn is runningWriter for an index of the running domains. A writer that seems to have the volume through a link is an
// error, because its disk may be another file, and so cannot be copied in the volume's place.
func (v *poolVolume) writerIn(ctx context.Context, running *usage.Index) (*usage.Use, error) {
	uses := running.Of(v.keys()...)
	if i := slices.IndexFunc(uses, usage.Use.Writes); i >= 0 {
		return &uses[i], nil
	}
	linked, err := v.linkedUsesIn(ctx, running, usage.Use.Writes)
	if len(linked) > 0 {
		return nil, fmt.Errorf("the running %s writes to volume %q, so the result would be torn; stop that VM first", linked[0], v.Name)
	}
	return nil, err
}

// warnOfOtherData warns where a copy of a volume, or an overlay on it, may not hold what the program means.
func warnOfOtherData(ctx context.Context, input string, volume *poolVolume) error {
	all, err := usage.RecentDomains(ctx, volume.handle.Host())
	if err != nil {
		return err
	}
	for _, use := range all.Of(volume.keys()...) {
		if input == "backingVolumeId" && use.View == host.ViewSaved && use.Writes() {
			infer.GetLogger(ctx).Warningf("%s: %s writes to volume %q when it next starts, which would damage this overlay; "+
				"take the volume out of that VM, or use cloneOf", input, use, volume.Name)
		}
	}
	return warnOfStaleOrigin(ctx, input, volume, all)
}

// warnOfStaleOrigin warns if a volume is declared as a disk whose newer data another tool has put elsewhere.
func warnOfStaleOrigin(ctx context.Context, input string, volume *poolVolume, index *usage.Index) error {
	var newer []string
	noted, err := volume.file().successor(ctx, index)
	if noted.File != "" {
		newer = append(newer, noted.File)
	}
	for _, definition := range index.Definitions {
		for _, displaced := range virtxml.Displacements(definition.Def) {
			if slices.Contains(volume.keys(), usage.FileKey(displaced.Declared)) {
				newer = append(newer, displaced.Current)
			}
		}
	}
	if len(newer) > 0 {
		infer.GetLogger(ctx).Warningf("%s: the new volume lacks what the guest of volume %q has written to %s",
			input, volume.Name, lifecycle.ShortList(newer))
	}
	return err
}
