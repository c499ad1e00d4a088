package domain

import (
	"context"
	"fmt"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/guest"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// This file holds what a Domain does for the data disks of its VirtualMachine, which are its disks that have a serial.

// warnOfLeavingDataDisks says what the removal of an entry from a VirtualMachine's dataDisks means. Only the Domain can
// tell, since the engine does not preview a deletion with the provider.
func warnOfLeavingDataDisks(ctx context.Context, old, next []spec.DomainDisk) {
	for _, disk := range old {
		stays := func(other spec.DomainDisk) bool {
			return other.Serial == disk.Serial || other.VolumeID == disk.VolumeID
		}
		if disk.Serial != "" && !slices.ContainsFunc(next, stays) {
			infer.GetLogger(ctx).Warningf("dataDisks: %q leaves the VM; unless it has a volumeId, its volume is deleted with all its "+
				"data, and a disk with another name starts blank", disk.Serial)
		}
	}
}

// releaseDataDisks has the guest unmount the data disks that are about to be unplugged. It comes before any other step, so
// that a disk which is in use leaves the domain as it was.
func (u *update) releaseDataDisks(ctx context.Context) error {
	if !u.want.Unmounts || !u.vm.power.On() || !u.want.Running || u.previewed.restarts() {
		return nil
	}
	var leaving []string
	for _, disk := range u.vm.args.Disks {
		stays := func(other spec.DomainDisk) bool { return other.Source() == disk.Source() }
		if disk.Serial != "" && !slices.ContainsFunc(u.want.Disks, stays) {
			leaving = append(leaving, disk.Serial)
		}
	}
	if len(leaving) == 0 {
		return nil
	}
	if err := guest.ReleaseDisks(ctx, u.vm.Domain, leaving); err != nil {
		return fmt.Errorf("disks: %w", err)
	}
	return nil
}
