package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/image"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

// This file decides whether a volume can move, before anything is copied.

// announceMove warns of the move that new inputs ask for, and reports whether there is one.
func announceMove(ctx context.Context, name spec.Name, stored change.Stored, oldHost, newHost, pool string) bool {
	logger, to := infer.GetLogger(ctx), fmt.Sprintf("pool %q", pool)
	if !field.Known(pool) {
		to = "a pool that is not known yet"
	}
	switch {
	case oldHost != newHost:
		logger.Warningf("%svolume %q will go from %s to %s on %s; if a VM or an overlay uses it, it stays until that moves",
			lifecycle.MoveRequired, name, fleet.Label(oldHost), to, fleet.Label(newHost))
	case stored.InPool(pool):
		return false
	default:
		logger.Warningf("%svolume %q will be copied from pool %q to %s, and its old file deleted; a VM that has it keeps running",
			lifecycle.MoveRequired, name, stored.PoolName, to)
	}
	return true
}

// liveUseToMove returns the running domain's disk that a move must copy, or nil if nothing has the volume open. It refuses
// uses that could not all go over to the copy at one moment.
func liveUseToMove(uses []usage.Use) (live *usage.Use, _ error) {
	for i, use := range uses {
		switch {
		case use.Disk == nil:
			return nil, fmt.Errorf("%s has it by its path, and not as a disk; take it out there first", use)
		case use.View == host.ViewManagedSave:
			return nil, fmt.Errorf("%s has it; start that VM first", use)
		case use.Live() && live != nil:
			return nil, fmt.Errorf("both %s and %s have it open; stop or detach all but one", live, use)
		case use.Live():
			live = &uses[i]
		}
	}
	for _, use := range uses {
		for _, other := range uses {
			sameSlot := other.Domain.UUID == use.Domain.UUID && other.Disk.Target == use.Disk.Target
			if !sameSlot && (use.Disk.Writable || other.Disk.Writable) {
				return nil, fmt.Errorf("both %s and %s have it; take it out of one, or restart a VM whose disks have changed", use, other)
			}
		}
	}
	return live, nil
}

// checkCopyable refuses what the way of copying would lose, or the destination cannot hold.
func (m *move) checkCopyable(ctx context.Context) error {
	if err := checkFitsPool(m.from, m.backend.Type); err != nil || m.live == nil {
		return err
	}
	return checkMirrorable(ctx, m.from, m.live.Disk.Format, m.live.String(), "first stop that VM in an update of its own")
}

// checkFitsPool refuses a volume that a pool of a type cannot hold as it is.
func checkFitsPool(from *poolVolume, kind spec.PoolType) error {
	switch {
	case !kind.CanMoveVolumes():
		return fmt.Errorf("libvirt cannot fill a volume in a pool of type %s; choose another pool", kind)
	case !kind.HoldsFiles() && !isRaw(from.Format):
		return fmt.Errorf("it is %s, and a %s pool holds only raw disks; convert it with a new Volume that has cloneOf", from.Format, kind)
	case kind.RoundUp(from.Capacity) != from.Capacity:
		return fmt.Errorf("a %s pool cannot hold exactly its size; first set size to %s", kind, spec.SizeOf(kind.RoundUp(from.Capacity)))
	default:
		return nil
	}
}

// checkMirrorable refuses a volume that the QEMU of a running user, which has it open in a format, cannot copy whole. fix says
// how to have it copied as bytes.
func checkMirrorable(ctx context.Context, from *poolVolume, openAs, user, fix string) error {
	switch {
	case (from.Encrypted && !from.misread) || (!isRaw(from.Format) && from.Format != spec.FormatQCOW2):
		return fmt.Errorf("only plain raw and qcow2 volumes move under a running VM, and %s has it; %s", user, fix)
	case openAs != virtxml.DriverType(from.Format):
		return fmt.Errorf("it is %s, but %s has it open as %s; %s", from.Format, user, openAs, fix)
	case from.Format != spec.FormatQCOW2:
		return nil
	}
	snapshots, err := InternalSnapshots(ctx, from.handle)
	if err == nil && len(snapshots) > 0 {
		return fmt.Errorf("a copy under the running %s would lose the snapshots %s; %s, which keeps them, or delete them",
			user, lifecycle.ShortList(snapshots), fix)
	}
	return err
}

// checkUses finds the disk to copy, and refuses a volume that something needs at its present path.
func (m *move) checkUses(ctx context.Context, locked []host.Domain) error {
	index, err := usage.Domains(ctx, m.pool.Host())
	if err != nil {
		return err
	}
	above, err := m.from.file().filesAbove(ctx, index, 0)
	if err != nil {
		return err
	}
	if len(above) > 0 {
		return fmt.Errorf("other files need it where it is: %s; merge or delete those first, or leave the base in its pool and move them",
			lifecycle.ShortList(above))
	}
	if m.uses, err = m.from.uses(ctx); err != nil {
		return err
	}
	isLocked := func(domain host.Domain) bool {
		return slices.ContainsFunc(locked, func(other host.Domain) bool { return other.UUID == domain.UUID })
	}
	switch {
	case len(index.Unread) > 0:
		return fmt.Errorf("the domains %s could not be read, and may have it", lifecycle.ShortList(index.Unread))
	case slices.ContainsFunc(m.uses, func(use usage.Use) bool { return !isLocked(use.Domain) }):
		return errors.New("it has just been attached to another domain; update again")
	case len(m.uses) != len(index.Of(m.from.keys()...)):
		return fmt.Errorf("a domain has it through a link; give that disk the path %s with `virsh edit`", m.from.Path)
	}
	m.live, err = liveUseToMove(m.uses)
	return err
}

// lockUsers locks the domains of some uses, always in the same order, so that two moves cannot wait for each other.
func lockUsers(ctx context.Context, uses []usage.Use) (locked []host.Domain, unlock func(), _ error) {
	for _, use := range uses {
		locked = append(locked, use.Domain)
	}
	slices.SortFunc(locked, func(a, b host.Domain) int { return strings.Compare(a.ID(), b.ID()) })
	locked = slices.CompactFunc(locked, func(a, b host.Domain) bool { return a.UUID == b.UUID })
	var unlocks []func()
	unlock = func() {
		for _, one := range unlocks {
			one()
		}
	}
	for _, domain := range locked {
		one, err := domain.Lock(ctx)
		if err != nil {
			unlock()
			return nil, nil, err
		}
		unlocks = append(unlocks, one)
	}
	return locked, unlock, nil
}

// checkRoom refuses a pool that cannot take the copy. QEMU 10 leaves holes in the raw copy of a disk only if that has discard.
func (m *move) checkRoom(ctx context.Context) error {
	if m.live == nil || !isRaw(m.from.Format) || m.from.Allocation >= m.from.Capacity {
		return checkFreeSpace(ctx, m.pool, m.from.Allocation)
	}
	live, err := m.live.Domain.Live(ctx)
	if err != nil {
		return err
	}
	if disk := virtxml.DiskAt(live, m.live.Disk.Target); disk != nil && virtxml.DiskOptions(disk, spec.DomainDisk{}).Discard {
		return checkFreeSpace(ctx, m.pool, m.from.Allocation)
	}
	if m.live.Disk.Writable {
		infer.GetLogger(ctx).Warningf("the raw volume %q may take its whole size in the new pool, because %s has no discard; a move "+
			"with discard, or of a stopped VM's disk, makes it sparse again", m.from.Name, m.live)
	}
	return checkFreeSpace(ctx, m.pool, m.from.Capacity)
}

// checkFreeSpace refuses a pool that cannot take so many bytes. libvirt measures a pool only when it rescans it.
func checkFreeSpace(ctx context.Context, pool host.Pool, bytes uint64) error {
	if _, err := pool.RescanUnlessBusy(ctx); err != nil {
		return err
	}
	status, err := pool.Status(ctx)
	if err == nil && status.AvailableBytes < bytes {
		return fmt.Errorf("pool %q has %s free, and the copy needs %s; make room there, or choose another pool",
			pool.Name, waiter.RoundedBytes(status.AvailableBytes), waiter.RoundedBytes(bytes))
	}
	return err
}

// InternalSnapshots names the snapshots in a qcow2 volume.
func InternalSnapshots(ctx context.Context, volume host.Volume) ([]string, error) {
	const tableBytes = 1 << 20 // some ten thousand snapshots
	head, err := volume.ReadAt(ctx, 0, image.QCOW2HeaderBytes)
	offset, count := image.SnapshotTable(head)
	if err != nil || count == 0 {
		return nil, err
	}
	table, err := volume.ReadAt(ctx, offset, tableBytes)
	return image.SnapshotNames(table, count), err
}
