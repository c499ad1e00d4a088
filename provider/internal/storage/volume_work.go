package storage

import (
	"context"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/image"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// volumeWork is a volume that is being created.
type volumeWork struct {
	PoolID string `json:"pool"`
	Name   string `json:"name"`
	// Key is empty for a logical volume until LVM has chosen it.
	Key      string `json:"key,omitempty"`
	Capacity uint64 `json:"capacity"`
	// Filled says that content follows, so that an unfinished volume is of no use.
	Filled  bool   `json:"filled,omitempty"`
	Backing string `json:"backing,omitempty"`
	// Token goes into the volume's note as soon as libvirt has made the volume, and then proves it to be this work's.
	Token  string            `json:"token,omitempty"`
	Format spec.VolumeFormat `json:"format,omitempty"`
	// StaleToken is that of a note which an earlier volume of this name had left.
	StaleToken string `json:"staleToken,omitempty"`
	// Capture is set once a running VM's disk is being copied into the volume.
	Capture *captureWork `json:"capture,omitempty"`

	// made is set in the process that saw libvirt make the volume.
	made bool
}

func (*volumeWork) Kind() string { return "volume" }

func (w *volumeWork) CreatedID() string { return w.Key }

func (w *volumeWork) MayHaveFrozen() bool { return w.Capture != nil && w.Capture.Frozen }

// note is the note of the volume that the work makes.
func (w *volumeWork) note() volumeNote {
	noted := volumeNote{Token: w.Token, PoolID: w.PoolID, Format: w.Format, Backing: w.Backing}
	if isRaw(w.Format) {
		noted.Length = w.Capacity
	}
	return noted
}

// authorship says whether a work made the volume that has its name.
type authorship int

const (
	foreign  authorship = iota
	possible            // It is as the work would have made it, but the run may have died before it wrote the note.
	proven
)

func (w *volumeWork) authorshipOf(probed virtxml.VolumeFile, found *volumeNote) authorship {
	switch {
	case w.made, w.Token != "" && found != nil && found.Token == w.Token && found.describes(probed):
		return proven
	case found != nil && (found.Token != w.StaleToken || found.Token == ""):
		return foreign
	case probed.Capacity == w.Capacity && probed.BackingPath() == w.Backing && (w.Format == "" || probed.Format.Key() == w.Format.Key()):
		return possible
	default:
		return foreign
	}
}

// mayDelete decides whether an undo may delete a volume that nothing uses. What may hold anyone's data stays: that is
// all but an empty volume, and the work's own half-filled one.
func (w *volumeWork) mayDelete(author authorship, empty bool) bool {
	return (author == proven && (w.Filled || w.made)) || (author != foreign && empty)
}

// find returns the volume that has the work's name, or nil.
func (w *volumeWork) find(ctx context.Context, h *host.Host) (*poolVolume, error) {
	pool, err := h.Pool(ctx, w.PoolID)
	if err != nil {
		return nil, host.IgnoreNotFound(err)
	}
	handle, err := pool.ListedVolume(ctx, w.Name)
	if err != nil {
		return nil, host.IgnoreNotFound(err)
	}
	volume, err := describeVolume(ctx, handle)
	if err != nil {
		return nil, host.IgnoreNotFound(err)
	}
	return volume, nil
}

// Undo deletes the volume if that can lose nothing, and otherwise reports it.
func (w *volumeWork) Undo(ctx context.Context, h *host.Host) error {
	if err := w.Capture.undo(ctx, h); err != nil {
		return err
	}
	volume, err := w.find(ctx, h)
	if err != nil {
		return err
	}
	if volume == nil {
		return w.eraseNote(ctx, h)
	}
	users, err := volume.users(ctx)
	if err != nil {
		return err
	}
	empty, err := volume.isEmpty(ctx)
	if err != nil {
		return err
	}
	author := w.authorshipOf(volume.probed, volume.note)
	if len(users.names(anyUse)) == 0 && w.mayDelete(author, empty) {
		return volume.delete(ctx)
	}
	infer.GetLogger(ctx).Warningf("an interrupted update began a volume %q, but the one at %s is in use, may hold data or is someone "+
		"else's, so it is left alone; if it holds nothing of value, delete it with `virsh vol-delete`", w.Name, volume.Path)
	if author == proven {
		return nil
	}
	return w.eraseNote(ctx, h)
}

func (w *volumeWork) eraseNote(ctx context.Context, h *host.Host) error {
	if w.Token == "" {
		return nil
	}
	return eraseNote(ctx, h, w.Key, w.Token)
}

// isEmpty reports whether nothing has ever been written to the disk in a file. A device cannot show that.
func (v *poolVolume) isEmpty(ctx context.Context) (bool, error) {
	switch {
	case v.Block:
		return false, nil
	case isRaw(v.probed.Format):
		return v.Allocation == 0, nil
	case v.probed.Format != spec.FormatQCOW2 || v.Length > largestEmptyQCOW2:
		return false, nil
	}
	file, err := v.handle.ReadAt(ctx, 0, largestEmptyQCOW2)
	return err == nil && image.IsEmptyQCOW2(file), err
}

// largestEmptyQCOW2 is as much of a file as isEmpty reads. An empty disk of 100 TiB fits in it.
const largestEmptyQCOW2 = 2 << 20
