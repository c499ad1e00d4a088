package image

import (
	"encoding/binary"
	"math"
)

const (
	// qcowTableShare bounds the L2 tables and refcounts, as a share of the data. The smallest clusters need half of it.
	qcowTableShare = 1.0 / 16
	// qcowBitmapShare is one bit for 512 bytes, the finest bitmap that QEMU makes, doubled for its table and its old copy.
	qcowBitmapShare = 2.0 / (8 * 512)
	// qcowTableClusters is room for the tables of one snapshot or bitmap, each of which takes whole clusters.
	qcowTableClusters = 4
	// qcowFixedBytes is room for the header, a LUKS header, and padding to a whole extent of a logical volume.
	qcowFixedBytes = 8 << 20
)

// qcow2LengthLimit returns the length beyond which a qcow2 file holds more than its header accounts for. QEMU ignores
// such a tail, so without a limit a small image could fill a pool. head must have passed Identify.
//
// The disk and each internal snapshot may fill the whole disk. One more such share is allowed for freed clusters, since a
// file does not shrink when a snapshot is deleted.
func qcow2LengthLimit(head []byte) uint64 {
	cluster := float64(uint64(1) << min(max(binary.BigEndian.Uint32(head[qcowClusterBitsOffset:]), qcowMinClusterBits), qcowMaxClusterBits))
	shares := float64(binary.BigEndian.Uint32(head[qcowSnapshotsOffset:])) + 2
	bitmaps := 0.0
	if extension, _ := qcow2Extension(head, qcowBitmapsExtension); len(extension) >= 4 {
		bitmaps = float64(binary.BigEndian.Uint32(extension))
	}
	data := qcow2MappedBytes(head, cluster) * (shares + bitmaps*qcowBitmapShare)
	length := data*(1+qcowTableShare) + (shares+bitmaps)*qcowTableClusters*cluster + qcowFixedBytes
	return uint64(min(length, 1<<62))
}

// qcow2MappedBytes returns the size of the disk, or what the L1 table can map if that table is larger than the disk needs.
// It is larger once a snapshot has saved a VM's memory past the end of the disk, or the disk has been shrunk.
func qcow2MappedBytes(head []byte, cluster float64) float64 {
	l2EntryBytes := 8.0
	if binary.BigEndian.Uint32(head[qcowVersionOffset:]) == 3 && binary.BigEndian.Uint64(head[qcowFeaturesOffset:])&qcowExtendedL2 != 0 {
		l2EntryBytes = 16
	}
	perL1Entry := cluster / l2EntryBytes * cluster
	size := float64(binary.BigEndian.Uint64(head[qcowSizeOffset:]))
	if entries := float64(binary.BigEndian.Uint32(head[qcowL1SizeOffset:])); entries > math.Ceil(size/perL1Entry) {
		return entries * perL1Entry
	}
	return size
}
