package spec

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// DomainDisk is a disk or a CD drive of a domain.
type DomainDisk struct {
	// The ID of the Volume to attach. Set one of this, `path`, `url` and `rbd`; a CD drive may have none.
	VolumeID string `pulumi:"volumeId,optional" effect:"live,restart"`
	// The path on the host of a file or block device to attach.
	Path HostPath `pulumi:"path,optional" effect:"live,restart"`
	// The HTTP or HTTPS address of an image, which the host reads piece by piece while the VM runs. The disk is read-only.
	URL DiskURL `pulumi:"url,optional" effect:"live,restart"`
	// An image in a Ceph cluster. For one in an `rbd` Pool, `volumeId` is enough.
	RBD *DomainDiskRBD `pulumi:"rbd,optional" effect:"live,restart"`
	// The image's format, such as `raw` or `qcow2`. Defaults to the volume's. For a URL or a file outside any pool it
	// defaults to `qcow2` if the name ends that way, else to `raw`.
	Format Token `pulumi:"format,optional" effect:"restart"`
	// The device's name in libvirt, such as `vdb`. The first free one is chosen when it is omitted. It is only a hint to
	// the guest, which names disks in the order that it finds them: hot-plugging several, or a virtio seed, shifts the
	// names. Set `serial`, and find the disk at `/dev/disk/by-id/virtio-SERIAL`.
	Target Token `pulumi:"target,optional" omitted:"keep" effect:"restart"`
	// `virtio`, `scsi`, `sata`, `ide` or `usb`. Defaults to the bus that `target` suggests, else to `virtio` for a
	// disk and to the machine's own for a CD drive.
	Bus Token `pulumi:"bus,optional" omitted:"keep" effect:"restart"`
	// Whether the guest sees a disk or a CD drive.
	Device DiskDevice `pulumi:"device,optional" default:"disk" effect:"restart"`
	// Whether the guest is kept from writing. A CD drive always is.
	ReadOnly bool `pulumi:"readOnly,optional" effect:"restart"`
	// A serial number for the disk. In the guest, find a virtio disk by it at `/dev/disk/by-id/virtio-SERIAL`, because a
	// name such as `/dev/vdb` need not match `target`.
	Serial string `pulumi:"serial,optional" effect:"restart"`
	// The host's cache mode, such as `none` or `writeback`. Defaults to the hypervisor's.
	Cache Token `pulumi:"cache,optional" effect:"restart"`
	// A World Wide Name of 16 hex digits, as in `/dev/disk/by-id/wwn-0x5000c50015ea71ad`. It needs the `scsi` or `ide` bus.
	WWN WWN `pulumi:"wwn,optional" effect:"restart"`
	// Whether the blocks that the guest trims are given back to the host's storage.
	Discard bool `pulumi:"discard,optional" effect:"restart"`
	// Limits on the disk's throughput.
	Limits *DomainDiskLimits `pulumi:"limits,optional" omitted:"defaults" effect:"live"`
}

// WWN is a disk's World Wide Name.
type WWN string

var wwnSyntax = regexp.MustCompile(`^[0-9a-f]{16}$`)

// Key returns the digits in lower case, without 0x.
func (w WWN) Key() string { return strings.TrimPrefix(strings.ToLower(string(w)), "0x") }

// Normalize checks that there are 16 hex digits, and returns them as Key does.
func (w WWN) Normalize() (string, error) {
	if !wwnSyntax.MatchString(w.Key()) {
		return "", fmt.Errorf("%q is not a WWN; write 16 hex digits as a string, such as \"5000c50015ea71ad\"", w)
	}
	return w.Key(), nil
}

// DiskDevice is how a guest sees a disk.
type DiskDevice string

// The disk devices.
const (
	DeviceDisk  DiskDevice = "disk"
	DeviceCDROM DiskDevice = "cdrom"
)

// Values lists the values that a DiskDevice can have.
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
func (d DomainDisk) Source() string {
	return cmp.Or(d.VolumeID, string(d.Path), d.URL.Key(), d.RBD.source())
}

// AlwaysReadOnly reports whether the guest cannot write, whatever readOnly says.
func (d DomainDisk) AlwaysReadOnly() bool { return d.Device == DeviceCDROM || d.URL != "" }

// Writable reports whether the guest can write to the disk.
func (d DomainDisk) Writable() bool { return !d.ReadOnly && !d.AlwaysReadOnly() }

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

// Validate checks that the disk has one source, and that its bus allows its other settings.
func (d DomainDisk) Validate(r field.Report) {
	d.validateSource(r)
	if !serialSyntax.MatchString(d.Serial) {
		r.Failf("serial", "%q has characters that libvirt refuses; use letters, digits, spaces and _.+-", d.Serial)
	}
	requireOneOf(r, "cache", d.Cache, "default", "none", "writethrough", "writeback", "directsync", "unsafe")
	if !r.Unknown("bus", "target", "device") {
		d.validateBusAndTarget(r)
	}
}

func (d DomainDisk) validateSource(r field.Report) {
	names := []string{"volumeId", "path", "url", "rbd"}
	first := ""
	for i, set := range []bool{d.VolumeID != "", d.Path != "", d.URL != "", d.RBD != nil} {
		if set && first != "" && !r.Unknown(first, names[i]) {
			r.Failf(names[i], "cannot be combined with %s; remove one of them", first)
		} else if set {
			first = names[i]
		}
	}
	if first == "" && d.Device == DeviceDisk && !r.Unknown(names...) {
		r.Failf("", "has no source; set volumeId, path, url or rbd, or set device to \"cdrom\" for an empty drive")
	}
}

func (d DomainDisk) validateBusAndTarget(r field.Report) {
	switch bus := d.BusOn(""); {
	case TargetPrefix(bus) == "":
		requireOneOf(r, "bus", bus, BusVirtio, BusSCSI, BusSATA, BusIDE, BusUSB)
	case d.Device == DeviceCDROM && bus == BusVirtio:
		r.Failf("bus", "virtio has no CD drives; use \"scsi\" or \"sata\"")
	case d.Device == DeviceDisk && d.ReadOnly && (bus == BusSATA || bus == BusIDE):
		r.Failf("readOnly", "a %s disk cannot be read-only; use the virtio or scsi bus", bus)
	case d.Device == DeviceDisk && d.URL != "" && (bus == BusSATA || bus == BusIDE):
		r.Failf("url", "is read-only, which a %s disk cannot be; use the virtio or scsi bus, or set device to \"cdrom\"", bus)
	case d.WWN != "" && bus != BusSCSI && bus != BusIDE:
		r.Failf("wwn", "libvirt gives a %s disk no WWN; set bus to \"scsi\", or use serial", bus)
	case d.Target != "" && !targetSyntax.MatchString(string(d.Target)):
		r.Failf("target", "%q is not a disk's name; write one such as \"vdb\" or \"sda\", or omit it", d.Target)
	}
}

// SeedBus is the bus of the cloud-init seed.
func (d DomainArgs) SeedBus() Token { return cmp.Or(d.CloudInitBus, BusVirtio) }

func (d DomainArgs) validateDisks(r field.Report) {
	requireOneOf(r, "cloudInitBus", d.CloudInitBus, BusVirtio, BusSCSI, BusSATA, BusIDE)
	if d.CloudInit == "" && d.SeedBus() != BusVirtio {
		r.Failf("cloudInitBus", "is only used with cloudInit; set cloudInit too, or remove it")
	}
	targets, sources := firstUses{}, firstUses{}
	for i, disk := range d.Disks {
		at := field.Index("disks", i)
		targets.refuseRepeat(r, at+".target", string(disk.Target))
		if disk.Device == DeviceDisk && !disk.ReadOnly && disk.URL == "" {
			sources.refuseRepeat(r, at, disk.Source())
		}
	}
}
