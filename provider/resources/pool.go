package resources

import (
	"context"
	"fmt"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// Pool is a libvirt storage pool: a directory, a mounted file system, an LVM volume group, a ZFS or Ceph pool, or an
// iSCSI target that holds volumes. Apart from a directory the storage must exist; it is never formatted or wiped.
//
// Deleting a Pool stops and undefines it. Its directory or mount point is removed only if the Pool made it and it is empty.
// Import one by name or UUID.
type Pool struct{}

// PoolState is a Pool's outputs.
type PoolState struct {
	spec.PoolArgs
	Placement

	// Whether the pool is running. An update starts one that has been stopped.
	Active bool `pulumi:"active"`
	// The size of the storage that holds the pool.
	CapacityBytes uint64 `pulumi:"capacityBytes"`
	// The free space, as of libvirt's last look at the pool.
	AvailableBytes uint64 `pulumi:"availableBytes"`

	MadeDirectory bool `pulumi:"__madeDirectory,optional"`
}

// Check asks for a path where the default one would not be writable.
func (Pool) Check(
	ctx context.Context, req infer.CheckRequest[spec.PoolArgs, PoolState],
) (infer.CheckResponse[spec.PoolArgs], error) {
	checked := infer.CheckResponse[spec.PoolArgs]{Inputs: req.Inputs}
	daemon, _, _ := strings.Cut(hostOf(ctx).URI(), "?")
	if req.State == nil && req.Inputs.Path == "" && req.Inputs.Type.HasDirectory() && strings.HasSuffix(daemon, "/session") {
		checked.Failures = []field.Failure{{
			Property: "path", Reason: "has no default on a session daemon; give a directory that its user can write to",
		}}
	}
	checked.Failures = append(checked.Failures, virtxml.CheckPoolExtra(req.Inputs)...)
	return checked, nil
}

// Diff deletes first when the replacement needs the same name, directory or storage.
func (Pool) Diff(_ context.Context, req infer.DiffRequest[spec.PoolArgs, PoolState]) (infer.DiffResponse, error) {
	plan := change.Between(req.State.PoolArgs, req.Inputs, req.Unknown)
	sameName := !req.Autonamed && !plan.Has("name")
	mayOverlap := req.Inputs.Overlaps(req.State.PoolArgs) || req.Unknown.Touches("path") || req.Unknown.Touches("source")
	diff := diffOf(plan, sameName || mayOverlap)
	diff.HasChanges = !req.State.Active
	return diff, nil
}

// Create defines and starts the pool.
func (p Pool) Create(
	ctx context.Context, req infer.CreateRequest[spec.PoolArgs],
) (infer.CreateResponse[PoolState], error) {
	var created infer.CreateResponse[PoolState]
	h := hostOf(ctx)
	existing, err := h.Pool(ctx, string(req.Inputs.Name))
	if err == nil {
		return created, nameTaken("Pool", existing.Name, host.FormatUUID(existing.UUID))
	}
	if !host.IsNotFound(err) {
		return created, err
	}
	// With a UUID of our own, libvirt cannot redefine a namesake that has just appeared, and an undo cannot remove it.
	def, err := virtxml.PoolWithExtra(req.Inputs)
	if err != nil {
		return created, err
	}
	def.UUID = uuid.NewString()
	if err := intend(ctx, work{Pool: &poolWork{UUID: def.UUID}}); err != nil {
		return created, err
	}
	created.ID, created.Output.PoolArgs = def.UUID, req.Inputs
	pool, err := p.define(ctx, def, &created.Output)
	if err != nil {
		return created, err
	}
	if err = p.converge(ctx, pool, &created.Output); err == nil {
		err = checkPoolExtra(ctx, pool, req.Inputs.ExtraXML)
	}
	return created, err
}

type poolWork struct {
	UUID          string         `json:"uuid"`
	MadeDirectory spec.Directory `json:"madeDirectory,omitempty"`
}

func (w *poolWork) makes(id string) bool { return id == w.UUID }

func (w *poolWork) undo(ctx context.Context, _ period) error {
	state := PoolState{PoolArgs: spec.PoolArgs{Path: w.MadeDirectory}, MadeDirectory: w.MadeDirectory != ""}
	return Pool{}.Delete(ctx, infer.DeleteRequest[PoolState]{ID: w.UUID, State: state})
}

// Read finds the pool by UUID or, for an import, by name.
func (p Pool) Read(ctx context.Context, req infer.ReadRequest[PoolState]) (infer.ReadResponse[PoolState], error) {
	var read infer.ReadResponse[PoolState]
	pool, err := hostOf(ctx).Pool(ctx, req.ID)
	if host.IsNotFound(err) {
		return read, nil
	}
	if err != nil {
		return read, err
	}
	if req.State != nil {
		read.State = *req.State
	}
	if err := p.observe(ctx, pool, &read.State); err != nil {
		return read, err
	}
	if !read.State.Type.Managed() {
		return read, fmt.Errorf("pool %q has the type %s, which a Pool cannot have; "+
			"volumes can use it by name without importing it", pool.Name, read.State.Type)
	}
	read.ID = host.FormatUUID(pool.UUID)
	return read, nil
}

// Update sets autostart, and starts a pool that has been stopped.
func (p Pool) Update(
	ctx context.Context, req infer.UpdateRequest[spec.PoolArgs, PoolState],
) (infer.UpdateResponse[PoolState], error) {
	updated := infer.UpdateResponse[PoolState]{Output: req.State}
	updated.Output.PoolArgs, updated.Output.Active = change.Keep(req.State.PoolArgs, req.Inputs), true
	updated.Output.Source = req.State.Source // It has what libvirt filled in.
	if req.DryRun {
		updated.Unknown = field.Paths{"capacityBytes", "availableBytes"}
		return updated, nil
	}
	pool, err := hostOf(ctx).Pool(ctx, req.ID)
	if host.IsNotFound(err) {
		return updated, fmt.Errorf("pool %q no longer exists; run `pulumi up --refresh` to create it again", req.State.Name)
	}
	if err != nil {
		return updated, err
	}
	err = p.converge(ctx, pool, &updated.Output)
	return updated, err
}

// Delete never removes a volume.
func (p Pool) Delete(ctx context.Context, req infer.DeleteRequest[PoolState]) error {
	pool, err := hostOf(ctx).Pool(ctx, req.ID)
	if err == nil {
		err = p.remove(ctx, pool, req.State)
	}
	return unlessGone(err)
}

func (p Pool) converge(ctx context.Context, pool libvirt.StoragePool, state *PoolState) error {
	if err := p.start(ctx, pool, state); err != nil {
		return err
	}
	if err := hostOf(ctx).SetPoolAutostart(ctx, pool, state.Autostart); err != nil {
		return err
	}
	return p.observe(ctx, pool, state)
}

func (Pool) observe(ctx context.Context, pool libvirt.StoragePool, state *PoolState) error {
	status, err := hostOf(ctx).PoolStatus(ctx, pool)
	if err != nil {
		return err
	}
	args := virtxml.PoolArgs(&status.Definition, status.Autostart)
	args.ExtraXML = virtxml.ReadExtra(&status.Definition, state.ExtraXML)
	// A pool that was pointed elsewhere by hand no longer has the directory that we made.
	state.MadeDirectory = state.MadeDirectory && args.Path == state.Directory()
	state.PoolArgs, state.Active = args, status.Active
	state.CapacityBytes, state.AvailableBytes = status.CapacityBytes, status.AvailableBytes
	return nil
}

func (p Pool) remove(ctx context.Context, pool libvirt.StoragePool, state PoolState) error {
	h := hostOf(ctx)
	if err := p.observe(ctx, pool, &state); err != nil {
		return err
	}
	if err := p.stop(ctx, pool, state); err != nil {
		return err
	}
	if state.MadeDirectory && state.Type.HasDirectory() {
		err := h.DeletePoolStorage(ctx, pool)
		if host.HasCode(err, libvirt.ErrSystemError) {
			infer.GetLogger(ctx).Warningf("the directory %s was left as it is: %v", state.Path, err)
		} else if err != nil {
			return err
		}
	}
	return h.UndefinePool(ctx, pool)
}
