package virtxml

import (
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func readLimits(disk *libvirtxml.DomainDisk, known *spec.DomainDiskLimits) *spec.DomainDiskLimits {
	tune := orZero(disk.IOTune)
	limits := spec.DomainDiskLimits{
		BytesPerSecond:     sizeOrAbsent(tune.TotalBytesSec),
		ReadBytesPerSecond: sizeOrAbsent(tune.ReadBytesSec), WriteBytesPerSecond: sizeOrAbsent(tune.WriteBytesSec),
		IOPS: int(tune.TotalIopsSec), ReadIOPS: int(tune.ReadIopsSec), WriteIOPS: int(tune.WriteIopsSec),
	}
	switch {
	case change.Same(limits, orZero(known)):
		return known
	case limits == spec.DomainDiskLimits{}:
		return nil
	default:
		return &limits
	}
}

// writeLimits sets a disk's I/O limits if they differ. That also drops its bursts and groups, which no input describes
// but which build on the old limits.
func writeLimits(disk *libvirtxml.DomainDisk, args *spec.DomainDiskLimits) {
	if change.Same(orZero(readLimits(disk, nil)), orZero(args)) {
		return
	}
	limits := orZero(args)
	disk.IOTune = nil
	if limits != (spec.DomainDiskLimits{}) {
		disk.IOTune = &libvirtxml.DomainDiskIOTune{
			TotalBytesSec: limits.BytesPerSecond.Bytes(),
			ReadBytesSec:  limits.ReadBytesPerSecond.Bytes(), WriteBytesSec: limits.WriteBytesPerSecond.Bytes(),
			TotalIopsSec: uint64(limits.IOPS), ReadIopsSec: uint64(limits.ReadIOPS), WriteIopsSec: uint64(limits.WriteIOPS),
		}
	}
}
