package storage

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file is the record of volumes that move to another host together, and the two ways in which that ends. Every step is
// safe to repeat. transfer_plan.go decides what moves, and transfer_copy.go copies it.

// Transfer is the volumes of one move to another host. It is stored on the source, as part of a lifecycle.TransitWork.
type Transfer struct {
	// Token names the helpers and the marker.
	Token string          `json:"token"`
	From  fleet.Reference `json:"from"`
	To    fleet.Reference `json:"to"`
	// Parcels lists each base before its overlays.
	Parcels []*parcel `json:"parcels,omitempty"`
	// Considered is the ID of a volume that is being planned, and may not be among them.
	Considered string `json:"considered,omitempty"`
	// Marker is the volume on the source that is being made to see whether the destination has it too.
	Marker *marker `json:"marker,omitempty"`
	// Bases has the keys of the source's files that lie under the parcels. One that has moved earlier goes with its last overlay.
	Bases []string `json:"bases,omitempty"`
}

// way is how a volume's data gets to the destination.
type way string

const (
	byCopy    way = "copied"
	bySharing way = "shared"  // Both hosts have the very same storage.
	byTwin    way = "present" // The destination has a file with the same bytes, and nothing writes to either.
)

// parcel is one volume of a Transfer.
type parcel struct {
	ID   string `json:"id"`
	From place  `json:"from"`
	// Sources lists the ways in which a definition on the source can spell it.
	Sources []string `json:"sources"`
	// Note is its note on the source.
	Note volumeNote `json:"note"`
	Way  way        `json:"way"`
	// Owned says that the volume itself moves. Otherwise it stays, and a domain goes on with the file at To.
	Owned bool  `json:"owned,omitempty"`
	To    place `json:"to"`
	// Backing is the path of the file under it on the destination.
	Backing string `json:"backing,omitempty"`
	// Copy is on the destination. Staging is on the source, and holds an overlay together with its base.
	Copy    *volumeWork `json:"copy,omitempty"`
	Staging *volumeWork `json:"staging,omitempty"`

	parcelPlan
}

// NewTransfer begins the record of a move from one host to another.
func NewTransfer(ctx context.Context, from, to *fleet.Host) (t Transfer, err error) {
	t.Token = lifecycle.NewToken()
	if t.From, err = from.Reference(ctx); err == nil {
		t.To, err = to.Reference(ctx)
	}
	return t, err
}

// Subjects lists the IDs of the volumes.
func (t *Transfer) Subjects() (ids []string) {
	if t.Considered != "" {
		ids = append(ids, t.Considered)
	}
	for _, p := range t.Parcels {
		ids = append(ids, p.ID)
	}
	return ids
}

// arrivedNote is the note that the volume has on the destination.
func (p *parcel) arrivedNote() volumeNote {
	noted := p.Note
	noted.ID, noted.PoolID, noted.Backing = p.ID, p.To.PoolID, p.Backing
	noted.FormerPools = withPool(noted.FormerPools, p.From.PoolID)
	return noted
}

func withPool(pools []string, id string) []string {
	if slices.Contains(pools, id) {
		return pools
	}
	return append(slices.Clone(pools), id)
}

// arrived finds the parcel's file on the destination.
func (p *parcel) arrived(ctx context.Context, to *host.Host) (*poolVolume, error) {
	handle, err := to.Volume(ctx, p.To.Key)
	if err != nil {
		return nil, fmt.Errorf("find the moved volume, without which %s stays on the source: %w", p.From.Key, err)
	}
	return probeWithNote(ctx, handle, p.arrivedNote())
}

// Relocations says which file takes the place of each of the source's. Call it once the copies are made.
func (t *Transfer) Relocations(ctx context.Context, to *host.Host) (moves []virtxml.Relocation, _ error) {
	for _, p := range t.Parcels {
		volume, err := p.arrived(ctx, to)
		if err != nil {
			return nil, err
		}
		disk, err := volume.diskImage(ctx)
		if err != nil {
			return nil, err
		}
		moves = append(moves, virtxml.Relocation{From: p.Sources, To: disk})
	}
	return moves, nil
}

// Arrive notes on the destination that the volumes are there.
func (t *Transfer) Arrive(ctx context.Context, to *host.Host) error {
	for _, p := range t.Parcels {
		volume, err := p.arrived(ctx, to)
		if err != nil {
			return err
		}
		if !p.Owned {
			continue
		}
		// Either note shows a search that the volume is here, and only the first leads it to the record of the move.
		if err := saveMoveNote(ctx, to, p.ID, moveNote{At: p.To, Volume: p.arrivedNote(), ArrivingFrom: &t.From}); err != nil {
			return err
		}
		if err := volume.writeNote(ctx, p.arrivedNote()); err != nil {
			return err
		}
		forgetBacking(to, volume.handle.Pool, volume.handle.Name)
	}
	return nil
}

// Forgotten tells the destination's volumes that the source no longer has the move on record.
func (t *Transfer) Forgotten(ctx context.Context) error {
	to, err := fleet.From(ctx).Resolve(ctx, t.To)
	for _, p := range t.Parcels {
		if err == nil && p.Owned {
			err = endArrival(ctx, to.Host, p.ID)
		}
	}
	return err
}

func endArrival(ctx context.Context, h *host.Host, id string) error {
	noted, _, err := moveNotes.Get(ctx, h, id)
	if noted.ArrivingFrom == nil {
		return err
	}
	noted.ArrivingFrom = nil
	return saveMoveNote(ctx, h, id, noted)
}

// Leave clears the source. Call it last, after Arrive, and once the source has no domain that moved.
func (t *Transfer) Leave(ctx context.Context, from *host.Host) error {
	if err := t.removeScratch(ctx, from); err != nil {
		return err
	}
	var unneeded []string
	for _, p := range slices.Backward(t.Parcels) {
		if !p.Owned {
			unneeded = append(unneeded, p.From.Key)
		} else if err := p.leave(ctx, from); err != nil {
			return err
		}
	}
	for _, key := range slices.Concat(unneeded, t.Bases) {
		if err := DeleteReleasedSeed(ctx, from, key); err != nil {
			return err
		}
	}
	return nil
}

// leave deletes the source's file, or only the notes of a shared one. A file that others there still need is released, and
// goes with the last of them.
func (p *parcel) leave(ctx context.Context, from *host.Host) error {
	left := moveNote{Volume: p.Note}.volumeAt(p.From)
	left.id = p.ID
	if p.Way == bySharing {
		return left.eraseNote(ctx, from)
	}
	volume, users, err := findForDeletion(ctx, from, left, (*poolVolume).everyUser)
	if volume == nil {
		return err
	}
	names := users.names(anyUse)
	if len(names) == 0 {
		if err := volume.delete(ctx); err != nil {
			return err
		}
		return left.eraseNote(ctx, from)
	}
	infer.GetLogger(ctx).Warningf("the volume has moved, and its old file %s stays for as long as %s needs it",
		volume.Path, lifecycle.ShortList(names))
	released := p.Note
	released.ID, released.Released = p.ID, true
	if err := volume.writeNote(ctx, released); err != nil {
		return err
	}
	return saveMoveNote(ctx, from, p.ID, moveNote{At: p.From, Volume: released})
}

// Abandon deletes the copies. Call it once the destination has no domain that was to move.
func (t *Transfer) Abandon(ctx context.Context, from, to *host.Host) error {
	if err := t.removeScratch(ctx, from); err != nil {
		return err
	}
	for _, p := range slices.Backward(t.Parcels) {
		if p.Copy == nil {
			continue
		}
		if err := p.Copy.Undo(ctx, to); err != nil {
			return err
		}
	}
	return nil
}

// removeScratch removes what the move has made on the source.
func (t *Transfer) removeScratch(ctx context.Context, from *host.Host) error {
	if err := t.Unhold(ctx, from); err != nil {
		return err
	}
	for _, p := range t.Parcels {
		if p.Staging == nil {
			continue
		}
		if err := p.Staging.Undo(ctx, from); err != nil {
			return err
		}
	}
	return t.Marker.remove(ctx, from)
}

// Unhold ends the helper that Carrier.Hold has started, if there is one.
func (t *Transfer) Unhold(ctx context.Context, from *host.Host) error {
	return StopHelper(ctx, from, t.Token)
}

// checkNoSwap refuses a new path that is another parcel's old one, since a definition is rewritten one path after the other.
func (t *Transfer) checkNoSwap() error {
	for _, p := range t.Parcels {
		for _, other := range t.Parcels {
			if other != p && (slices.Contains(other.Sources, path.Clean(p.path)) || other.path == p.path) {
				return fmt.Errorf("volume %q would get the path %s, which %s has or gets; choose another pool for one of them",
					p.source.Name, p.path, other.ID)
			}
		}
	}
	return nil
}
