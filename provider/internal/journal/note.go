package journal

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
)

const (
	purpose     = "pulumi-libvirt-native is creating this; if it was interrupted, the next update cleans up"
	noteVersion = 1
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
}

// read does not count a note that it cannot understand, so a later release's is left to that release.
func (j *Journal) read(ctx context.Context, id libvirt.UUID) (note Note, exists bool, _ error) {
	def, err := j.host.SecretDefinition(ctx, id)
	if host.IsRefusal(err) {
		return note, false, nil
	}
	if err != nil {
		return note, false, err
	}
	exists = json.Unmarshal([]byte(def.Description), &note) == nil && note.Version == noteVersion
	return note, exists, nil
}

func (j *Journal) write(ctx context.Context, id libvirt.UUID, note Note) error {
	note.Beat = time.Now()
	text, err := json.Marshal(note)
	if err != nil {
		return fmt.Errorf("encode a journal entry: %w", err)
	}
	return j.host.DefineSecret(ctx, &libvirtxml.Secret{UUID: host.FormatUUID(id), Description: string(text)})
}

// erase tries twice, since a connection that has just dropped is dialed afresh.
func (j *Journal) erase(ctx context.Context, id libvirt.UUID) error {
	err := j.host.UndefineSecret(ctx, id)
	if host.IsConnection(err) {
		err = j.host.UndefineSecret(ctx, id)
	}
	if err == nil {
		_ = os.Remove(j.lockFile(id)) // It may be on another machine, and an empty file does no harm.
	}
	return err
}

func (j *Journal) lockFile(id libvirt.UUID) string {
	return filepath.Join(j.lockDir, host.FormatUUID(id))
}
