package spec

import "github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"

// VolumeAttachmentArgs is a VolumeAttachment's inputs.
type VolumeAttachmentArgs struct {
	// The ID of the Domain, or the name of one that the stack does not own.
	DomainID string `pulumi:"domainId" provider:"follows" effect:"replace,none"`
	// The ID of the Volume to attach.
	VolumeID string `pulumi:"volumeId" effect:"replace"`
	// The device's name in libvirt, such as `vdb`. The first free one is chosen when it is omitted. It is only a hint to
	// the guest, which names disks in the order that it finds them: hot-plugging several, or a virtio seed, shifts the
	// names. Set `serial`, and find the disk at `/dev/disk/by-id/virtio-SERIAL`.
	Target Token `pulumi:"target,optional" omitted:"keep" effect:"replace"`
	// `virtio`, `scsi` or `usb`; or, on a stopped VM, `sata` or `ide`. Defaults to the bus that `target` suggests, else
	// to `virtio`.
	Bus Token `pulumi:"bus,optional" omitted:"keep" effect:"replace"`
	// Whether the guest is kept from writing.
	ReadOnly bool `pulumi:"readOnly,optional" effect:"replace"`
	// A serial number for the disk. In the guest, find a virtio disk by it at `/dev/disk/by-id/virtio-SERIAL`, because a
	// name such as `/dev/vdb` need not match `target`.
	Serial string `pulumi:"serial,optional" effect:"replace"`
}

// Disk is the attachment as a Domain would declare it.
func (a VolumeAttachmentArgs) Disk() DomainDisk {
	return DomainDisk{VolumeID: a.VolumeID, Target: a.Target, Bus: a.Bus, Device: DeviceDisk, ReadOnly: a.ReadOnly, Serial: a.Serial}
}

// Validate checks that a domain and a volume are given, and applies the rules of a Domain's disk.
func (a VolumeAttachmentArgs) Validate(r field.Report) {
	refuseNonXMLText(r, a)
	requireDomain(r, a.DomainID)
	if a.VolumeID == "" {
		r.Failf("volumeId", "is empty; give the id of a Volume")
		return
	}
	a.Disk().Validate(r)
}
