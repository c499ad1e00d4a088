package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// This file checks the planned copies of a move to another host as a whole, and the room that they need.

// Check ends the planning, and refuses what needs more room than there is.
func (c *Carrier) Check(ctx context.Context) error {
	if err := c.Transfer.checkNoSwap(); err != nil {
		return err
	}
	// libvirt sends either the top files of all disks, or all disks whole.
	mirrorsWhole := slices.ContainsFunc(c.Transfer.Parcels, func(p *parcel) bool { return p.need.Mirror != "" && p.flattens() })
	needed, pools := map[string]uint64{}, map[string]host.Pool{}
	for _, p := range c.Transfer.Parcels {
		if p.Way != byCopy {
			continue
		}
		if mirrorsWhole && p.need.Mirror != "" {
			p.base = nil
		}
		if err := c.checkFlattening(ctx, p); err != nil {
			return fmt.Errorf("move volume %q: %w", p.source.Name, err)
		}
		needed[p.To.PoolID], pools[p.To.PoolID] = needed[p.To.PoolID]+p.bytes(), p.pool
	}
	for id, pool := range pools {
		if err := checkFreeSpace(ctx, pool, needed[id]); err != nil {
			return fmt.Errorf("on %s, %w", c.To, err)
		}
	}
	return nil
}

// flattens reports whether the parcel is an overlay that arrives whole.
func (p *parcel) flattens() bool { return p.Way == byCopy && p.source.Backing != nil && p.base == nil }

// mayFillHoles reports whether the copy of a sparse volume may not be sparse. QEMU 10 leaves holes in the raw copy of a disk only
// if that has discard.
func (p *parcel) mayFillHoles() bool {
	return p.need.Mirror != "" && isRaw(p.source.Format) && !p.need.Discards && p.source.Allocation < p.source.Capacity
}

// bytes is the most that the copy takes.
func (p *parcel) bytes() uint64 {
	switch {
	case !p.backend.Type.HoldsFiles(), p.mayFillHoles():
		return p.source.Capacity
	case p.flattens():
		return min(p.chainBytes, p.source.Capacity)
	default:
		return p.source.Allocation
	}
}

// checkFlattening refuses a cold copy of an overlay with its base that would lose something, or has no room on the source.
func (c *Carrier) checkFlattening(ctx context.Context, p *parcel) error {
	const fix = "give the destination a volume with the same content as its base, or move that base too"
	if p.need.Mirror != "" || p.source.Backing == nil {
		return nil
	}
	if p.source.Format != spec.FormatQCOW2 {
		return fmt.Errorf("it is a %s overlay, and only qcow2 ones move; copy it with cloneOf", p.source.Format)
	}
	if !p.flattens() {
		return nil
	}
	if p.source.Encrypted {
		return errors.New("an encrypted overlay cannot be merged with its base; " + fix)
	}
	snapshots, err := InternalSnapshots(ctx, p.source.handle)
	if err != nil {
		return err
	}
	if len(snapshots) > 0 {
		return fmt.Errorf("merging it with its base would lose the snapshots %s; %s", lifecycle.ShortList(snapshots), fix)
	}
	pool, err := c.From.Pool(ctx, p.From.PoolID)
	if err == nil {
		err = checkFreeSpace(ctx, pool, p.bytes())
	}
	if err != nil {
		return fmt.Errorf("it is first merged with its base on %s: %w", c.From, err)
	}
	return nil
}
