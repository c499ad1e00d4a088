package storage

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
)

// volumeUsers is everything that depends on a volume.
type volumeUsers struct {
	uses     []usage.Use
	overlays overlays
}

func (v *poolVolume) users(ctx context.Context) (users volumeUsers, err error) {
	if users.uses, err = v.uses(ctx); err == nil {
		users.overlays, err = overlaysOf(ctx, v, 0)
	}
	return users, err
}

// names names each overlay, and each use that blocks a deletion.
func (u volumeUsers) names(blocks func(usage.Use) bool) []string {
	names := slices.Clone(u.overlays.users)
	for _, use := range u.uses {
		if blocks(use) {
			names = append(names, use.String())
		}
	}
	return names
}

func anyUse(usage.Use) bool { return true }

// findForDeletion returns the volume that a state describes, with its users, or nil if it is gone.
func findForDeletion(ctx context.Context, h *host.Host, known storedVolume) (*poolVolume, volumeUsers, error) {
	volume, err := known.find(ctx, h)
	if volume == nil {
		return nil, volumeUsers{}, err
	}
	volume.copyPath = known.copyPath
	users, err := volume.users(ctx)
	if err != nil {
		return nil, users, err
	}
	// The search has rescanned the pool, which shows a file that was put in the volume's place behind libvirt's back.
	volume, err = known.check(ctx, h, volume.handle)
	return volume, users, err
}

// deleteVolume deletes the volume that a state describes, unless something uses it.
func deleteVolume(ctx context.Context, h *host.Host, known storedVolume) error {
	volume, err := deletableVolume(ctx, h, known)
	if volume == nil {
		return err
	}
	if err := volume.delete(ctx); err != nil || volume.Backing == nil || !fleet.From(ctx).HasNamedHosts() {
		return err
	}
	// The base may have moved to another host, or be waiting to.
	if err := SendIfWaiting(ctx, volume.Backing.Path); err != nil {
		infer.GetLogger(ctx).Warningf("%v", err)
	}
	return DeleteReleasedSeed(ctx, h, volume.Backing.Path)
}

// deletableVolume returns the volume that a state describes, or nil if it is gone. It refuses one that something uses.
func deletableVolume(ctx context.Context, h *host.Host, known storedVolume) (*poolVolume, error) {
	known, err := known.settled(ctx, h)
	if err != nil {
		return nil, err
	}
	volume, users, err := findForDeletion(ctx, h, known)
	if volume == nil {
		return nil, err
	}
	if err := volume.refuseIfUsed(users.names(anyUse)); err != nil {
		return nil, err
	}
	if err := volume.checkSuccessorSurvives(ctx); err != nil {
		return nil, err
	}
	volume.warnOfUnseenOverlays(ctx, users.overlays)
	return volume, nil
}

func (v *poolVolume) refuseIfUsed(users []string) error {
	if len(users) == 0 {
		return nil
	}
	return fmt.Errorf("volume %q is not deleted, because it is in use by %s; detach or delete those first, "+
		"or set the retainOnDelete option to leave the volume in place", v.Name, lifecycle.ShortList(users))
}

// checkSuccessorSurvives refuses to delete a volume under an overlay that only a note knows of, because it is in no
// running pool. It warns of any other file that took the volume's place.
func (v *poolVolume) checkSuccessorSurvives(ctx context.Context) error {
	newer, err := v.file().successor(ctx, &usage.Index{}) // No domain uses the volume.
	if err != nil || newer.File == "" {
		return err
	}
	if seen, err := describeSource(ctx, v.handle.Host(), newer.File); err != nil || seen != nil {
		return err
	}
	if newer.Overlay {
		return v.refuseIfUsed([]string{fmt.Sprintf("overlay %s (%s)", newer.File, newer.forgetHint())})
	}
	infer.GetLogger(ctx).Warningf("%s took the place of volume %q, and cannot be read without it if it is an overlay", newer.File, v.Name)
	return nil
}

// stoppedPoolsWarning lets a run that deletes many volumes warn once.
type stoppedPoolsWarning struct{ once sync.Once }

func (v *poolVolume) warnOfUnseenOverlays(ctx context.Context, found overlays) {
	logger := infer.GetLogger(ctx)
	if len(found.stoppedPools) > 0 {
		host.Local[stoppedPoolsWarning](v.handle.Host()).once.Do(func() {
			logger.Warningf("stopped pools cannot be searched for other tools' overlays of the volumes that this update deletes: %s",
				lifecycle.ShortList(found.stoppedPools))
		})
	}
}

// delete deletes the volume and its note, whoever uses it. It only warns of snapshots that name it: a refusal would
// block every edit of a seed for as long as its domain has one.
func (v *poolVolume) delete(ctx context.Context) error {
	snapshots, err := v.snapshotsNeeding(ctx)
	if err != nil {
		return err
	}
	if err := v.handle.Delete(ctx); err != nil {
		return v.explainUndeleted(ctx, err)
	}
	if len(snapshots) > 0 {
		infer.GetLogger(ctx).Warningf("the snapshots %s name the deleted %s; before a revert by virsh, point that disk at another "+
			"volume with `virsh snapshot-edit`", lifecycle.ShortList(snapshots), v.Path)
	}
	if err := v.forgetSuccessor(ctx); err != nil || v.note == nil {
		return err
	}
	if err := eraseNote(ctx, v.handle.Host(), v.handle.Key, v.note.Token); err != nil {
		return err
	}
	return eraseMoveNote(ctx, v.handle.Host(), v.note.ID, v.handle.Key)
}
