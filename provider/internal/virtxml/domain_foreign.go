package virtxml

import (
	"errors"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/extraxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// This file carries other tools' changes from one of a domain's two definitions to the other.

// KeepLiveChanges gives a saved definition what another tool did to the running domain between before and after: the
// devices that it attached, and the files that it put in the place of disks. It returns the names of those devices.
//
// libvirt cannot make a define conditional, so one overwrites whatever was saved since the last read. The running
// domain is the only other place that shows such a change.
func KeepLiveChanges(saved, before, after *libvirtxml.Domain) (kept []string) {
	devices := saved.Devices
	for _, disk := range after.Devices.Disks {
		target := disk.Target.Dev
		switch was, has := DiskAt(before, target), DiskAt(saved, target); {
		case was == nil && has == nil:
			disk.Address = addressIfFree(saved, disk.Address)
			devices.Disks = append(devices.Disks, disk)
		case was != nil && has != nil && SourceKey(was.Source) != SourceKey(disk.Source) && SourceKey(was.Source) == SourceKey(has.Source):
			has.Source, has.BackingStore, ensure(&has.Driver).Type = disk.Source, disk.BackingStore, orZero(disk.Driver).Type
		default:
			continue
		}
		kept = append(kept, "disk "+target)
	}
	for _, nic := range after.Devices.Interfaces {
		if mac := orZero(nic.MAC).Address; InterfaceWith(before, mac) == nil && InterfaceWith(saved, mac) == nil {
			nic.Address = addressIfFree(saved, nic.Address)
			devices.Interfaces, kept = append(devices.Interfaces, nic), append(kept, "interface "+mac)
		}
	}
	for _, device := range after.Devices.Hostdevs {
		if lacksHostDevice(before, device) && lacksHostDevice(saved, device) {
			device.Address = addressIfFree(saved, device.Address)
			devices.Hostdevs, kept = append(devices.Hostdevs, device), append(kept, "host device "+hostDeviceOf(device).Source())
		}
	}
	return kept
}

// KeepSavedOnly prepares a running domain's definition to take the place of the saved one. It adds what other tools have
// given the saved one alone: their metadata and tuning, and the devices that neither the record nor the fragment lists. A
// version of the saved definition has those already.
func KeepSavedOnly(instance, saved *libvirtxml.Domain, extra spec.ExtraXML) error {
	record, recordErr := RecordOf(saved)
	origins, originsErr := originsOf(instance)
	fragment, fragmentErr := extraxml.Merge(&libvirtxml.Domain{Devices: &libvirtxml.DomainDeviceList{}}, extra)
	if err := errors.Join(recordErr, originsErr, extraError(fragmentErr)); err != nil {
		return err
	}
	devices := instance.Devices
	for _, disk := range saved.Devices.Disks {
		_, managed := record.Disk(&disk)
		target := disk.Target.Dev
		if !managed && target != orZero(record.Seed).Target && DiskAt(instance, target) == nil && DiskAt(fragment, target) == nil {
			disk.Address = addressIfFree(instance, disk.Address)
			devices.Disks = append(devices.Disks, disk)
		}
	}
	for _, nic := range saved.Devices.Interfaces {
		mac := orZero(nic.MAC).Address
		if _, managed := record.Interface(mac); !managed && InterfaceWith(instance, mac) == nil && InterfaceWith(fragment, mac) == nil {
			nic.Address = addressIfFree(instance, nic.Address)
			devices.Interfaces = append(devices.Interfaces, nic)
		}
	}
	for _, device := range saved.Devices.Hostdevs {
		managed := slices.Contains(record.Devices, hostDeviceKey(hostDeviceOf(device)))
		if !managed && lacksHostDevice(instance, device) && lacksHostDevice(fragment, device) {
			device.Address = addressIfFree(instance, device.Address)
			devices.Hostdevs = append(devices.Hostdevs, device)
		}
	}
	instance.Metadata = saved.Metadata
	keepSavedTuning(instance, saved, fragment)
	return writeOrigins(instance, origins)
}

// keepSavedTuning copies the title and the memory and I/O tuning from the saved definition, unless the fragment sets them.
// virsh's commands with --config write these, and none of them ever waits for a restart by the provider.
func keepSavedTuning(instance, saved, fragment *libvirtxml.Domain) {
	if fragment.Title == "" {
		instance.Title = saved.Title
	}
	if fragment.MemoryTune == nil {
		instance.MemoryTune = saved.MemoryTune
	}
	if fragment.BlockIOTune == nil {
		instance.BlockIOTune = saved.BlockIOTune
	}
	for _, disk := range saved.Devices.Disks {
		if same := DiskAt(instance, disk.Target.Dev); same != nil && DiskAt(fragment, disk.Target.Dev) == nil {
			same.IOTune = disk.IOTune
		}
	}
}

// lacksHostDevice reports whether def has no such host device. It is false for one that no input can describe, since that
// cannot be told from another.
func lacksHostDevice(def *libvirtxml.Domain, device libvirtxml.DomainHostdev) bool {
	source := hostDeviceOf(device).Source()
	same := func(other libvirtxml.DomainHostdev) bool { return hostDeviceOf(other).Source() == source }
	return source != "" && !slices.ContainsFunc(def.Devices.Hostdevs, same)
}

// addressIfFree returns the address, or nil if a device of def has that PCI slot, which leaves the choice to libvirt.
func addressIfFree(def *libvirtxml.Domain, address *libvirtxml.DomainAddress) *libvirtxml.DomainAddress {
	slotOf := func(a *libvirtxml.DomainAddressPCI) [3]uint {
		return [3]uint{orZero(a.Bus), orZero(a.Slot), orZero(a.Function)}
	}
	for _, other := range pciAddresses(def.Devices) {
		if orZero(address).PCI != nil && slotOf((*other).PCI) == slotOf(address.PCI) {
			return nil
		}
	}
	return address
}
