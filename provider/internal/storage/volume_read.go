package storage

import (
	"cmp"
	"context"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// observe takes the volume's path and size into the state, and its format if the state has none.
func (s *VolumeState) observe(volume *poolVolume) {
	// Block storage rounds up, which is no drift as long as the volume keeps the size that it was made with.
	rounded := volume.Block && s.Size != "" && volume.Capacity > s.Capacity() && cmp.Or(s.SizeBytes, volume.Capacity) == volume.Capacity
	s.Path, s.SizeBytes, s.Format = volume.Path, volume.Capacity, cmp.Or(s.Format, volume.Format)
	if !rounded && volume.Capacity != s.Size.Bytes() && volume.Capacity != s.Capacity() {
		s.Size = spec.SizeOf(volume.Capacity)
	}
}

// setLocation updates the state with the volume's present pool and path.
func (s *VolumeState) setLocation(ctx context.Context, h *host.Host, known storedVolume) (err error) {
	moved := s.MovedTo != known.MovedTo || s.PoolID != known.PoolID
	s.Stored = known.Stored
	if !moved {
		return nil
	}
	_, backend, err := poolAndBackend(ctx, h, known.PoolID)
	if err != nil {
		return err
	}
	s.PoolType = string(backend.Type)
	s.Path, err = known.path(ctx, h)
	return err
}

// Read reports a volume that is gone or has another size. It cannot see where the content came from.
func (Volume) Read(ctx context.Context, req infer.ReadRequest[VolumeState]) (infer.ReadResponse[VolumeState], error) {
	h := fleet.Current(ctx).Host
	if req.State == nil || req.State.PoolID == "" {
		return readImportedVolume(ctx, h, req)
	}
	known, volume, err := req.State.stored(req.ID).refreshed(ctx, h)
	if !volume.exists {
		return infer.ReadResponse[VolumeState]{}, err
	}
	state := *req.State
	if volume.found != nil {
		state.observe(volume.found)
	}
	if volume.found != nil && volume.found.Backing != nil && known.leaving {
		// The state names the base on the host that the volume has yet to reach.
		if state.BackingVolumeID, err = volume.found.baseID(ctx); err != nil {
			return infer.ReadResponse[VolumeState]{}, err
		}
	}
	state.Pool = known.poolInput(state.Pool)
	if err := state.setLocation(ctx, h, known); err != nil {
		return infer.ReadResponse[VolumeState]{}, err
	}
	return infer.ReadResponse[VolumeState]{ID: req.ID, State: state}, nil
}

func readImportedVolume(ctx context.Context, h *host.Host, req infer.ReadRequest[VolumeState]) (infer.ReadResponse[VolumeState], error) {
	volume, stored, err := importVolume(ctx, h, req.ID)
	if volume == nil {
		return infer.ReadResponse[VolumeState]{}, err
	}
	if req.URN == "" {
		volume.Format = cmp.Or(volume.Format, volume.probed.Format) // A function only looks, and has no URN.
	} else if err := noteImport(ctx, volume, stored); err != nil {
		return infer.ReadResponse[VolumeState]{}, err
	}
	state := VolumeState{VolumeArgs: spec.VolumeArgs{Name: volume.Name, Pool: stored.PoolName}, Stored: stored}
	state.observe(volume)
	_, backend, err := poolAndBackend(ctx, h, stored.PoolID)
	if err != nil {
		return infer.ReadResponse[VolumeState]{}, err
	}
	state.PoolType = string(backend.Type)
	state.BackingVolumeID, err = volume.baseID(ctx)
	return infer.ReadResponse[VolumeState]{ID: volume.id(), State: state}, err
}

// baseID returns the ID of the volume under an overlay, or the path of a file that is none. It is empty for any other volume.
func (v *poolVolume) baseID(ctx context.Context) (string, error) {
	base, err := describeSource(ctx, v.handle.Host(), v.BackingPath())
	if base == nil {
		return v.BackingPath(), err
	}
	return base.id(), nil
}

// noteImport records an imported volume's format, and warns where that is unknown or not what libvirt shows.
func noteImport(ctx context.Context, volume *poolVolume, stored change.Stored) error {
	switch logger := infer.GetLogger(ctx); {
	case volume.Format == "":
		logger.Warningf("%v", volume.unknownFormat("set format before you use it"))
	case volume.misread && volume.isNoted():
		logger.Warningf("volume %q is on record as raw, although libvirt takes it for %s; if the file was replaced by hand, run %s "+
			"and import it again", volume.Name, volume.probed.Format, forgetNoteHint(volume.handle.Key))
	}
	return volume.ensureNote(ctx, stored)
}

// Summary is what a listing needs of a volume.
type Summary struct {
	ID, Path string
	Capacity uint64
	// Backing is the path of the file under it, if any.
	Backing string
	// Created is set if the provider has made it.
	Created bool
	// Obstacle says why it cannot be imported, or is empty.
	Obstacle string
}

// Summarize reads a volume and its note.
func Summarize(ctx context.Context, handle host.Volume) (Summary, error) {
	volume, err := describeVolume(ctx, handle)
	if err == nil {
		err = volume.settleFormat(ctx)
	}
	if err != nil {
		return Summary{}, err
	}
	summary := Summary{ID: volume.id(), Path: volume.Path, Capacity: volume.Capacity, Created: volume.isNoted() && volume.note.Token != ""}
	if volume.Backing != nil {
		summary.Backing = backingFile(volume.BackingPath())
	}
	if volume.Directory {
		summary.Obstacle = "it is a directory"
	}
	return summary, nil
}
