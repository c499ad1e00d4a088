package resources

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
)

// work has a field for each kind of work that version 1 of the journal knows, of which a note sets one. It is read
// through the registry, so the test of that version fails if the registry drops or renames a kind.
type work struct {
	Domain       lifecycle.Work `json:"domain,omitempty"`
	Network      lifecycle.Work `json:"network,omitempty"`
	Filter       lifecycle.Work `json:"filter,omitempty"`
	Pool         lifecycle.Work `json:"pool,omitempty"`
	Volume       lifecycle.Work `json:"volume,omitempty"`
	Secret       lifecycle.Work `json:"secret,omitempty"`
	Snapshot     lifecycle.Work `json:"snapshot,omitempty"`
	Attachment   lifecycle.Work `json:"attachment,omitempty"`
	Entries      lifecycle.Work `json:"entries,omitempty"`
	BalancerPart lifecycle.Work `json:"balancerPart,omitempty"`
}

func (w *work) UnmarshalJSON(stored []byte) error {
	decoded := workKinds().Decode(stored)
	for f, value := range reflect.ValueOf(w).Elem().Fields() {
		if decoded != nil && f.Tag.Get("json") == decoded.Kind()+",omitempty" {
			value.Set(reflect.ValueOf(decoded))
			return nil
		}
	}
	return fmt.Errorf("the registry cannot read %s", stored)
}

// kind returns the field that is set.
func (w *work) kind() any {
	for _, value := range reflect.ValueOf(w).Elem().Fields() {
		if !value.IsNil() {
			return value.Interface()
		}
	}
	return nil
}

func TestEveryKindOfWorkHasASampleThatIsWrittenAsItWasRead(t *testing.T) {
	files, err := filepath.Glob("testdata/work-*.json")
	require.NoError(t, err)
	sampled := map[string]bool{}
	for _, file := range files {
		stored, err := os.ReadFile(file)
		require.NoError(t, err)
		var samples []json.RawMessage
		require.NoError(t, json.Unmarshal(stored, &samples))
		for _, sample := range samples {
			decoded := workKinds().Decode(sample)
			require.NotNil(t, decoded, "%s", sample)
			written, err := json.Marshal(lifecycle.StoredForm(decoded))
			require.NoError(t, err)
			assert.JSONEq(t, string(sample), string(written))
			sampled[decoded.Kind()] = true
		}
	}
	assert.Len(t, sampled, len(workKinds()), "each kind of work needs a key of its own, and a sample")
}
