package resources

import (
	"encoding/json"
	"os"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A journal note that an earlier release left must still say what to undo.
func TestWorkOfVersion1IsStillRead(t *testing.T) {
	stored, err := os.ReadFile("testdata/work-v1.json")
	require.NoError(t, err)
	var read []work
	require.NoError(t, json.Unmarshal(stored, &read))
	written, err := json.Marshal(read)
	require.NoError(t, err)
	assert.JSONEq(t, string(stored), string(written), "reading lost something")

	kinds := map[reflect.Type]bool{}
	for _, one := range read {
		kinds[reflect.TypeOf(one.kind())] = true
	}
	assert.Len(t, kinds, reflect.TypeFor[work]().NumField(), "each kind of work needs a sample")
}
