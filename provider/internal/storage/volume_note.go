package storage

import (
	"context"
	"fmt"
	"path"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/note"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file holds what the provider records of a volume, and what follows from that. libvirt cannot hold it: it guesses
// a volume's format from bytes that a guest can write, and has no mark of whose a volume is.

// volumeNotes are by the volume's key.
var volumeNotes = note.Kind[volumeNote]{Name: "volume", Purpose: "pulumi-libvirt-native keeps this volume's owner and format here"}

// volumeNote is what was known of a volume when it was made or imported.
type volumeNote struct {
	// Token proves which creation made the volume. It is empty for one that was imported, or made before there were notes.
	Token  string            `json:"token,omitempty"`
	PoolID string            `json:"pool"`
	Format spec.VolumeFormat `json:"format"`
	// Length is that of a raw volume's file.
	Length  uint64 `json:"length,omitempty"`
	Backing string `json:"backing,omitempty"`
	// ID is the one that resources have for a volume that has moved.
	ID string `json:"id,omitempty"`
	// FormerPools has the UUIDs of other hosts' pools that a state may name for it.
	FormerPools []string `json:"formerPools,omitempty"`
	// Released is set for a seed that no stack has any more, and for a file that has moved to another host but is still needed
	// here. It goes when its last user lets go of it.
	Released bool `json:"released,omitempty"`
}

// noteOf describes a volume that is known to have a format.
func noteOf(probed virtxml.VolumeFile, format spec.VolumeFormat, stored change.Stored) volumeNote {
	noted := volumeNote{Token: stored.Token, PoolID: stored.PoolID, Format: format}
	if isRaw(format) {
		noted.Length = probed.Length
	} else {
		noted.Backing = probed.BackingPath()
	}
	return noted
}

func isRaw(format spec.VolumeFormat) bool { return format.Key() == string(spec.FormatRaw) }

// describes reports whether a volume can still be the one that the note was written for. A note outlives a volume that
// is deleted by hand. A guest can make a raw volume look like anything, but it can neither shorten that file nor change
// the header of any other format.
func (n volumeNote) describes(probed virtxml.VolumeFile) bool {
	if !isRaw(n.Format) {
		return probed.Format == n.Format
	}
	return isRaw(probed.Format) || probed.Length >= n.Length
}

// misreads reports whether libvirt takes a raw volume for something else, because of what its guest wrote, such as an
// image's header or that of LUKS.
func (n volumeNote) misreads(probed virtxml.VolumeFile) bool {
	return isRaw(n.Format) && (!isRaw(probed.Format) || (probed.Encrypted && !probed.HasSecret))
}

// owns reports whether a volume is the one that a state describes. stated is the note that the state stands for, and
// found the one on the hypervisor, or nil.
func owns(stated volumeNote, found *volumeNote, probed virtxml.VolumeFile) bool {
	if stated.Format != "" && !stated.describes(probed) {
		return false
	}
	return found == nil || (found.Token == stated.Token && found.describes(probed))
}

// poolVolume is a volume that exists.
type poolVolume struct {
	// VolumeFile is what it really is. Its Format is empty if nothing but its own bytes tell that.
	virtxml.VolumeFile
	// probed is what libvirt takes it for.
	probed virtxml.VolumeFile
	// misread is set if libvirt would treat it as another format, and so must not resize or copy it.
	misread bool
	// note is the one under its key, or nil. It may be that of an earlier volume.
	note   *volumeNote
	handle host.Volume
	// copyPath has the same name and length, but is known to be another file, and so is no link to this one.
	copyPath string
}

// describeVolume reads a volume and its note.
func describeVolume(ctx context.Context, handle host.Volume) (*poolVolume, error) {
	var volume *poolVolume
	var noted volumeNote
	var exists bool
	err := concurrent.All(
		func() (err error) { volume, err = probeVolume(ctx, handle); return err },
		func() (err error) { noted, exists, err = volumeNotes.Get(ctx, handle.Host(), handle.Key); return err },
	)
	if err != nil {
		return nil, err
	}
	if exists {
		volume.note = &noted
	}
	if volume.isNoted() {
		volume.applyNote(noted)
	}
	return volume, nil
}

// describeInPlace reads, in one round trip, a file that the provider has made and that is still where its ID says, in the
// pool of this name. It returns nil in any other case, which is then left to the lookups that tell the cases apart.
func describeInPlace(ctx context.Context, h *host.Host, poolName, id string) (*poolVolume, error) {
	if !path.IsAbs(id) {
		return nil, nil
	}
	var volume *poolVolume
	var hasMoveNote bool
	err := concurrent.All(
		func() (err error) { _, hasMoveNote, err = moveNotes.Get(ctx, h, id); return err },
		func() (err error) { volume, err = describeVolume(ctx, h.KnownFile(poolName, id)); return err },
	)
	if err != nil && !host.IsRefusal(err) {
		return nil, err
	}
	if volume == nil || hasMoveNote || volume.Path != id || !volume.isNoted() || volume.note.Token == "" {
		return nil, nil
	}
	return volume, nil
}

// probeVolume reads what libvirt says of a volume, and leaves its format open.
func probeVolume(ctx context.Context, handle host.Volume) (*poolVolume, error) {
	definition, err := handle.Definition(ctx)
	if err != nil {
		return nil, err
	}
	probed := virtxml.VolumeFileOf(definition)
	volume := &poolVolume{VolumeFile: probed, probed: probed, handle: handle}
	volume.Format = ""
	return volume, nil
}

// isNoted reports whether the volume has a note of its own.
func (v *poolVolume) isNoted() bool { return v.note != nil && v.note.describes(v.probed) }

// applyNote corrects what libvirt says of the volume by what is known of it.
func (v *poolVolume) applyNote(known volumeNote) {
	v.Format, v.misread = known.Format, known.misreads(v.probed)
	if v.misread {
		v.Capacity, v.Backing = v.Length, nil
	}
}

// writeNote stores the volume's note.
func (v *poolVolume) writeNote(ctx context.Context, noted volumeNote) error {
	v.note = &noted
	v.applyNote(noted)
	return volumeNotes.Put(ctx, v.handle.Host(), v.handle.Key, noted)
}

// ensureNote gives a volume whose format is known a note, if it has none.
func (v *poolVolume) ensureNote(ctx context.Context, stored change.Stored) error {
	if v.isNoted() || v.Format == "" {
		return nil
	}
	return v.writeNote(ctx, noteOf(v.probed, v.Format, stored))
}

// eraseNote erases the note of a volume that is gone, unless another stack has made one of that name since.
func eraseNote(ctx context.Context, h *host.Host, key, token string) error {
	noted, exists, err := volumeNotes.Get(ctx, h, key)
	if !exists || noted.Token != token {
		return err
	}
	return volumeNotes.Delete(ctx, h, key)
}

// forgetNoteHint tells how to drop a note that something done by hand has made wrong.
func forgetNoteHint(key string) string {
	return fmt.Sprintf("`virsh secret-undefine %s`", host.FormatUUID(volumeNotes.UUID(key)))
}
