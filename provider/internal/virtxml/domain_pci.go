package virtxml

import (
	"reflect"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// sparePorts is the number of free PCI Express ports that a domain gets. It can hot-plug only into ports that it booted
// with, and libvirt leaves it just one.
const sparePorts = 12

// addSparePorts adds ports until sparePorts are free, but no more than most.
func addSparePorts(def *libvirtxml.Domain, most int) {
	if family := spec.MachineFamily(spec.Token(def.OS.Type.Machine)); family != "q35" && family != "virt" {
		return
	}
	devices := def.Devices
	var ports int
	var lastIndex uint
	for _, controller := range devices.Controllers {
		if controller.Type == "pci" {
			lastIndex = max(lastIndex, orZero(controller.Index))
		}
		if controller.Model == "pcie-root-port" {
			ports++
		}
	}
	// The USB and serial controllers, the balloon and the RNG take a port each.
	const standardDevices = 4
	for range min(most, standardDevices+len(devices.Disks)+len(devices.Interfaces)+sparePorts-ports) {
		lastIndex++
		devices.Controllers = append(devices.Controllers,
			libvirtxml.DomainController{Type: "pci", Model: "pcie-root-port", Index: new(lastIndex)})
	}
}

// forgetBusLayout removes the bus controllers and PCI addresses, so that libvirt assigns new ones. One machine type's
// buses mean nothing on another.
func forgetBusLayout(devices *libvirtxml.DomainDeviceList) {
	devices.Controllers = slices.DeleteFunc(devices.Controllers, func(c libvirtxml.DomainController) bool {
		return c.Type == "pci" || c.Type == "ide" || c.Type == "sata" || c.Type == "usb"
	})
	for _, kind := range deviceKinds {
		if kind.onMachineChange != nil {
			kind.onMachineChange(devices)
		}
	}
	for _, address := range pciAddresses(devices) {
		*address = nil
	}
}

// pciAddresses returns the address of each device that is on a PCI bus, for editing.
func pciAddresses(devices *libvirtxml.DomainDeviceList) []**libvirtxml.DomainAddress {
	var all []reflect.Value
	for _, list := range reflect.ValueOf(devices).Elem().Fields() {
		if list.Kind() != reflect.Slice {
			all = append(all, reflect.Indirect(list))
			continue
		}
		for _, device := range list.Seq2() {
			all = append(all, device)
		}
	}
	var addresses []**libvirtxml.DomainAddress
	for _, device := range all {
		if device.Kind() != reflect.Struct || !device.FieldByName("Address").IsValid() {
			continue
		}
		if address, ok := device.FieldByName("Address").Addr().Interface().(**libvirtxml.DomainAddress); ok && orZero(*address).PCI != nil {
			addresses = append(addresses, address)
		}
	}
	return addresses
}
