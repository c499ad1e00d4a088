package virtxml

import (
	"encoding/xml"
	"errors"
	"fmt"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// GuestSupport lists what a host can run.
func GuestSupport(caps *libvirtxml.Caps) []spec.GuestSupport {
	var guests []spec.GuestSupport
	for _, guest := range caps.Guests {
		support := spec.GuestSupport{Arch: guest.Arch.Name}
		for _, domain := range guest.Arch.Domains {
			support.Types = append(support.Types, domain.Type)
		}
		for _, machine := range guest.Arch.Machines {
			support.Machines = append(support.Machines, machine.Name)
		}
		slices.Sort(support.Machines)
		guests = append(guests, support)
	}
	return guests
}

// NodeDevice reads the details that identify a host's device.
func NodeDevice(doc string) (spec.NodeDevice, error) {
	var def libvirtxml.NodeDevice
	// libvirtxml keeps the kind only as the choice among its fields, and knows only some kinds.
	var kind struct {
		Capability struct {
			Type string `xml:"type,attr"`
		} `xml:"capability"`
	}
	if err := errors.Join(def.Unmarshal(doc), xml.Unmarshal([]byte(doc), &kind)); err != nil {
		return spec.NodeDevice{}, fmt.Errorf("parse the XML of a host's device: %w", err)
	}
	device := spec.NodeDevice{
		Name: def.Name, Capability: kind.Capability.Type, Parent: def.Parent, Path: def.Path, Driver: orZero(def.Driver).Name,
	}
	switch c := def.Capability; {
	case c.PCI != nil:
		device.Address = pciAddressOf(c.PCI.Domain, c.PCI.Bus, c.PCI.Slot, c.PCI.Function)
		setVendorAndProduct(&device, c.PCI.Vendor, c.PCI.Product)
		setIOMMUGroup(&device, c.PCI.IOMMUGroup)
	case c.USBDevice != nil:
		device.Address = fmt.Sprintf("%d:%d", c.USBDevice.Bus, c.USBDevice.Device)
		setVendorAndProduct(&device, c.USBDevice.Vendor, c.USBDevice.Product)
	case c.Net != nil:
		device.Address, device.Interface = c.Net.Address, c.Net.Interface
	case c.Storage != nil:
		device.Address, device.Vendor, device.Product = c.Storage.Block, c.Storage.Vendor, c.Storage.Model
		device.Serial, device.SizeBytes = c.Storage.Serial, uint64(orZero(c.Storage.Size))
	case c.MDev != nil:
		device.Address, device.Product = c.MDev.UUID, orZero(c.MDev.Type).ID
		setIOMMUGroup(&device, c.MDev.IOMMUGroup)
	}
	return device, nil
}

func pciAddressOf(domain, bus, slot, function *uint) string {
	return string(spec.PCIAddressOf(orZero(domain), orZero(bus), orZero(slot), orZero(function)))
}

func setVendorAndProduct(device *spec.NodeDevice, vendor, product libvirtxml.NodeDeviceIDName) {
	device.Vendor, device.VendorID, device.Product, device.ProductID = vendor.Name, vendor.ID, product.Name, product.ID
}

func setIOMMUGroup(device *spec.NodeDevice, group *libvirtxml.NodeDeviceIOMMUGroup) {
	if group == nil {
		return
	}
	device.IOMMUGroup = &group.Number
	for _, member := range group.Address {
		device.IOMMUGroupMembers = append(device.IOMMUGroupMembers, pciAddressOf(member.Domain, member.Bus, member.Slot, member.Function))
	}
}
