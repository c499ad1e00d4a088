package spec

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/script"
)

// FileSystemArgs are the inputs of a guest:FileSystem.
type FileSystemArgs struct {
	// The ID or the name of the domain.
	DomainID string `pulumi:"domainId" provider:"follows" effect:"replace,none"`

	DiskMount

	// The disk's size, as in a Volume's `sizeBytes`. When it changes, the file system is grown to fill the disk.
	SizeBytes uint64 `pulumi:"sizeBytes,optional" effect:"live"`

	MachinePart
}

// DiskMount says where a guest mounts a disk.
type DiskMount struct {
	// The `serial` of a virtio disk. Without it, this is the root file system, which is only grown.
	Serial DiskSerial `pulumi:"serial,optional" effect:"replace"`
	// Where to mount the disk, now and at every boot. A blank disk is formatted first, and one that holds anything never is.
	Mount GuestPath `pulumi:"mount,optional" effect:"live"`
	// The file system that a blank disk gets. A disk that has one keeps it.
	Filesystem FilesystemType `pulumi:"filesystem,optional" default:"ext4" effect:"none"`

	// MadeBlank comes from a VirtualMachine, whose Volume has recorded that it was made blank in order to be mounted.
	MadeBlank bool `pulumi:"__madeBlank,optional" effect:"none"`
}

// Validate checks that there is a disk to mount, and a place for it.
func (a FileSystemArgs) Validate(r field.Report) {
	refuseNonXMLText(r, FileSystemArgs{DomainID: a.DomainID})
	if a.Mount != "" && a.Serial == "" {
		r.Failf("serial", "is missing, so nothing says which disk to mount; give the serial of one of the Domain's disks")
	}
	validateMount(r, a.Mount)
}

// systemDirectories hold what a running guest cannot do without.
var systemDirectories = []GuestPath{"/", "/bin", "/boot", "/dev", "/etc", "/lib", "/proc", "/run", "/sbin", "/sys", "/usr", "/var"}

func validateMount(r field.Report, mount GuestPath) {
	if slices.Contains(systemDirectories, mount) {
		r.Failf("mount", "a disk at %s would hide the guest's own system; choose a place such as /srv or /var/lib/data", mount)
	}
}

// fstabEscapes are those of /etc/fstab and /proc/mounts.
var fstabEscapes = strings.NewReplacer(" ", `\040`, `\`, `\134`)

// Script returns the script for one of the actions of script.FileSystem. bytes is the disk's size, or zero.
func (m DiskMount) Script(action string, bytes uint64) string {
	return script.FileSystem.With(script.Variables{
		"action": action, "serial": string(m.Serial), "mount": string(m.Mount), "fstab_mount": fstabEscapes.Replace(string(m.Mount)),
		"filesystem": string(cmp.Or(m.Filesystem, Ext4)), "made_blank": script.Flag(m.MadeBlank), "bytes": strconv.FormatUint(bytes, 10),
	})
}

// SamePlace reports whether two mounts put the same disk in the same place.
func (m DiskMount) SamePlace(other DiskMount) bool {
	return m.Serial == other.Serial && m.Mount == other.Mount
}

// DiskSerial is a serial by which a guest can find a virtio disk.
type DiskSerial string

var diskSerialSyntax = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,19}$`)

// Normalize checks that virtio keeps the serial whole, and that udev spells it the same way.
func (s DiskSerial) Normalize() (string, error) {
	if !diskSerialSyntax.MatchString(string(s)) {
		return "", fmt.Errorf("%q cannot be a disk's serial; use up to 20 letters, digits, dots, hyphens and underscores", s)
	}
	return string(s), nil
}

// FilesystemType is a file system that can grow while it is mounted.
type FilesystemType string

// Ext4 is the default file system.
const Ext4 FilesystemType = "ext4"

// Values lists the values that a FilesystemType can have.
func (FilesystemType) Values() []field.EnumValue {
	return []field.EnumValue{
		{Name: "Ext4", Value: string(Ext4), Description: "ext4, whose tools nearly every image has."},
		{Name: "Xfs", Value: "xfs", Description: "XFS. The guest needs xfsprogs."},
		{Name: "Btrfs", Value: "btrfs", Description: "Btrfs. The guest needs btrfs-progs."},
	}
}
