package spec

import (
	"fmt"
	"path"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// PoolArgs are the inputs of a Pool.
type PoolArgs struct {
	// The pool's name in libvirt. Defaults to the resource's name with a random suffix.
	Name Name `pulumi:"name,optional" provider:"autoname" effect:"replace"`
	// One of the provider's `hosts`. Defaults to the host of its `uri`. Another name for the same hypervisor changes nothing.
	HostName string `pulumi:"host,optional" effect:"replace,none"`
	// The kind of storage.
	Type PoolType `pulumi:"type,optional" default:"dir" effect:"replace"`
	// The directory or mount point on the hypervisor, which is made if it is missing. Defaults to
	// `/var/lib/libvirt/images/NAME`; a session daemon needs it to be given. For `iscsi` it is where devices are looked
	// up, by default `/dev/disk/by-path`. libvirt chooses it for `logical` and `zfs`, and `rbd` has none.
	Path Directory `pulumi:"path,optional" omitted:"keep" effect:"replace"`
	// The existing storage that the pool uses. Every type but `dir` needs it.
	Source *PoolSource `pulumi:"source,optional" effect:"replace"`
	// Elements to merge into libvirt's `<pool>`, for what no input describes, such as permissions or mount options.
	// Up to 4 MiB, 256 levels of nesting, and 20000 elements and attributes.
	ExtraXML ExtraXML `pulumi:"extraXml,optional" effect:"replace"`
	// Whether the pool starts when libvirt does.
	Autostart bool `pulumi:"autostart,optional" default:"true" effect:"live"`
}

// ImagesDirectory is where SELinux and AppArmor already let QEMU open disks.
const ImagesDirectory = "/var/lib/libvirt/images"

// Directory is the path that a new pool gets.
func (p PoolArgs) Directory() Directory {
	switch {
	case p.Type == PoolLogical:
		return Directory(path.Join("/dev", field.OrDefaults(p.Source).Name))
	case p.Type == PoolZFS:
		return Directory(path.Join("/dev/zvol", field.OrDefaults(p.Source).Name))
	case p.Type == PoolRBD:
		return ""
	case p.Path != "":
		return p.Path
	case p.Type == PoolISCSI:
		return "/dev/disk/by-path"
	default:
		return Directory(path.Join(ImagesDirectory, string(p.Name)))
	}
}

// Validate checks that the source and the path suit the pool's type.
func (p PoolArgs) Validate(r field.Report) {
	refuseNonXMLText(r, p.Source)
	if r.Unknown("type") {
		return
	}
	if p.Type == PoolDir && p.Source != nil {
		r.Failf("source", "means nothing to a pool of type dir; remove it, or set type")
		return
	}
	field.OrDefaults(p.Source).validateFor(r, p.Type)
	if p.Path != "" && p.Path != p.Directory() && !r.Unknown("source.name") {
		r.Failf("path", "cannot be chosen for a pool of type %s; remove it", p.Type)
	}
}

// PoolType is the kind of storage behind a pool. A pool that the provider does not manage may have others.
type PoolType string

// The types that a Pool can have.
const (
	PoolDir     PoolType = "dir"
	PoolFS      PoolType = "fs"
	PoolNetFS   PoolType = "netfs"
	PoolLogical PoolType = "logical"
	PoolZFS     PoolType = "zfs"
	PoolISCSI   PoolType = "iscsi"
	PoolRBD     PoolType = "rbd"
)

// Values lists the values that a PoolType can have.
func (PoolType) Values() []field.EnumValue {
	return []field.EnumValue{
		{Name: "Dir", Value: string(PoolDir), Description: "Files in a directory of the hypervisor."},
		{Name: "Fs", Value: string(PoolFS), Description: "Files on a block device, which libvirt mounts."},
		{Name: "Netfs", Value: string(PoolNetFS), Description: "Files on an NFS, CIFS or GlusterFS export, which libvirt mounts."},
		{Name: "Logical", Value: string(PoolLogical), Description: "Logical volumes of an LVM volume group."},
		{Name: "Zfs", Value: string(PoolZFS), Description: "Volumes of a ZFS pool."},
		{Name: "Iscsi", Value: string(PoolISCSI), Description: "The LUNs of an iSCSI target."},
		{Name: "Rbd", Value: string(PoolRBD), Description: "Images in a Ceph pool."},
	}
}

// Managed reports whether a Pool can have the type.
func (t PoolType) Managed() bool {
	return slices.ContainsFunc(t.Values(), func(v field.EnumValue) bool { return v.Value == string(t) })
}

// IsMounted reports whether starting the pool mounts a file system.
func (t PoolType) IsMounted() bool { return t == PoolFS || t == PoolNetFS }

// HasDirectory reports whether the pool's path is a directory of its own.
func (t PoolType) HasDirectory() bool { return t == PoolDir || t.IsMounted() }

// HasFixedVolumes reports whether the pool only shows devices that were made elsewhere.
func (t PoolType) HasFixedVolumes() bool {
	return slices.Contains([]PoolType{PoolISCSI, "iscsi-direct", "scsi", "mpath", "disk"}, t)
}

// HoldsFiles reports whether volumes can have any format. Other pools hold raw disks.
func (t PoolType) HoldsFiles() bool {
	return t != PoolLogical && t != PoolZFS && t != PoolRBD && !t.HasFixedVolumes()
}

// CanMoveVolumes reports whether a volume can be moved into the pool and out of it: it has a path on the host, and
// libvirt can make and delete it.
func (t PoolType) CanMoveVolumes() bool { return t != PoolRBD && !t.HasFixedVolumes() }

// NeverGrows reports whether no version of libvirt can resize the pool's volumes.
func (t PoolType) NeverGrows() bool { return t == PoolLogical || t.HasFixedVolumes() }

// RoundUp returns the size to ask for in a pool of the type. Raw disks get whole MiB, because ZFS refuses a size that
// is no multiple of its blocks. LVM rounds further.
func (t PoolType) RoundUp(bytes uint64) uint64 {
	if t.HoldsFiles() {
		return bytes
	}
	return (bytes + MiB - 1) / MiB * MiB
}

// Directory is an absolute path on the hypervisor.
type Directory string

// Normalize checks that the path is absolute, and returns it cleaned.
func (d Directory) Normalize() (string, error) {
	if !path.IsAbs(string(d)) {
		return "", fmt.Errorf("%q is not an absolute path; give a directory on the hypervisor, such as \"/srv/vms\"", d)
	}
	_, err := HostPath(d).Normalize()
	return path.Clean(string(d)), err
}
