package harness

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// NumberedWrites has the small guest append numbered blocks to a file on each of some disks in turn, without a pause. The
// file systems are mounted with sync, so each block is on its disk before the next is written.
type NumberedWrites struct {
	Stack *Stack
	// Guest is the Domain's name in the stack, and Serials are those of blank disks.
	Guest   string
	Serials []string
}

// Start formats the disks, and begins to write.
func (w NumberedWrites) Start(t *testing.T) {
	t.Helper()
	var setUp, writes strings.Builder
	for _, serial := range w.Serials {
		fmt.Fprintf(&setUp, "mkfs.ext4 -q /dev/%s; mkdir /%s; mount -o sync /dev/%[1]s /%[2]s; ", w.Stack.GuestDisk(t, w.Guest, serial), serial)
		fmt.Fprintf(&writes, `printf "%%-511d\n" $n >>/%s/blocks; `, serial)
	}
	w.shell(t, fmt.Sprintf(`set -e; %s (n=0; while [ ! -e /stop ]; do n=$((n+1)); %s done; echo $n >/written) >/errors 2>&1 &`,
		&setUp, &writes))
	w.AwaitMore(t)
}

// AwaitMore waits until the guest has written another block, which shows that it is not frozen.
func (w NumberedWrites) AwaitMore(t *testing.T) {
	t.Helper()
	w.shell(t, fmt.Sprintf(`size() { stat -c %%s /%s/blocks; }; was=$(size); while [ "$(size)" = "$was" ]; do sleep 0.05; done`, w.Serials[0]))
}

// StopAndRequireAll ends the writing, and checks that each disk has every block.
func (w NumberedWrites) StopAndRequireAll(t *testing.T) {
	t.Helper()
	written, err := strconv.Atoi(w.shell(t, "touch /stop; until [ -s /written ]; do sleep 0.05; done; cat /errors /written"))
	require.NoError(t, err)
	for _, serial := range w.Serials {
		w.shell(t, "umount /"+serial+"; echo 3 >/proc/sys/vm/drop_caches")
		require.Equal(t, written, w.Count(t, serial), "the blocks on %s", serial)
	}
}

// Count mounts a disk, checks that its blocks are numbered from 1 without a gap, and returns how many there are.
func (w NumberedWrites) Count(t *testing.T, serial string) int {
	t.Helper()
	said := w.shell(t, fmt.Sprintf(`mkdir -p /%s; mount /dev/%s /%[1]s
		awk '$1 != NR {print "block " NR " is " $1} END {print NR}' /%[1]s/blocks`, serial, w.Stack.GuestDisk(t, w.Guest, serial)))
	count, err := strconv.Atoi(said)
	require.NoError(t, err)
	return count
}

func (w NumberedWrites) shell(t *testing.T, command string) string {
	t.Helper()
	return w.Stack.Lab.Shell(t, w.Stack.ID(w.Guest), command)
}
