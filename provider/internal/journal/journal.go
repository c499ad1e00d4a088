// Package journal notes on the hypervisor what is about to be created, so that a later run, on any machine, can prove
// that a leftover is its own. An entry is a libvirt secret object without a value: that is the one kind of object which
// holds text, lasts, and affects nothing. Its UUID begins with hashes of the stack and of the resource's URN.
package journal

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"strings"
	"time"

	"github.com/digitalocean/go-libvirt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
)

const hashBytes = 5

// Journal is the entries on one host, as one process sees them.
type Journal struct {
	host *host.Host
	// lockDir holds a file for each entry that was written from this machine, locked while its writer is at work.
	lockDir string

	// earlier is what other processes had written when this one first looked. The host's lock guards it.
	earlier []*Found
	listed  bool
}

// New does not connect.
func New(h *host.Host, lockDir string) *Journal { return &Journal{host: h, lockDir: lockDir} }

// stackOf cuts urn:pulumi:STACK::PROJECT out of a URN.
func stackOf(urn string) string {
	parts := strings.SplitN(urn, "::", 3)
	return strings.Join(parts[:min(2, len(parts))], "::")
}

func prefixOf(urn string) []byte {
	stack, resource := sha256.Sum256([]byte(stackOf(urn))), sha256.Sum256([]byte(urn))
	return append(stack[:hashBytes], resource[:hashBytes]...)
}

// Begin prepares an entry for a resource, and writes nothing yet.
func (j *Journal) Begin(urn string) *Entry {
	var id libvirt.UUID
	_, _ = rand.Read(id[:]) // It never fails.
	copy(id[:], prefixOf(urn))
	return &Entry{journal: j, id: id, note: Note{Purpose: purpose, Version: noteVersion, URN: urn, Started: time.Now()}}
}

// InStack returns the entries that others have written for the stack of this URN. It asks the daemon once. A daemon
// that keeps no secrets, or none for this user, has no entries.
func (j *Journal) InStack(ctx context.Context, urn string) ([]*Found, error) {
	unlock, err := j.host.Lock(ctx, "the journal")
	if err != nil {
		return nil, err
	}
	defer unlock()
	if !j.listed {
		if j.earlier, err = j.list(ctx, prefixOf(urn)[:hashBytes]); err != nil {
			return nil, err
		}
		j.listed = true
	}
	return j.earlier, nil
}

func (j *Journal) list(ctx context.Context, prefix []byte) ([]*Found, error) {
	secrets, err := j.host.Secrets(ctx)
	if err != nil && !host.IsRefusal(err) {
		return nil, err
	}
	var entries []*Found
	for _, secret := range secrets {
		if !bytes.HasPrefix(secret.UUID[:], prefix) {
			continue
		}
		note, exists, err := j.read(ctx, secret.UUID)
		if err != nil {
			return nil, err
		}
		if exists {
			entries = append(entries, &Found{Note: note, journal: j, id: secret.UUID, seenAt: time.Now()})
		}
	}
	return entries, nil
}
