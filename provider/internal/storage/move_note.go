package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/note"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// This file keeps a volume's ID valid after a move. The ID is the key that the volume was made with, and Pulumi cannot
// change it in an update.

// moveNotes are by the volume's ID. Only a volume that has moved, or is moving, has one.
var moveNotes = note.Kind[moveNote]{Name: "move", Purpose: "pulumi-libvirt-native keeps here where this volume has moved to"}

// moveNote says where a volume is, and how far a move has come. It is written before each step that it describes.
type moveNote struct {
	// At has the good copy, unless Switching is set.
	At place `json:"at"`
	// Volume is the note that the volume has wherever it is. Its ID is set once the volume has moved.
	Volume volumeNote `json:"volume"`

	// Copy is the volume that is being filled, in the pool named CopyPool.
	Copy     *volumeWork `json:"copy,omitempty"`
	CopyPool string      `json:"copyPool,omitempty"`
	// Switching says that the copy is whole, and that a domain may have gone over to it.
	Switching bool `json:"switching,omitempty"`
	// Left is the old file, which has yet to be deleted.
	Left *place `json:"left,omitempty"`
	// Leaving is set while the volume waits to go to another host.
	Leaving *departure `json:"leaving,omitempty"`
	// ArrivingFrom is set while the host that the volume has come from may still have the move on record.
	ArrivingFrom *fleet.Reference `json:"arrivingFrom,omitempty"`
}

// place is where a volume is.
type place struct {
	Key      string `json:"key"`
	PoolID   string `json:"pool"`
	PoolName string `json:"poolName"`
}

func (n moveNote) unfinished() bool { return n.Copy != nil || n.Left != nil }

// volumeAt describes the note's volume at one of its places.
func (n moveNote) volumeAt(at place) storedVolume {
	stored := change.Stored{PoolID: at.PoolID, PoolName: at.PoolName, Token: n.Volume.Token}
	return storedVolume{key: at.Key, Stored: stored, format: n.Volume.Format}
}

// saveMoveNote writes a volume's note, or erases it if the volume has never moved. One that has come back keeps it, since
// a state may still have it elsewhere.
func saveMoveNote(ctx context.Context, h *host.Host, id string, noted moveNote) error {
	if noted.Volume.ID == "" && !noted.unfinished() {
		return moveNotes.Delete(ctx, h, id)
	}
	return moveNotes.MustPut(ctx, h, id, noted)
}

// eraseMoveNote erases the note which says that the volume with an ID is at a key.
func eraseMoveNote(ctx context.Context, h *host.Host, id, key string) error {
	if id == "" {
		return nil
	}
	if noted, _, err := moveNotes.Get(ctx, h, id); noted.At.Key != key || noted.unfinished() {
		return err
	}
	return moveNotes.Delete(ctx, h, id)
}

// storedAs describes the volume that has an ID, by its state.
func storedAs(id string, stored change.Stored, format spec.VolumeFormat) storedVolume {
	return storedVolume{id: id, key: cmp.Or(stored.MovedTo, id), Stored: stored, format: format}
}

// located returns the volume with the place that the hypervisor has on record. That is ahead of the state after an
// interrupted move.
func (s storedVolume) located(ctx context.Context, h *host.Host) (storedVolume, error) {
	noted, exists, err := moveNotes.Get(ctx, h, s.id)
	s.Moving = false
	if !exists || noted.Volume.Token != s.Token {
		return s, err
	}
	s.Moving, s.leaving = noted.unfinished(), noted.Leaving != nil
	return s.at(noted.At), nil
}

func (s storedVolume) at(now place) storedVolume {
	s.key, s.PoolID, s.PoolName, s.MovedTo = now.Key, now.PoolID, now.PoolName, ""
	if now.Key != s.id {
		s.MovedTo = now.Key
	}
	return s
}

// path returns the volume's path on the host, which for a logical volume is not its key.
func (s storedVolume) path(ctx context.Context, h *host.Host) (string, error) {
	if path.IsAbs(s.key) {
		return s.key, nil
	}
	handle, err := h.Volume(ctx, s.key)
	if err != nil {
		return "", err
	}
	return handle.Path(ctx)
}

// poolInput returns the pool input that a state should have: the given one, if that names the volume's pool.
func (s storedVolume) poolInput(given string) string {
	if s.InPool(given) {
		return given
	}
	return s.PoolName
}

// VolumeByID finds a volume by a Volume's ID, wherever that has moved, or else by its key or path.
func VolumeByID(ctx context.Context, h *host.Host, id string) (host.Volume, error) {
	noted, _, err := moveNotes.Get(ctx, h, id)
	if err != nil {
		return host.Volume{}, err
	}
	return h.Volume(ctx, cmp.Or(noted.At.Key, id))
}

// id returns the ID that a resource has for the volume.
func (v *poolVolume) id() string {
	if v.isNoted() && v.note.ID != "" {
		return v.note.ID
	}
	return v.handle.Key
}

// checkKeyIsNoID refuses a key that a moved volume still has as its ID, since a program could not tell the two apart.
func checkKeyIsNoID(ctx context.Context, h *host.Host, key string) error {
	noted, exists, err := moveNotes.Get(ctx, h, key)
	if !exists || noted.At.Key == key {
		return err
	}
	moved := noted.volumeAt(noted.At)
	moved.id = key
	volume, err := moved.find(ctx, h) // It erases the notes of a volume that is gone.
	if volume == nil && !errors.Is(err, errPoolStopped) {
		return err
	}
	return fmt.Errorf("name: %s is still the ID of the volume that has moved to %s; choose another name", key, noted.At.Key)
}
