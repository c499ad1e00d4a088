package storage

import (
	"context"
	"fmt"
	"path"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// IgnitionDisk is an Ignition config or a Combustion script, stored in a pool. Give its ID to a Domain's `ignition`.
//
// An edit makes a new volume, and the old one goes after the domain has moved over. A guest reads it only at its first
// boot. Import one as a Volume is imported.
type IgnitionDisk struct{}

// IgnitionDiskState is an IgnitionDisk's outputs.
type IgnitionDiskState struct {
	spec.IgnitionDiskArgs
	lifecycle.Stamp
	change.Stored

	// The file's path on the hypervisor.
	Path string `pulumi:"path"`
}

func (s *IgnitionDiskState) stored(id string) storedVolume {
	return storedAs(id, s.Stored, spec.FormatRaw)
}

// Check warns that an edit does not reach a guest which is already set up.
func (IgnitionDisk) Check(
	ctx context.Context, req infer.CheckRequest[spec.IgnitionDiskArgs, IgnitionDiskState],
) (infer.CheckResponse[spec.IgnitionDiskArgs], error) {
	if req.State != nil && !req.Unknown.Covers("content") && req.State.Content.Key() != req.Inputs.Content.Key() {
		infer.GetLogger(ctx).Warningf("Ignition and Combustion run only at a guest's first boot, so one that has booted " +
			"ignores this edit until it gets a new disk")
	}
	return infer.CheckResponse[spec.IgnitionDiskArgs]{Inputs: req.Inputs}, nil
}

// Diff plans the changes.
func (IgnitionDisk) Diff(_ context.Context, req infer.DiffRequest[spec.IgnitionDiskArgs, IgnitionDiskState]) (infer.DiffResponse, error) {
	plan := change.Between(req.State.IgnitionDiskArgs, req.Inputs, req.Unknown)
	if req.State.InPool(req.Inputs.Pool) {
		plan.Set("pool", change.None, "")
	} else if plan.Has("host") {
		plan.Set("pool", change.Move, "")
	}
	return diffOfSeed(plan, req.Autonamed), nil
}

// Create uploads the content as it is.
func (IgnitionDisk) Create(
	ctx context.Context, req infer.CreateRequest[spec.IgnitionDiskArgs],
) (created infer.CreateResponse[IgnitionDiskState], _ error) {
	content := []byte(req.Inputs.Content.Key())
	volume, stored, err := storeSeed(ctx, lifecycle.CreationFrom(ctx), seedFile{
		resourceType: "IgnitionDisk", pool: req.Inputs.Pool, name: req.Inputs.VolumeName(), format: spec.FormatRaw, content: content,
		permissions: req.Inputs.Permissions,
	})
	if err != nil {
		return created, err
	}
	// QEMU hands the guest a whole file, and block storage would pad it.
	if volume.Block {
		return created, fmt.Errorf("pool: %q does not hold files, which QEMU needs for an Ignition config; choose a dir, fs or netfs pool",
			stored.PoolName)
	}
	created.ID, created.Output = volume.handle.Key, IgnitionDiskState{IgnitionDiskArgs: req.Inputs, Stored: stored, Path: volume.Path}
	return created, nil
}

// Read reports a volume that is gone. An import reads the content, which is always stored as a secret.
func (IgnitionDisk) Read(
	ctx context.Context, req infer.ReadRequest[IgnitionDiskState],
) (read infer.ReadResponse[IgnitionDiskState], _ error) {
	h := fleet.Current(ctx).Host
	if req.State != nil && req.State.PoolID != "" {
		known, volume, err := req.State.stored(req.ID).refreshed(ctx, h)
		if volume.exists {
			read.ID, read.State = req.ID, *req.State
			read.State.Pool, read.State.Stored, read.State.Path = known.poolInput(read.State.Pool), known.Stored, known.key
		}
		return read, err
	}
	volume, stored, err := importVolume(ctx, h, req.ID)
	if volume == nil {
		return read, err
	}
	content, err := volume.handle.ReadAt(ctx, 0, spec.MaxIgnitionBytes+1)
	if err != nil {
		return read, err
	}
	args := spec.IgnitionDiskArgs{Name: spec.IgnitionName(volume.handle.Name), Pool: stored.PoolName, Content: spec.IgnitionContent(content)}
	// An edit deletes the volume without asking, so a disk must not pass for one.
	if args.Content.Check() != nil {
		return read, fmt.Errorf("volume %q holds neither an Ignition config nor a Combustion script; import it as a Volume", volume.Name)
	}
	read.ID, read.State = volume.id(), IgnitionDiskState{IgnitionDiskArgs: args, Stored: stored, Path: volume.Path}
	return read, volume.ensureNote(ctx, stored)
}

// IsOn reports whether a host has the volume.
func (IgnitionDisk) IsOn(ctx context.Context, h *fleet.Host, id string, state IgnitionDiskState, need lifecycle.Evidence) (bool, error) {
	return state.stored(id).isOn(ctx, h, need)
}

// Update moves the volume to another host, and records another spelling of the same pool.
func (IgnitionDisk) Update(
	ctx context.Context, req infer.UpdateRequest[spec.IgnitionDiskArgs, IgnitionDiskState],
) (updated infer.UpdateResponse[IgnitionDiskState], _ error) {
	updated.Output = req.State
	state := &updated.Output
	state.IgnitionDiskArgs = req.Inputs
	if announceMove(ctx, spec.Name(path.Base(state.Path)), state.Stored, req.State.HostName, state.HostName, state.Pool) && req.DryRun {
		updated.Unknown = field.Paths{"path"}
	}
	if req.DryRun {
		return updated, nil
	}
	now, err := sendSeed(ctx, req.State.stored(req.ID), state.HostName, state.Pool, state.Permissions)
	state.Stored, state.Path = now.Stored, now.key
	return updated, err
}

// Delete deletes the volume, at once or when the last Domain that has it lets go of it.
func (IgnitionDisk) Delete(ctx context.Context, req infer.DeleteRequest[IgnitionDiskState]) error {
	return deleteSeed(ctx, fleet.Current(ctx).Host, req.State.stored(req.ID))
}

// BearsMark reports whether the volume's note has the token of a creation.
func (IgnitionDisk) BearsMark(_ string, state IgnitionDiskState) bool { return state.Token != "" }
