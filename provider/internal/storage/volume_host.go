package storage

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// This file moves one volume to another host, and finds the host that has it. The engine updates a volume before the domain
// that has it. So a volume that something holds only notes where it is to go, and the move of its holder takes it there.

// departure is where a volume is to go.
type departure struct {
	To          fleet.Reference         `json:"to"`
	PoolID      string                  `json:"pool"`
	Permissions *spec.VolumePermissions `json:"permissions,omitempty"`
	// Base is the ID of the volume that the program lays it over there.
	Base string `json:"base,omitempty"`
}

// departure returns where the volume is to go, or nil. The note outlasts a move that was taken back after a refresh, since that
// takes no update, so what this run's program says of the volume counts first.
func (v *poolVolume) departure(ctx context.Context) (*departure, error) {
	if plannedHostOf(v.handle.Host(), v.Path).stays {
		return nil, nil
	}
	noted, _, err := moveNotes.Get(ctx, v.handle.Host(), v.id())
	if noted.At.Key != v.handle.Key || !v.isNoted() || noted.Volume.Token != v.note.Token {
		return nil, err
	}
	return noted.Leaving, nil
}

// isNotedBy reports whether a note is that of the state's volume. Without a token, only a pool's UUID tells it from a namesake.
func (s storedVolume) isNotedBy(noted volumeNote) bool {
	inPool := noted.PoolID == s.PoolID || slices.Contains(noted.FormerPools, s.PoolID)
	return !noted.Released && noted.Token == s.Token && (s.Token != "" || inPool)
}

// isOn reports whether a host has the volume's data. One that has come from another host always has a move note.
func (s storedVolume) isOn(ctx context.Context, h *fleet.Host, need lifecycle.Evidence) (bool, error) {
	moved, exists, err := moveNotes.Get(ctx, h.Host, s.id)
	if exists && s.isNotedBy(moved.Volume) {
		return true, s.settleArrival(ctx, h, moved.ArrivingFrom)
	}
	if err != nil || need != lifecycle.Expected {
		return false, err
	}
	noted, exists, err := volumeNotes.Get(ctx, h.Host, s.key)
	if exists || err != nil || s.Token != "" {
		return exists && s.isNotedBy(noted), err
	}
	_, err = h.ListedVolume(ctx, s.key)
	return err == nil, host.IgnoreNotFound(err)
}

// settleArrival ends the move that has brought the volume from a host, which may be nil. A volume's state names the destination
// before its domain moves, so nothing else would lead to the source's record. A source that has left the provider's hosts is passed over.
func (s storedVolume) settleArrival(ctx context.Context, h *fleet.Host, from *fleet.Reference) error {
	if from == nil {
		return nil
	}
	source, err := fleet.From(ctx).Resolve(ctx, *from)
	if errors.Is(err, fleet.ErrNoSuchHost) {
		return nil
	}
	if err == nil {
		err = lifecycle.SettleTransits(ctx, source, s.id)
	}
	if err != nil {
		return err
	}
	return endArrival(ctx, h.Host, s.id)
}

// findHost returns the host that has the volume, or the request's if none has.
func (s storedVolume) findHost(ctx context.Context) (*fleet.Host, error) {
	last := fleet.Current(ctx)
	if !fleet.From(ctx).HasNamedHosts() {
		return last, nil
	}
	found, err := lifecycle.Search{Subject: s.id, Last: last, Elsewhere: lifecycle.Arrival, IsOn: s.isOn}.Run(ctx)
	if found == nil {
		found = last
	}
	return found, err
}

// hostedVolume is a volume on a host.
type hostedVolume struct {
	storedVolume
	host *fleet.Host
}

// sendResult is where a volume is after sendTo. declared is what its state is to say, which is ahead of actual while the volume
// waits for its holder.
type sendResult struct{ actual, declared hostedVolume }

func destinationOf(ctx context.Context, hostName, pool string, permissions *spec.VolumePermissions) (destination, error) {
	h, err := lifecycle.Destination(ctx, hostName)
	return destination{host: h, pool: pool, permissions: permissions}, err
}

// sendTo brings the volume of the request's host to a destination, or has it wait for what holds it.
func (s storedVolume) sendTo(ctx context.Context, to destination) (sendResult, error) {
	if from := fleet.Current(ctx); from != to.host {
		endTurn, err := fleet.TakeTurn(ctx, from, to.host)
		if err != nil {
			return sendResult{}, err
		}
		defer endTurn()
		// The move of a domain that it is attached to may have taken it along meanwhile.
		now, err := s.findHost(ctx)
		if err != nil {
			return sendResult{}, err
		}
		if arrived, err := now.SameAs(ctx, to.host); err != nil {
			return sendResult{}, err
		} else if !arrived {
			return s.leave(ctx, now, to)
		}
	}
	known, err := s.settled(ctx, to.host.Host)
	if err == nil {
		err = known.cancelDeparture(ctx, to.host.Host)
	}
	if err == nil {
		known, err = known.movedTo(ctx, to.host, to)
	}
	here := hostedVolume{storedVolume: known, host: to.host}
	return sendResult{actual: here, declared: here}, err
}

// cancelDeparture takes back a move to another host that is still waiting. The note itself stays, since a state may still
// have the volume elsewhere.
func (s storedVolume) cancelDeparture(ctx context.Context, h *host.Host) error {
	if !s.leaving {
		return nil
	}
	noted, _, err := moveNotes.Get(ctx, h, s.id)
	if err != nil {
		return err
	}
	noted.Leaving = nil
	return saveMoveNote(ctx, h, s.id, noted)
}

// leave notes the volume's departure, and carries it there at once if nothing holds it.
func (s storedVolume) leave(ctx context.Context, from *fleet.Host, to destination) (result sendResult, err error) {
	if s, err = s.settled(ctx, from.Host); err != nil {
		return result, err
	}
	volume, err := s.find(ctx, from.Host)
	if err != nil {
		return result, err
	}
	if volume == nil {
		return result, lifecycle.NoLongerExists("volume", path.Base(s.key))
	}
	users, err := volume.users(ctx)
	if err != nil {
		return result, err
	}
	for _, use := range users.uses {
		fleet.From(ctx).NoteDomain(use.Domain.ID(), from)
	}
	held := len(users.names(anyUse)) > 0
	var planned *parcel
	err = carryAlone(ctx, from, to.host, func(c *Carrier) (carry bool, err error) {
		if planned, err = c.noteDeparture(ctx, s, volume, to); err != nil || held {
			return false, err
		}
		planned, err = c.add(ctx, volume, Need{Writable: true})
		return true, err
	})
	if err != nil {
		return result, fmt.Errorf("host: move volume %q to %s: %w", volume.Name, to.host, err)
	}
	result.declared = hostedVolume{storedVolume: s.at(planned.To), host: to.host}
	result.actual = result.declared
	if held {
		infer.GetLogger(ctx).InfoStatus("it moves with " + lifecycle.ShortList(users.names(anyUse)))
		result.actual = hostedVolume{storedVolume: s, host: from}
	}
	return result, nil
}

// noteDeparture checks that the destination can take a volume, and notes that it is to go there.
func (c *Carrier) noteDeparture(ctx context.Context, known storedVolume, volume *poolVolume, to destination) (*parcel, error) {
	if err := volume.ensureNote(ctx, known.Stored); err != nil {
		return nil, err
	}
	p, err := newParcel(ctx, volume, Need{})
	if err != nil {
		return nil, err
	}
	c.Transfer.Considered = known.id
	if err := c.placeIn(ctx, p, to.pool, to.permissions); err != nil {
		return nil, err
	}
	if p.Way == byCopy {
		if err := checkFitsPool(volume, p.backend.Type); err != nil {
			return nil, err
		}
	}
	// The state is about to name the new pool, and must still find the volume here.
	p.Note.ID, p.Note.FormerPools = known.id, withPool(p.Note.FormerPools, p.To.PoolID)
	if err := volume.writeNote(ctx, p.Note); err != nil {
		return nil, err
	}
	leaving := &departure{To: c.Transfer.To, PoolID: p.To.PoolID, Permissions: to.permissions, Base: to.base}
	return p, saveMoveNote(ctx, c.From.Host, known.id, moveNote{At: p.From, Volume: p.Note, Leaving: leaving})
}

// volumeTransit is the move of a volume that no domain takes along.
type volumeTransit struct {
	Transfer
	// Arrived is set once the copies are whole. From then on the destination has the volumes.
	Arrived bool `json:"arrived,omitempty"`
}

func (*volumeTransit) Kind() string { return "volumeTransit" }

func (*volumeTransit) CreatedID() string { return "" }

// Undo finishes a move that has arrived, and undoes any other.
func (w *volumeTransit) Undo(ctx context.Context, from *host.Host) error {
	to, err := fleet.From(ctx).Resolve(ctx, w.To)
	if err != nil {
		return err
	}
	if !w.Arrived {
		return w.Abandon(ctx, from, to.Host)
	}
	if err := lifecycle.RecordTransit(ctx); err != nil {
		return err
	}
	if err := w.Arrive(ctx, to.Host); err != nil {
		return err
	}
	return w.Leave(ctx, from)
}

// carryAlone moves the volumes that plan adds, if it says so.
func carryAlone(ctx context.Context, from, to *fleet.Host, plan func(*Carrier) (carry bool, _ error)) (err error) {
	work, release := &volumeTransit{}, func() {}
	if work.Transfer, err = NewTransfer(ctx, from, to); err != nil {
		return err
	}
	defer func() { release() }()
	return lifecycle.RunTransit(ctx, from.Host, work, func(transit *lifecycle.Transit) error {
		c := &Carrier{From: from, To: to, Transfer: &work.Transfer, Record: transit.Record}
		if carry, err := plan(c); err != nil || !carry {
			return err
		}
		if err := c.Check(ctx); err != nil {
			return err
		}
		if err := c.Record(ctx); err != nil {
			return err
		}
		held, err := c.Hold(ctx)
		if err != nil {
			return err
		}
		release = held
		if err := c.Copy(ctx); err != nil {
			return err
		}
		c.Warn(ctx)
		work.Arrived = true
		return nil
	})
}
