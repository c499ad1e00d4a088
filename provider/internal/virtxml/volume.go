package virtxml

import (
	"cmp"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// VolumeFile is the part of a volume's definition that the provider models.
type VolumeFile struct {
	Name     spec.Name
	Path     string // libvirt chooses it
	Format   spec.VolumeFormat
	Capacity uint64
	// Backing is the file under an overlay. Only its path and format count.
	Backing *VolumeFile
	// Block is set for anything but a file.
	Block bool
	// Directory is set for a subdirectory of a pool, which libvirt lists as a volume too.
	Directory bool
	// Allocated reserves the whole capacity of a new volume. It is not read back.
	Allocated bool
	// Permissions are those of a new volume, or nil. They are not read back, because libvirt lends a file to QEMU's user.
	Permissions *spec.VolumePermissions
	// Extra is the fragment that VolumeWithExtra merges in. It is not read back.
	Extra spec.ExtraXML
	// Length is the size of an existing volume's file or device, and Allocation how much of that holds data.
	Length, Allocation uint64
	// Encrypted is set for an existing volume whose header says so, and HasSecret if libvirt has its key.
	Encrypted, HasSecret bool
}

// BackingPath returns the path of the file under an overlay, or "" for any other volume.
func (f VolumeFile) BackingPath() string { return orZero(f.Backing).Path }

// imageFormats are the formats that QEMU has a driver for, besides raw.
var imageFormats = []string{"qcow2", "qcow", "qed", "vmdk", "vdi", "vpc"}

// DriverType returns the type with which a disk's driver opens a volume of the format.
func DriverType(format spec.VolumeFormat) string {
	if slices.Contains(imageFormats, string(format)) {
		return string(format)
	}
	return string(spec.FormatRaw)
}

// Volume describes a new volume.
func Volume(file VolumeFile) *libvirtxml.StorageVolume {
	definition := &libvirtxml.StorageVolume{
		Name:       string(file.Name),
		Capacity:   &libvirtxml.StorageVolumeSize{Unit: "bytes", Value: file.Capacity},
		Allocation: &libvirtxml.StorageVolumeSize{Unit: "bytes"},
		Target:     &libvirtxml.StorageVolumeTarget{Format: &libvirtxml.StorageVolumeTargetFormat{Type: file.Format.Key()}},
	}
	if p := orZero(file.Permissions); p != (spec.VolumePermissions{}) {
		definition.Target.Permissions = &libvirtxml.StorageVolumeTargetPermissions{
			Owner: string(p.Owner), Group: string(p.Group), Mode: string(p.Mode),
		}
	}
	if file.Allocated {
		definition.Allocation.Value = file.Capacity
	}
	if file.Format == spec.FormatQCOW2 {
		// libvirt's default is the older version, which lacks discard of zeros and cannot grow with snapshots.
		definition.Target.Compat = "1.1"
	}
	if file.Backing != nil {
		definition.BackingStore = &libvirtxml.StorageVolumeBackingStore{
			Path:   file.Backing.Path,
			Format: &libvirtxml.StorageVolumeTargetFormat{Type: file.Backing.Format.Key()},
		}
	}
	return definition
}

// VolumeFileOf reads a volume's definition. It must be one that libvirt wrote, whose sizes are in bytes.
func VolumeFileOf(definition *libvirtxml.StorageVolume) VolumeFile {
	file := VolumeFile{Name: spec.Name(definition.Name), Format: spec.FormatRaw, Block: definition.Type != "file"}
	file.Directory = definition.Type == "dir"
	if definition.Capacity != nil {
		file.Capacity = definition.Capacity.Value
	}
	if target := definition.Target; target != nil {
		file.Path, file.Format = target.Path, formatOrRaw(target.Format)
		file.Encrypted, file.HasSecret = target.Encryption != nil, orZero(target.Encryption).Secret != nil
	}
	if file.Block && !slices.Contains(imageFormats, string(file.Format)) {
		file.Format = spec.FormatRaw // libvirt gives a device's partition table as its format.
	}
	file.Length, file.Allocation = cmp.Or(orZero(definition.Physical).Value, file.Capacity), orZero(definition.Allocation).Value
	if backing := definition.BackingStore; backing != nil {
		file.Backing = &VolumeFile{Path: backing.Path, Format: formatOrRaw(backing.Format)}
	}
	return file
}

// VolumePermissionsOf reads the permissions that a volume has at this moment.
func VolumePermissionsOf(definition *libvirtxml.StorageVolume) spec.VolumePermissions {
	has := orZero(orZero(definition.Target).Permissions)
	return spec.VolumePermissions{Owner: spec.NumericID(has.Owner), Group: spec.NumericID(has.Group), Mode: spec.FileMode(has.Mode)}
}

// formatOrRaw returns a volume's format, or raw for one that has none, such as a block volume.
func formatOrRaw(format *libvirtxml.StorageVolumeTargetFormat) spec.VolumeFormat {
	if format == nil || format.Type == "none" || format.Type == "unknown" {
		return spec.FormatRaw
	}
	return spec.VolumeFormat(format.Type)
}
