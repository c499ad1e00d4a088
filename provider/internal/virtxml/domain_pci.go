package virtxml

import (
	"reflect"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// A PCI Express machine can hot-plug only into ports that it booted with, and libvirt leaves it just one.
const sparePorts = 12

func addSparePorts(def *libvirtxml.Domain) {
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
	for ; ports < standardDevices+len(devices.Disks)+len(devices.Interfaces)+sparePorts; ports++ {
		lastIndex++
		devices.Controllers = append(devices.Controllers,
			libvirtxml.DomainController{Type: "pci", Model: "pcie-root-port", Index: new(lastIndex)})
	}
}

// forgetBusLayout lets libvirt lay the devices out afresh, since one machine type's buses mean nothing on another.
func forgetBusLayout(devices *libvirtxml.DomainDeviceList) {
	devices.Controllers = slices.DeleteFunc(devices.Controllers, func(c libvirtxml.DomainController) bool {
		return c.Type == "pci" || c.Type == "ide" || c.Type == "sata" || c.Type == "usb"
	})
	// libvirt 9.1 and later list the watchdog that is built into q35, and refuse it on any other machine.
	devices.Watchdogs = slices.DeleteFunc(devices.Watchdogs, func(w libvirtxml.DomainWatchdog) bool { return w.Model == builtInWatchdog })
	for _, list := range reflect.ValueOf(devices).Elem().Fields() {
		if list.Kind() == reflect.Slice {
			for _, device := range list.Seq2() {
				forgetPCIAddress(device)
			}
		} else {
			forgetPCIAddress(reflect.Indirect(list))
		}
	}
}

func forgetPCIAddress(device reflect.Value) {
	if device.Kind() != reflect.Struct || !device.FieldByName("Address").IsValid() {
		return
	}
	address := device.FieldByName("Address")
	if placed, ok := address.Interface().(*libvirtxml.DomainAddress); ok && orZero(placed).PCI != nil {
		address.SetZero()
	}
}
