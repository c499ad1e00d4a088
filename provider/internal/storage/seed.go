package storage

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file holds what CloudInitDisk and IgnitionDisk share: a small volume that its inputs can always rebuild.

type seedFile struct {
	resourceType, pool string
	name               spec.Name
	format             spec.VolumeFormat
	content            []byte
	permissions        *spec.VolumePermissions
}

// storeSeed creates a volume that holds the content.
func storeSeed(ctx context.Context, creation *lifecycle.Creation, seed seedFile) (*poolVolume, change.Stored, error) {
	h := creation.Host()
	pool, backend, err := poolForNewVolume(ctx, h, seed.pool)
	if err != nil {
		return nil, change.Stored{}, err
	}
	// A device is longer than what was written to it, and only an ISO says where it ends.
	if !backend.Type.HoldsFiles() && seed.format != spec.FormatISO {
		return nil, change.Stored{}, fmt.Errorf("pool: the %s must be a file, and the %s pool %q holds none; use a dir pool",
			seed.resourceType, backend.Type, pool.Name)
	}
	file := virtxml.VolumeFile{Name: seed.name, Format: seed.format, Capacity: uint64(len(seed.content)), Permissions: seed.permissions}
	if err := deleteReleasedNamesake(ctx, h, backend.Key(seed.name)); err != nil {
		return nil, change.Stored{}, err
	}
	upload := func(volume *poolVolume) error {
		return volume.handle.Upload(ctx, bytes.NewReader(seed.content))
	}
	request := volumeRequest{resourceType: seed.resourceType, pool: pool, backend: backend, file: file, fill: upload}
	volume, err := request.make(ctx, creation)
	if err != nil {
		return nil, change.Stored{}, err
	}
	return volume, volume.storedIn(pool), nil
}

// diffOfSeed returns the engine's diff. A replacement has another name or another pool unless only its permissions or what
// a VirtualMachine adds are new, and then it deletes first.
func diffOfSeed(plan change.Plan, autonamed bool) infer.DiffResponse {
	replacing := plan.Only(change.Replace)
	samePlace := len(replacing.Without("permissions", "__machine")) == 0 && !plan.Only(change.Move).Has("pool")
	return lifecycle.DiffOf(plan, !autonamed && len(replacing) > 0 && samePlace)
}

// sendSeed brings a seed to a host and a pool, and returns what its state is to say.
func sendSeed(ctx context.Context, known storedVolume, hostName, pool string, permissions *spec.VolumePermissions) (hostedVolume, error) {
	to, err := destinationOf(ctx, hostName, pool, permissions)
	if err != nil {
		return hostedVolume{}, err
	}
	result, err := known.sendTo(ctx, to)
	return result.declared, err
}

// deleteSeed deletes a seed, or releases one that a Domain still needs for its next start.
//
// The engine deletes a seed before it makes the replacement under verbatim autonaming, and when the content depends on a
// resource that is itself deleted first. A refusal would block every such update. So the file stays, its note says that
// no stack has it, and it is deleted when its last domain lets go of it.
func deleteSeed(ctx context.Context, h *host.Host, known storedVolume) error {
	known, err := known.settled(ctx, h)
	if err != nil {
		return err
	}
	// This does not wait for busy pools, or every edit of a seed would wait for anyone's copy.
	volume, users, err := findForDeletion(ctx, h, known, (*poolVolume).users)
	if volume == nil {
		return err
	}
	if err := volume.refuseIfUsed(users.names(blocksSeed)); err != nil {
		return err
	}
	holders := users.names(holdsSeed)
	if len(holders) == 0 {
		return volume.delete(ctx)
	}
	if err := volume.ensureNote(ctx, known.Stored); err != nil {
		return err
	}
	infer.GetLogger(ctx).Warningf("%s stays until it is taken out of %s", volume.Path, lifecycle.ShortList(holders))
	released := *volume.note
	released.Released = true
	return volume.writeNote(ctx, released)
}

// holdsSeed reports whether a use needs the seed's file to stay. A running domain does not, since QEMU has it open.
func holdsSeed(use usage.Use) bool { return !use.Live() }

// blocksSeed reports whether a use needs the file, and is not a Domain's, which would delete it afterwards.
func blocksSeed(use usage.Use) bool { return holdsSeed(use) && !use.Seed }

// findReleasedSeed returns the seed with a key if it has been released, and otherwise nil.
func findReleasedSeed(ctx context.Context, h *host.Host, key string) (*poolVolume, error) {
	noted, _, err := volumeNotes.Get(ctx, h, key)
	if !noted.Released {
		return nil, err
	}
	known := storedVolume{id: noted.ID, key: key, Stored: change.Stored{PoolID: noted.PoolID, Token: noted.Token}, format: noted.Format}
	volume, err := known.find(ctx, h)
	if errors.Is(err, errPoolStopped) {
		return nil, nil
	}
	return volume, err
}

// DeleteReleasedSeed deletes the seed with an ID or a key if it has been released, and no domain needs it any more.
func DeleteReleasedSeed(ctx context.Context, h *host.Host, id string) error {
	moved, _, err := moveNotes.Get(ctx, h, id)
	if err != nil {
		return err
	}
	volume, err := findReleasedSeed(ctx, h, cmp.Or(moved.At.Key, id))
	if volume == nil {
		return err
	}
	usersOf, blocks := volume.users, holdsSeed
	if volume.note.ID != "" {
		// It may be no seed, but the file that a move to another host has left for its other users.
		usersOf, blocks = volume.everyUser, anyUse
	}
	users, err := usersOf(ctx)
	if err != nil || len(users.names(blocks)) > 0 {
		return err
	}
	return volume.delete(ctx)
}

// deleteReleasedNamesake makes room for a seed that is being made again under the same name, and so with the same content.
func deleteReleasedNamesake(ctx context.Context, h *host.Host, key string) error {
	volume, err := findReleasedSeed(ctx, h, key)
	if volume == nil {
		return err
	}
	return volume.delete(ctx)
}

// deleteReleasedSeedsIn deletes the released seeds that an interrupted update, or a domain's deletion by hand, has left
// in a running pool.
func deleteReleasedSeedsIn(ctx context.Context, pool host.Pool) error {
	volumes, err := pool.Volumes(ctx)
	if err != nil {
		return err
	}
	_, err = concurrent.Map(volumes, host.SurveyWidth, func(volume host.Volume) (struct{}, error) {
		return struct{}{}, DeleteReleasedSeed(ctx, pool.Host(), volume.Key)
	})
	return err
}
