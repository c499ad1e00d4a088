package image

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// LargestQCOW2Cluster is as much of a file as SetBackingFile can need.
const LargestQCOW2Cluster = 1 << qcowMaxClusterBits

// SetBackingFile changes the path of the base in the first bytes of a qcow2 overlay, as `qemu-img rebase -u` does. The path is
// the last thing in the first cluster, so a longer one overwrites nothing.
func SetBackingFile(head []byte, file string) error {
	const longestPath = 1023
	if !hasQCOW2Header(head) {
		return errors.New("the overlay is not a qcow2 file")
	}
	start, oldLength := binary.BigEndian.Uint64(head[qcowBackingOffset:]), uint64(binary.BigEndian.Uint32(head[qcowBackingLengthOffset:]))
	end := min(uint64(len(head)), 1<<min(binary.BigEndian.Uint32(head[qcowClusterBitsOffset:]), qcowMaxClusterBits))
	if start < QCOW2HeaderBytes || start > end || oldLength > end-start {
		return errors.New("the overlay's header names no base")
	}
	if len(file) > longestPath || uint64(len(file)) > end-start {
		return fmt.Errorf("the path %s is too long for the overlay's header; put its base in a pool with a shorter one", file)
	}
	clear(head[start : start+oldLength])
	copy(head[start:], file)
	binary.BigEndian.PutUint32(head[qcowBackingLengthOffset:], uint32(len(file)))
	return nil
}
