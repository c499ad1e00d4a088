package virtxml

import (
	"cmp"
	"fmt"
	"path"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// Backend is the storage of a pool, which decides what its volumes can be.
type Backend struct {
	Type spec.PoolType
	Pool string
	// keyPrefix is how the keys of the pool's volumes begin. It is empty where they cannot be predicted.
	keyPrefix string
	// directory has the files or the devices of the pool's volumes, if they have a path on the host.
	directory string
}

// BackendOf reads a running pool's definition.
func BackendOf(pool *libvirtxml.StoragePool) Backend {
	backend := Backend{Type: spec.PoolType(pool.Type), Pool: pool.Name, directory: orZero(pool.Target).Path}
	switch {
	case backend.Type == spec.PoolRBD:
		backend.keyPrefix = orZero(pool.Source).Name
	case backend.Type == spec.PoolZFS, backend.Type.HoldsFiles():
		backend.keyPrefix = orZero(pool.Target).Path
	}
	return backend
}

// Key is the key that a volume of this name will get, or "" if that cannot be told.
func (b Backend) Key(name spec.Name) string {
	if b.keyPrefix == "" {
		return ""
	}
	return path.Join(b.keyPrefix, string(name))
}

// Path is the path that a volume of this name will get.
func (b Backend) Path(name spec.Name) string {
	return path.Join(cmp.Or(b.keyPrefix, b.directory), string(name))
}

// Content is where a new volume's bytes come from.
type Content int

// The kinds of content.
const (
	Blank Content = iota
	Uploaded
	Cloned
)

// Fit adapts a new volume to the storage, or says why it cannot be made there.
func (b Backend) Fit(file VolumeFile, content Content) (VolumeFile, error) {
	if b.Type.HoldsFiles() {
		return file, nil
	}
	if err := b.checkSupported(file, content); err != nil {
		return file, err
	}
	file.Capacity = b.Type.RoundUp(file.Capacity)
	// libvirt would make a smaller allocation an LVM snapshot, which is lost when it fills up.
	file.Block, file.Allocated = true, b.Type == spec.PoolLogical
	return file, nil
}

// checkSupported says why storage that holds only raw disks cannot make the volume, or returns nil.
func (b Backend) checkSupported(file VolumeFile, content Content) error {
	pool := fmt.Sprintf("%s pool %q", b.Type, b.Pool)
	switch raw := file.Format.Key() == string(spec.FormatRaw); {
	case b.Type.HasFixedVolumes():
		return fmt.Errorf("pool: volumes cannot be created in the %s; make one on the storage itself, and import it as %s/NAME", pool, b.Pool)
	case file.Backing != nil:
		return fmt.Errorf("backingVolumeId: the %s holds only raw disks, and an overlay is a qcow2 file; "+
			"put the overlay in a dir pool, or use cloneOf for a full copy", pool)
	case content == Uploaded && b.Type == spec.PoolRBD:
		return fmt.Errorf("pool: libvirt cannot upload to the %s; keep seeds in a dir pool, "+
			"and bring an image in with `rbd import`, then import it or name it in cloneOf", pool)
	case content == Cloned && b.Type == spec.PoolZFS:
		return fmt.Errorf("cloneOf: libvirt cannot copy a volume into the %s; give a raw image as source", pool)
	case content == Uploaded && !raw && b.Type == spec.PoolLogical:
		return fmt.Errorf("source: the image is %s, and the %s holds only raw disks; "+
			"put the image in a Volume in a dir pool and name that in cloneOf, which converts it", file.Format, pool)
	case content == Uploaded && !raw:
		return fmt.Errorf("source: the image is %s, and the %s holds only raw disks; "+
			"convert it with `qemu-img convert -O raw`", file.Format, pool)
	case !raw:
		return fmt.Errorf("format: the %s holds only raw disks, not %s; remove format", pool, file.Format)
	case file.Capacity == 0:
		return fmt.Errorf("size: the source does not tell its size in advance, which the %s needs; set size", pool)
	default:
		return nil
	}
}
