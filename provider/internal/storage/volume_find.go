package storage

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
)

// This file finds the volume behind a Volume, a CloudInitDisk or an IgnitionDisk.

var errPoolStopped = errors.New("is not running")

func storedIn(pool host.Pool) change.Stored {
	return change.Stored{PoolName: pool.Name, PoolID: pool.ID()}
}

// storedIn returns what the state of a volume that has just been made keeps.
func (v *poolVolume) storedIn(pool host.Pool) change.Stored {
	stored := storedIn(pool)
	stored.Token = v.note.Token
	return stored
}

// storedVolume is what a state says of its volume.
type storedVolume struct {
	// id is the resource's, and key where the volume is. They differ after a move.
	id, key string
	change.Stored
	// format is empty if an import could not tell it.
	format spec.VolumeFormat
	// copyPath is set for the file that a volume has left, and is where the volume is now.
	copyPath string
	// leaving is set if the volume waits to go to another host.
	leaving bool
}

// find returns the volume, or nil if it is gone or another has taken its name. A stopped pool hides its volumes, which
// is errPoolStopped and not absence.
func (s storedVolume) find(ctx context.Context, h *host.Host) (*poolVolume, error) {
	var pool host.Pool
	var handle host.Volume
	var err error
	// Only a running pool lists its volumes, so the pool's state is asked for only if the volume is not listed in it.
	poolErr := concurrent.All(
		func() (err error) { pool, err = h.Pool(ctx, s.PoolID); return err },
		func() error { handle, err = h.ListedVolume(ctx, s.key); return nil },
	)
	if host.IsNotFound(poolErr) {
		return s.findWithoutPool(ctx, h)
	}
	if poolErr != nil {
		return nil, poolErr
	}
	if host.IsRefusal(err) || (err == nil && handle.Pool != pool.Name) {
		if err := requireRunningPool(ctx, pool); err != nil {
			return nil, err
		}
		handle, err = h.Volume(ctx, s.key)
	}
	if host.IsNotFound(err) {
		return nil, errors.Join(eraseSuccessor(ctx, h, s.key), s.eraseNote(ctx, h))
	}
	if err != nil {
		return nil, err
	}
	return s.check(ctx, h, handle)
}

// check reads the volume that has the state's key, and returns it if it is the state's own.
func (s storedVolume) check(ctx context.Context, h *host.Host, handle host.Volume) (*poolVolume, error) {
	volume, err := describeVolume(ctx, handle)
	if host.IsNotFound(err) {
		return nil, s.eraseNote(ctx, h)
	}
	if err != nil {
		return nil, err
	}
	stated := volumeNote{Token: s.Token, Format: s.format}
	if !owns(stated, volume.note, volume.probed) {
		infer.GetLogger(ctx).Warningf("the volume at %s is not the one that this stack had, so it is left alone and that one counts "+
			"as deleted; to manage it, import it", volume.Path)
		if volume.isNoted() {
			return nil, nil
		}
		return nil, s.eraseNote(ctx, h)
	}
	if volume.note == nil && s.format != "" {
		volume.applyNote(stated)
	}
	return volume, nil
}

// eraseNote erases the note of a volume that is gone.
func (s storedVolume) eraseNote(ctx context.Context, h *host.Host) error {
	if err := eraseNote(ctx, h, s.key, s.Token); err != nil {
		return err
	}
	return eraseMoveNote(ctx, h, s.id, s.key)
}

// findWithoutPool is find for a volume whose pool is gone. One with the same key in another pool is the state's only if it
// has its token, since it may be another hypervisor's. One in no pool is hidden, not deleted, while a domain has its file.
func (s storedVolume) findWithoutPool(ctx context.Context, h *host.Host) (*poolVolume, error) {
	handle, err := h.Volume(ctx, s.key)
	if host.IsNotFound(err) {
		return nil, s.forgetUnlessUsed(ctx, h)
	}
	if err != nil {
		return nil, err
	}
	noted, _, err := volumeNotes.Get(ctx, h, s.key)
	if err != nil {
		return nil, err
	}
	if s.Token != "" && noted.Token == s.Token {
		return s.check(ctx, h, handle)
	}
	return nil, fmt.Errorf("%s at %s is not in the pool that it was made in (UUID %s), so it may be another hypervisor's; "+
		"check the provider's uri, or, if the pool was defined anew, run `pulumi state delete` and import the volume",
		s.key, h.URI(), s.PoolID)
}

// forgetUnlessUsed erases the notes of a volume that no pool has. It returns errPoolStopped if a domain still has the file.
func (s storedVolume) forgetUnlessUsed(ctx context.Context, h *host.Host) error {
	index, err := usage.Domains(ctx, h)
	if err != nil {
		return err
	}
	if uses := index.Of(usage.FileKey(s.key)); len(uses) > 0 {
		return fmt.Errorf("pool %q %w, nor defined, but %s still has %s; define the pool again", s.PoolName, errPoolStopped, uses[0], s.key)
	}
	infer.GetLogger(ctx).Warningf("%s has no pool with the UUID %s (%q), so the volume counts as deleted; "+
		"its file may still be at %s", h.URI(), s.PoolID, s.PoolName, s.key)
	return s.eraseNote(ctx, h)
}

// refresh is find for a refresh, which must get past a stopped pool for `up` to start it. The volume is then nil,
// although it exists. One that has no note gets one.
func (s storedVolume) refresh(ctx context.Context, h *host.Host) (volume *poolVolume, exists bool, err error) {
	volume, err = s.find(ctx, h)
	if errors.Is(err, errPoolStopped) {
		infer.GetLogger(ctx).Warningf("the volume was not refreshed: %v", err)
		return nil, true, nil
	}
	if err != nil {
		return nil, false, err
	}
	if volume == nil {
		exists, err = s.isDisplaced(ctx, h)
		return nil, exists, err
	}
	if err := volume.ensureNote(ctx, s.Stored); err != nil {
		return nil, false, err
	}
	return volume, true, nil
}

// refreshedVolume is what a refresh finds of a volume.
type refreshedVolume struct {
	// found is nil for a volume that is gone, or that a stopped pool hides.
	found  *poolVolume
	exists bool
}

// refreshed is refresh for a volume that may have moved, and also returns where it is.
func (s storedVolume) refreshed(ctx context.Context, h *host.Host) (now storedVolume, volume refreshedVolume, err error) {
	if s.Token != "" && s.MovedTo == "" && !s.Moving {
		found, err := describeInPlace(ctx, h, s.PoolName, s.id)
		if err != nil || (found != nil && owns(volumeNote{Token: s.Token, Format: s.format}, found.note, found.probed)) {
			return s, refreshedVolume{found: found, exists: err == nil}, err
		}
	}
	if now, err = s.located(ctx, h); err != nil {
		return now, volume, err
	}
	if now.Moving {
		infer.GetLogger(ctx).Warningf("a move of the volume was interrupted; the next update finishes or undoes it")
		return now, refreshedVolume{exists: true}, nil
	}
	volume.found, volume.exists, err = now.refresh(ctx, h)
	return now, volume, err
}

// isDisplaced reports whether a volume that is gone still stands for a disk, which another tool has moved to another file. The
// next update would otherwise make a blank volume, and give the VM that.
func (s storedVolume) isDisplaced(ctx context.Context, h *host.Host) (bool, error) {
	index, err := usage.Domains(ctx, h)
	if err != nil {
		return false, err
	}
	moved := topsOf(index.Of(usage.FileKey(s.key)))
	if len(moved) > 0 {
		infer.GetLogger(ctx).Warningf("%s is gone, but stays in the state, because its data lives on in %s, which %s has; "+
			"import that file, and declare it instead", s.key, moved[0].Disk.Top, moved[0])
	}
	return len(moved) > 0, nil
}

// importVolume finds a volume by key, path, POOL/NAME or a name that only one pool has. It returns nil for none.
func importVolume(ctx context.Context, h *host.Host, id string) (*poolVolume, change.Stored, error) {
	handle, err := VolumeByID(ctx, h, id)
	if host.IsNotFound(err) && !path.IsAbs(id) {
		if pool, name, ok := strings.Cut(id, "/"); ok {
			handle, err = h.PoolVolume(ctx, pool, name)
		} else {
			handle, err = onlyVolumeNamed(ctx, h, id, err)
		}
	}
	if host.IsNotFound(err) {
		return nil, change.Stored{}, nil
	}
	if err != nil {
		return nil, change.Stored{}, err
	}
	pool, err := h.Pool(ctx, handle.Pool)
	if err != nil {
		return nil, change.Stored{}, err
	}
	stored := storedIn(pool)
	stored.Imported = true
	volume, err := describeVolume(ctx, handle)
	if err == nil {
		err = volume.settleFormat(ctx)
	}
	if err != nil {
		return nil, stored, err
	}
	if volume.isNoted() {
		stored.Token = volume.note.Token
	}
	if volume.id() != handle.Key {
		stored.MovedTo = handle.Key
		return volume, stored, nil
	}
	return volume, stored, checkKeyIsNoID(ctx, h, handle.Key)
}

func onlyVolumeNamed(ctx context.Context, h *host.Host, name string, notFound error) (host.Volume, error) {
	var found host.Volume
	pools, err := h.ActivePools(ctx)
	if err != nil {
		return found, err
	}
	var ids []string
	for _, pool := range pools {
		handle, err := pool.Volume(ctx, name)
		if err == nil {
			found, ids = handle, append(ids, pool.Name+"/"+name)
		} else if !host.IsNotFound(err) && !host.HasCode(err, host.CodeOperationInvalid) {
			return found, err
		}
	}
	switch len(ids) {
	case 0:
		return found, notFound
	case 1:
		return found, nil
	default:
		return found, fmt.Errorf("several pools have a volume named %q; import one of: %s", name, lifecycle.ShortList(ids))
	}
}
