package virtxml

import (
	"slices"

	"github.com/google/uuid"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// This file describes the jobs in which QEMU copies disks, and the helper domain that runs them for a stopped VM.

// ImageOf describes a volume as a disk's source, to be opened in its own format.
func ImageOf(file VolumeFile) DiskImage {
	image := DiskImage{Source: PathImage(file.Path).Source, Format: DriverType(file.Format)}
	if file.Block {
		image.Source = blockSource(file.Path)
	}
	return image
}

// DiskWith returns a disk that has only a source and a format, as the destination of a block copy does.
func DiskWith(image DiskImage) *libvirtxml.DomainDisk {
	return &libvirtxml.DomainDisk{Source: image.Source, Driver: &libvirtxml.DomainDiskDriver{Type: image.Format}}
}

// MirrorTo finds the running domain's disk that is being copied to a file, or returns nil.
func MirrorTo(live *libvirtxml.Domain, file string) *libvirtxml.DomainDisk {
	for i, disk := range live.Devices.Disks {
		if disk.Mirror != nil && SourceKey(disk.Mirror.Source) == file {
			return &live.Devices.Disks[i]
		}
	}
	return nil
}

// WritableDisks lists the hard disks that a guest can write to.
func WritableDisks(def *libvirtxml.Domain) []libvirtxml.DomainDisk {
	return slices.DeleteFunc(slices.Clone(def.Devices.Disks), func(disk libvirtxml.DomainDisk) bool {
		return !isHardDisk(&disk) || disk.ReadOnly != nil || disk.Source == nil
	})
}

// Backup describes a full backup of a running domain's disks, each to the file under its target. It leaves out the rest.
func Backup(live *libvirtxml.Domain, files map[string]DiskImage) *libvirtxml.DomainBackup {
	disks := &libvirtxml.DomainBackupPushDisks{}
	for _, disk := range live.Devices.Disks {
		pushed := libvirtxml.DomainBackupPushDisk{Name: disk.Target.Dev, Backup: "no"}
		if image, wanted := files[pushed.Name]; wanted {
			pushed.Backup, pushed.Target, pushed.Driver = "yes", image.Source, &libvirtxml.DomainBackupDiskDriver{Type: image.Format}
		}
		disks.Disks = append(disks.Disks, pushed)
	}
	return &libvirtxml.DomainBackup{Push: &libvirtxml.DomainBackupPush{Disks: disks}}
}

// BackupFiles lists the files that a backup writes to.
func BackupFiles(backup *libvirtxml.DomainBackup) (files []string) {
	for _, disk := range orZero(orZero(backup.Push).Disks).Disks {
		if disk.Target != nil {
			files = append(files, SourceKey(disk.Target))
		}
	}
	return files
}

// HelperUUID is that of the helper domain for the work that has this token.
func HelperUUID(token string) string { return uuid.NewSHA1(uuid.Nil, []byte("helper "+token)).String() }

// HelperTarget is the target of a helper's disk, by its place in the list.
func HelperTarget(index int) string { return spec.TargetPrefix(spec.BusVirtio) + targetLetters(index) }

const helperDescription = "pulumi-libvirt-native works on these disks for a moment"

// IsHelper reports whether a definition is one that Helper has made.
func IsHelper(def *libvirtxml.Domain) bool { return def.Description == helperDescription }

// Helper describes a domain that only holds the files of some disks, so that libvirt works on them as on a VM's. It needs
// no KVM, because its guest never runs.
func Helper(token string, caps *libvirtxml.Caps, disks []libvirtxml.DomainDisk) *libvirtxml.Domain {
	const memoryMiB = 32
	id := HelperUUID(token)
	def := &libvirtxml.Domain{
		Type: "qemu", Name: "pulumi-helper-" + id[:8], UUID: id, Description: helperDescription,
		Memory: &libvirtxml.DomainMemory{Value: memoryMiB, Unit: "MiB"},
		OS:     &libvirtxml.DomainOS{Type: &libvirtxml.DomainOSType{Type: "hvm"}},
		Devices: &libvirtxml.DomainDeviceList{
			Controllers: []libvirtxml.DomainController{{Type: "usb", Model: "none"}},
			MemBalloon:  &libvirtxml.DomainMemBalloon{Model: "none"},
		},
	}
	if orZero(caps.Host.CPU).Arch == string(spec.AArch64) {
		def.OS.Type.Machine = "virt"
	}
	for i := range disks {
		// With discard, QEMU leaves a hole in a copy where it would write zeros.
		held := libvirtxml.DomainDisk{
			Target:   &libvirtxml.DomainDiskTarget{Dev: HelperTarget(i), Bus: string(spec.BusVirtio)},
			Driver:   &libvirtxml.DomainDiskDriver{Discard: discardUnmap},
			ReadOnly: disks[i].ReadOnly,
		}
		CopyDiskImage(&held, &disks[i])
		def.Devices.Disks = append(def.Devices.Disks, held)
	}
	return def
}
