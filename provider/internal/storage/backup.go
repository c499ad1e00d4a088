package storage

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// Backup is a copy of a VM's writable disks at one instant, with its UEFI variables. The VM may be running.
//
// The copies are qcow2 volumes that depend on nothing, and they outlive the VM. Restore one with a Volume's `cloneOf`.
// A backup lacks the VM's memory, its definition and its TPM state.
type Backup struct{}

// BackupState is a Backup's outputs.
type BackupState struct {
	spec.BackupArgs
	lifecycle.Stamp

	// The ID of each copy, by the target of its disk, such as `vda`.
	Volumes map[string]string `pulumi:"volumes"`
	// The ID of the volume that holds the UEFI variables, or an empty string.
	NVRAMVolumeID string `pulumi:"nvramVolumeId"`
	// When the backup was taken, in RFC 3339 form.
	TakenAt string `pulumi:"takenAt"`
	// Whether the guest's file systems were frozen. It is false for a VM that was off, which needs no freeze.
	Quiesced bool `pulumi:"quiesced"`

	DomainName string `pulumi:"__domainName"`
	// Copies has what is known of each volume, by its ID.
	Copies map[string]change.Stored `pulumi:"__copies"`
}

// stored lists the backup's volumes in the order of their IDs.
func (s *BackupState) stored() (volumes []storedVolume) {
	for _, id := range slices.Sorted(maps.Keys(s.Copies)) {
		volume := storedAs(id, s.Copies[id], spec.FormatQCOW2)
		if id == s.NVRAMVolumeID {
			volume.format = spec.FormatRaw
		}
		volumes = append(volumes, volume)
	}
	return volumes
}

// planBackup plans a backup's changes. Only new triggers say that the old backup may go, so any other change that needs a
// new one is returned as refused, and is no replacement.
func planBackup(old BackupState, next spec.BackupArgs, unknown field.Paths, sameDomain bool) (plan, refused change.Plan) {
	plan = change.Between(old.BackupArgs, next, unknown)
	if sameDomain {
		plan.Set("domainId", change.None, "")
	}
	if !slices.ContainsFunc(old.stored(), func(volume storedVolume) bool { return !volume.InPool(next.Pool) }) {
		plan.Set("pool", change.None, "")
	}
	if next.HostName == "" {
		plan.Set("host", change.None, "")
	}
	if asksEarly := len(unknown) > 0 && !next.UnknownAtCheck; plan.Has("triggers") && !asksEarly {
		return plan, nil
	}
	refused = plan.Only(change.Replace).Without(unknown...)
	for _, c := range plan.Only(change.Replace) {
		plan.Set(c.Path, change.None, "")
	}
	return plan, refused
}

// Check records whether an input is unknown.
func (Backup) Check(
	_ context.Context, req infer.CheckRequest[spec.BackupArgs, BackupState],
) (infer.CheckResponse[spec.BackupArgs], error) {
	req.Inputs.UnknownAtCheck = len(req.Unknown) > 0
	return infer.CheckResponse[spec.BackupArgs]{Inputs: req.Inputs}, nil
}

// Diff plans the changes. A replacement never deletes first. It refuses to let the engine delete the backup's pool.
func (Backup) Diff(ctx context.Context, req infer.DiffRequest[spec.BackupArgs, BackupState]) (infer.DiffResponse, error) {
	plan, _ := planBackup(req.State, req.Inputs, req.Unknown, lifecycle.NamesParent(ctx, req.Inputs.DomainID, req.ID, req.State.DomainName))
	diff := lifecycle.DiffOf(plan, false)
	if req.Unknown.Covers("pool") && !req.Inputs.UnknownAtCheck {
		return diff, fmt.Errorf("replacing the pool of the backup of domain %q would leave that behind; undo that change, or first "+
			"give the Backup another pool in an update of its own", req.State.DomainName)
	}
	for _, volume := range req.State.stored() {
		diff.HasChanges = diff.HasChanges || volume.Moving
		if err := planMove(ctx, plan, volume.key, volume.Stored); err != nil {
			return diff, err
		}
	}
	return diff, nil
}

// Create takes the backup, and leaves nothing if that fails.
func (Backup) Create(ctx context.Context, req infer.CreateRequest[spec.BackupArgs]) (none infer.CreateResponse[BackupState], _ error) {
	from, err := lifecycle.FindDomain(ctx, "domainId", req.Inputs.DomainID)
	if err != nil {
		return none, err
	}
	var work *backupWork
	switch local, sameErr := from.SameAs(ctx, fleet.Current(ctx)); {
	case sameErr != nil:
		err = sameErr
	case local:
		work, err = takeBackup(ctx, lifecycle.CreationFrom(ctx), req.Inputs)
	default:
		work, err = takeBackupFrom(ctx, from, lifecycle.CreationFrom(ctx), req.Inputs)
	}
	if err != nil {
		return none, err
	}
	return work.created(req.Inputs), nil
}

// IsOn reports whether a host has any of the copies.
func (Backup) IsOn(ctx context.Context, h *fleet.Host, _ string, state BackupState, need lifecycle.Evidence) (bool, error) {
	for _, known := range state.stored() {
		if found, err := known.isOn(ctx, h, need); found || err != nil {
			return found, err
		}
	}
	return false, nil
}

// Adopt takes the whole backup that an interrupted run took, since the VM may have changed since then.
func (Backup) Adopt(
	ctx context.Context, req infer.CreateRequest[spec.BackupArgs], left lifecycle.Leftover,
) (none infer.CreateResponse[BackupState], _ error) {
	work, isBackup := left.Work.(*backupWork)
	if !isBackup || !left.Finished {
		return none, nil
	}
	adopted := work.created(req.Inputs)
	for _, known := range adopted.Output.stored() {
		if volume, err := known.find(ctx, fleet.Current(ctx).Host); volume == nil {
			return none, err
		}
	}
	return adopted, nil
}

// Read reports a backup whose volumes are all gone, and warns of one that has lost some.
func (Backup) Read(ctx context.Context, req infer.ReadRequest[BackupState]) (read infer.ReadResponse[BackupState], _ error) {
	if req.State == nil || req.State.TakenAt == "" {
		return read, errors.New("a Backup cannot be imported; import its volumes, each as a Volume")
	}
	state := *req.State
	state.Copies = maps.Clone(state.Copies)
	var gone []string
	for _, known := range state.stored() {
		h, err := known.findHost(ctx)
		if err != nil {
			return read, err
		}
		known, volume, err := known.refreshed(ctx, h.Host)
		if err != nil {
			return read, err
		}
		known.Moving = known.Moving || h != fleet.Current(ctx)
		state.Copies[known.id], state.Pool = known.Stored, known.poolInput(state.Pool)
		if !volume.exists {
			gone = append(gone, known.key)
		}
	}
	if len(gone) == len(state.Copies) {
		return read, nil
	}
	if len(gone) > 0 {
		infer.GetLogger(ctx).Warningf("the backup has lost %s; to take a new one, change triggers", lifecycle.ShortList(gone))
	}
	return infer.ReadResponse[BackupState]{ID: req.ID, State: state}, nil
}

// Update moves the volumes to another host or pool. It refuses what would need a new backup.
func (Backup) Update(
	ctx context.Context, req infer.UpdateRequest[spec.BackupArgs, BackupState],
) (updated infer.UpdateResponse[BackupState], err error) {
	old := req.State
	plan, refused := planBackup(old, req.Inputs, req.Unknown, lifecycle.NamesParent(ctx, req.Inputs.DomainID, req.ID, old.DomainName))
	if len(refused) > 0 {
		return updated, fmt.Errorf("%s: this backup of domain %q was taken with another value, and a new one would erase it; to keep it, "+
			"add %[1]q to the ignoreChanges option; to take a new one, change triggers too", refused.Inputs()[0], old.DomainName)
	}
	updated.Output = old
	updated.Output.BackupArgs, updated.Output.Copies = req.Inputs, maps.Clone(old.Copies)
	if plan.Effect() == change.Move {
		infer.GetLogger(ctx).Warningf("%sthe backup of domain %q will be copied to another host or pool, and its old files deleted",
			lifecycle.MoveRequired, old.DomainName)
	}
	if req.DryRun {
		return updated, nil
	}
	to := destination{host: fleet.Current(ctx), pool: req.Inputs.Pool, permissions: req.Inputs.Permissions}
	if req.Inputs.HostName != "" {
		if to.host, err = lifecycle.Destination(ctx, req.Inputs.HostName); err != nil {
			return updated, err
		}
	}
	for _, known := range old.stored() {
		h, err := known.findHost(ctx)
		if err != nil {
			return updated, err
		}
		result, err := known.sendTo(fleet.On(ctx, h), to)
		if err != nil {
			return updated, err
		}
		updated.Output.Copies[known.id] = result.declared.Stored
	}
	return updated, nil
}

// Delete deletes the volumes. It refuses if anything uses one, before it has deleted any.
func (Backup) Delete(ctx context.Context, req infer.DeleteRequest[BackupState]) error {
	var volumes []*poolVolume
	for _, known := range req.State.stored() {
		h, err := known.findHost(ctx)
		if err != nil {
			return err
		}
		volume, err := deletableVolume(ctx, h.Host, known)
		if err != nil {
			return err
		}
		if volume != nil {
			volumes = append(volumes, volume)
		}
	}
	for _, volume := range volumes {
		if err := volume.delete(ctx); host.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
