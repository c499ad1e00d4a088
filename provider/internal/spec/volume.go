package spec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// VolumeArgs are the inputs of a Volume.
type VolumeArgs struct {
	// The volume's name in its pool. Defaults to the resource's name with a random suffix.
	Name Name `pulumi:"name,optional" provider:"autoname" effect:"replace"`
	// One of the provider's `hosts`. Defaults to the host of its `uri`. Another host moves the volume there, and it keeps
	// its ID. One that a Domain has moves with that Domain, so give both the same host.
	HostName string `pulumi:"host,optional" effect:"move,none"`
	// The name or UUID of the pool. Another pool moves the volume there, also under a running VM, and it keeps its ID.
	// A volume in an `rbd` or `iscsi` pool is replaced instead.
	Pool string `pulumi:"pool,optional" default:"default" effect:"move,replace,none"`
	// The size that a guest sees, such as `20GiB`, rounded up to whole KiB. A blank volume needs it; others default to
	// the size of their origin. A larger size grows the volume in place, also under a running VM. A smaller one is
	// refused, and so is growth in a `logical` or `iscsi` pool. Storage that rounds the size up causes no diff.
	Size Size `pulumi:"size,optional" omitted:"keep" effect:"live"`
	// The disk format, such as `qcow2` or `raw`. Defaults to the format of `source` or `cloneOf`, else `qcow2`.
	// A clone is converted to it; a `source` must already have it. Pools that hold no files, such as `logical`,
	// have only `raw`. It is recorded on the hypervisor, and never guessed again from what a guest wrote. An import
	// leaves it out if only the volume's own bytes say that it is an overlay; declaring it then keeps the volume.
	Format VolumeFormat `pulumi:"format,optional" omitted:"keep" effect:"replace,none"`
	// The image to fill the volume with: an HTTP(S) URL, or a path on the machine that runs Pulumi. It may be raw,
	// qcow2 or ISO, and compressed with gzip, bzip2, xz or zstd. It is read only at creation, and once for all the
	// volumes of one update that have it. A new `source` with the
	// same `checksum` keeps the volume, and so does removing `source`, or adding one to an imported volume.
	Source ImageLocation `pulumi:"source,optional" effect:"replace,none"`
	// The digest of `source` as it is published, before unpacking: `sha256:HEX` or `sha512:HEX`. It is verified at
	// creation. Adding or removing it keeps the volume.
	Checksum Checksum `pulumi:"checksum,optional" effect:"replace,none"`
	// Whether a compressed `source` is unpacked. Defaults to true. Set it to false for a file that must arrive as it is
	// published, such as an initrd.
	Unpack *bool `pulumi:"unpack,optional" effect:"replace,none"`
	// The ID of a volume to lay this one over. The overlay is a qcow2 file that stores only what differs. A new value
	// together with a new `host` keeps the volume, and names the base to use there if it has the same content.
	BackingVolumeID string `pulumi:"backingVolumeId,optional" effect:"replace,none"`
	// The ID of a volume to copy, which may be on another of the provider's `hosts`; write `HOST::ID` if several have that
	// ID. The copy does not depend on the original, so removing this later is no change. A running VM's disk is copied as a Backup copies it.
	CloneOf string `pulumi:"cloneOf,optional" effect:"replace,none"`
	// The owner and mode that the volume is created with, as NFS with `root_squash` needs. libvirt cannot change them
	// later, so an update only checks that the volume has new ones, and says how to set them by hand.
	Permissions *VolumePermissions `pulumi:"permissions,optional" omitted:"defaults" effect:"none"`
	// Elements to merge into libvirt's `<volume>` at creation, for what no input describes, such as encryption.
	// Up to 4 MiB, 256 levels of nesting, and 20000 elements and attributes.
	ExtraXML ExtraXML `pulumi:"extraXml,optional" effect:"replace"`
	// Whether a change may replace the volume, which erases its data. Defaults to the provider's `allowReplace`.
	AllowReplace *bool `pulumi:"allowReplace,optional" effect:"none"`

	// PoolUnknownAtCheck records that the pool was already unknown in Check. If it is unknown only in Diff, the engine is
	// asking what happens when it deletes that pool.
	PoolUnknownAtCheck bool `pulumi:"__poolUnknownAtCheck,optional" effect:"none"`
	// ForNetwork comes from a VirtualMachine, whose Domain will need this network. It is checked before a long upload.
	ForNetwork string `pulumi:"__forNetwork,optional" effect:"none"`
	// ForMount comes from a VirtualMachine too, and says whether this data disk is mounted. In the state it is true only if
	// that has been so since the volume was made blank, so that it cannot hold raw data.
	ForMount *bool `pulumi:"__forMount,optional" effect:"none"`
}

// Origins lists the inputs that are set, of those that give a volume its content. A blank volume has none.
func (v VolumeArgs) Origins() []string {
	var origins []string
	if v.Source != "" {
		origins = append(origins, "source")
	}
	if v.BackingVolumeID != "" {
		origins = append(origins, "backingVolumeId")
	}
	if v.CloneOf != "" {
		origins = append(origins, "cloneOf")
	}
	return origins
}

// WithOriginOf gives inputs that name no origin the source or the cloneOf of old. Those only say where the content came
// from, so a program may drop them.
func (v VolumeArgs) WithOriginOf(old VolumeArgs, unknown field.Paths) VolumeArgs {
	if len(v.Origins()) == 0 && !slices.ContainsFunc([]string{"source", "backingVolumeId", "cloneOf"}, unknown.Covers) {
		v.Source, v.Checksum, v.Unpack, v.CloneOf = old.Source, old.Checksum, old.Unpack, old.CloneOf
	}
	return v
}

// LosesMount reports whether these inputs leave unmounted a data disk that has always been mounted.
func (v VolumeArgs) LosesMount(old VolumeArgs) bool {
	return old.ForMount != nil && *old.ForMount && v.ForMount != nil && !*v.ForMount
}

// Unpacks reports whether a compressed source is unpacked.
func (v VolumeArgs) Unpacks() bool { return v.Unpack == nil || *v.Unpack }

// Capacity is Size rounded up as libvirt rounds a new qcow2 file, so that every format ends up the same.
func (v VolumeArgs) Capacity() uint64 { return (v.Size.Bytes() + KiB - 1) / KiB * KiB }

// Validate checks that the volume has at most one origin, and that the checksum and the format suit it.
func (v VolumeArgs) Validate(r field.Report) {
	refuseNonXMLText(r, v)
	if origins := v.Origins(); len(origins) > 1 && !r.Unknown(origins...) {
		r.Failf(origins[1], "cannot be combined with %s; give only one of source, backingVolumeId and cloneOf", origins[0])
	}
	if v.Checksum != "" && v.Source == "" {
		r.Failf("checksum", "has nothing to verify; give a source, or remove it")
	}
	if !v.Unpacks() && v.Source == "" {
		r.Failf("unpack", "applies only to a source; give one, or remove it")
	}
	if v.BackingVolumeID != "" && v.Format != "" && v.Format != FormatQCOW2 {
		r.Failf("format", "an overlay cannot be %s; use \"qcow2\", or cloneOf for a full copy", v.Format)
	}
}

// VolumeFormat is the layout of a volume's file. The set is open: libvirt reports whatever it finds.
type VolumeFormat string

// The formats that the provider chooses by itself.
const (
	FormatRaw   VolumeFormat = "raw"
	FormatQCOW2 VolumeFormat = "qcow2"
	FormatISO   VolumeFormat = "iso"
)

var volumeFormats = []string{"qcow2", "raw", "iso", "qcow", "qed", "vdi", "vmdk", "vpc"}

// Normalize checks that the format is a known one, and returns it in lower case.
func (f VolumeFormat) Normalize() (string, error) {
	format := strings.ToLower(strings.TrimSpace(string(f)))
	if !slices.Contains(volumeFormats, format) {
		return "", fmt.Errorf("%q is not a disk format; use one of: %s", f, strings.Join(volumeFormats, ", "))
	}
	return format, nil
}

// Key returns the format as QEMU knows it, for which an ISO is a raw file.
func (f VolumeFormat) Key() string {
	if f == FormatISO {
		return string(FormatRaw)
	}
	return string(f)
}
