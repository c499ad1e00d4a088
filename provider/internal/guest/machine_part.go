package guest

import "github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"

// This file decides when a VirtualMachine's child does its work in the guest.

// Postponement is part of such a child's state.
type Postponement struct {
	// Postponed is set while the guest lacks a change, because the VM was meant to be off.
	Postponed bool `pulumi:"__postponed,optional"`
}

// isDue reports whether the work must be done again, although no input that the program sees has changed.
func (p Postponement) isDue(old, next spec.MachinePart) bool {
	newDisk := old.Disks != "" && next.Disks != "" && old.Disks != next.Disks
	return newDisk || (p.Postponed && !next.Stopped)
}
