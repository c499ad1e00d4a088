package storage

import (
	"cmp"
	"context"
	"fmt"
	"path"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/image"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// CloudInitDisk is a cloud-init seed: an ISO labelled `cidata`, built by the provider and stored in a pool. Give its ID
// to a Domain's `cloudInit`.
//
// An edit makes a new seed, and the old one goes after the domain has moved over. Import one as a Volume is imported,
// then add its content to the program: an import does not read the content, which may hold secrets.
type CloudInitDisk struct{}

// CloudInitDiskState is a CloudInitDisk's outputs.
type CloudInitDiskState struct {
	spec.CloudInitDiskArgs
	lifecycle.Stamp
	change.Stored

	// The seed's path on the hypervisor.
	Path string `pulumi:"path"`

	// NameHash is the hash in the volume's name. A seed that another tool made has none.
	NameHash string `pulumi:"__nameHash,optional"`
}

func (s *CloudInitDiskState) stored(id string) storedVolume {
	return storedAs(id, s.Stored, spec.FormatISO)
}

// Check warns of content that cloud-init would ignore, and of what an edit does to the guest.
func (CloudInitDisk) Check(
	ctx context.Context, req infer.CheckRequest[spec.CloudInitDiskArgs, CloudInitDiskState],
) (infer.CheckResponse[spec.CloudInitDiskArgs], error) {
	req.Inputs.PoolUnknownAtCheck = req.Unknown.Covers("pool")
	checked := infer.CheckResponse[spec.CloudInitDiskArgs]{Inputs: req.Inputs}
	for _, warning := range req.Inputs.Warnings() {
		infer.GetLogger(ctx).Warningf("%s", warning)
	}
	if req.State == nil {
		return checked, nil
	}
	warnOfMachineEdit(ctx, req.State.CloudInitDiskArgs, req.Inputs)
	const runsAgain = "the seed gets a new instance ID, so cloud-init will run again at the guest's next boot " +
		"and make new SSH host keys"
	old, logger := req.State, infer.GetLogger(ctx)
	edits := change.Seed(old.CloudInitDiskArgs, req.Inputs, old.Stored, old.NameHash, req.Unknown)
	edits = edits.Without("name", "host", "pool", "permissions", "__machine")
	oldID, nextID := old.FixedInstanceID(), req.Inputs.FixedInstanceID()
	switch {
	case len(edits) == 0:
	case edits.Effect() == change.None:
		if old.NameHash == "" {
			logger.Warningf("the imported seed is taken to hold this content already, and is not rewritten")
		}
	case nextID != "" && nextID == cmp.Or(oldID, old.NameHash):
	case oldID == "" && !old.Imported:
		logger.Warningf("%s; to prevent that, set instanceId to %q", runsAgain, old.NameHash)
	default:
		logger.Warningf("%s", runsAgain)
	}
	return checked, nil
}

// warnOfMachineEdit says what an edit of a VirtualMachine does that its seed's inputs do not show.
func warnOfMachineEdit(ctx context.Context, old, next spec.CloudInitDiskArgs) {
	logger := infer.GetLogger(ctx)
	if next.LeavesKeyValid(old) {
		logger.Warningf("sshKeys: a removed key stays valid, because cloud-init only adds keys; set `agent: true` first, which " +
			"makes sshKeys exact, or delete the key from the account's ~/.ssh/authorized_keys in the guest")
	}
	if next.EndsExactKeys(old) {
		logger.Warningf("sshKeys: without agent, or with users in userData, every key that the account has now stays valid, even one " +
			"that this edit removes; remove keys in an update of their own first")
	}
	switch next.Outdates(old) {
	case "dataDisks":
		logger.Warningf("dataDisks: the mounts change at the next boot, through a new seed; with `agent: true` they need no restart")
	case "interfaces":
		logger.Warningf("interfaces: the seed is made again, because this one brings up only the first interface")
	}
}

// Diff plans the changes.
func (CloudInitDisk) Diff(
	ctx context.Context, req infer.DiffRequest[spec.CloudInitDiskArgs, CloudInitDiskState],
) (infer.DiffResponse, error) {
	old := req.State
	plan := change.Seed(old.CloudInitDiskArgs, req.Inputs, old.Stored, old.NameHash, req.Unknown)
	diff := diffOfSeed(plan, req.Autonamed)
	diff.HasChanges = old.Moving
	return diff, planMove(ctx, plan, old.Path, old.Stored)
}

// Create builds the seed and uploads it.
func (CloudInitDisk) Create(
	ctx context.Context, req infer.CreateRequest[spec.CloudInitDiskArgs],
) (infer.CreateResponse[CloudInitDiskState], error) {
	var created infer.CreateResponse[CloudInitDiskState]
	files, err := req.Inputs.Files()
	if err != nil {
		return created, err
	}
	iso, err := image.BuildSeed(files)
	if err != nil {
		return created, err
	}
	volume, stored, err := storeSeed(ctx, lifecycle.CreationFrom(ctx), seedFile{
		resourceType: "CloudInitDisk", pool: req.Inputs.Pool, name: req.Inputs.VolumeName(), format: spec.FormatISO, content: iso,
		permissions: req.Inputs.Permissions,
	})
	if err != nil {
		return created, err
	}
	created.ID = volume.handle.Key
	created.Output = CloudInitDiskState{
		CloudInitDiskArgs: req.Inputs, Stored: stored, Path: volume.Path, NameHash: req.Inputs.Hash(),
	}
	return created, nil
}

// Read reports a seed that is gone.
func (CloudInitDisk) Read(
	ctx context.Context, req infer.ReadRequest[CloudInitDiskState],
) (infer.ReadResponse[CloudInitDiskState], error) {
	var read infer.ReadResponse[CloudInitDiskState]
	h := fleet.Current(ctx).Host
	if req.State != nil && req.State.PoolID != "" {
		known, volume, err := req.State.stored(req.ID).refreshed(ctx, h)
		if !volume.exists {
			return read, err
		}
		read.ID, read.State = req.ID, *req.State
		read.State.Pool = known.poolInput(read.State.Pool)
		return read, read.State.setLocation(ctx, h, known)
	}
	volume, stored, err := importVolume(ctx, h, req.ID)
	if volume == nil {
		return read, err
	}
	// An edit deletes a seed without asking, so a disk must not pass for one.
	if volume.Format != spec.FormatISO {
		return read, fmt.Errorf("volume %q is %s, not an ISO; import it as a Volume", volume.Name, cmp.Or(volume.Format, volume.probed.Format))
	}
	read.ID, read.State = volume.id(), CloudInitDiskState{Stored: stored, Path: volume.Path}
	read.State.Pool = stored.PoolName
	read.State.Name, read.State.NameHash = spec.SplitSeedName(volume.handle.Name)
	return read, volume.ensureNote(ctx, stored)
}

// setLocation updates the state with the seed's present pool and path.
func (s *CloudInitDiskState) setLocation(ctx context.Context, h *host.Host, known storedVolume) (err error) {
	moved := s.MovedTo != known.MovedTo
	s.Stored = known.Stored
	if moved {
		s.Path, err = known.path(ctx, h)
	}
	return err
}

// IsOn reports whether a host has the seed.
func (CloudInitDisk) IsOn(ctx context.Context, h *fleet.Host, id string, state CloudInitDiskState, need lifecycle.Evidence) (bool, error) {
	return state.stored(id).isOn(ctx, h, need)
}

// Update moves the seed to another host or pool, and records inputs that describe the same seed in another way.
func (CloudInitDisk) Update(
	ctx context.Context, req infer.UpdateRequest[spec.CloudInitDiskArgs, CloudInitDiskState],
) (updated infer.UpdateResponse[CloudInitDiskState], _ error) {
	updated.Output = req.State
	state := &updated.Output
	state.CloudInitDiskArgs = req.Inputs
	state.Machine = req.State.Machine // It says what the seed holds.
	if announceMove(ctx, spec.Name(path.Base(state.Path)), state.Stored, req.State.HostName, state.HostName, state.Pool) && req.DryRun {
		updated.Unknown = field.Paths{"path"}
	}
	if req.DryRun {
		return updated, nil
	}
	now, err := sendSeed(ctx, req.State.stored(req.ID), state.HostName, state.Pool, state.Permissions)
	if err != nil {
		return updated, err
	}
	return updated, state.setLocation(ctx, now.host.Host, now.storedVolume)
}

// Delete deletes the volume, at once or when the last Domain that has it lets go of it.
func (CloudInitDisk) Delete(ctx context.Context, req infer.DeleteRequest[CloudInitDiskState]) error {
	return deleteSeed(ctx, fleet.Current(ctx).Host, req.State.stored(req.ID))
}

// BearsMark reports whether the volume's note has the token of a creation.
func (CloudInitDisk) BearsMark(_ string, state CloudInitDiskState) bool { return state.Token != "" }
