package journal

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNoteOfVersion1IsStillRead(t *testing.T) {
	stored, err := os.ReadFile("testdata/note-v1.json")
	require.NoError(t, err)
	var note Note
	require.NoError(t, json.Unmarshal(stored, &note))
	assert.Equal(t, noteVersion, note.Version, "read skips every other version")
	assert.Equal(t, "urn:pulumi:dev::site::libvirt-native:index:Network::net", note.URN)
	assert.Equal(t, time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), note.Started)
	assert.Equal(t, 3*time.Second, note.Beat.Sub(note.Started))
	assert.JSONEq(t, `{"network": {"uuid": "11111111-2222-4333-8444-555555555555"}}`, string(note.Work))
}
