package virtxml

import (
	"maps"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func bootsAnotherDisk(old, next []spec.DomainDisk) bool {
	return len(next) > 0 && (len(old) == 0 || old[0].Target != next[0].Target)
}

// bootsAnotherInterface reports whether the boot input has come, gone or moved to another interface.
func bootsAnotherInterface(old, next []spec.DomainInterface) bool {
	marked := func(n spec.DomainInterface) bool { return n.Boot }
	was, _ := find(old, marked)
	now, _ := find(next, marked)
	return was.MAC != now.MAC
}

// readBootInterface marks the interface with the lowest boot order. It leaves the mark out where it goes without saying,
// and where the inputs have interfaces but do not use it.
func readBootInterface(def *libvirtxml.Domain, args *spec.DomainArgs, known spec.DomainArgs) {
	first, firstOrder := -1, uint(0)
	for i, nic := range args.Interfaces {
		args.Interfaces[i].Boot = false
		if order := orZero(InterfaceWith(def, string(nic.MAC)).Boot).Order; order != 0 && (first < 0 || order < firstOrder) {
			first, firstOrder = i, order
		}
	}
	if first < 0 && slices.Contains(args.BootOrder, spec.BootNetwork) {
		first = 0 // The order is in <os>, and names no device.
	}
	if (first >= 0 && known.MarkedBootInterface() >= 0) || (first > 0 && len(known.Interfaces) == 0) {
		args.Interfaces[first].Boot = true
	}
}

// lostBootDevice reports whether the definition no longer boots in the order of bootOrder, as when a boot device was
// removed.
func lostBootDevice(def *libvirtxml.Domain, args spec.DomainArgs) bool {
	return len(args.BootOrder) > 0 && !slices.Equal(bootOrderOf(def, args), args.BootOrder)
}

// writeBootOrder numbers the first device of each kind. Data disks are left out, so that a broken system never boots
// whatever they hold.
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
	for i, kind := range args.EffectiveBootOrder() {
		boot := &libvirtxml.DomainDeviceBoot{Order: uint(i + 1)}
		if disk, ok := find(args.Disks, func(d spec.DomainDisk) bool { return spec.BootDevice(d.Device) == kind }); ok {
			DiskAt(def, string(disk.Target)).Boot = boot
		} else if kind == spec.BootNetwork && len(args.Interfaces) > 0 {
			InterfaceWith(def, string(args.Interfaces[max(args.MarkedBootInterface(), 0)].MAC)).Boot = boot
		}
	}
}

var bootDevices = map[string]spec.BootDevice{"hd": spec.BootDisk, "cdrom": spec.BootCDROM, "network": spec.BootNetwork}

// bootOrderOf returns the kinds of device that a definition boots from, of those that args has. It reads both of
// libvirt's notations: <os><boot>, and an order on each device.
func bootOrderOf(def *libvirtxml.Domain, args spec.DomainArgs) []spec.BootDevice {
	numbered := map[uint]spec.BootDevice{}
	for i, device := range def.OS.BootDevices {
		numbered[uint(i+1)] = bootDevices[device.Dev]
	}
	for _, disk := range args.Disks {
		numbered[orZero(DiskAt(def, string(disk.Target)).Boot).Order] = spec.BootDevice(disk.Device)
	}
	for _, nic := range args.Interfaces {
		numbered[orZero(InterfaceWith(def, string(nic.MAC)).Boot).Order] = spec.BootNetwork
	}
	var order []spec.BootDevice
	for _, number := range slices.Sorted(maps.Keys(numbered)) {
		if kind := numbered[number]; number != 0 && args.HasDevice(kind) && !slices.Contains(order, kind) {
			order = append(order, kind)
		}
	}
	return order
}

// readBootOrder sets bootOrder, but leaves it omitted if the definition has the default order or a prefix of it. The
// disks and interfaces in args must have been read.
func readBootOrder(def *libvirtxml.Domain, args *spec.DomainArgs, known spec.DomainArgs) {
	// readDisks puts the disk that boots first. With a bootOrder, the inputs may list a disk of the other kind first.
	if len(known.BootOrder) > 0 && len(known.Disks) > 0 && len(args.Disks) > 0 && known.Disks[0].Device != args.Disks[0].Device {
		sortLike(args.Disks, known.Disks, func(d spec.DomainDisk) spec.Token { return d.Target })
	}
	actual, byDefault := bootOrderOf(def, *args), args.DefaultBootOrder()
	if len(known.BootOrder) > 0 || !slices.Equal(actual, byDefault[:min(len(actual), len(byDefault))]) {
		args.BootOrder = actual
	}
}

// bootDiskIndex returns the index of the disk with the lowest boot order. If none has one it returns 0, or with guess
// the first hard disk, which is -1 if there is none.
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
