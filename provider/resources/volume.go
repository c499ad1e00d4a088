package resources

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// Volume is a disk in a storage pool: blank, filled from an image, laid over another volume, or copied from one.
//
// It grows in place. A change that would replace it, and so erase its data, is refused unless `allowReplace` is set.
// It is never deleted while a domain has it attached or another volume is laid over it. Import one by key, path,
// `POOL/NAME`, or a name that only one pool has.
type Volume struct{}

// VolumeState is a Volume's outputs.
type VolumeState struct {
	spec.VolumeArgs
	Placement
	change.Stored

	// The volume's path on the hypervisor.
	Path string `pulumi:"path"`
	// The size that a guest sees.
	SizeBytes uint64 `pulumi:"sizeBytes"`

	// PoolType lets a preview refuse growth. Without one, the pool counts as holding files.
	PoolType string `pulumi:"__poolType,optional"`
}

// volumeReferences are the inputs that name another resource. One is unknown only if that resource is to be replaced.
var volumeReferences = field.Paths{"pool", "backingVolumeId", "cloneOf"}

// Check refuses what would lose data.
func (v Volume) Check(
	ctx context.Context, req infer.CheckRequest[spec.VolumeArgs, VolumeState],
) (infer.CheckResponse[spec.VolumeArgs], error) {
	next := req.Inputs
	respond := func(failures ...field.Failure) (infer.CheckResponse[spec.VolumeArgs], error) {
		return infer.CheckResponse[spec.VolumeArgs]{Inputs: next, Failures: failures}, nil
	}
	if failures := virtxml.CheckVolumeExtra(next); len(failures) > 0 {
		return respond(failures...)
	}
	if req.State == nil {
		if next.Size == "" && len(next.Origins()) == 0 {
			return respond(field.Failure{Property: "size", Reason: "a blank volume needs a size, such as \"20GiB\"; " +
				"or give one of source, backingVolumeId and cloneOf"})
		}
		return respond()
	}
	replacing := v.plan(ctx, *req.State, next, req.Unknown).Only(change.Replace)
	switch {
	case len(replacing) > 0 && !v.mayReplace(ctx, next):
		return respond(field.Failure{Property: replacing[0].Path, Reason: fmt.Sprintf(
			"changing %s replaces volume %q and erases its data; undo the change, or set allowReplace to accept that",
			strings.Join(replacing.Inputs(), " and "), req.State.Name)})
	case len(replacing) == 0 && next.Size.Bytes() > 0 && next.Capacity() < req.State.Capacity():
		return respond(field.Failure{Property: "size", Reason: cannotShrink(req.State.Size, next.Size)})
	case len(replacing) == 0 && req.State.outgrownBy(next) && spec.PoolType(req.State.PoolType).NeverGrows():
		return respond(field.Failure{Property: "size", Reason: cannotGrow(*req.State)})
	default:
		return respond()
	}
}

func (Volume) mayReplace(ctx context.Context, args spec.VolumeArgs) bool {
	return *cmp.Or(args.AllowReplace, &configOf(ctx).AllowReplace)
}

// plan does not count an unknown value that may well turn out the same as a replacement that is not allowed.
// Check judges it when it is known, and until then the engine must not delete the volume on its account.
func (v Volume) plan(ctx context.Context, old VolumeState, next spec.VolumeArgs, unknown field.Paths) change.Plan {
	plan := change.Volume(old.VolumeArgs, next, old.Stored, unknown)
	for _, path := range unknown {
		if !volumeReferences.Covers(path) && !v.mayReplace(ctx, next) {
			plan.Set(path, change.None, "")
		}
	}
	return plan
}

// Diff deletes first when the replacement needs the same name in the same pool.
func (v Volume) Diff(
	ctx context.Context, req infer.DiffRequest[spec.VolumeArgs, VolumeState],
) (infer.DiffResponse, error) {
	plan := v.plan(ctx, req.State, req.Inputs, req.Unknown)
	replacing := plan.Only(change.Replace)
	// Before the engine deletes something that the volume refers to, it asks here, with the stored inputs and no
	// Check, and deletes the volume too if the answer is "replace".
	if replacing.Has(req.Unknown...) && !v.mayReplace(ctx, req.Inputs) {
		return infer.DiffResponse{}, fmt.Errorf("replacing the %s of volume %q would erase its data; undo that change, "+
			"or first set allowReplace on the volume in an update of its own",
			strings.Join(replacing.Inputs(), " and "), req.State.Name)
	}
	return diffOf(plan, !req.Autonamed && !replacing.Has("name", "pool")), nil
}

// Create makes and fills the volume, and leaves nothing if that fails.
func (Volume) Create(
	ctx context.Context, req infer.CreateRequest[spec.VolumeArgs],
) (infer.CreateResponse[VolumeState], error) {
	pool, err := poolForNewVolume(ctx, req.Inputs.Pool)
	if err != nil {
		return infer.CreateResponse[VolumeState]{}, err
	}
	backend, err := backendOf(ctx, pool)
	if err != nil {
		return infer.CreateResponse[VolumeState]{}, err
	}
	volume, err := newVolume{pool: pool, backend: backend, args: req.Inputs}.create(ctx)
	if err != nil {
		return infer.CreateResponse[VolumeState]{}, err
	}
	warnOfUnseenVolumeExtra(ctx, volume.handle, req.Inputs.ExtraXML)
	state := VolumeState{VolumeArgs: req.Inputs, Stored: storedIn(pool), PoolType: string(backend.Type)}
	state.observe(volume)
	return infer.CreateResponse[VolumeState]{ID: volume.handle.Key, Output: state}, nil
}

// observe never changes a format that is known: libvirt guesses it from bytes that a guest can write.
func (s *VolumeState) observe(volume *poolVolume) {
	// Block storage rounds up, which is no drift as long as the volume keeps the size that it was made with.
	rounded := volume.Block && s.Size != "" && volume.Capacity > s.Capacity() && cmp.Or(s.SizeBytes, volume.Capacity) == volume.Capacity
	s.Path, s.SizeBytes, s.Format = volume.Path, volume.Capacity, cmp.Or(s.Format, volume.Format)
	if !rounded && volume.Capacity != s.Size.Bytes() && volume.Capacity != s.Capacity() {
		s.Size = spec.SizeOf(volume.Capacity)
	}
}

// Read reports a volume that is gone or has another size. It cannot see where the content came from.
func (v Volume) Read(ctx context.Context, req infer.ReadRequest[VolumeState]) (infer.ReadResponse[VolumeState], error) {
	if req.State == nil || req.State.PoolID == "" {
		return v.adopt(ctx, req.ID)
	}
	volume, exists, err := refreshVolume(ctx, req.ID, req.State.Stored)
	if !exists {
		return infer.ReadResponse[VolumeState]{}, err
	}
	state := *req.State
	if volume != nil {
		state.observe(volume)
	}
	return infer.ReadResponse[VolumeState]{ID: req.ID, State: state}, nil
}

func (Volume) adopt(ctx context.Context, id string) (infer.ReadResponse[VolumeState], error) {
	volume, stored, err := importVolume(ctx, id)
	if volume == nil {
		return infer.ReadResponse[VolumeState]{}, err
	}
	state := VolumeState{VolumeArgs: spec.VolumeArgs{Name: volume.Name, Pool: stored.PoolName}, Stored: stored}
	state.observe(volume)
	pool, err := hostOf(ctx).Pool(ctx, stored.PoolID)
	if err != nil {
		return infer.ReadResponse[VolumeState]{}, err
	}
	backend, err := backendOf(ctx, pool)
	if err != nil {
		return infer.ReadResponse[VolumeState]{}, err
	}
	state.PoolType = string(backend.Type)
	if volume.Backing != nil {
		backing, err := hostOf(ctx).Volume(ctx, volume.Backing.Path)
		if err != nil && !host.IsNotFound(err) {
			return infer.ReadResponse[VolumeState]{}, err
		}
		state.BackingVolumeID = cmp.Or(backing.Key, volume.Backing.Path)
	}
	return infer.ReadResponse[VolumeState]{ID: volume.handle.Key, State: state}, nil
}

// Update grows the volume. Its other changes are only recorded.
func (v Volume) Update(
	ctx context.Context, req infer.UpdateRequest[spec.VolumeArgs, VolumeState],
) (updated infer.UpdateResponse[VolumeState], err error) {
	updated.Output = req.State
	state := &updated.Output
	state.VolumeArgs = change.Keep(req.State.VolumeArgs, req.Inputs)
	state.BackingVolumeID = req.State.BackingVolumeID
	switch {
	case req.Unknown.Covers("size"):
		updated.Unknown = field.Paths{"sizeBytes"}
	case !req.State.outgrownBy(state.VolumeArgs):
	case req.DryRun:
		state.SizeBytes = spec.PoolType(state.PoolType).RoundUp(state.Capacity())
	default:
		state.SizeBytes, err = v.grow(ctx, req.ID, *state)
	}
	return updated, err
}

// Delete refuses a volume that is in use, and only forgets one that was made on the storage itself.
func (Volume) Delete(ctx context.Context, req infer.DeleteRequest[VolumeState]) error {
	if spec.PoolType(req.State.PoolType).HasFixedVolumes() {
		infer.GetLogger(ctx).Warningf("%s keeps its data: volumes in a pool of type %s are only dropped from the state",
			req.State.Path, req.State.PoolType)
		return nil
	}
	return deleteUnusedVolume(ctx, req.ID, req.State.Stored, func(host.DiskUse) bool { return true })
}
