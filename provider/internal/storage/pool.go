// Package storage holds Pool and the resources that live in one: Volume, Backup, CloudInitDisk and IgnitionDisk. It also
// answers who uses a volume, and moves volumes between pools and between hosts.
package storage

import (
	"context"
	"fmt"
	"strings"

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

// Pool is a libvirt storage pool: a directory, a mounted file system, an LVM volume group, a ZFS or Ceph pool, or an
// iSCSI target that holds volumes. Apart from a directory the storage must exist; it is never formatted or wiped.
//
// Deleting a Pool stops and undefines it. Its directory or mount point is removed only if the Pool made it and it is empty.
// Import one by name or UUID.
type Pool struct{}

// PoolState is a Pool's outputs.
type PoolState struct {
	spec.PoolArgs
	lifecycle.Stamp

	// Whether the pool is running. An update starts one that has been stopped.
	Active bool `pulumi:"active"`
	// The size of the storage that holds the pool.
	CapacityBytes uint64 `pulumi:"capacityBytes"`
	// The free space, as of libvirt's last look at the pool.
	AvailableBytes uint64 `pulumi:"availableBytes"`

	MadeDirectory bool `pulumi:"__madeDirectory,optional"`
}

// WorkKinds lists what this package's creations write to the journal.
func WorkKinds() lifecycle.Registry {
	return lifecycle.Registry{&poolWork{}, &volumeWork{}, &moveWork{}, &backupWork{}, &volumeTransit{}}
}

// Check asks for a path where the default one would not be writable.
func (Pool) Check(
	ctx context.Context, req infer.CheckRequest[spec.PoolArgs, PoolState],
) (infer.CheckResponse[spec.PoolArgs], error) {
	checked := infer.CheckResponse[spec.PoolArgs]{Inputs: req.Inputs}
	daemon, _, _ := strings.Cut(fleet.Current(ctx).URI(), "?")
	if req.State == nil && req.Inputs.Path == "" && req.Inputs.Type.HasDirectory() && strings.HasSuffix(daemon, "/session") {
		checked.Failures = []field.Failure{{
			Property: "path", Reason: "has no default on a session daemon; give a directory that its user can write to",
		}}
	}
	checked.Failures = append(checked.Failures, virtxml.CheckPoolExtra(req.Inputs)...)
	return checked, nil
}

// Diff plans the changes, and asks for an update of a stopped pool. A replacement deletes first when it needs the same
// name, directory or storage.
func (Pool) Diff(ctx context.Context, req infer.DiffRequest[spec.PoolArgs, PoolState]) (infer.DiffResponse, error) {
	plan := change.Pool(req.State.PoolArgs, req.Inputs, req.Unknown)
	sameName := !req.Autonamed && !plan.Has("name")
	mayOverlap := req.Inputs.Overlaps(req.State.PoolArgs) || req.Unknown.Touches("path") || req.Unknown.Touches("source")
	diff := lifecycle.DiffOf(plan, sameName || mayOverlap)
	diff.HasChanges = !req.State.Active
	if plan.Effect() == change.Replace && !plan.Has("host") && diff.DeleteBeforeReplace {
		return diff, planPoolFate(ctx, req.ID, string(req.State.Name), deletedFirst)
	}
	return diff, nil
}

// Create defines and starts the pool.
func (Pool) Create(
	ctx context.Context, req infer.CreateRequest[spec.PoolArgs],
) (infer.CreateResponse[PoolState], error) {
	var created infer.CreateResponse[PoolState]
	creation := lifecycle.CreationFrom(ctx)
	namesake, err := creation.Host().Pool(ctx, string(req.Inputs.Name))
	if err := lifecycle.CheckNameFree("Pool", namesake.Name, namesake.ID(), err); err != nil {
		return created, err
	}
	// With a UUID of our own, libvirt cannot redefine a namesake that has just appeared, and an undo cannot remove it.
	def, err := virtxml.PoolWithExtra(req.Inputs)
	if err != nil {
		return created, err
	}
	def.UUID = lifecycle.NewMarkedUUID()
	recordDirectory := func(made spec.Directory) error {
		return creation.RecordIntent(ctx, &poolWork{UUIDWork: lifecycle.UUIDWork{UUID: def.UUID}, MadeDirectory: made})
	}
	if err := recordDirectory(""); err != nil {
		return created, err
	}
	created.ID, created.Output.PoolArgs = def.UUID, req.Inputs
	setup := poolSetup{state: &created.Output, recordDirectory: recordDirectory}
	pool, err := setup.define(ctx, creation.Host(), def)
	if err != nil {
		return created, err
	}
	if err = setup.apply(ctx, pool); err == nil {
		err = checkPoolExtra(ctx, pool, req.Inputs.ExtraXML)
	}
	return created, err
}

// checkPoolExtra checks that libvirt has kept the extraXml. It follows the start, which replaces a pool's permissions
// with those that its directory really has.
func checkPoolExtra(ctx context.Context, pool host.Pool, extra spec.ExtraXML) error {
	if extra == "" {
		return nil
	}
	def, err := pool.Live(ctx)
	if err != nil {
		return err
	}
	return extraxml.CheckKept(def, extra)
}

// poolWork is a pool that is being created, and the directory that is being made for it, if any.
type poolWork struct {
	lifecycle.UUIDWork
	MadeDirectory spec.Directory `json:"madeDirectory,omitempty"`
}

func (*poolWork) Kind() string { return "pool" }

func (w *poolWork) Undo(ctx context.Context, h *host.Host) error {
	state := PoolState{PoolArgs: spec.PoolArgs{Path: w.MadeDirectory}, MadeDirectory: w.MadeDirectory != ""}
	return deletePool(ctx, h, w.UUID, state)
}

// Read finds the pool by UUID or, for an import, by name.
func (Pool) Read(ctx context.Context, req infer.ReadRequest[PoolState]) (infer.ReadResponse[PoolState], error) {
	var read infer.ReadResponse[PoolState]
	pool, err := fleet.Current(ctx).Pool(ctx, req.ID)
	if host.IsNotFound(err) {
		return read, nil
	}
	if err != nil {
		return read, err
	}
	if req.State != nil {
		read.State = *req.State
	}
	if err := read.State.read(ctx, pool); err != nil {
		return read, err
	}
	if !read.State.Type.Managed() {
		return read, fmt.Errorf("pool %q has the type %s, which a Pool cannot have; "+
			"volumes can use it by name without importing it", pool.Name, read.State.Type)
	}
	read.ID = pool.ID()
	return read, nil
}

// BearsMark reports whether the UUID is one that Create has chosen.
func (Pool) BearsMark(id string, _ PoolState) bool { return lifecycle.IsMarkedUUID(id) }

// Update sets autostart, and starts a pool that has been stopped.
func (Pool) Update(
	ctx context.Context, req infer.UpdateRequest[spec.PoolArgs, PoolState],
) (infer.UpdateResponse[PoolState], error) {
	updated := infer.UpdateResponse[PoolState]{Output: req.State}
	updated.Output.PoolArgs, updated.Output.Active = change.Keep(req.State.PoolArgs, req.Inputs), true
	updated.Output.Source = req.State.Source // It has what libvirt filled in.
	if req.DryRun {
		updated.Unknown = field.Paths{"capacityBytes", "availableBytes"}
		return updated, nil
	}
	pool, err := fleet.Current(ctx).Pool(ctx, req.ID)
	if host.IsNotFound(err) {
		return updated, lifecycle.NoLongerExists("pool", req.State.Name)
	}
	if err != nil {
		return updated, err
	}
	// The state records a directory that an update makes, so the journal need not.
	setup := poolSetup{state: &updated.Output, recordDirectory: func(spec.Directory) error { return nil }}
	setup.keepsAutostart = req.State.Autostart == updated.Output.Autostart
	err = setup.apply(ctx, pool)
	return updated, err
}

// Delete stops and undefines the pool. It never removes a volume.
func (Pool) Delete(ctx context.Context, req infer.DeleteRequest[PoolState]) error {
	return deletePool(ctx, fleet.Current(ctx).Host, req.ID, req.State)
}

func deletePool(ctx context.Context, h *host.Host, id string, state PoolState) error {
	defer host.Local[recentPools](h).Clear() // A replacement may take its name at once.
	pool, err := h.Pool(ctx, id)
	if err == nil {
		err = removePool(ctx, pool, state)
	}
	return host.IgnoreNotFound(err)
}

func (s *PoolState) read(ctx context.Context, pool host.Pool) error {
	status, err := pool.Status(ctx)
	if err == nil {
		s.observe(status)
	}
	return err
}

// observe makes the state describe the pool as libvirt has it.
func (s *PoolState) observe(status host.PoolStatus) {
	args := virtxml.PoolArgs(&status.Definition, status.Autostart)
	args.ExtraXML = extraxml.Read(&status.Definition, s.ExtraXML)
	// A pool that was pointed elsewhere by hand no longer has the directory that we made.
	s.MadeDirectory = s.MadeDirectory && args.Path == s.Directory()
	s.PoolArgs, s.Active = args, status.Active
	s.CapacityBytes, s.AvailableBytes = status.CapacityBytes, status.AvailableBytes
}

// ownsDirectory reports whether deleting the pool may remove its directory. For other types of pool, the same call
// would wipe the storage.
func (s *PoolState) ownsDirectory() bool { return s.MadeDirectory && s.Type.HasDirectory() }

func removePool(ctx context.Context, pool host.Pool, state PoolState) error {
	if err := state.read(ctx, pool); err != nil {
		return err
	}
	if state.Active {
		if err := checkNoneWaitsIn(ctx, pool); err != nil {
			return err
		}
		if err := deleteReleasedSeedsIn(ctx, pool); err != nil {
			return err
		}
		if err := warnOfDisksByPoolName(ctx, pool); err != nil {
			return err
		}
	}
	if err := stopPool(ctx, pool, state); err != nil {
		return err
	}
	if state.ownsDirectory() {
		err := pool.DeleteStorage(ctx)
		if host.HasCode(err, host.CodeSystemError) {
			infer.GetLogger(ctx).Warningf("the directory %s was left as it is: %v", state.Path, err)
		} else if err != nil {
			return err
		}
	}
	return pool.Undefine(ctx)
}
