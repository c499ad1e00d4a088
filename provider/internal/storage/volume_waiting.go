package storage

import (
	"context"
	"fmt"
	"sync"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// This file is about volumes that wait for their holder to take them to another host, and whose state names that host already.

// DueVolume is VolumeByID for a volume that is about to be used. One that is waiting on another host to come here, and whose
// holder has not brought it, is fetched first.
func DueVolume(ctx context.Context, h *host.Host, id string) (host.Volume, error) {
	volume, absent := VolumeByID(ctx, h, id)
	if !host.IsNotFound(absent) || !fleet.From(ctx).HasNamedHosts() {
		return volume, absent
	}
	to := fleet.Current(ctx)
	from, _ := fleet.From(ctx).Search(ctx, to, func(ctx context.Context, other *fleet.Host) (bool, error) {
		noted, _, err := moveNotes.Get(ctx, other.Host, id)
		if noted.Leaving == nil {
			return false, err
		}
		return to.Is(ctx, noted.Leaving.To.Identity)
	})
	if from == nil {
		return volume, absent // A host that is down most likely has nothing to do with it.
	}
	if err := carryWaiting(ctx, from, to, id); err != nil {
		return volume, fmt.Errorf("bring %s from %s: %w", id, from, err)
	}
	return VolumeByID(ctx, h, id)
}

// SendIfWaiting carries a volume to the host that it waits to go to, once nothing holds it. Call it when a holder has let go,
// since the volume's own resource has no reason to look again.
func SendIfWaiting(ctx context.Context, id string) error {
	hosts, from := fleet.From(ctx), fleet.Current(ctx)
	if id == "" || !hosts.HasNamedHosts() {
		return nil
	}
	volume, leaving, err := waitingVolume(ctx, from.Host, id)
	if leaving == nil {
		return err
	}
	users, err := volume.users(ctx)
	if err != nil || len(users.names(anyUse)) > 0 {
		return err
	}
	to, err := hosts.Resolve(ctx, leaving.To)
	if err == nil {
		err = carryWaiting(ctx, from, to, volume.id())
	}
	if err != nil {
		return fmt.Errorf("move volume %q to %s: %w; it is still on %s, so run `pulumi up --refresh`", volume.Name, leaving.To, err, from)
	}
	return nil
}

// waitingVolume returns a volume and where it is to go, which is nil if the host lacks it or it stays.
func waitingVolume(ctx context.Context, h *host.Host, id string) (*poolVolume, *departure, error) {
	handle, err := VolumeByID(ctx, h, id)
	if err != nil {
		return nil, nil, host.IgnoreNotFound(err)
	}
	volume, err := describeVolume(ctx, handle)
	if err != nil {
		return nil, nil, host.IgnoreNotFound(err)
	}
	leaving, err := volume.departure(ctx)
	return volume, leaving, err
}

// checkNoneWaitsIn refuses to let a pool go while it has a volume that has yet to move. The engine would have kept the pool for it,
// if the volume's state did not name its next one.
func checkNoneWaitsIn(ctx context.Context, pool host.Pool) error {
	if !fleet.From(ctx).HasNamedHosts() {
		return nil
	}
	notes, err := moveNotes.List(ctx, pool.Host())
	for id, noted := range notes {
		if noted.Leaving == nil || noted.At.PoolID != pool.ID() {
			continue
		}
		if err := SendIfWaiting(ctx, id); err != nil {
			return err
		}
		volume, leaving, err := waitingVolume(ctx, pool.Host(), id)
		if err != nil {
			return err
		}
		if leaving != nil {
			return fmt.Errorf("pool %q still has volume %q, which waits to move to %s with what uses it; move that first, and "+
				"update again", pool.Name, volume.Name, leaving.To)
		}
	}
	return err
}

// carryWaiting moves a waiting volume to its destination by itself, unless it has gone there meanwhile.
func carryWaiting(ctx context.Context, from, to *fleet.Host, id string) error {
	endTurn, err := fleet.TakeTurn(ctx, from, to)
	if err != nil {
		return err
	}
	defer endTurn()
	if err := lifecycle.SettleTransits(ctx, from, id); err != nil {
		return err
	}
	return carryAlone(ctx, from, to, func(c *Carrier) (bool, error) {
		volume, leaving, err := waitingVolume(ctx, from.Host, id)
		if leaving == nil {
			return false, err // It has come meanwhile.
		}
		users, err := volume.users(ctx)
		if err == nil {
			_, err = c.add(ctx, volume, Need{Writable: len(users.names(anyUse)) == 0})
		}
		return true, err
	})
}

// plannedHosts holds a plannedHost for each Volume that this run has checked, by its path. Nothing orders an attached volume
// before its domain, so this is how the domain's move learns what the program wants of it.
type plannedHosts struct{ sync.Map }

// plannedHost is what the program wants of a volume. stays is set if it neither changes its host nor is replaced.
type plannedHost struct {
	stays       bool
	pool        string
	permissions *spec.VolumePermissions
}

func plannedHostOf(h *host.Host, file string) plannedHost {
	stored, _ := host.Local[plannedHosts](h).Load(file)
	planned, _ := stored.(plannedHost)
	return planned
}
