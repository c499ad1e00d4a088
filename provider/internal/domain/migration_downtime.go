package domain

import (
	"context"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// maxDowntime returns how long a live move may pause the guest, or zero for QEMU's default.
//
// Before version 9, QEMU misses an emulated guest's writes to memory that it has sent a second time, so the guest arrives
// corrupted. With the longest downtime, QEMU pauses the guest as soon as the disks are across, and needs no such pass.
func (m *migration) maxDowntime(ctx context.Context) (time.Duration, error) {
	const firstToTrackEmulatedWrites = 9
	wanted := m.settings.MaxDowntime.Value()
	if m.vm.instanceOrSaved().XML.Type != "qemu" {
		return wanted, nil
	}
	major, err := m.vm.Host().QEMUMajorVersion(ctx)
	if err != nil || major >= firstToTrackEmulatedWrites {
		return wanted, err
	}
	if wanted > 0 {
		infer.GetLogger(ctx).Warningf("migration.maxDowntime is not used: domain %q is emulated, and pauses while its memory is "+
			"sent, because QEMU %d could corrupt it otherwise; use KVM, or QEMU %d or later", m.vm.Name, major, firstToTrackEmulatedWrites)
	}
	return spec.LongestDowntime, nil
}
