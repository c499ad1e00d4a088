// Package note keeps facts on the hypervisor about objects that have no metadata of their own, such as volumes. Every
// stack that uses the host can read them. A note is a libvirt secret object without a value: that is the one kind of
// object which holds text, lasts, and affects nothing.
package note

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
)

const (
	version     = 1
	prefixBytes = 6
)

// Kind is one type of note, whose values are of type T and are stored as JSON. Anyone who can list libvirt's secret
// objects can read them, so they hold names and IDs and never content.
type Kind[T any] struct {
	// Name is part of each note's UUID, so it never changes.
	Name string
	// Purpose tells someone who runs `virsh secret-dumpxml` what the note is for.
	Purpose string
}

// stored is the description of a note's secret object.
type stored[T any] struct {
	Purpose string `json:"purpose"`
	Version int    `json:"version"`
	Kind    string `json:"kind"`
	Key     string `json:"key"`
	Value   T      `json:"value"`
}

// prefix is how the UUIDs of the kind's notes begin, so that a list of secrets shows them without a read of each.
func (k Kind[T]) prefix() []byte {
	sum := sha256.Sum256([]byte("pulumi-libvirt-native note " + k.Name))
	return sum[:prefixBytes]
}

// UUID is that of the secret object which holds the note of a key.
func (k Kind[T]) UUID(key string) (id host.UUID) {
	sum := sha256.Sum256([]byte(key))
	copy(id[:], append(k.prefix(), sum[:]...))
	return id
}

// Get reads the note of a key. A daemon that keeps no secrets, or none for this user, has no notes.
func (k Kind[T]) Get(ctx context.Context, h *host.Host, key string) (value T, exists bool, _ error) {
	found, err := k.read(ctx, h.KnownSecret(k.UUID(key)))
	if found == nil {
		return value, false, err
	}
	return found.Value, true, nil
}

func (k Kind[T]) read(ctx context.Context, secret host.Secret) (*stored[T], error) {
	def, err := secret.Definition(ctx)
	if host.IsRefusal(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return k.decode(secret.ID(), def.Description)
}

// decode reads the description of a note's secret object. One that cannot be read is an error and not absence, since
// it may say that an object is someone else's.
func (k Kind[T]) decode(id, description string) (*stored[T], error) {
	var found stored[T]
	err := json.Unmarshal([]byte(description), &found)
	switch {
	case found.Version > version:
		return nil, fmt.Errorf("the note in secret %s was written by a newer release of the provider; upgrade this one", id)
	case err != nil:
		return nil, fmt.Errorf("the provider's %s note in secret %s is damaged (%w); remove it with `virsh secret-undefine %[2]s`",
			k.Name, id, err)
	default:
		return &found, nil
	}
}

// List reads all notes of the kind, by key.
func (k Kind[T]) List(ctx context.Context, h *host.Host) (map[string]T, error) {
	secrets, err := Secrets(ctx, h)
	if err != nil {
		return nil, err
	}
	return k.ReadAmong(ctx, secrets)
}

// Secrets lists the secret objects that may be notes. A daemon that keeps none for this user has none.
func Secrets(ctx context.Context, h *host.Host) ([]host.Secret, error) {
	secrets, err := h.Secrets(ctx)
	if host.IsRefusal(err) {
		return nil, nil
	}
	return secrets, err
}

// ReadAmong is List for secrets that are listed already, and leaves out the notes of the given keys. It overwrites secrets.
func (k Kind[T]) ReadAmong(ctx context.Context, secrets []host.Secret, except ...string) (map[string]T, error) {
	prefix, unwanted := k.prefix(), map[host.UUID]bool{}
	for _, key := range except {
		unwanted[k.UUID(key)] = true
	}
	secrets = slices.DeleteFunc(secrets, func(s host.Secret) bool { return !bytes.HasPrefix(s.UUID[:], prefix) || unwanted[s.UUID] })
	found, err := concurrent.Map(secrets, host.BurstWidth, func(s host.Secret) (*stored[T], error) { return k.read(ctx, s) })
	values := map[string]T{}
	for _, one := range found {
		if one != nil {
			values[one.Key] = one.Value
		}
	}
	return values, err
}

// Put writes the note of a key, in place of any earlier one. A daemon that refuses notes costs a warning, not the run.
func (k Kind[T]) Put(ctx context.Context, h *host.Host, key string, value T) error {
	err := k.MustPut(ctx, h, key, value)
	if host.IsRefusal(err) {
		WarnOfRefusal(ctx, h, err)
		return nil
	}
	return err
}

// MustPut is Put for a note without which the work is not safe, so that a refusal is an error.
func (k Kind[T]) MustPut(ctx context.Context, h *host.Host, key string, value T) error {
	text, err := json.Marshal(stored[T]{Purpose: k.Purpose, Version: version, Kind: k.Name, Key: key, Value: value})
	if err != nil {
		return fmt.Errorf("encode the %s note of %s: %w", k.Name, key, err)
	}
	_, err = h.DefineSecret(ctx, &libvirtxml.Secret{UUID: host.FormatUUID(k.UUID(key)), Description: string(text)})
	if host.IsRefusal(err) {
		return fmt.Errorf("write the %s note of %s: %w", k.Name, key, err)
	}
	return err
}

// Delete erases the note of a key, if there is one that this user may erase.
func (k Kind[T]) Delete(ctx context.Context, h *host.Host, key string) error {
	if err := h.KnownSecret(k.UUID(key)).Undefine(ctx); !host.IsRefusal(err) {
		return err
	}
	return nil
}

// Move takes the note of a key to another host, if there is one.
func (k Kind[T]) Move(ctx context.Context, from, to *host.Host, key string) error {
	value, exists, err := k.Get(ctx, from, key)
	if !exists {
		return err
	}
	if err := k.Put(ctx, to, key, value); err != nil {
		return err
	}
	return k.Delete(ctx, from, key)
}

type refusalWarning struct{ once sync.Once }

// WarnOfRefusal says, once in a run, what is lost on a host that keeps no notes.
func WarnOfRefusal(ctx context.Context, h *host.Host, refusal error) {
	host.Local[refusalWarning](h).once.Do(func() {
		infer.GetLogger(ctx).Warningf("libvirt keeps no notes for the provider (%v), so it cannot clean up after an interrupted "+
			"update, nor record a volume's owner and format; allow this user to define secret objects, or start virtsecretd", refusal)
	})
}
