package spec

import (
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// DomainFilesystem is a folder of the host that the guest can mount.
type DomainFilesystem struct {
	// The folder's path on the libvirt host. It must exist when the VM starts.
	Source HostPath `pulumi:"source"`
	// The tag that the guest mounts it by, as in `mount -t virtiofs TAG /mnt`.
	Target string `pulumi:"target"`
	// How the folder is shared.
	Driver FilesystemDriver `pulumi:"driver,optional" default:"virtiofs"`
	// Whether the guest may only read. Older releases of libvirt refuse it for virtiofs.
	ReadOnly bool `pulumi:"readOnly,optional"`
	// How 9p stores the guest's owners and modes: `mapped` (in extended attributes; the default), `passthrough` or
	// `squash`. virtiofs has only `passthrough`.
	AccessMode Token `pulumi:"accessMode,optional"`
}

// DefaultAccessMode is what an omitted access mode stands for.
func (f DomainFilesystem) DefaultAccessMode() Token {
	if f.Driver == NineP {
		return "mapped"
	}
	return "passthrough"
}

// Validate checks the tag's length and the access mode against the driver.
func (f DomainFilesystem) Validate(r field.Report) {
	validateLine(r, "target", f.Target)
	longest := 36
	if f.Driver == NineP {
		longest = 31
	}
	if f.Target == "" || len(f.Target) > longest {
		r.Failf("target", "has %d bytes; it is a tag and not a path in the guest, so give a word of 1 to %d", len(f.Target), longest)
	}
	switch mode := f.AccessMode; {
	case mode == "" || mode == "passthrough":
	case mode != "mapped" && mode != "squash":
		r.Failf("accessMode", "%q is not an access mode; use \"mapped\", \"passthrough\" or \"squash\"", mode)
	case f.Driver == VirtioFS:
		r.Failf("accessMode", "virtiofs has only \"passthrough\"; remove it, or set driver to \"9p\"")
	}
}

// FilesystemDriver is the protocol of a shared folder.
type FilesystemDriver string

// The protocols.
const (
	VirtioFS FilesystemDriver = "virtiofs"
	NineP    FilesystemDriver = "9p"
)

// Values lists the values that a FilesystemDriver can have.
func (FilesystemDriver) Values() []field.EnumValue {
	return []field.EnumValue{
		{Name: "Virtiofs", Value: string(VirtioFS), Description: "Needs virtiofsd on the host. The VM gets the shared memory that it takes."},
		{Name: "NineP", Value: string(NineP), Description: "Served by QEMU itself, with the rights of QEMU's user."},
	}
}

// DomainHostDevice is a device of the host that the guest takes over. Set `pci`, or `mdev`, or one or both of `usb`
// and `usbAddress`.
type DomainHostDevice struct {
	// The address of a PCI device, such as `0000:03:00.0`.
	PCI PCIAddress `pulumi:"pci,optional"`
	// Whether libvirt takes a PCI device from its host driver when the VM starts, and gives it back when it stops.
	Managed bool `pulumi:"managed,optional" default:"true"`
	// The vendor and product of a USB device, such as `046d:c52b`.
	USB USBID `pulumi:"usb,optional"`
	// The bus and device number of a USB device, such as `1:4`. They change when it is plugged in again.
	USBAddress USBAddress `pulumi:"usbAddress,optional"`
	// The UUID of a mediated device, such as a virtual GPU.
	Mdev MdevID `pulumi:"mdev,optional"`
	// The API of a mediated device: `vfio-pci` (the default), `vfio-ccw` or `vfio-ap`.
	MdevModel Token `pulumi:"mdevModel,optional"`
}

// Source identifies the device on its host.
func (h DomainHostDevice) Source() string {
	return strings.TrimSpace(string(h.PCI) + string(h.Mdev) + string(h.USB) + " " + string(h.USBAddress))
}

// Validate checks that one device is named, and that the other settings apply to its kind.
func (h DomainHostDevice) Validate(r field.Report) {
	kinds := countSet(h.PCI != "", h.USB != "" || h.USBAddress != "", h.Mdev != "")
	if kinds != 1 && !r.Unknown("pci", "usb", "usbAddress", "mdev") {
		r.Failf("", "must name one device; set pci, or mdev, or one or both of usb and usbAddress")
	}
	if !h.Managed && h.PCI == "" {
		r.Failf("managed", "is only used with pci; remove it")
	}
	if h.MdevModel != "" && h.Mdev == "" {
		r.Failf("mdevModel", "is only used with mdev; remove it")
	}
}

func (d DomainArgs) validateSharing(r field.Report) {
	targets, sources := map[string]bool{}, map[string]bool{}
	for i, folder := range d.Filesystems {
		if targets[folder.Target] {
			r.Failf(field.Index("filesystems", i)+".target", "%q is the tag of an earlier entry too; give each its own", folder.Target)
		}
		targets[folder.Target] = true
	}
	for i, device := range d.HostDevices {
		if path := field.Index("hostDevices", i); sources[device.Source()] && !r.Unknown(path) {
			r.Failf(path, "names the same device as an earlier entry; remove one, or tell two USB devices apart by usbAddress")
		}
		sources[device.Source()] = true
	}
}
