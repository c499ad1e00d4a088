package virtxml

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func folderOf(f libvirtxml.DomainFilesystem) (_ spec.DomainFilesystem, modelled bool) {
	folder := spec.DomainFilesystem{
		Source: spec.HostPath(orZero(orZero(f.Source).Mount).Dir), Target: orZero(f.Target).Dir,
		Driver: spec.NineP, ReadOnly: f.ReadOnly != nil,
	}
	if isVirtioFS(f) {
		folder.Driver = spec.VirtioFS
	}
	folder.AccessMode = unlessDefault(spec.Token(cmp.Or(f.AccessMode, "passthrough")), folder.DefaultAccessMode())
	return folder, folder.Source != ""
}

func isVirtioFS(f libvirtxml.DomainFilesystem) bool {
	return orZero(f.Driver).Type == string(spec.VirtioFS)
}

func writeFilesystems(def *libvirtxml.Domain, args spec.DomainArgs) {
	for _, folder := range args.Filesystems {
		f := entryFor(&def.Devices.Filesystems, func(f libvirtxml.DomainFilesystem) bool { return orZero(f.Target).Dir == folder.Target })
		if virtiofs := folder.Driver == spec.VirtioFS; virtiofs != isVirtioFS(*f) {
			// Each driver refuses the other's settings.
			*f = libvirtxml.DomainFilesystem{Address: f.Address, Alias: f.Alias}
			if virtiofs {
				f.Driver = &libvirtxml.DomainFilesystemDriver{Type: string(spec.VirtioFS)}
			}
		}
		f.Source = &libvirtxml.DomainFilesystemSource{Mount: &libvirtxml.DomainFilesystemSourceMount{Dir: string(folder.Source)}}
		f.Target = &libvirtxml.DomainFilesystemTarget{Dir: folder.Target}
		f.AccessMode, f.ReadOnly = string(cmp.Or(folder.AccessMode, folder.DefaultAccessMode())), nil
		if folder.ReadOnly {
			f.ReadOnly = &libvirtxml.DomainFilesystemReadOnly{}
		}
	}
}

func readFilesystems(def *libvirtxml.Domain, args *spec.DomainArgs) {
	var found []spec.DomainFilesystem
	for _, f := range def.Devices.Filesystems {
		folder, _ := folderOf(f)
		found = append(found, folder)
	}
	args.Filesystems = inKnownOrder(args.Filesystems, found,
		func(a, b spec.DomainFilesystem) bool { return a.Target == b.Target },
		func(known spec.DomainFilesystem, folder *spec.DomainFilesystem) {
			if known.AccessMode != "" {
				folder.AccessMode = cmp.Or(folder.AccessMode, folder.DefaultAccessMode())
			}
		})
}

// shareMemory lets virtiofsd, which is another process, reach the guest's memory. It takes back only what it gave,
// and only once no device needs it.
func (e *DomainEdit) shareMemory(args spec.DomainArgs) {
	devices, backing := e.Def.Devices, orZero(e.Def.MemoryBacking)
	wanted := slices.ContainsFunc(args.Filesystems, func(f spec.DomainFilesystem) bool { return f.Driver == spec.VirtioFS })
	needed := slices.ContainsFunc(devices.Filesystems, isVirtioFS) ||
		slices.ContainsFunc(devices.Interfaces, func(n libvirtxml.DomainInterface) bool { return orZero(n.Source).VHostUser != nil }) ||
		slices.ContainsFunc(devices.Disks, func(d libvirtxml.DomainDisk) bool { return orZero(d.Source).VHostUser != nil })
	switch {
	case wanted && orZero(backing.MemoryAccess).Mode != "shared":
		backing.MemoryAccess = &libvirtxml.DomainMemoryAccess{Mode: "shared"}
		// Without a source, libvirt backs shared memory with a file on the host's disk.
		backing.MemorySource = cmp.Or(backing.MemorySource, &libvirtxml.DomainMemorySource{Type: "memfd"})
		e.Record.SharedMemory = true
	case !needed && e.Record.SharedMemory:
		backing.MemoryAccess, e.Record.SharedMemory = nil, false
		if orZero(backing.MemorySource).Type == "memfd" {
			backing.MemorySource = nil
		}
	default:
		return
	}
	e.Def.MemoryBacking = &backing
}

const defaultMdevModel spec.Token = "vfio-pci"

// hostDeviceOf has no source for a kind of device that the inputs do not describe.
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
		h := entryFor(&def.Devices.Hostdevs, func(h libvirtxml.DomainHostdev) bool { return hostDeviceOf(h).Source() == device.Source() })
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
