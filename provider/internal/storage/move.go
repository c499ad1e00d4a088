package storage

import (
	"context"
	"errors"
	"fmt"
	"path"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

// This file copies a volume to another pool. QEMU makes the copy: the VM's own if one has the volume open, and otherwise a
// helper's, which reads it as raw bytes and so keeps snapshots and encryption. move_settle.go ends the move.

// destination is where a resource's inputs want its volume.
type destination struct {
	host        *fleet.Host
	pool        string
	permissions *spec.VolumePermissions
	// base is the ID of the volume that an overlay is to lie over on another host.
	base string
}

// movedTo moves the volume to the destination's pool on the same host, unless it is there, and returns it with its new place.
// Call settled first.
func (s storedVolume) movedTo(ctx context.Context, h *fleet.Host, to destination) (storedVolume, error) {
	if s.InPool(to.pool) {
		return s, nil
	}
	err := lifecycle.RunCreation(ctx, h, WorkKinds(), infer.GetOrigin(ctx).URN, func(creation *lifecycle.Creation) (err error) {
		work := &moveWork{ID: s.id}
		if err := creation.RecordIntent(ctx, work); err != nil {
			return err
		}
		s, err = moveVolume(ctx, h.Host, s, to)
		work.cutOff = host.IsConnection(err) || ctx.Err() != nil
		return err
	})
	return s, err
}

// move is a volume on its way to another pool.
type move struct {
	id      string
	from    *poolVolume
	pool    host.Pool
	backend virtxml.Backend
	noted   moveNote
	uses    []usage.Use
	// live is the running domain's disk that has the volume, or nil.
	live *usage.Use
}

func moveVolume(ctx context.Context, h *host.Host, known storedVolume, to destination) (_ storedVolume, err error) {
	m := &move{id: known.id}
	if m.from, err = known.find(ctx, h); err != nil {
		return known, err
	}
	switch {
	case m.from == nil:
		return known, lifecycle.NoLongerExists("volume", path.Base(known.key))
	case m.from.Format == "":
		return known, fmt.Errorf("pool: %w", m.from.unknownFormat("set format"))
	}
	if m.pool, m.backend, err = poolForNewVolume(ctx, h, to.pool); err != nil {
		return known, err
	}
	m.noted = moveNote{
		At:     place{Key: known.key, PoolID: known.PoolID, PoolName: known.PoolName},
		Volume: noteOf(m.from.probed, m.from.Format, known.Stored), CopyPool: m.pool.Name,
	}
	if m.from.isNoted() {
		m.noted.Volume.ID, m.noted.Volume.FormerPools = m.from.note.ID, m.from.note.FormerPools
	}
	if err := m.run(ctx, to.permissions); err != nil {
		return known, fmt.Errorf("pool: move volume %q to pool %q: %w", m.from.Name, m.pool.Name, err)
	}
	return known.at(m.noted.At), nil
}

func (m *move) run(ctx context.Context, permissions *spec.VolumePermissions) error {
	uses, err := m.from.uses(ctx)
	if err != nil {
		return err
	}
	locked, unlock, err := lockUsers(ctx, uses)
	if err != nil {
		return err
	}
	defer unlock()
	if err := m.checkUses(ctx, locked); err != nil {
		return err
	}
	if err := m.checkCopyable(ctx); err != nil {
		return err
	}
	if err := m.checkRoom(ctx); err != nil {
		return err
	}
	copied, err := m.createCopy(ctx, permissions)
	if err != nil {
		return err
	}
	if m.live != nil {
		err = m.copyLive(ctx, copied)
	} else {
		err = m.copyCold(ctx, copied)
	}
	if err != nil {
		return err
	}
	return m.noted.clearOldPlace(ctx, m.pool.Host(), m.id)
}

const sectorBytes = 512

func wholeSectors(bytes uint64) uint64 { return (bytes + sectorBytes - 1) / sectorBytes * sectorBytes }

// createCopy makes the empty volume that is to be filled.
func (m *move) createCopy(ctx context.Context, permissions *spec.VolumePermissions) (*poolVolume, error) {
	file := virtxml.VolumeFile{Name: m.from.Name, Format: m.from.Format, Capacity: m.from.Capacity, Permissions: permissions}
	switch {
	case m.live != nil:
		file.Backing = m.from.Backing
	case !isRaw(m.from.Format):
		file.Format, file.Capacity = spec.FormatRaw, wholeSectors(m.from.Length)
	}
	request := volumeRequest{resourceType: "Volume", pool: m.pool, backend: m.backend, file: file, filledLater: true, id: m.id}
	if errors.Is(m.pool.CheckVolumeName(ctx, string(file.Name)), host.ErrVolumeExists) {
		return nil, errors.New("that pool has another volume of this name; delete or rename that one, or choose another pool")
	}
	return request.make(ctx, m)
}

// RecordIntent notes the copy before libvirt makes it.
func (m *move) RecordIntent(ctx context.Context, work lifecycle.Work) error {
	m.noted.Copy, _ = work.(*volumeWork)
	return saveMoveNote(ctx, m.pool.Host(), m.id, m.noted)
}

// CancelIntent leaves the note as it is. The undo finds that what has the copy's name is not the move's own.
func (*move) CancelIntent() {}

func (m *move) copyLive(ctx context.Context, copied *poolVolume) error {
	domain, target := m.live.Domain, m.live.Disk.Target
	if err := m.mirror(ctx, domain, target, copied.VolumeFile); err != nil {
		return err
	}
	if err := m.verifyCopy(ctx, copied.handle); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx) // The switch takes a moment, and is better finished than undone.
	if err := m.beginSwitch(ctx); err != nil {
		return err
	}
	if err := domain.Pivot(ctx, target); err != nil {
		return err
	}
	live, err := domain.Live(ctx)
	if err != nil {
		return err
	}
	if disk := virtxml.DiskAt(live, target); disk == nil || virtxml.SourceKey(disk.Source) != path.Clean(copied.Path) {
		return fmt.Errorf("%s did not go over to the copy, and goes on with the old file; update again", m.live)
	}
	return m.noted.switchOver(ctx, m.pool.Host(), m.id)
}

// copyCold copies the volume's bytes. The helper keeps QEMU's lock on the old file until the definitions have the new one,
// so no VM can start and write to it meanwhile.
func (m *move) copyCold(ctx context.Context, copied *poolVolume) error {
	h := m.pool.Host()
	if isRaw(m.from.Format) && m.from.Length%sectorBytes != 0 {
		// This is no disk, but a file such as a kernel, which QEMU would pad.
		if err := (stream{from: m.from}).into(ctx, copied.handle); err != nil {
			return err
		}
	} else {
		helper, release, err := startHelper(ctx, h, m.noted.Copy.Token, m.from.rawDisk())
		if err != nil {
			return err
		}
		defer release()
		if err := m.mirror(ctx, helper, virtxml.HelperTarget(0), copied.VolumeFile); err != nil {
			return err
		}
	}
	if err := m.verifyCopy(ctx, copied.handle); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx) // as in copyLive
	if len(m.uses) > 0 {
		if err := m.beginSwitch(ctx); err != nil {
			return err
		}
	}
	token := m.noted.Copy.Token
	if err := m.noted.switchOver(ctx, h, m.id); err != nil {
		return err
	}
	return StopHelper(ctx, h, token)
}

// mirror copies a running domain's disk, and returns once the copy follows every write.
func (m *move) mirror(ctx context.Context, domain host.Domain, target string, to virtxml.VolumeFile) error {
	if err := domain.StartBlockCopy(ctx, target, virtxml.ImageOf(to), to.Backing != nil); err != nil {
		return err
	}
	return waiter.Follow(ctx, waiter.Job{
		What: "the copy", Transient: host.IsConnection, Status: infer.GetLogger(ctx).InfoStatus,
		Look: func(ctx context.Context) (waiter.Progress, error) {
			live, err := domain.Live(ctx)
			if host.IgnoreNotFound(err) != nil {
				return waiter.Progress{}, err
			}
			switch disk := mirrorIn(live, to.Path); {
			case disk == nil:
				return waiter.Progress{}, fmt.Errorf("%w, so the volume stays where it is; the pool may be full, or the VM was stopped",
					host.ErrJobFailed)
			case disk.Mirror.Ready == "yes":
				return waiter.Progress{Finished: true}, nil
			default:
				return domain.BlockJobProgress(ctx, target)
			}
		},
	})
}

// mirrorIn is virtxml.MirrorTo for a domain that may be gone.
func mirrorIn(live *libvirtxml.Domain, file string) *libvirtxml.DomainDisk {
	if live == nil {
		return nil
	}
	return virtxml.MirrorTo(live, path.Clean(file))
}

// awaitProbed returns a copy once libvirt takes it for what its note says. It sees the format of copied bytes only after a rescan.
func awaitProbed(ctx context.Context, pool host.Pool, handle host.Volume, noted volumeNote) (*poolVolume, error) {
	return waiter.Wait(ctx, waiter.Spec[*poolVolume]{
		What: "libvirt to read the copy", Pending: []string{"unread"}, Target: []string{"read"}, Status: infer.GetLogger(ctx).InfoStatus,
		Hint: "libvirt must rescan the pool for that, and declines while a volume in it is being made; try again when that has finished",
		Look: func(ctx context.Context) (waiter.Observation[*poolVolume], error) {
			copied, err := probeWithNote(ctx, handle, noted)
			if err != nil || copied.isNoted() {
				return waiter.Observation[*poolVolume]{Value: copied, State: "read"}, err
			}
			seen := waiter.Observation[*poolVolume]{State: "unread"}
			busy, err := pool.RescanUnlessBusy(ctx)
			if busy {
				seen.Detail = fmt.Sprintf("a volume in pool %q is being made or wiped", pool.Name)
			}
			return seen, err
		},
	})
}

// verifyCopy checks that libvirt reads the copy as the same disk.
func (m *move) verifyCopy(ctx context.Context, handle host.Volume) error {
	copied, err := awaitProbed(ctx, m.pool, handle, m.noted.Volume)
	switch {
	case err != nil:
		return err
	case copied.BackingPath() != m.from.BackingPath():
		return fmt.Errorf("its header names its base by a relative path; stop the VM, and give it the path %s with `qemu-img rebase -u`",
			m.from.BackingPath())
	case wholeSectors(copied.Capacity) != wholeSectors(m.from.Capacity):
		return fmt.Errorf("the copy has %d bytes, and the volume %d; update again", copied.Capacity, m.from.Capacity)
	default:
		return nil
	}
}

func (m *move) beginSwitch(ctx context.Context) error {
	m.noted.Switching = true
	return saveMoveNote(ctx, m.pool.Host(), m.id, m.noted)
}
