package spec

import (
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// BackupArgs are the inputs of a Backup.
type BackupArgs struct {
	// The ID or the name of the domain. Another domain needs new `triggers` too, so that rebuilding a VM cannot cost it
	// its backup.
	DomainID string `pulumi:"domainId" provider:"follows" effect:"replace,none"`
	// One of the provider's `hosts`, to keep the copies on. Defaults to the host that the domain is on when the backup is
	// taken. Another host moves them.
	HostName string `pulumi:"host,optional" effect:"move,none"`
	// The name or UUID of the pool for the copies. It must hold files. Another pool moves them.
	Pool string `pulumi:"pool,optional" default:"default" effect:"move,none"`
	// The targets of the disks to copy, such as `vda`. Defaults to every writable disk. Other disks need new `triggers` too.
	Disks []Token `pulumi:"disks,optional" order:"any" effect:"replace"`
	// Whether the guest's file systems are frozen for the instant of the backup. By default they are if the guest has an
	// agent. With true, a running guest that cannot be frozen is an error.
	Quiesce *bool `pulumi:"quiesce,optional" effect:"none"`
	// Values of any type. A change takes a new backup, and then deletes this one.
	Triggers []field.Any `pulumi:"triggers,optional" effect:"replace"`
	// The owner and mode that the copies are created with, as NFS with `root_squash` needs.
	Permissions *VolumePermissions `pulumi:"permissions,optional" omitted:"defaults" effect:"none"`

	// UnknownAtCheck records that an input was already unknown in Check. If one is unknown only in Diff, the engine is
	// asking whether to delete the backup along with something that it refers to.
	UnknownAtCheck bool `pulumi:"__unknownAtCheck,optional" effect:"none"`
}

// Validate checks that a domain is given, and no disk twice.
func (b BackupArgs) Validate(r field.Report) {
	requireDomain(r, b.DomainID)
	for i, target := range b.Disks {
		if slices.Index(b.Disks, target) < i && !r.Unknown("disks") {
			r.Failf(field.Index("disks", i), "%s is listed twice; remove one", target)
		}
	}
}
