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
// It grows in place, and moves to another pool or host with its data. A change that would replace it, and so erase its data, is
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
		edit := newVolumeEdit(fleet.From(ctx).Defaults, *req.State, req.Inputs, req.Unknown)
		checked.Failures = edit.check()
		host.Local[plannedHosts](fleet.Current(ctx).Host).Store(req.State.Path, edit.plannedHost())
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
		host.Local[statedFormats](fleet.Current(ctx).Host).Store(req.ID, volumeNote{Format: req.State.Format})
	}
	noteVolumeHost(ctx, req.ID, fleet.Current(ctx))
	return diffOfVolume(ctx, fleet.From(ctx), req)
}

// Create makes and fills the volume, and leaves nothing if that fails.
func (Volume) Create(
	ctx context.Context, req infer.CreateRequest[spec.VolumeArgs],
) (infer.CreateResponse[VolumeState], error) {
	creation := lifecycle.CreationFrom(ctx)
	target, err := recentPool(ctx, creation.Host(), req.Inputs.Pool)
	if err != nil {
		return infer.CreateResponse[VolumeState]{}, err
	}
	volume, err := newVolume{creation: creation, pool: target.pool, backend: target.backend, args: req.Inputs}.create(ctx)
	if err != nil {
		return infer.CreateResponse[VolumeState]{}, err
	}
	noteVolumeHost(ctx, volume.handle.Key, fleet.Current(ctx))
	warnOfUnseenVolumeExtra(ctx, volume.handle, req.Inputs.ExtraXML)
	return createdVolume(req.Inputs, target.pool, target.backend, volume), nil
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
	h := fleet.Current(ctx).Host
	work, isVolume := left.Work.(*volumeWork)
	if !isVolume || (work.Filled && !left.Finished) {
		return none, nil
	}
	volume, err := work.find(ctx, h)
	if volume == nil || work.authorshipOf(volume.probed, volume.note) != proven {
		return none, err
	}
	pool, backend, err := poolAndBackend(ctx, h, work.PoolID)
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

// BearsMark reports whether the volume's note has the token of a creation.
func (Volume) BearsMark(_ string, state VolumeState) bool { return state.Token != "" }

// IsOn reports whether a host has the volume.
func (Volume) IsOn(ctx context.Context, h *fleet.Host, id string, state VolumeState, need lifecycle.Evidence) (bool, error) {
	return state.stored(id).isOn(ctx, h, need)
}

// Update moves and grows the volume, and gives one that has no note a note. It checks new permissions. Its other changes are only
// recorded.
func (Volume) Update(
	ctx context.Context, req infer.UpdateRequest[spec.VolumeArgs, VolumeState],
) (updated infer.UpdateResponse[VolumeState], err error) {
	updated.Output = req.State
	state := &updated.Output
	state.VolumeArgs = change.Keep(req.State.VolumeArgs, req.Inputs).WithOriginOf(req.State.VolumeArgs, req.Unknown)
	if req.State.Imported && req.Inputs.BackingVolumeID == "" {
		state.BackingVolumeID = req.State.BackingVolumeID
	}
	if !req.Inputs.LosesMount(req.State.VolumeArgs) {
		state.ForMount = req.State.ForMount
	}
	if announceMove(ctx, state.Name, state.Stored, req.State.HostName, state.HostName, state.Pool) && req.DryRun {
		updated.Unknown = field.Paths{"path"}
	}
	var actual hostedVolume
	if !req.DryRun {
		if actual, err = state.settle(ctx, req); err != nil {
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
		grown := *state
		grown.Stored = actual.Stored
		state.SizeBytes, err = growVolume(ctx, actual.host.Host, req.ID, grown)
	}
	return updated, err
}

// settle brings the volume to its host and its pool, with a note and with the permissions that the inputs declare. It returns
// where the volume is now.
func (s *VolumeState) settle(ctx context.Context, req infer.UpdateRequest[spec.VolumeArgs, VolumeState]) (none hostedVolume, _ error) {
	here := fleet.Current(ctx).Host
	known, err := req.State.stored(req.ID).settled(ctx, here)
	if err != nil {
		return none, err
	}
	if s.Token == "" {
		if err := s.record(ctx, here, known); err != nil {
			return none, err
		}
	}
	known.format = s.Format
	to, err := destinationOf(ctx, s.HostName, s.Pool, s.Permissions)
	if err != nil {
		return none, err
	}
	to.base = s.BackingVolumeID
	result, err := known.sendTo(ctx, to)
	if err != nil {
		return none, err
	}
	noteVolumeHost(ctx, req.ID, result.declared.host)
	err = s.setLocation(ctx, result.declared.host.Host, result.declared.storedVolume)
	if err != nil || change.Same(req.State.Permissions, s.Permissions) || result.actual.host != result.declared.host {
		return result.actual, err
	}
	return result.actual, checkPermissions(ctx, result.actual.host.Host, result.actual.storedVolume, s.Permissions)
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
		volume.applyNote(declared)
		s.SizeBytes = volume.Capacity
	}
	return volume.ensureNote(ctx, known.Stored)
}

// Delete refuses a volume that is in use, and only forgets one that was made on the storage itself.
func (Volume) Delete(ctx context.Context, req infer.DeleteRequest[VolumeState]) error {
	if spec.PoolType(req.State.PoolType).HasFixedVolumes() {
		infer.GetLogger(ctx).Warningf("%s keeps its data: volumes in a pool of type %s are only dropped from the state",
			req.State.Path, req.State.PoolType)
		return req.State.stored(req.ID).eraseNote(ctx, fleet.Current(ctx).Host)
	}
	return deleteVolume(ctx, fleet.Current(ctx).Host, req.State.stored(req.ID))
}
