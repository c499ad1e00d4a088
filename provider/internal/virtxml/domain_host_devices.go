package virtxml

import (
	"cmp"
	"fmt"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

const defaultMdevModel spec.Token = "vfio-pci"

func hostDeviceKey(device spec.DomainHostDevice) string { return "hostdev " + device.Source() }

func declaredHostDevices(args spec.DomainArgs) (keys []string) {
	for _, device := range args.HostDevices {
		keys = append(keys, hostDeviceKey(device))
	}
	return keys
}

func removeHostDevices(devices *libvirtxml.DomainDeviceList, drop func(key string) bool) {
	devices.Hostdevs = without(devices.Hostdevs, func(h libvirtxml.DomainHostdev) bool {
		if device := hostDeviceOf(h); device.Source() != "" {
			return drop(hostDeviceKey(device))
		}
		return drop("")
	})
}

// hostDeviceOf converts a host device to its inputs. The result has no Source if the inputs cannot describe the device.
func hostDeviceOf(h libvirtxml.DomainHostdev) spec.DomainHostDevice {
	device := spec.DomainHostDevice{Managed: true}
	if a := orZero(orZero(h.SubsysPCI).Source).Address; a != nil {
		device.PCI = spec.PCIAddressOf(orZero(a.Domain), orZero(a.Bus), orZero(a.Slot), orZero(a.Function))
		device.Managed = h.Managed == "yes"
	}
	usb := orZero(orZero(h.SubsysUSB).Source)
	if usb.Vendor != nil {
		device.USB = spec.USBID(strings.ReplaceAll(usb.Vendor.ID+":"+orZero(usb.Product).ID, "0x", ""))
	}
	if usb.Address != nil {
		device.USBAddress = spec.USBAddress(fmt.Sprintf("%d:%d", orZero(usb.Address.Bus), orZero(usb.Address.Device)))
	}
	if a := orZero(orZero(h.SubsysMDev).Source).Address; a != nil {
		device.Mdev, device.MdevModel = spec.MdevID(a.UUID), unlessDefault(spec.Token(h.SubsysMDev.Model), defaultMdevModel)
	}
	return device
}

func writeHostDevices(def *libvirtxml.Domain, args spec.DomainArgs) {
	for _, device := range args.HostDevices {
		h := findOrAppend(&def.Devices.Hostdevs, func(h libvirtxml.DomainHostdev) bool { return hostDeviceOf(h).Source() == device.Source() })
		switch {
		case device.PCI != "":
			domain, bus, slot, function := device.PCI.Parts()
			ensure(&ensure(&h.SubsysPCI).Source).Address = &libvirtxml.DomainAddressPCI{Domain: &domain, Bus: &bus, Slot: &slot, Function: &function}
			h.Managed = yesOrNo[device.Managed]
		case device.Mdev != "":
			if model := string(cmp.Or(device.MdevModel, defaultMdevModel)); orZero(h.SubsysMDev).Model != model {
				*h = libvirtxml.DomainHostdev{SubsysMDev: &libvirtxml.DomainHostdevSubsysMDev{Model: model}}
			}
			ensure(&h.SubsysMDev.Source).Address = &libvirtxml.DomainAddressMDev{UUID: string(device.Mdev)}
		default:
			writeUSBSource(ensure(&ensure(&h.SubsysUSB).Source), device)
		}
	}
}

func writeUSBSource(source *libvirtxml.DomainHostdevSubsysUSBSource, device spec.DomainHostDevice) {
	if vendor, product, ok := strings.Cut(string(device.USB), ":"); ok {
		ensure(&source.Vendor).ID, ensure(&source.Product).ID = "0x"+vendor, "0x"+product
	}
	if device.USBAddress != "" {
		bus, number := device.USBAddress.Parts()
		source.Address = &libvirtxml.DomainAddressUSB{Bus: &bus, Device: &number}
	}
}

func readHostDevices(def *libvirtxml.Domain, args *spec.DomainArgs) {
	var found []spec.DomainHostDevice
	for _, h := range def.Devices.Hostdevs {
		found = append(found, hostDeviceOf(h))
	}
	args.HostDevices = inKnownOrder(args.HostDevices, found,
		func(a, b spec.DomainHostDevice) bool { return a.Source() == b.Source() },
		func(known spec.DomainHostDevice, device *spec.DomainHostDevice) {
			if known.MdevModel != "" {
				device.MdevModel = cmp.Or(device.MdevModel, defaultMdevModel)
			}
		})
}
