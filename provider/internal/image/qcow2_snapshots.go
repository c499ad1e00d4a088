package image

import "encoding/binary"

// SnapshotTable returns where a qcow2 file lists its internal snapshots, and how many it has. Any other file has none.
func SnapshotTable(head []byte) (offset uint64, count uint32) {
	if !hasQCOW2Header(head) {
		return 0, 0
	}
	return binary.BigEndian.Uint64(head[qcowSnapshotTableOffset:]), binary.BigEndian.Uint32(head[qcowSnapshotsOffset:])
}

// SnapshotNames returns the names in a qcow2 file's table of snapshots, as far as table holds them.
func SnapshotNames(table []byte, count uint32) (names []string) {
	const idLengthAt, nameLengthAt, extraLengthAt, fixedBytes, alignment = 12, 14, 36, 40, 8
	for ; count > 0 && len(table) >= fixedBytes; count-- {
		start := fixedBytes + uint64(binary.BigEndian.Uint32(table[extraLengthAt:])) + uint64(binary.BigEndian.Uint16(table[idLengthAt:]))
		end := start + uint64(binary.BigEndian.Uint16(table[nameLengthAt:]))
		if end > uint64(len(table)) {
			break
		}
		names = append(names, string(table[start:end]))
		table = table[min((end+alignment-1)/alignment*alignment, uint64(len(table))):]
	}
	return names
}
