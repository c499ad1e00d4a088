package lifecycle

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
)

// fileWork makes a file, which stands for any object. Its ID is the file's path.
type fileWork struct {
	Path string `json:"path"`
}

func (*fileWork) Kind() string        { return "file" }
func (w *fileWork) CreatedID() string { return w.Path }

func (w *fileWork) Undo(context.Context, *host.Host) error {
	if err := os.Remove(w.Path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func TestRegistryReadsOnlyTheKindsThatItKnows(t *testing.T) {
	registry := Registry{&fileWork{}}
	for stored, want := range map[string]Work{
		`{"file": {"path": "a"}}`:                      &fileWork{Path: "a"},
		`{"file": {"path": "b", "new": 1}, "hint": 2}`: &fileWork{Path: "b"},
		`{"backup": {"path": "a"}}`:                    nil,
		`{"file": null}`:                               nil,
		`{"file": {"path": 1}}`:                        nil,
		`[]`:                                           nil,
	} {
		assert.Equal(t, want, registry.Decode(json.RawMessage(stored)), stored)
	}
	assert.Equal(t, Registry{&fileWork{}}, registry, "decoding must not write to the registry's own values")
}
