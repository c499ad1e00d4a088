package virtxml

import (
	"strconv"
	"time"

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
	// Allocated is only written. It reserves the whole capacity.
	Allocated bool
	// Extra is only written, by VolumeWithExtra.
	Extra spec.ExtraXML
	// Modified is only read. Storage that keeps no times has a zero one.
	Modified time.Time
}

// BackingPath is empty for a volume that is no overlay.
func (f VolumeFile) BackingPath() string { return orZero(f.Backing).Path }

// Volume describes a new volume.
func Volume(file VolumeFile) *libvirtxml.StorageVolume {
	definition := &libvirtxml.StorageVolume{
		Name:       string(file.Name),
		Capacity:   &libvirtxml.StorageVolumeSize{Unit: "bytes", Value: file.Capacity},
		Allocation: &libvirtxml.StorageVolumeSize{Unit: "bytes"},
		Target:     &libvirtxml.StorageVolumeTarget{Format: &libvirtxml.StorageVolumeTargetFormat{Type: file.Format.Key()}},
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

// VolumeFileOf is the inverse of Volume, for a definition that libvirt wrote, and so one that counts in bytes.
func VolumeFileOf(definition *libvirtxml.StorageVolume) VolumeFile {
	file := VolumeFile{Name: spec.Name(definition.Name), Format: spec.FormatRaw, Block: definition.Type != "file"}
	if definition.Capacity != nil {
		file.Capacity = definition.Capacity.Value
	}
	if target := definition.Target; target != nil {
		file.Path, file.Format = target.Path, formatOrRaw(target.Format)
		if seconds, err := strconv.ParseFloat(orZero(target.Timestamps).Mtime, 64); err == nil {
			file.Modified = time.Unix(int64(seconds), 0)
		}
	}
	if backing := definition.BackingStore; backing != nil {
		file.Backing = &VolumeFile{Path: backing.Path, Format: formatOrRaw(backing.Format)}
	}
	return file
}

// formatOrRaw covers block volumes, which have no format.
func formatOrRaw(format *libvirtxml.StorageVolumeTargetFormat) spec.VolumeFormat {
	if format == nil || format.Type == "none" || format.Type == "unknown" {
		return spec.FormatRaw
	}
	return spec.VolumeFormat(format.Type)
}
