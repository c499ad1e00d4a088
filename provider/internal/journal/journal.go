// Package journal notes on the hypervisor what is about to be created, so that a later run, on any machine, can prove
// that a leftover is its own. An entry is a libvirt secret object without a value: that is the one kind of object which
// holds text, lasts, and affects nothing. Its UUID begins with hashes of the stack and of the resource's URN.
package journal

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"sync"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
)

const hashBytes = 5

// Journal is the entries on one host, as one process sees them.
type Journal struct {
	host *host.Host
	// lockDir holds a file for each entry that was written from this machine, locked while its writer is at work.
	lockDir string

	// earlier is what other processes had written when this one first looked.
	earlier concurrent.Once[[]*Found]
	run     infer.Run

	mu sync.Mutex
	// finished lists this run's finished entries, which are erased when it ends.
	finished []host.UUID
}

// New returns a host's journal. It does not connect.
func New(h *host.Host, lockDir string) *Journal { return &Journal{host: h, lockDir: lockDir} }

// stackOf cuts urn:pulumi:STACK::PROJECT out of a URN.
func stackOf(urn string) string {
	parts := strings.SplitN(urn, "::", 3)
	return strings.Join(parts[:min(2, len(parts))], "::")
}

// prefixOf is how the UUIDs of a resource's entries begin, so that a list of secrets shows them without a read of each.
func prefixOf(urn string) []byte {
	stack, resource := sha256.Sum256([]byte(stackOf(urn))), sha256.Sum256([]byte(urn))
	return append(stack[:hashBytes], resource[:hashBytes]...)
}

// Begin prepares an entry for a resource, and writes nothing yet.
func (j *Journal) Begin(urn string) *Entry {
	var id host.UUID
	_, _ = rand.Read(id[:]) // It never fails.
	copy(id[:], prefixOf(urn))
	note := Note{Purpose: purpose, Version: noteVersion, URN: urn, Started: time.Now(), Provider: j.provider()}
	return &Entry{journal: j, id: id, note: note}
}

// BeginRun tells the journal whose entries it writes. Call it before any other method.
func (j *Journal) BeginRun(run infer.Run) { j.run = run }

func (j *Journal) provider() string { return j.keyedHash(nil) }

func (j *Journal) keyedHash(data []byte) string {
	const shownBytes = 12
	mac := hmac.New(sha256.New, []byte(j.run.ProviderID))
	mac.Write(data)
	return hex.EncodeToString(mac.Sum(nil)[:shownBytes])
}

// IsOwn reports whether a note was written for this very provider resource, and so for this stack.
func (j *Journal) IsOwn(note Note) bool {
	return j.run.ProviderID != "" && note.Provider == j.provider()
}

// Repeats reports whether a request with these canonical inputs asks for what the note's creation made.
func (j *Journal) Repeats(note Note, inputs []byte) bool {
	return j.IsOwn(note) && note.Request == j.keyedHash(inputs)
}

// EndRun erases the entries of this run's finished creations, which the engine has recorded by now. One that cannot be
// erased does no harm, and goes when its resource is next read, updated or deleted.
func (j *Journal) EndRun(ctx context.Context) {
	j.mu.Lock()
	defer j.mu.Unlock()
	_, err := concurrent.Map(j.finished, host.BurstWidth, func(id host.UUID) (struct{}, error) { return struct{}{}, j.erase(ctx, id) })
	if err == nil {
		j.finished = nil
	}
}

// InStack returns the entries that others have written for the stack of this URN. It asks the daemon once. A daemon
// that keeps no secrets, or none for this user, has no entries.
func (j *Journal) InStack(ctx context.Context, urn string) ([]*Found, error) {
	return j.earlier.Get(ctx, "the journal", func(ctx context.Context) ([]*Found, error) {
		return j.list(ctx, prefixOf(urn)[:hashBytes])
	})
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
			entries = append(entries, &Found{Note: note, journal: j, seenAt: time.Now()})
		}
	}
	return entries, nil
}
