package journal

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
)

const (
	purpose         = "pulumi-libvirt-native is creating this; if it was interrupted, the next update cleans up"
	finishedPurpose = "pulumi-libvirt-native has created this; if the update was killed, the next one goes on with it"
	noteVersion     = 1
	// finishedVersion is that of a note whose work is finished. A release that knows only version 1 would take it for
	// unfinished, and remove an object that may be in a state.
	finishedVersion = 2
)

// Note is the description of an entry's secret object, as JSON.
type Note struct {
	Purpose string `json:"purpose"`
	Version int    `json:"version"`
	URN     string `json:"urn"`
	// Started and Beat are the first and the latest time, by the writer's clock, at which it was at work.
	Started time.Time       `json:"started"`
	Beat    time.Time       `json:"beat"`
	Work    json.RawMessage `json:"work"`
	// Provider is a hash of the provider resource's ID. A note without one is from a release that never marked work as
	// finished, so it does not show whether the engine has recorded the object.
	Provider string `json:"provider,omitempty"`
	// Request is a hash of the creation's inputs, keyed by that ID so that it gives no secret away.
	Request string `json:"request,omitempty"`

	// id is that of the entry which the note was read from.
	id host.UUID
}

// Finished reports whether the object is whole, and so may be in a stack's state.
func (n Note) Finished() bool { return n.Version == finishedVersion }

func (n Note) asFinished() Note {
	n.Version, n.Purpose = finishedVersion, finishedPurpose
	return n
}

// Unrecorded reports whether the note proves that no state has the object: Create never answers before its note is
// marked as finished.
func (n Note) Unrecorded() bool { return !n.Finished() && n.Provider != "" }

// read returns an entry's note. One that it cannot understand counts as absent, so a later release's is left to that
// release.
func (j *Journal) read(ctx context.Context, id host.UUID) (note Note, exists bool, _ error) {
	def, err := j.host.KnownSecret(id).Definition(ctx)
	if host.IsRefusal(err) {
		return note, false, nil
	}
	if err != nil {
		return note, false, err
	}
	exists = json.Unmarshal([]byte(def.Description), &note) == nil && (note.Version == noteVersion || note.Finished())
	note.id = id
	return note, exists, nil
}

func (j *Journal) write(ctx context.Context, id host.UUID, note Note) error {
	note.Beat = time.Now()
	text, err := json.Marshal(note)
	if err != nil {
		return fmt.Errorf("encode a journal entry: %w", err)
	}
	_, err = j.host.DefineSecret(ctx, &libvirtxml.Secret{UUID: host.FormatUUID(id), Description: string(text)})
	return err
}

// retryIfDisconnected makes a call, and repeats it once after a connection error. The second try dials afresh.
func retryIfDisconnected(call func() error) error {
	if err := call(); !host.IsConnection(err) {
		return err
	}
	return call()
}

// erase removes an entry and its lock file.
func (j *Journal) erase(ctx context.Context, id host.UUID) error {
	err := retryIfDisconnected(func() error { return j.host.KnownSecret(id).Undefine(ctx) })
	if err == nil {
		_ = os.Remove(j.lockFile(id)) // It may be on another machine, and an empty file does no harm.
	}
	return err
}

func (j *Journal) lockFile(id host.UUID) string {
	return filepath.Join(j.lockDir, host.FormatUUID(id))
}
