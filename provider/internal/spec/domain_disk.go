package spec

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// DomainDisk is a disk or a CD drive of a domain.
type DomainDisk struct {
	// The ID of the Volume to attach. Set this or `path`; a CD drive may have neither.
	VolumeID string `pulumi:"volumeId,optional" effect:"live,restart"`
	// The path on the host of a file or block device to attach.
	Path HostPath `pulumi:"path,optional" effect:"live,restart"`
	// The image's format, such as `raw` or `qcow2`. Defaults to the volume's. For a file outside any pool it defaults
	// to `qcow2` if the name ends that way, else to `raw`.
	Format Token `pulumi:"format,optional" effect:"restart"`
	// The device's name in libvirt, such as `vdb`. The first free one is chosen when it is omitted.
	Target Token `pulumi:"target,optional" omitted:"keep" effect:"restart"`
	// `virtio`, `scsi`, `sata`, `ide` or `usb`. Defaults to the bus that `target` suggests, else to `virtio` for a
	// disk and to the machine's own for a CD drive.
	Bus Token `pulumi:"bus,optional" omitted:"keep" effect:"restart"`
	// Whether the guest sees a disk or a CD drive.
	Device DiskDevice `pulumi:"device,optional" default:"disk" effect:"restart"`
	// Whether the guest is kept from writing. A CD drive always is.
	ReadOnly bool `pulumi:"readOnly,optional" effect:"restart"`
	// A serial number by which the guest can find the disk, as in `/dev/disk/by-id/virtio-SERIAL`.
	Serial string `pulumi:"serial,optional" effect:"restart"`
	// The host's cache mode, such as `none` or `writeback`. Defaults to the hypervisor's.
	Cache Token `pulumi:"cache,optional" effect:"restart"`
}

// DiskDevice is how a guest sees a disk.
type DiskDevice string

// The disk devices.
const (
	DeviceDisk  DiskDevice = "disk"
	DeviceCDROM DiskDevice = "cdrom"
)

// Values implements field.Enum.
func (DiskDevice) Values() []field.EnumValue {
	return []field.EnumValue{
		{Name: "Disk", Value: string(DeviceDisk), Description: "A hard disk."},
		{Name: "Cdrom", Value: string(DeviceCDROM), Description: "A CD drive, whose medium can change while the VM runs."},
	}
}

// The disk buses.
const (
	BusVirtio Token = "virtio"
	BusSCSI   Token = "scsi"
	BusSATA   Token = "sata"
	BusIDE    Token = "ide"
	BusUSB    Token = "usb"
)

var targetPrefixes = map[Token]string{BusVirtio: "vd", BusSCSI: "sd", BusSATA: "sd", BusUSB: "sd", BusIDE: "hd"}

// TargetPrefix is how the targets on a bus begin.
func TargetPrefix(bus Token) string { return targetPrefixes[bus] }

// HotPluggable reports whether a running VM can gain and lose disks on a bus.
func HotPluggable(bus Token) bool { return bus == BusVirtio || bus == BusSCSI || bus == BusUSB }

// Source names what the disk holds. A file volume's ID is its path, so either spelling gives the same answer.
func (d DomainDisk) Source() string { return cmp.Or(d.VolumeID, string(d.Path)) }

// BusOn is the disk's bus, with the default for the machine type applied.
func (d DomainDisk) BusOn(machine Token) Token {
	switch target, family := string(d.Target), MachineFamily(machine); {
	case d.Bus != "":
		return d.Bus
	case strings.HasPrefix(target, "hd"), d.Device == DeviceCDROM && target == "" && family == "pc":
		return BusIDE
	case d.Device == DeviceCDROM && family == "q35":
		return BusSATA
	case d.Device == DeviceCDROM, strings.HasPrefix(target, "sd"):
		return BusSCSI
	default:
		return BusVirtio
	}
}

var (
	targetSyntax = regexp.MustCompile(`^(vd|sd|hd)[a-z]{1,2}$`)
	serialSyntax = regexp.MustCompile(`^[A-Za-z0-9_.+ -]*$`)
)

// Validate implements field.Validator.
func (d DomainDisk) Validate(r field.Report) {
	switch {
	case d.VolumeID != "" && d.Path != "" && !r.Unknown("volumeId", "path"):
		r.Failf("path", "cannot be combined with volumeId; remove one of them")
	case d.Source() == "" && d.Device == DeviceDisk:
		r.Failf("", "has no source; set volumeId or path, or set device to \"cdrom\" for an empty drive")
	}
	if !serialSyntax.MatchString(d.Serial) {
		r.Failf("serial", "%q has characters that libvirt refuses; use letters, digits, spaces and _.+-", d.Serial)
	}
	requireOneOf(r, "cache", d.Cache, "default", "none", "writethrough", "writeback", "directsync", "unsafe")
	if !r.Unknown("bus", "target", "device") {
		d.validatePlace(r)
	}
}

func (d DomainDisk) validatePlace(r field.Report) {
	switch bus := d.BusOn(""); {
	case TargetPrefix(bus) == "":
		requireOneOf(r, "bus", bus, BusVirtio, BusSCSI, BusSATA, BusIDE, BusUSB)
	case d.Device == DeviceCDROM && bus == BusVirtio:
		r.Failf("bus", "virtio has no CD drives; use \"scsi\" or \"sata\"")
	case d.Device == DeviceDisk && d.ReadOnly && (bus == BusSATA || bus == BusIDE):
		r.Failf("readOnly", "a %s disk cannot be read-only; use the virtio or scsi bus", bus)
	case d.Target != "" && !targetSyntax.MatchString(string(d.Target)):
		r.Failf("target", "%q is not a disk's name; write one such as \"vdb\" or \"sda\", or omit it", d.Target)
	}
}

func requireOneOf(r field.Report, path string, value Token, allowed ...Token) {
	names := make([]string, len(allowed))
	for i, token := range allowed {
		if value == "" || value == token {
			return
		}
		names[i] = string(token)
	}
	r.Failf(path, "%q is not allowed; use one of: %s", value, strings.Join(names, ", "))
}

func (d DomainArgs) validateDisks(r field.Report) {
	targets, sources := firstUses{}, firstUses{}
	for i, disk := range d.Disks {
		at := field.Index("disks", i)
		targets.refuseRepeat(r, at+".target", string(disk.Target))
		if disk.Device == DeviceDisk && !disk.ReadOnly {
			sources.refuseRepeat(r, at, disk.Source())
		}
	}
}

// firstUses maps values that must be unique to the path that used each first.
type firstUses map[string]string

func (uses firstUses) refuseRepeat(r field.Report, path, value string) {
	if value == "" || !field.Known(value) {
		return
	}
	if first, repeated := uses[value]; repeated {
		r.Failf(path, "%q is already used by %s; change or remove one of them", value, first)
		return
	}
	uses[value] = path
}
