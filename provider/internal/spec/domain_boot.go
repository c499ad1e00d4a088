package spec

import (
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// BootDevice is a kind of device that a VM can boot from.
type BootDevice string

// The kinds of boot device. The first two are spelled as a disk's device is.
const (
	BootDisk               = BootDevice(DeviceDisk)
	BootCDROM              = BootDevice(DeviceCDROM)
	BootNetwork BootDevice = "network"
)

// Values lists the values that a BootDevice can have.
func (BootDevice) Values() []field.EnumValue {
	return []field.EnumValue{
		{Name: "Disk", Value: string(BootDisk), Description: "The first hard disk in `disks`."},
		{Name: "Cdrom", Value: string(BootCDROM), Description: "The first CD drive in `disks`."},
		{Name: "Network", Value: string(BootNetwork), Description: "By PXE, the entry of `interfaces` that has `boot`, or else the first."},
	}
}

// DefaultBootOrder returns the first disk's kind of device, then the other kind if there is one. An installation needs
// that fallback between a CD and a hard disk.
func (d DomainArgs) DefaultBootOrder() []BootDevice {
	var order []BootDevice
	for _, disk := range d.Disks {
		if !slices.Contains(order, BootDevice(disk.Device)) {
			order = append(order, BootDevice(disk.Device))
		}
	}
	return order
}

// EffectiveBootOrder is the boot order with its default applied.
func (d DomainArgs) EffectiveBootOrder() []BootDevice {
	if len(d.BootOrder) > 0 {
		return d.BootOrder
	}
	return d.DefaultBootOrder()
}

// HasDevice reports whether the inputs have a device of a kind.
func (d DomainArgs) HasDevice(kind BootDevice) bool {
	return (kind == BootNetwork && len(d.Interfaces) > 0) || slices.Contains(d.DefaultBootOrder(), kind)
}

// MarkedBootInterface returns the index of the interface that has boot set, or -1.
func (d DomainArgs) MarkedBootInterface() int {
	return slices.IndexFunc(d.Interfaces, func(n DomainInterface) bool { return n.Boot })
}

func (d DomainArgs) validateBootOrder(r field.Report) {
	for i, nic := range d.Interfaces {
		switch at := field.Index("interfaces", i) + ".boot"; {
		case !nic.Boot:
		case i != d.MarkedBootInterface():
			r.Failf(at, "is set on an earlier interface too, and only one can boot; remove one")
		case !slices.Contains(d.BootOrder, BootNetwork) && !r.Unknown("bootOrder"):
			r.Failf(at, "has no effect unless bootOrder lists \"network\"; add that, or remove boot")
		}
	}
	for i, kind := range d.BootOrder {
		switch at := field.Index("bootOrder", i); {
		case slices.Contains(d.BootOrder[:i], kind):
			r.Failf(at, "%q is listed twice; remove one", kind)
		case !d.HasDevice(kind) && !r.Unknown("disks", "interfaces"):
			r.Failf(at, "the VM has no %s device; add one to disks or interfaces, or remove this entry", kind)
		}
	}
}

// DomainSMBIOS is what the guest reads about its machine, with dmidecode or from /sys/class/dmi/id.
type DomainSMBIOS struct {
	// The system's manufacturer.
	Manufacturer string `pulumi:"manufacturer,optional"`
	// The system's product name.
	Product string `pulumi:"product,optional"`
	// The system's version.
	Version string `pulumi:"version,optional"`
	// The system's serial number. cloud-init takes a data source from it, as in `ds=nocloud;s=URL`.
	Serial string `pulumi:"serial,optional"`
	// The system's SKU.
	SKU string `pulumi:"sku,optional"`
	// The system's family.
	Family string `pulumi:"family,optional"`
	// The chassis's asset tag.
	AssetTag string `pulumi:"assetTag,optional"`
	// Free strings, such as systemd's `io.systemd.credential:NAME=VALUE`. QEMU's command line shows them on the host.
	OEMStrings []string `pulumi:"oemStrings,optional"`
}

// Validate refuses empty OEM strings, and line breaks in any string.
func (s DomainSMBIOS) Validate(r field.Report) {
	for i, text := range s.OEMStrings {
		if text == "" {
			r.Failf(field.Index("oemStrings", i), "is empty, which SMBIOS cannot hold; remove it")
		}
	}
	validateLines(r, s)
}

func (d DomainArgs) validatePlatform(r field.Report) {
	d.validateBootOrder(r)
	validateLines(r, DomainArgs{QEMUArgs: d.QEMUArgs})
	if d.Ignition != "" && !strings.HasPrefix(d.Ignition, "/") {
		r.Failf("ignition", "is not the ID of an IgnitionDisk; put the config in one, and give its id here")
	}
}
