package spec

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// GuestSupport is one architecture that a host can run.
type GuestSupport struct {
	// A value for a Domain's `arch`.
	Arch string `pulumi:"arch"`
	// The values for its `type`.
	Types []string `pulumi:"types"`
	// The values for its `machine`.
	Machines []string `pulumi:"machines"`
}

// NodeDeviceQuery picks devices. Each property that is set must match.
type NodeDeviceQuery struct {
	// The kind of device, as libvirt names it: `pci`, `usb_device`, `net`, `storage`, `mdev` and others.
	Capability NodeCapability `pulumi:"capability,optional"`
	// One of the provider's `hosts`. Defaults to the host of its `uri`.
	HostName string `pulumi:"host,optional"`
	// libvirt's name of one device, such as `pci_0000_01_00_0`.
	Name string `pulumi:"name,optional"`
	// The vendor's ID, such as `0x10de`.
	VendorID DeviceID `pulumi:"vendorId,optional"`
	// The product's ID, such as `0x2204`.
	ProductID DeviceID `pulumi:"productId,optional"`
	// The kernel driver that the device is bound to, such as `vfio-pci`.
	Driver string `pulumi:"driver,optional"`
}

// Matches reports whether a device has the query's name, driver and IDs. The capability is left to libvirt, which also
// knows those nested in others.
func (q NodeDeviceQuery) Matches(device NodeDevice) bool {
	matches := func(want, have string) bool { return want == "" || want == have }
	return matches(q.Name, device.Name) && matches(q.Driver, device.Driver) &&
		matches(string(q.VendorID), device.VendorID) && matches(string(q.ProductID), device.ProductID)
}

// NodeDevice is a device of a host. Each kind has only some of the details.
type NodeDevice struct {
	// libvirt's name for it.
	Name string `pulumi:"name"`
	// Its kind, such as `pci`.
	Capability string `pulumi:"capability"`
	// The name of the device that it is attached to.
	Parent string `pulumi:"parent,optional"`
	// Its path in sysfs.
	Path string `pulumi:"path,optional"`
	// The kernel driver that it is bound to.
	Driver string `pulumi:"driver,optional"`
	// The vendor's name.
	Vendor string `pulumi:"vendor,optional"`
	// The vendor's ID, such as `0x10de`.
	VendorID string `pulumi:"vendorId,optional"`
	// The product's name.
	Product string `pulumi:"product,optional"`
	// The product's ID.
	ProductID string `pulumi:"productId,optional"`
	// Where it is: `0000:01:00.0` for PCI, `BUS:DEVICE` for USB, the MAC of a network interface, the UUID of a mediated
	// device, or the block device of a disk.
	Address string `pulumi:"address,optional"`
	// The name of a network interface.
	Interface string `pulumi:"interface,optional"`
	// The serial number of a disk.
	Serial string `pulumi:"serial,optional"`
	// The size of a disk.
	SizeBytes uint64 `pulumi:"sizeBytes,optional"`
	// Its IOMMU group, if the host has an IOMMU.
	IOMMUGroup *int `pulumi:"iommuGroup,optional"`
	// The PCI addresses of all devices in that group, which can only be passed to a guest together.
	IOMMUGroupMembers []string `pulumi:"iommuGroupMembers,optional"`
}

// NodeCapability is a kind of host device.
type NodeCapability string

var nodeCapabilities = []string{
	"ap_card", "ap_matrix", "ap_queue", "ccw", "css", "drm", "fc_host", "mdev", "mdev_types", "net", "pci", "scsi", "scsi_generic",
	"scsi_host", "scsi_target", "storage", "system", "usb", "usb_device", "vdpa", "vpd", "vports",
}

// Normalize checks the capability against libvirt's list, because libvirt answers a misspelt one with no devices and no
// error.
func (c NodeCapability) Normalize() (string, error) {
	name := strings.ToLower(strings.TrimSpace(string(c)))
	if !slices.Contains(nodeCapabilities, name) {
		return "", fmt.Errorf("%q is not a kind of device; use one of: %s", c, strings.Join(nodeCapabilities, ", "))
	}
	return name, nil
}

// DeviceID is the hexadecimal ID of a PCI or USB vendor or product.
type DeviceID string

// Normalize checks the ID, and spells it as libvirt does.
func (d DeviceID) Normalize() (string, error) {
	id, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(string(d))), "0x"), 16, 16)
	if err != nil {
		return "", fmt.Errorf("%q is not a vendor or product ID; write four hex digits, such as \"0x10de\"", d)
	}
	return fmt.Sprintf("0x%04x", id), nil
}
