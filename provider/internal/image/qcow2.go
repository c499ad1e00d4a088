package image

import (
	"encoding/binary"
	"slices"
)

// QCOW2HeaderBytes is the length of the header that every qcow2 version has, and as much of a file as SnapshotTable needs.
const QCOW2HeaderBytes = 72

// The offsets of the fields in a qcow2 header. The last two are only in version 3.
const (
	qcowVersionOffset       = 4
	qcowBackingOffset       = 8
	qcowBackingLengthOffset = 16
	qcowClusterBitsOffset   = 20
	qcowSizeOffset          = 24
	qcowL1SizeOffset        = 36
	qcowL1TableOffset       = 40
	qcowSnapshotsOffset     = 60
	qcowSnapshotTableOffset = 64
	qcowFeaturesOffset      = 72
	qcowHeaderLengthOffset  = 100
)

const (
	qcowMagic = "QFI\xfb"
	// qcowHeaderSize is the least length of a version 3 header.
	qcowHeaderSize = 104

	qcowMinClusterBits = 9
	qcowMaxClusterBits = 21

	// Bits of the incompatible features.
	qcowExternalData = 1 << 2
	qcowExtendedL2   = 1 << 4

	// Types of header extension.
	qcowDataFileExtension = 0x44415441
	qcowBitmapsExtension  = 0x23852875
)

func hasQCOW2Header(head []byte) bool {
	return len(head) >= QCOW2HeaderBytes && hasMagic(head, 0, qcowMagic)
}

// IsEmptyQCOW2 reports whether a file is a qcow2 image that has no snapshot, and whose L1 table leads to no data.
func IsEmptyQCOW2(file []byte) bool {
	const entryBytes = 8
	if !hasQCOW2Header(file) || binary.BigEndian.Uint32(file[qcowSnapshotsOffset:]) != 0 {
		return false
	}
	start, length := binary.BigEndian.Uint64(file[qcowL1TableOffset:]), uint64(binary.BigEndian.Uint32(file[qcowL1SizeOffset:]))*entryBytes
	if start > uint64(len(file)) || length > uint64(len(file))-start {
		return false
	}
	return !slices.ContainsFunc(file[start:start+length], func(b byte) bool { return b != 0 })
}
