package guest

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// FileSystem is the file system on a disk of a Linux guest, which it formats, mounts and grows through the guest agent.
//
// Deleting the resource unmounts the disk, and leaves its data.
type FileSystem struct{}

// FileSystemState is a FileSystem's outputs.
type FileSystemState struct {
	spec.FileSystemArgs
	InGuest
	Postponement

	// Mounted is set if the guest's /etc/fstab has a line that this resource wrote.
	Mounted bool `pulumi:"__mounted,optional"`
}

// Diff plans the changes. A replacement deletes first, since it may need the same place.
func (FileSystem) Diff(ctx context.Context, req infer.DiffRequest[spec.FileSystemArgs, FileSystemState]) (infer.DiffResponse, error) {
	diff := req.State.diff(ctx, change.Between(req.State.FileSystemArgs, req.Inputs, req.Unknown), req.ID, req.Inputs.DomainID)
	diff.HasChanges, diff.DeleteBeforeReplace = req.State.isDue(req.State.MachinePart, req.Inputs.MachinePart), true
	return diff, nil
}

// Create mounts and grows the file system.
func (FileSystem) Create(
	ctx context.Context, req infer.CreateRequest[spec.FileSystemArgs],
) (created infer.CreateResponse[FileSystemState], _ error) {
	args := req.Inputs
	d, err := findDomain(ctx, lifecycle.CreationFrom(ctx).Host(), args.DomainID)
	if err != nil {
		return created, err
	}
	created.ID = idIn(ctx, d, string(args.Serial), string(args.Serial))
	created.Output = FileSystemState{
		FileSystemArgs: args, InGuest: InGuest{DomainName: d.Name, Token: lifecycle.NewToken()},
		Postponement: Postponement{Postponed: args.Stopped}, Mounted: args.Mount != "",
	}
	if args.Stopped {
		return created, nil
	}
	return created, created.Output.fit(ctx, d)
}

// Read drops the mount from the state of a disk that the guest no longer has there.
func (FileSystem) Read(ctx context.Context, req infer.ReadRequest[FileSystemState]) (read infer.ReadResponse[FileSystemState], _ error) {
	if req.State == nil {
		return read, errors.New("a FileSystem cannot be imported; declare it, and it takes the disk over as it is")
	}
	state := *req.State
	d, err := readInGuest(ctx, fleet.Current(ctx).Host, req.ID, false, func(d host.Domain) error {
		if state.Mount == "" {
			return nil
		}
		said, err := runScript(ctx, d, state.Script("describe", 0))
		if err == nil && said == "" {
			state.Mount = ""
		}
		return err
	})
	if d == nil || err != nil {
		return read, err
	}
	return infer.ReadResponse[FileSystemState]{ID: req.ID, State: state}, nil
}

// Update moves the mount, and grows the file system.
func (FileSystem) Update(
	ctx context.Context, req infer.UpdateRequest[spec.FileSystemArgs, FileSystemState],
) (updated infer.UpdateResponse[FileSystemState], _ error) {
	old, next, state := req.State, req.Inputs, &updated.Output
	*state = old
	state.FileSystemArgs = next
	edited := len(change.Between(old.FileSystemArgs, next, req.Unknown).Only(change.Live)) > 0
	if !edited && !old.isDue(old.MachinePart, next.MachinePart) {
		return updated, nil
	}
	state.Postponed = next.Stopped
	if req.DryRun || next.Stopped {
		return updated, nil
	}
	d, err := findDomain(ctx, fleet.Current(ctx).Host, lifecycle.ParentOf(req.ID))
	if err != nil {
		return updated, err
	}
	state.Mounted = next.Mount != ""
	if old.Mounted && !state.Mounted {
		if err := old.unmount(ctx, d); err != nil {
			return updated, err
		}
	}
	return updated, state.fit(ctx, d)
}

// Delete unmounts the disk, unless another resource has taken it over.
func (FileSystem) Delete(ctx context.Context, req infer.DeleteRequest[FileSystemState]) error {
	if !req.State.Mounted {
		return nil
	}
	left := "disk " + string(req.State.Serial) + " stays in its /etc/fstab"
	return deleteInGuest(ctx, fleet.Current(ctx).Host, req.ID, left, func(d host.Domain) error { return req.State.unmount(ctx, d) })
}

func (s FileSystemState) owned(d host.Domain) ownedThing {
	return ownedThing{domain: d, kind: "mount", name: string(s.Serial)}
}

func (s FileSystemState) fit(ctx context.Context, d host.Domain) error {
	err := withAgent(ctx, d, func() error {
		if err := awaitInitStage(ctx, d); err != nil {
			return err
		}
		infer.GetLogger(ctx).InfoStatus("preparing the file system on " + cmp.Or(string(s.Serial), "the root disk"))
		return changeMounts(ctx, d, s.Script("fit", s.SizeBytes))
	})
	if err != nil || s.Mount == "" {
		return err
	}
	return s.owned(d).setOwner(ctx, s.Token)
}

func (s FileSystemState) unmount(ctx context.Context, d host.Domain) error {
	return s.owned(d).release(ctx, s.Token, func() error { return changeMounts(ctx, d, s.Script("unmount", 0)) })
}

// ReleaseDisks has the guest unmount disks that are about to be unplugged, so that it loses no data that it has yet to
// write. If one is in use, all stay mounted.
func ReleaseDisks(ctx context.Context, d host.Domain, serials []string) error {
	if err := awaitAgent(ctx, d, deleteTimeout); err != nil {
		return err
	}
	return changeMounts(ctx, d, spec.DiskMount{Serial: spec.DiskSerial(strings.Join(serials, " "))}.Script("release", 0))
}

// fstabTurns holds a lock for each guest, so that the edits of its /etc/fstab run one at a time.
type fstabTurns struct {
	concurrent.PerKey[host.UUID, concurrent.Mutex]
}

// changeMounts runs a script.FileSystem, and shows its warnings.
func changeMounts(ctx context.Context, d host.Domain, script string) error {
	unlock, err := host.Local[fstabTurns](d.Host()).Get(d.UUID).Lock(ctx, "the mounts of domain "+d.ID())
	if err != nil {
		return err
	}
	defer unlock()
	warnings, err := runScript(ctx, d, script)
	for warning := range strings.Lines(warnings) {
		infer.GetLogger(ctx).Warningf("%s", strings.TrimSpace(warning))
	}
	return err
}
