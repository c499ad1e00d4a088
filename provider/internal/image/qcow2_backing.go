package image

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

// LargestQCOW2Cluster is as much of a file as SetBackingFile can need.
const LargestQCOW2Cluster = 2 << 20

// SetBackingFile changes the path of the base in the first bytes of a qcow2 overlay, as `qemu-img rebase -u` does. The path is
// the last thing in the first cluster, so a longer one overwrites nothing.
func SetBackingFile(head []byte, file string) error {
	const pathAt, lengthAt, clusterBitsAt, headerBytes, longestPath, mostClusterBits = 8, 16, 20, 72, 1023, 21
	if len(head) < headerBytes || !bytes.HasPrefix(head, []byte("QFI\xfb")) {
		return errors.New("the overlay is not a qcow2 file")
	}
	start, oldLength := binary.BigEndian.Uint64(head[pathAt:]), uint64(binary.BigEndian.Uint32(head[lengthAt:]))
	end := min(uint64(len(head)), 1<<min(binary.BigEndian.Uint32(head[clusterBitsAt:]), mostClusterBits))
	if start < headerBytes || start > end || oldLength > end-start {
		return errors.New("the overlay's header names no base")
	}
	if len(file) > longestPath || uint64(len(file)) > end-start {
		return fmt.Errorf("the path %s is too long for the overlay's header; put its base in a pool with a shorter one", file)
	}
	clear(head[start : start+oldLength])
	copy(head[start:], file)
	binary.BigEndian.PutUint32(head[lengthAt:], uint32(len(file)))
	return nil
}
