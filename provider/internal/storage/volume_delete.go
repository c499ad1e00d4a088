package storage

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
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

// hostSurvey is a host's domains and overlays, which are all that can use a volume.
type hostSurvey struct {
	domains  *usage.Survey
	overlays *overlayIndex
}

// beginSurvey starts a survey, and returns a function that waits for it. Call that at least once.
func beginSurvey(ctx context.Context, h *host.Host) func() (hostSurvey, error) {
	await := sync.OnceValues(func() (seen hostSurvey, _ error) {
		err := concurrent.All(
			func() (err error) { seen.domains, err = usage.SurveyDomains(ctx, h); return err },
			func() (err error) { seen.overlays, err = surveyOverlays(ctx, h, 0); return err },
		)
		return seen, err
	})
	go func() { _, _ = await() }() // The caller gets the result.
	return await
}

func (v *poolVolume) users(ctx context.Context) (volumeUsers, error) {
	return v.usersIn(ctx, beginSurvey(ctx, v.handle.Host()))
}

func (v *poolVolume) usersIn(ctx context.Context, awaitSurvey func() (hostSurvey, error)) (users volumeUsers, _ error) {
	seen, err := awaitSurvey()
	if err != nil {
		return users, fmt.Errorf("find what uses volume %q: %w", v.Name, err)
	}
	if users.uses, err = v.usesIn(ctx, seen.domains); err == nil {
		users.overlays, err = seen.overlays.overlaysOf(ctx, v)
	}
	return users, err
}

// everyUser is users for a disk's deletion, which cannot do with a survey that a busy pool has left incomplete.
func (v *poolVolume) everyUser(ctx context.Context) (volumeUsers, error) {
	return v.everyUserIn(ctx, beginSurvey(ctx, v.handle.Host()))
}

func (v *poolVolume) everyUserIn(ctx context.Context, awaitSurvey func() (hostSurvey, error)) (volumeUsers, error) {
	return v.usersIn(ctx, func() (hostSurvey, error) {
		seen, err := awaitSurvey()
		for err == nil && len(seen.overlays.busyPools) > 0 {
			if err = seen.overlays.awaitRescans(ctx); err == nil {
				seen, err = beginSurvey(ctx, v.handle.Host())()
			}
		}
		return seen, err
	})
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
func findForDeletion(
	ctx context.Context, h *host.Host, known storedVolume, usersOf func(*poolVolume, context.Context) (volumeUsers, error),
) (*poolVolume, volumeUsers, error) {
	volume, err := known.find(ctx, h)
	if volume == nil {
		return nil, volumeUsers{}, err
	}
	volume.copyPath = known.copyPath
	users, err := usersOf(volume, ctx)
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

// deletableVolume returns the volume that a state describes, or nil if it is gone. It refuses one that something uses. It is
// findForDeletion with its round trips overlapped, since a destroy calls it for every volume.
func deletableVolume(ctx context.Context, h *host.Host, known storedVolume) (*poolVolume, error) {
	awaitSurvey := beginSurvey(ctx, h)
	defer func() { _, _ = awaitSurvey() }() // Returning sooner would cancel its calls, which closes their connections.
	known, err := known.located(ctx, h)
	if err == nil && known.Moving {
		known, err = known.settled(ctx, h)
		awaitSurvey = beginSurvey(ctx, h) // That may have changed what the domains use.
	}
	if err != nil {
		return nil, err
	}
	found, err := known.find(ctx, h)
	if found == nil {
		return nil, err
	}
	users, err := found.everyUserIn(ctx, awaitSurvey)
	if err != nil {
		return nil, err
	}
	var volume *poolVolume
	var refusal error
	err = concurrent.All(
		func() (err error) { volume, err = known.check(ctx, h, found.handle); return err },
		func() error { refusal = found.checkUnneeded(ctx, users); return nil },
	)
	if volume == nil {
		return nil, err
	}
	if refusal != nil {
		return nil, refusal
	}
	volume.warnOfUnseenOverlays(ctx, users.overlays)
	return volume, nil
}

// checkUnneeded refuses to delete a volume that a domain or an overlay needs.
func (v *poolVolume) checkUnneeded(ctx context.Context, users volumeUsers) error {
	if err := v.refuseIfUsed(users.names(anyUse)); err != nil {
		return err
	}
	return v.checkSuccessorSurvives(ctx)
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

// warnOfUnseenOverlays warns that stopped pools were not searched for overlays.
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
	var snapshots []string
	var deleted bool
	err := concurrent.All(
		func() error {
			if err := v.handle.Delete(ctx); err != nil {
				return v.explainUndeleted(ctx, err)
			}
			deleted = true
			// The notes go at once, since another stack may now make a volume of this name.
			return concurrent.All(func() error { return forgetSuccessor(ctx, v.handle, v.Path) }, func() error { return v.eraseNotes(ctx) })
		},
		func() (err error) { snapshots, err = v.snapshotsNeeding(ctx); return err },
	)
	if deleted && len(snapshots) > 0 {
		infer.GetLogger(ctx).Warningf("the snapshots %s name the deleted %s; before a revert by virsh, point that disk at another "+
			"volume with `virsh snapshot-edit`", lifecycle.ShortList(snapshots), v.Path)
	}
	return err
}

// eraseNotes erases the notes of a volume that has just been deleted.
func (v *poolVolume) eraseNotes(ctx context.Context) error {
	if v.note == nil {
		return nil
	}
	if err := volumeNotes.Delete(ctx, v.handle.Host(), v.handle.Key); err != nil {
		return err
	}
	return eraseMoveNote(ctx, v.handle.Host(), v.note.ID, v.handle.Key)
}
