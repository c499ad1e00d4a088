package spec

import (
	"fmt"
	"path"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// PoolArgs are the inputs of a Pool.
type PoolArgs struct {
	// The pool's name in libvirt. Defaults to the resource's name with a random suffix.
	Name Name `pulumi:"name,optional" provider:"autoname" effect:"replace"`
	// The kind of storage.
	Type PoolType `pulumi:"type,optional" default:"dir" effect:"replace"`
	// The directory on the hypervisor, which is made if it is missing. Defaults to `/var/lib/libvirt/images/NAME`;
	// a session daemon needs it to be given.
	Path Directory `pulumi:"path,optional" omitted:"keep" effect:"replace"`
	// Whether the pool starts when libvirt does.
	Autostart bool `pulumi:"autostart,optional" default:"true" effect:"live"`
}

// imagesDirectory is where SELinux and AppArmor already let QEMU open disks.
const imagesDirectory = "/var/lib/libvirt/images"

// Directory is the path that a new pool gets.
func (p PoolArgs) Directory() Directory {
	if p.Path != "" {
		return p.Path
	}
	return Directory(path.Join(imagesDirectory, string(p.Name)))
}

// PoolType is the kind of storage behind a pool.
type PoolType string

// PoolDir keeps volumes as files in a directory.
const PoolDir PoolType = "dir"

// Values implements field.Enum.
func (PoolType) Values() []field.EnumValue {
	return []field.EnumValue{{Name: "Dir", Value: string(PoolDir), Description: "Files in a directory of the hypervisor."}}
}

// Directory is an absolute path on the hypervisor.
type Directory string

// Normalize implements field.Normalizer.
func (d Directory) Normalize() (string, error) {
	if !path.IsAbs(string(d)) {
		return "", fmt.Errorf("%q is not an absolute path; give a directory on the hypervisor, such as \"/srv/vms\"", d)
	}
	_, err := HostPath(d).Normalize()
	return path.Clean(string(d)), err
}
