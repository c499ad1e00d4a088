package storage

import (
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/note"
)

// backingMaxAge is how long a volume is trusted not to have become an overlay. Short of a rebase it can only become one
// by being made anew, which this process notices at once when it is the maker.
const backingMaxAge = 30 * time.Second

// overlaySurvey holds a host's overlays. libvirt keeps no such index, so it takes a read of every volume, which the many
// deletions of one run share.
type overlaySurvey struct {
	index     concurrent.Fresh[*overlayIndex]
	backings  sync.Map // POOL/NAME -> backingRead
	rescanned sync.Map // POOL -> time.Time
	made      sync.Map // the keys of the volumes that this process has made
}

// overlayIndex is the result of one survey.
type overlayIndex struct {
	// byBacking holds the volumes of running pools, by their backing file's path.
	byBacking map[string][]host.Volume
	// hidden holds the notes, by key, of the volumes whose pool is stopped or gone.
	hidden       map[string]volumeNote
	stoppedPools []string
	// busyPools could not be rescanned, so the index lacks what was put in them behind libvirt's back.
	busyPools []host.Pool
}

// overlays is what lies over one volume.
type overlays struct {
	users []string
	// stoppedPools may hold more, made by other tools.
	stoppedPools []string
}

// backingRead is what a volume was backed by when it was last read.
type backingRead struct {
	at   time.Time
	path string
}

// forgetBacking makes the next survey read a volume again, because it has been made anew.
func forgetBacking(h *host.Host, pool, name string) {
	host.Local[overlaySurvey](h).backings.Delete(pool + "/" + name)
}

// surveyOverlays returns an index that is at most maxAge old.
func surveyOverlays(ctx context.Context, h *host.Host, maxAge time.Duration) (*overlayIndex, error) {
	s := host.Local[overlaySurvey](h)
	return s.index.Get(ctx, "the survey of volumes", maxAge, func(ctx context.Context) (*overlayIndex, error) { return s.indexHost(ctx, h) })
}

// overlaysOf finds the volumes that are backed by a volume, by a survey that is at most maxAge old.
func overlaysOf(ctx context.Context, base *poolVolume, maxAge time.Duration) (overlays, error) {
	index, err := surveyOverlays(ctx, base.handle.Host(), maxAge)
	if err != nil {
		return overlays{}, err
	}
	return index.overlaysOf(ctx, base)
}

func (index *overlayIndex) overlaysOf(ctx context.Context, base *poolVolume) (overlays, error) {
	basePath := path.Clean(base.Path)
	linked, err := base.overlaysThroughLinks(ctx, index.byBacking)
	if err != nil {
		return overlays{}, err
	}
	// Each candidate is read again, so that neither an overlay that has just been rebased stands in the way, nor a raw
	// volume whose guest has written an overlay's header.
	candidates := slices.Concat(index.byBacking[basePath], linked)
	users, err := concurrent.Map(candidates, host.SurveyWidth, func(handle host.Volume) ([]string, error) {
		volume, err := describeVolume(ctx, handle)
		if err == nil && (backingFile(volume.BackingPath()) == basePath || base.mayBeLinkedAs(volume.BackingPath())) {
			return []string{fmt.Sprintf("overlay %q", handle.Pool+"/"+handle.Name)}, nil
		}
		if host.IsRefusal(err) {
			return nil, nil
		}
		return nil, err
	})
	found := overlays{users: slices.Concat(users...), stoppedPools: index.stoppedPools}
	for key, noted := range index.hidden {
		if path.Clean(noted.Backing) == basePath {
			found.users = append(found.users, fmt.Sprintf("overlay %s (its pool is not running; if the file is gone, run %s)",
				key, forgetNoteHint(key)))
		}
	}
	return found, err
}

func (s *overlaySurvey) indexHost(ctx context.Context, h *host.Host) (*overlayIndex, error) {
	var pools []host.Pool
	var secrets []host.Secret
	err := concurrent.All(
		func() (err error) { pools, err = h.Pools(ctx); return err },
		func() (err error) { secrets, err = note.Secrets(ctx, h); return err },
	)
	if err != nil {
		return nil, err
	}
	index, running := &overlayIndex{byBacking: map[string][]host.Volume{}}, map[string]bool{}
	var listed []string
	for _, pool := range pools {
		volumes, busy, err := s.listPool(ctx, pool)
		if busy {
			index.busyPools = append(index.busyPools, pool)
		}
		if host.HasCode(err, host.CodeOperationInvalid) {
			index.stoppedPools = append(index.stoppedPools, pool.Name)
			continue
		}
		if err == nil {
			err = s.indexVolumes(ctx, volumes, index.byBacking)
		}
		if host.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("look for overlays in pool %q: %w", pool.Name, err)
		}
		running[pool.ID()] = true
		for _, volume := range volumes {
			listed = append(listed, volume.Key)
		}
	}
	index.hidden, err = volumeNotes.ReadAmong(ctx, secrets, listed...)
	maps.DeleteFunc(index.hidden, func(_ string, noted volumeNote) bool { return running[noted.PoolID] })
	return index, err
}

// listPool is RescannedVolumes, with a rescan at most once in backingMaxAge.
func (s *overlaySurvey) listPool(ctx context.Context, pool host.Pool) (volumes []host.Volume, busy bool, err error) {
	entry, _ := s.rescanned.Load(pool.Name)
	if last, _ := entry.(time.Time); time.Since(last) < backingMaxAge {
		volumes, err = pool.Volumes(ctx)
		return volumes, false, err
	}
	volumes, err = volumesAfter(ctx, pool, func(ctx context.Context) (err error) {
		if busy, err = pool.RescanUnlessBusy(ctx); err == nil && !busy {
			s.rescanned.Store(pool.Name, time.Now())
		}
		return err
	})
	return volumes, busy, err
}

// markAsMade records that this process has made a volume, so that no overlay from before the run can lie over it.
func markAsMade(handle host.Volume) {
	host.Local[overlaySurvey](handle.Host()).made.Store(handle.Key, true)
}

// awaitBusyPools waits until no busy pool can hide an old overlay on a volume. Call it before a check that guards a write.
// A volume that this process has made has no old overlay, so new VMs do not wait for each other's copies.
func awaitBusyPools(ctx context.Context, base *poolVolume) error {
	h := base.handle.Host()
	if _, made := host.Local[overlaySurvey](h).made.Load(base.handle.Key); made {
		return nil
	}
	index, err := surveyOverlays(ctx, h, backingMaxAge)
	for err == nil && len(index.busyPools) > 0 {
		if err = index.awaitRescans(ctx); err == nil {
			index, err = surveyOverlays(ctx, h, 0)
		}
	}
	if err != nil {
		return fmt.Errorf("look for overlays on volume %q: %w", base.Name, err)
	}
	return nil
}

// awaitRescans rescans the pools that a survey found busy, as soon as libvirt will. The other pools' rescans are old by then.
func (index *overlayIndex) awaitRescans(ctx context.Context) error {
	for _, pool := range index.busyPools {
		if err := pool.Rescan(ctx); err != nil {
			return err
		}
		s := host.Local[overlaySurvey](pool.Host())
		s.rescanned.Clear()
		s.rescanned.Store(pool.Name, time.Now())
	}
	return nil
}

// RescannedVolumes lists a pool's volumes, with those that were put there behind libvirt's back unless the pool is busy.
func RescannedVolumes(ctx context.Context, pool host.Pool) ([]host.Volume, error) {
	return volumesAfter(ctx, pool, func(ctx context.Context) error {
		_, err := pool.RescanUnlessBusy(ctx)
		return err
	})
}

// volumesAfter lists a pool's volumes after a rescan. libvirt stops a pool whose rescan fails, so it rescans only one whose
// storage is shown to be there, by a volume that can be read.
func volumesAfter(ctx context.Context, pool host.Pool, rescan func(context.Context) error) ([]host.Volume, error) {
	const tries = 3
	volumes, err := pool.Volumes(ctx)
	if err != nil {
		return nil, err
	}
	for _, volume := range volumes[:min(tries, len(volumes))] {
		if _, err = volume.Definition(ctx); host.IsRefusal(err) {
			continue
		}
		if err == nil {
			err = rescan(ctx)
		}
		if err != nil {
			return nil, err
		}
		return pool.Volumes(ctx)
	}
	return volumes, nil
}

func (s *overlaySurvey) indexVolumes(ctx context.Context, volumes []host.Volume, byBacking map[string][]host.Volume) error {
	var unread []host.Volume
	for _, volume := range volumes {
		entry, _ := s.backings.Load(volume.Pool + "/" + volume.Name)
		if last, _ := entry.(backingRead); time.Since(last.at) < backingMaxAge {
			byBacking[last.path] = append(byBacking[last.path], volume)
		} else {
			unread = append(unread, volume)
		}
	}
	backings, err := s.readBackings(ctx, unread)
	for i, backing := range backings {
		byBacking[backing] = append(byBacking[backing], unread[i])
	}
	return err
}

// readBackings returns the path of each volume's backing file, or an empty one. A volume that libvirt cannot read has
// none: a file that has just been deleted, or a stray one that the daemon may not open, must not block every deletion.
func (s *overlaySurvey) readBackings(ctx context.Context, volumes []host.Volume) ([]string, error) {
	return concurrent.Map(volumes, host.SurveyWidth, func(volume host.Volume) (string, error) {
		read := backingRead{at: time.Now()}
		def, err := volume.Definition(ctx)
		if host.IsRefusal(err) {
			return "", nil
		}
		if err != nil {
			return "", err
		}
		if def.BackingStore != nil {
			read.path = backingFile(def.BackingStore.Path)
		}
		s.backings.Store(volume.Pool+"/"+volume.Name, read)
		return read.path, nil
	})
}

var fileInJSON = regexp.MustCompile(`^json:.*"(?:file\.)*filename"\s*:\s*"([^"]+)"`)

// backingFile is the path in an overlay's header. QEMU writes that as JSON when the file was opened with options.
func backingFile(name string) string {
	if match := fileInJSON.FindStringSubmatch(name); match != nil {
		name = match[1]
	}
	return path.Clean(name)
}
