package storage

import (
	"context"
	"errors"
	"fmt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/extraxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// Volume is a disk in a storage pool: blank, filled from an image, laid over another volume, or copied from one.
//
// It grows in place, and moves to another pool with its data. A change that would replace it, and so erase its data, is
// refused unless `allowReplace` is set. It is never deleted while a domain has it attached or another volume is laid over
// it. Import one by key, path, `POOL/NAME`, or a name that only one pool has.
type Volume struct{}

// VolumeState is a Volume's outputs.
type VolumeState struct {
	spec.VolumeArgs
	lifecycle.Stamp
	change.Stored

	// The volume's path on the hypervisor.
	Path string `pulumi:"path"`
	// The size that a guest sees.
	SizeBytes uint64 `pulumi:"sizeBytes"`

	// PoolType lets a preview refuse growth. Without one, the pool counts as holding files.
	PoolType string `pulumi:"__poolType,optional"`
}

// Check refuses what would lose data.
func (Volume) Check(
	ctx context.Context, req infer.CheckRequest[spec.VolumeArgs, VolumeState],
) (infer.CheckResponse[spec.VolumeArgs], error) {
	req.Inputs.PoolUnknownAtCheck = req.Unknown.Covers("pool")
	checked := infer.CheckResponse[spec.VolumeArgs]{Inputs: req.Inputs, Failures: virtxml.CheckVolumeExtra(req.Inputs)}
	switch {
	case len(checked.Failures) > 0:
	case req.State != nil:
		checked.Failures = newVolumeEdit(fleet.From(ctx).Defaults, *req.State, req.Inputs, req.Unknown).check()
	case req.Inputs.Size == "" && len(req.Inputs.Origins()) == 0:
		checked.Failures = []field.Failure{{Property: "size", Reason: "a blank volume needs a size, such as \"20GiB\"; " +
			"or give one of source, backingVolumeId and cloneOf"}}
	default:
		checked.Failures = checkEarlyErasure(ctx, fleet.From(ctx), req)
	}
	return checked, nil
}

// Diff plans the changes, and refuses a replacement that Check had no chance to.
func (Volume) Diff(ctx context.Context, req infer.DiffRequest[spec.VolumeArgs, VolumeState]) (infer.DiffResponse, error) {
	if req.State.Token == "" && req.State.Format != "" {
		host.Local[statedFormats](fleet.From(ctx).Default().Host).Store(req.ID, volumeNote{Format: req.State.Format})
	}
	return diffOfVolume(ctx, fleet.From(ctx), req)
}

// Create makes and fills the volume, and leaves nothing if that fails.
func (Volume) Create(
	ctx context.Context, req infer.CreateRequest[spec.VolumeArgs],
) (infer.CreateResponse[VolumeState], error) {
	creation := lifecycle.CreationFrom(ctx)
	pool, err := poolForNewVolume(ctx, creation.Host(), req.Inputs.Pool)
	if err != nil {
		return infer.CreateResponse[VolumeState]{}, err
	}
	backend, err := backendOf(ctx, pool)
	if err != nil {
		return infer.CreateResponse[VolumeState]{}, err
	}
	volume, err := newVolume{creation: creation, pool: pool, backend: backend, args: req.Inputs}.create(ctx)
	if err != nil {
		return infer.CreateResponse[VolumeState]{}, err
	}
	warnOfUnseenVolumeExtra(ctx, volume.handle, req.Inputs.ExtraXML)
	return createdVolume(req.Inputs, pool, backend, volume), nil
}

func createdVolume(args spec.VolumeArgs, pool host.Pool, backend virtxml.Backend, volume *poolVolume) infer.CreateResponse[VolumeState] {
	state := VolumeState{VolumeArgs: args, Stored: volume.storedIn(pool), PoolType: string(backend.Type)}
	state.Name = volume.Name
	state.observe(volume)
	return infer.CreateResponse[VolumeState]{ID: volume.handle.Key, Output: state}
}

// Adopt goes on with the whole volume that an interrupted run made, whatever has been written to it since.
func (Volume) Adopt(
	ctx context.Context, req infer.CreateRequest[spec.VolumeArgs], left lifecycle.Leftover,
) (none infer.CreateResponse[VolumeState], _ error) {
	h := fleet.From(ctx).Default().Host
	work, isVolume := left.Work.(*volumeWork)
	if !isVolume || (work.Filled && !left.Finished) {
		return none, nil
	}
	volume, err := work.find(ctx, h)
	if volume == nil || work.authorshipOf(volume.probed, volume.note) != proven {
		return none, err
	}
	pool, err := h.Pool(ctx, work.PoolID)
	if err != nil {
		return none, err
	}
	backend, err := backendOf(ctx, pool)
	if err != nil {
		return none, err
	}
	return createdVolume(req.Inputs, pool, backend, volume), nil
}

func (s *VolumeState) stored(id string) storedVolume { return storedAs(id, s.Stored, s.Format) }

// warnOfUnseenVolumeExtra warns if libvirt does not show all of the extraXml. That is no error, because libvirt describes
// a volume by looking at it, which does not show all that made it.
func warnOfUnseenVolumeExtra(ctx context.Context, volume host.Volume, extra spec.ExtraXML) {
	if extra == "" {
		return
	}
	found, err := volume.Definition(ctx)
	if err == nil {
		err = extraxml.CheckKept(found, extra)
	}
	if err != nil {
		infer.GetLogger(ctx).Warningf("volume %q is made, but may lack a setting: %v", volume.Name, err)
	}
}

// Update moves and grows the volume, and gives one that has no note a note. It checks new permissions. Its other changes are only
// recorded.
func (Volume) Update(
	ctx context.Context, req infer.UpdateRequest[spec.VolumeArgs, VolumeState],
) (updated infer.UpdateResponse[VolumeState], err error) {
	updated.Output = req.State
	state := &updated.Output
	state.VolumeArgs = change.Keep(req.State.VolumeArgs, req.Inputs).WithOriginOf(req.State.VolumeArgs, req.Unknown)
	state.BackingVolumeID = req.State.BackingVolumeID
	if !req.Inputs.LosesMount(req.State.VolumeArgs) {
		state.ForMount = req.State.ForMount
	}
	if announceMove(ctx, state.Name, state.Stored, state.Pool, req.Unknown) && req.DryRun {
		updated.Unknown = field.Paths{"path"}
	}
	if !req.DryRun {
		if err := state.settle(ctx, fleet.From(ctx).Default(), req); err != nil {
			return updated, err
		}
	}
	switch {
	case req.Unknown.Covers("size"):
		updated.Unknown = append(updated.Unknown, "sizeBytes")
	case !req.State.outgrownBy(state.VolumeArgs):
	case req.DryRun:
		state.SizeBytes = spec.PoolType(state.PoolType).RoundUp(state.Capacity())
	default:
		state.SizeBytes, err = growVolume(ctx, fleet.From(ctx).Default().Host, req.ID, *state)
	}
	return updated, err
}

// settle brings the volume into its pool, with a note and with the permissions that the inputs declare.
func (s *VolumeState) settle(ctx context.Context, h *fleet.Host, req infer.UpdateRequest[spec.VolumeArgs, VolumeState]) error {
	known, err := req.State.stored(req.ID).settled(ctx, h.Host)
	if err != nil {
		return err
	}
	if s.Token == "" {
		if err := s.record(ctx, h.Host, known); err != nil {
			return err
		}
	}
	known.format = s.Format
	if known, err = known.movedTo(ctx, h, destination{pool: s.Pool, permissions: s.Permissions}); err != nil {
		return err
	}
	if err := s.takePlace(ctx, h.Host, known); err != nil || change.Same(req.State.Permissions, s.Permissions) {
		return err
	}
	return checkPermissions(ctx, h.Host, known, s.Permissions)
}

// record writes the note of a volume that may have none, and takes the size that follows from a newly declared format.
func (s *VolumeState) record(ctx context.Context, h *host.Host, known storedVolume) error {
	volume, err := known.find(ctx, h)
	if volume == nil {
		if errors.Is(err, errPoolStopped) {
			return nil
		}
		return err
	}
	if volume.Format == "" && s.Format != "" {
		declared := volumeNote{Format: s.Format}
		if !declared.describes(volume.probed) {
			return fmt.Errorf("format: volume %q is not %s; set format to %q or \"raw\"", s.Name, s.Format, volume.probed.Format)
		}
		volume.follow(declared)
		s.SizeBytes = volume.Capacity
	}
	return volume.ensureNote(ctx, known.Stored)
}

// Delete refuses a volume that is in use, and only forgets one that was made on the storage itself.
func (Volume) Delete(ctx context.Context, req infer.DeleteRequest[VolumeState]) error {
	if spec.PoolType(req.State.PoolType).HasFixedVolumes() {
		infer.GetLogger(ctx).Warningf("%s keeps its data: volumes in a pool of type %s are only dropped from the state",
			req.State.Path, req.State.PoolType)
		return req.State.stored(req.ID).eraseNote(ctx, fleet.From(ctx).Default().Host)
	}
	return deleteVolume(ctx, fleet.From(ctx).Default().Host, req.State.stored(req.ID))
}
