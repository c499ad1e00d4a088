package resources

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/digitalocean/go-libvirt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/image"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// newVolume is a Volume on its way into a pool.
type newVolume struct {
	pool    libvirt.StoragePool
	backend virtxml.Backend
	args    spec.VolumeArgs
}

func (n newVolume) create(ctx context.Context) (*poolVolume, error) {
	switch {
	case n.args.Source != "":
		return n.fromSource(ctx)
	case n.args.CloneOf != "":
		return n.fromOriginal(ctx)
	}
	file := virtxml.VolumeFile{
		Name: n.args.Name, Format: n.formatOr(spec.FormatQCOW2), Capacity: n.args.Capacity(),
	}
	if n.args.BackingVolumeID != "" {
		backing, err := n.origin(ctx, "backingVolumeId", n.args.BackingVolumeID)
		if err != nil {
			return nil, err
		}
		file.Backing, file.Capacity = &backing.VolumeFile, max(file.Capacity, backing.Capacity)
	}
	return n.make(ctx, file, nil, nil)
}

func (n newVolume) formatOr(usual spec.VolumeFormat) spec.VolumeFormat {
	if !n.backend.Type.HoldsFiles() {
		usual = spec.FormatRaw
	}
	return cmp.Or(n.args.Format, usual)
}

// make gives a device its whole size at once, since it may not be able to grow after it is filled.
func (n newVolume) make(
	ctx context.Context, file virtxml.VolumeFile, original *libvirt.StorageVol, fill func(libvirt.StorageVol) error,
) (*poolVolume, error) {
	if n.sizedAtOnce() {
		file.Capacity = max(file.Capacity, n.args.Capacity())
	}
	file.Extra = n.args.ExtraXML
	return volumeOrder{"Volume", n.pool, n.backend, file, original, fill}.make(ctx)
}

// sizedAtOnce leaves out Ceph, whose clones start with the size of their original.
func (n newVolume) sizedAtOnce() bool {
	return !n.backend.Type.HoldsFiles() && n.backend.Type != spec.PoolRBD
}

func (n newVolume) fromOriginal(ctx context.Context) (*poolVolume, error) {
	original, err := n.origin(ctx, "cloneOf", n.args.CloneOf)
	if err != nil {
		return nil, err
	}
	if n.backend.Type == spec.PoolRBD && original.handle.Pool != n.pool.Name {
		return nil, fmt.Errorf("cloneOf: libvirt can copy into the rbd pool %q only from that pool; bring the image in with `rbd import`",
			n.pool.Name)
	}
	infer.GetLogger(ctx).InfoStatus(fmt.Sprintf("copying %s", original.Name))
	file := virtxml.VolumeFile{
		Name: n.args.Name, Format: n.formatOr(original.Format), Capacity: original.Capacity,
	}
	return n.make(ctx, file, &original.handle, func(handle libvirt.StorageVol) error {
		return n.growFrom(ctx, handle, original.Capacity)
	})
}

func (n newVolume) fromSource(ctx context.Context) (*poolVolume, error) {
	source, err := image.Open(ctx, string(n.args.Source), n.args.Checksum.Value())
	if err != nil {
		return nil, fmt.Errorf("source: %w", err)
	}
	defer source.Close()
	source.AllowSize(n.args.Capacity())

	// Declared as it will be, so that resizing is right even if libvirt has not yet looked at the upload.
	file := virtxml.VolumeFile{Name: n.args.Name, Format: spec.VolumeFormat(source.Format), Capacity: source.VirtualSize}
	if n.args.Format != "" && n.args.Format.Key() != file.Format.Key() {
		return nil, fmt.Errorf("format: the source is %s, not %s; remove format, or convert the image with a second "+
			"Volume that has cloneOf and format", file.Format, n.args.Format)
	}
	if err := n.checkFits("source", source.VirtualSize); err != nil {
		return nil, err
	}
	volume, err := n.make(ctx, file, nil, func(handle libvirt.StorageVol) error {
		upload := &uploadProgress{source: source, room: n.args.Capacity(), logger: infer.GetLogger(ctx)}
		if err := hostOf(ctx).UploadVolume(ctx, handle, upload); err != nil {
			return fmt.Errorf("source %s: %w", image.Redact(string(n.args.Source)), err)
		}
		return n.growFrom(ctx, handle, cmp.Or(source.VirtualSize, source.Unpacked()))
	})
	if err == nil {
		volume.Format = file.Format
	}
	return volume, err
}

// origin finds the volume that an input refers to.
func (n newVolume) origin(ctx context.Context, input, id string) (*poolVolume, error) {
	var volume *poolVolume
	handle, err := hostOf(ctx).Volume(ctx, id)
	if err == nil {
		volume, err = describeVolume(ctx, handle)
	}
	if host.IsNotFound(err) {
		return nil, fmt.Errorf("%s: no running pool has a volume %q; give a Volume's id, or the path of a volume in a pool",
			input, id)
	}
	if err != nil {
		return nil, err
	}
	return volume, n.checkFits(input, volume.Capacity)
}

func (n newVolume) checkFits(input string, bytes uint64) error {
	if n.args.Size == "" || n.args.Capacity() >= bytes {
		return nil
	}
	return fmt.Errorf("size: %s is smaller than the disk in %s; set size to %s or more, or remove it",
		n.args.Size, input, spec.SizeOf(bytes))
}

func (n newVolume) growFrom(ctx context.Context, handle libvirt.StorageVol, bytes uint64) error {
	if n.args.Size.Bytes() <= bytes || n.sizedAtOnce() {
		return nil
	}
	return hostOf(ctx).GrowVolume(ctx, handle, n.backend.Type.RoundUp(n.args.Capacity()))
}

// uploadProgress shows how far an upload is as the resource's status line, and ends one that outgrows the volume.
type uploadProgress struct {
	source  *image.Image
	room    uint64 // zero for a volume that takes the image's size
	logger  *infer.Logger
	shownAt time.Time
}

func (p *uploadProgress) Read(buffer []byte) (int, error) {
	// Without a terminal, every status is a line of the log.
	const interval = 5 * time.Second
	if time.Since(p.shownAt) >= interval {
		p.shownAt = time.Now()
		p.logger.InfoStatus("uploading: " + p.source.Progress())
	}
	n, err := p.source.Read(buffer)
	if p.source.VirtualSize == 0 && p.room != 0 && p.source.Unpacked() > p.room {
		return 0, fmt.Errorf("size: %s is smaller than the disk in source; raise size, or remove it", spec.SizeOf(p.room))
	}
	return n, err
}
