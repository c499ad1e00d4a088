package virtxml

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// DiskImage is a disk's source and format.
type DiskImage struct {
	Source *libvirtxml.DomainDiskSource
	Format string
	// Chain lists the files under an overlay, from the top down, where the definition must name them.
	Chain []VolumeFile
}

// VolumeImage describes a volume by its path. libvirt could look the volume up by name, but AppArmor's helper does not
// follow such a reference, and would deny QEMU its own disk.
func VolumeImage(volume *libvirtxml.StorageVolume) DiskImage {
	target := orZero(volume.Target)
	image := PathImage(target.Path)
	if volume.Type == "block" {
		image.Source = blockSource(target.Path)
	}
	image.Format = DriverType(spec.VolumeFormat(orZero(target.Format).Type))
	return image
}

// PathImage describes a file or device that is in no pool. libvirt knows nothing of it, so its kind and format are
// guessed from the path.
func PathImage(hostPath string) DiskImage {
	image := DiskImage{Source: &libvirtxml.DomainDiskSource{File: &libvirtxml.DomainDiskSourceFile{File: hostPath}}, Format: "raw"}
	if strings.HasPrefix(hostPath, "/dev/") && !strings.HasPrefix(hostPath, "/dev/shm/") {
		image.Source = blockSource(hostPath)
	}
	if strings.HasSuffix(hostPath, ".qcow2") {
		image.Format = "qcow2"
	}
	return image
}

func blockSource(device string) *libvirtxml.DomainDiskSource {
	return &libvirtxml.DomainDiskSource{Block: &libvirtxml.DomainDiskSourceBlock{Dev: device}}
}

// SourceKey is a source's path or URL, POOL/NAME for a reference to a volume, or rbd:POOL/IMAGE. It is empty for
// anything else.
func SourceKey(source *libvirtxml.DomainDiskSource) string {
	switch source := orZero(source); {
	case orZero(source.File).File != "":
		return path.Clean(source.File.File)
	case orZero(source.Block).Dev != "":
		return path.Clean(source.Block.Dev)
	case orZero(source.Volume).Volume != "":
		return source.Volume.Pool + "/" + source.Volume.Volume
	default:
		return remoteKey(source.Network)
	}
}

// DiskAt finds the disk with a target in a definition, which may be nil. It returns nil if there is none.
func DiskAt(def *libvirtxml.Domain, target string) *libvirtxml.DomainDisk {
	for i, disk := range orZero(orZero(def).Devices).Disks {
		if orZero(disk.Target).Dev == target {
			return &def.Devices.Disks[i]
		}
	}
	return nil
}

// FreeTarget is the first target on a bus that none of the definitions has, and that is not reserved.
func FreeTarget(bus spec.Token, reserved []spec.Token, defs ...*libvirtxml.Domain) spec.Token {
	for index := 0; ; index++ {
		target := spec.TargetPrefix(bus) + targetLetters(index)
		used := slices.ContainsFunc(defs, func(def *libvirtxml.Domain) bool { return DiskAt(def, target) != nil })
		if !used && !slices.Contains(reserved, spec.Token(target)) {
			return spec.Token(target)
		}
	}
}

const alphabet = "abcdefghijklmnopqrstuvwxyz"

// targetLetters returns the letters of the target with an index: a, b … z, aa, ab.
func targetLetters(index int) string {
	if index < len(alphabet) {
		return alphabet[index : index+1]
	}
	return targetLetters(index/len(alphabet)-1) + targetLetters(index%len(alphabet))
}

func targetIndex(target spec.Token) uint {
	var index uint
	for _, letter := range target[len("sd"):] {
		index = index*uint(len(alphabet)) + uint(letter-'a') + 1
	}
	return index - 1
}

// SetDiskImage gives a disk another source, and drops what described the old one.
func SetDiskImage(disk *libvirtxml.DomainDisk, image DiskImage) {
	disk.Source, disk.BackingStore, disk.Auth, disk.Encryption = image.Source, backingStore(image.Chain), nil, nil
	driver := ensure(&disk.Driver)
	driver.Name, driver.Type = "qemu", cmp.Or(image.Format, "raw")
}

// backingStore describes a chain. It does not mark the end, so libvirt looks below the last file by itself.
func backingStore(chain []VolumeFile) *libvirtxml.DomainDiskBackingStore {
	if len(chain) == 0 {
		return nil
	}
	return &libvirtxml.DomainDiskBackingStore{
		Source: PathImage(chain[0].Path).Source, Format: &libvirtxml.DomainDiskFormat{Type: DriverType(chain[0].Format)},
		BackingStore: backingStore(chain[1:]),
	}
}

const discardUnmap = "unmap"

// SetDiskOptions applies all of a disk's inputs but its source. args must have its target and bus.
func SetDiskOptions(disk *libvirtxml.DomainDisk, args spec.DomainDisk) {
	target := ensure(&disk.Target)
	if target.Bus != string(args.Bus) {
		disk.Address, disk.Model = nil, ""
	}
	if disk.Address == nil && args.Bus == spec.BusSCSI {
		// Left to itself, libvirt puts every eighth disk on a new controller of a model that cloud kernels lack.
		disk.Address = &libvirtxml.DomainAddress{Drive: &libvirtxml.DomainAddressDrive{
			Controller: new(uint(0)), Bus: new(uint(0)), Target: new(uint(0)), Unit: new(targetIndex(args.Target)),
		}}
	}
	target.Dev, target.Bus = string(args.Target), string(args.Bus)
	disk.Device, disk.Serial, disk.ReadOnly = string(args.Device), args.Serial, nil
	if !args.Writable() {
		disk.ReadOnly = &libvirtxml.DomainDiskReadOnly{}
	}
	driver := ensure(&disk.Driver)
	driver.Cache, driver.Type = string(args.Cache), cmp.Or(string(args.Format), driver.Type)
	if args.Discard {
		driver.Discard = discardUnmap
	} else if driver.Discard == discardUnmap {
		driver.Discard = ""
	}
	if spec.WWN(disk.WWN).Key() != args.WWN.Key() {
		disk.WWN = args.WWN.Key()
	}
	writeLimits(disk, args.Limits)
	writeCephAccess(disk, args.RBD)
}

// DiskOptions reads a disk's inputs, apart from its source, into known.
func DiskOptions(disk *libvirtxml.DomainDisk, known spec.DomainDisk) spec.DomainDisk {
	args, driver := known, orZero(disk.Driver)
	args.Target, args.Bus = spec.Token(orZero(disk.Target).Dev), spec.Token(orZero(disk.Target).Bus)
	args.Device, args.Serial = spec.DiskDevice(cmp.Or(disk.Device, "disk")), disk.Serial
	args.WWN, args.Discard = spec.WWN(spec.WWN(disk.WWN).Key()), driver.Discard == discardUnmap
	args.Limits = readLimits(disk, known.Limits)
	if args.Device != spec.DeviceCDROM && urlOf(orZero(disk.Source).Network) == "" {
		args.ReadOnly = disk.ReadOnly != nil
	}
	if known.Cache != "default" || driver.Cache != "" {
		args.Cache = spec.Token(driver.Cache)
	}
	if known.Format != "" {
		args.Format = spec.Token(driver.Type)
	}
	return args
}

// MissingController is the controller that a definition needs before it can take a disk on a bus, or nil.
func MissingController(def *libvirtxml.Domain, bus spec.Token) *libvirtxml.DomainController {
	isFirstSCSI := func(c libvirtxml.DomainController) bool { return c.Type == "scsi" && orZero(c.Index) == 0 }
	if bus != spec.BusSCSI || slices.ContainsFunc(def.Devices.Controllers, isFirstSCSI) {
		return nil
	}
	return &libvirtxml.DomainController{Type: "scsi", Model: "virtio-scsi", Index: new(uint(0))}
}
