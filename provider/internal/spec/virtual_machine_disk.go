package spec

import "github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"

// DataDisk is a further disk of a VirtualMachine.
type DataDisk struct {
	// The disk's name within the VM, of up to 20 letters, digits, dots, hyphens and underscores. It is also its serial, so
	// the guest finds it at `/dev/disk/by-id/virtio-NAME`. Another name is another disk.
	Name DiskSerial `pulumi:"name"`
	// The size of a blank disk for the VM to make, such as `100GiB`. Give this or `volumeId`. A larger one grows the disk
	// without a restart, and with `agent` its file system too.
	Size Size `pulumi:"size,optional"`
	// The ID of a Volume to attach, which outlasts the VM.
	VolumeID string `pulumi:"volumeId,optional"`
	// The name or UUID of the pool for a disk with a `size`. Defaults to the VM's `pool`.
	Pool string `pulumi:"pool,optional"`
	// Where to mount the disk. A blank one is formatted first, and one that holds anything never is.
	Mount GuestPath `pulumi:"mount,optional"`
	// The file system that a blank disk gets. A disk that has one keeps it.
	Filesystem FilesystemType `pulumi:"filesystem,optional" default:"ext4"`
	// Whether another `pool` may replace this disk, which erases its data. Defaults to the provider's `allowReplace`.
	AllowReplace *bool `pulumi:"allowReplace,optional"`
}

// Validate checks that the disk has exactly one origin, and a place that it can be mounted at.
func (d DataDisk) Validate(r field.Report) {
	validateMount(r, d.Mount)
	switch {
	case d.Size == "" && d.VolumeID == "":
		r.Failf("size", "is missing; give one such as \"20GiB\" for a blank disk, or set volumeId to the id of a Volume")
	case r.Unknown("size", "volumeId") || d.VolumeID == "":
	case d.Size != "":
		r.Failf("volumeId", "cannot be combined with size; set the size on that Volume")
	case d.Pool != "":
		r.Failf("volumeId", "cannot be combined with pool; set the pool on that Volume")
	}
}

func (a VirtualMachineArgs) validateDataDisks(r field.Report) {
	names, mounts, volumes := firstUses{}, firstUses{}, firstUses{}
	for i, disk := range a.DataDisks {
		at := field.Index("dataDisks", i)
		names.refuseRepeat(r, at+".name", string(disk.Name))
		mounts.refuseRepeat(r, at+".mount", string(disk.Mount))
		volumes.refuseRepeat(r, at+".volumeId", disk.VolumeID)
	}
}
