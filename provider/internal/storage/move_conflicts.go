package storage

import (
	"context"
	"fmt"
	"sync"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
)

// This file finds, without a call to libvirt, the other steps of a run that a move cannot go together with.

// plannedMoves holds what Diff has answered in this run. It only adds refusals and warnings.
type plannedMoves struct {
	// paths has the path of each volume that is to move.
	paths sync.Map
	// pools has a poolFate by the pool's UUID.
	pools sync.Map
}

// poolFate is what a run does with a pool.
type poolFate int

const (
	movedOutOf poolFate = iota
	deletedFirst
)

// planPoolFate refuses a move out of a pool that the same run deletes before its replacement. The engine orders the two
// only while the volume refers to the pool, so whichever of them is planned second is refused.
func planPoolFate(ctx context.Context, id, name string, fate poolFate) error {
	planned := host.Local[plannedMoves](fleet.Current(ctx).Host)
	if earlier, _ := planned.pools.LoadOrStore(id, fate); earlier != fate {
		return fmt.Errorf("pool %q cannot be replaced while a volume moves out of it; move the volume first, in an update of its own", name)
	}
	return nil
}

// planMove notes the move, if a plan has one, of the volume at a path.
func planMove(ctx context.Context, plan change.Plan, path string, stored change.Stored) error {
	if plan.Effect() != change.Move {
		return nil
	}
	host.Local[plannedMoves](fleet.Current(ctx).Host).paths.Store(path, true)
	return planPoolFate(ctx, stored.PoolID, stored.PoolName, movedOutOf)
}

// WillMove reports whether this run has planned, so far, to move the volume at a path.
func WillMove(h *host.Host, path string) bool {
	_, planned := host.Local[plannedMoves](h).paths.Load(path)
	return planned
}
