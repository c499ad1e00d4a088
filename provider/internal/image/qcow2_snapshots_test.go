package image

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheNamesOfInternalSnapshotsAreRead(t *testing.T) {
	for _, compat := range []string{"0.10", "1.1"} {
		script := `make compat=` + compat + ` 1M; for s in a "a longer name" 7; do qemu-img snapshot -c "$s" disk; done`
		file, err := os.ReadFile(madeByQEMU(t, script))
		require.NoError(t, err)
		offset, count := SnapshotTable(file)
		assert.Equal(t, []string{"a", "a longer name", "7"}, SnapshotNames(file[offset:], count))
		assert.Equal(t, []string{"a"}, SnapshotNames(file[offset:offset+120], count), "a table that is cut short")
	}
	_, count := SnapshotTable([]byte("raw"))
	assert.Zero(t, count)
}
