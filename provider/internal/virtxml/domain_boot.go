package virtxml

import (
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func bootsAnotherDisk(old, next []spec.DomainDisk) bool {
	return len(next) > 0 && (len(old) == 0 || old[0].Target != next[0].Target)
}

// writeBootOrder boots the first disk, and falls back between a CD and a hard disk as an installation needs. Data
// disks are left out, so that a broken system never boots whatever they hold.
func writeBootOrder(def *libvirtxml.Domain, args spec.DomainArgs) {
	def.OS.BootDevices = nil
	for i := range def.Devices.Disks {
		def.Devices.Disks[i].Boot = nil
	}
	for i := range def.Devices.Interfaces {
		def.Devices.Interfaces[i].Boot = nil
	}
	for i := range def.Devices.Hostdevs {
		def.Devices.Hostdevs[i].Boot = nil
	}
	first := args.Disks[0]
	DiskAt(def, string(first.Target)).Boot = &libvirtxml.DomainDeviceBoot{Order: 1}
	if other, ok := find(args.Disks, func(d spec.DomainDisk) bool { return d.Device != first.Device }); ok {
		DiskAt(def, string(other.Target)).Boot = &libvirtxml.DomainDeviceBoot{Order: 2}
	}
}

// bootDiskIndex finds the disk that boots. A definition that names only kinds of device leaves that open, so the
// answer is then a guess, which is made only when nothing else is known.
func bootDiskIndex(def *libvirtxml.Domain, disks []spec.DomainDisk, guess bool) int {
	first, firstOrder := 0, uint(0)
	for i, disk := range disks {
		order := orZero(DiskAt(def, string(disk.Target)).Boot).Order
		if order != 0 && (firstOrder == 0 || order < firstOrder) {
			first, firstOrder = i, order
		}
	}
	if firstOrder != 0 || !guess {
		return first
	}
	return slices.IndexFunc(disks, func(d spec.DomainDisk) bool { return d.Device == spec.DeviceDisk })
}
