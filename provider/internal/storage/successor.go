package storage

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/note"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file remembers which file has taken a disk's place. While the disk is in its domain the definition says so, but
// nothing would after the disk is detached or the domain is undefined.

// successorNotes are by the older file, as virtxml.SourceKey spells it. That need not be in a pool.
var successorNotes = note.Kind[successor]{Name: "successor", Purpose: "pulumi-libvirt-native saw this disk's data move on to another file"}

// successor is the file that has a disk's newer data.
type successor struct {
	File string `json:"file"`
	// Overlay is set if it cannot be read without the older file.
	Overlay bool `json:"overlay,omitempty"`

	// of is the older file, if a note is the only thing that links the two.
	of string
}

// forgetHint tells how to drop the note once it is wrong.
func (s successor) forgetHint() string {
	return fmt.Sprintf("if that is merged or gone, run `virsh secret-undefine %s`", host.FormatUUID(successorNotes.UUID(s.of)))
}

// NotePlacement records where a disk's newest data is.
func NotePlacement(ctx context.Context, h *host.Host, placed virtxml.Placement) error {
	if placed.Current == placed.Declared {
		return eraseSuccessor(ctx, h, placed.Declared)
	}
	if placed.Current == "" {
		placed.Current = "a source that is not a file"
	}
	if err := successorNotes.Put(ctx, h, placed.Declared, successor{File: placed.Current, Overlay: placed.Overlay}); err != nil {
		return err
	}
	if placed.Format != string(spec.FormatRaw) {
		return nil
	}
	return noteAsRaw(ctx, h, placed.Current)
}

// noteAsRaw records the format of a raw copy, which libvirt takes for whatever its guest has written.
func noteAsRaw(ctx context.Context, h *host.Host, source string) error {
	volume, err := describeSource(ctx, h, source)
	if volume == nil || volume.isNoted() {
		return err
	}
	pool, err := h.Pool(ctx, volume.handle.Pool)
	if err != nil {
		return err
	}
	return volume.writeNote(ctx, noteOf(volume.probed, spec.FormatRaw, storedIn(pool)))
}

// successor returns the noted file that has this one's newer data, or the zero value. It goes on to the next if that file
// is gone in its turn. A note counts for nothing once a domain writes to the older file again.
func (f diskFile) successor(ctx context.Context, index *usage.Index) (successor, error) {
	if slices.ContainsFunc(index.Of(f.keys...), usage.Use.Writes) {
		return successor{}, nil
	}
	found, err := concurrent.Map(f.keys, len(f.keys), func(key usage.Key) (successor, error) { return f.lastSuccessor(ctx, index, key.Name) })
	return cmp.Or(found...), err
}

func (f diskFile) lastSuccessor(ctx context.Context, index *usage.Index, source string) (successor, error) {
	found, exists, err := successorNotes.Get(ctx, f.host, source)
	for seen := []string{source}; exists && !slices.Contains(seen, found.File); {
		if gone, err := f.isGone(ctx, found.File); err != nil || !gone {
			return successor{File: found.File, Overlay: found.Overlay && len(seen) == 1, of: source}, err
		}
		if tops := topsOf(index.Of(usage.FileKey(found.File))); len(tops) > 0 {
			return successor{File: tops[0].Disk.Top, of: source}, nil
		}
		seen = append(seen, found.File)
		found, exists, err = successorNotes.Get(ctx, f.host, found.File)
	}
	return successor{}, err
}

// isGone reports whether another file was beside this volume, and is no more. Elsewhere, libvirt cannot tell.
func (f diskFile) isGone(ctx context.Context, other string) (bool, error) {
	if f.volume == nil || path.Dir(other) != path.Dir(f.volume.Path) {
		return false, nil
	}
	volume, err := describeSource(ctx, f.host, other)
	return volume == nil, err
}

// forgetSuccessor erases the notes of a volume that is deleted or made anew.
func forgetSuccessor(ctx context.Context, volume host.Volume, volumePath string) error {
	keys := VolumeKeys(volume, volumePath)
	_, err := concurrent.Map(keys, len(keys), func(key usage.Key) (none struct{}, _ error) {
		return none, eraseSuccessor(ctx, volume.Host(), key.Name)
	})
	return err
}

// eraseSuccessor erases a file's successor note. It reads first, so that the usual case writes nothing.
func eraseSuccessor(ctx context.Context, h *host.Host, source string) error {
	if _, exists, err := successorNotes.Get(ctx, h, source); !exists {
		return err
	}
	return successorNotes.Delete(ctx, h, source)
}
