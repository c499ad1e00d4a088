package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/image"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/network"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file fills a volume from its source: by an upload, or by a copy of one that this run has already made.

func (n newVolume) fromSource(ctx context.Context) (*poolVolume, error) {
	if n.args.ForNetwork != "" {
		if err := network.CheckEarly(ctx, n.pool.Host(), n.args.ForNetwork); err != nil {
			return nil, fmt.Errorf("network: %w", err)
		}
	}
	// extraXml may encrypt the volume, and a Ceph clone would depend on its original.
	if !n.backend.Type.HoldsFiles() || n.args.ExtraXML != "" {
		return n.upload(ctx, nil)
	}
	uploads := host.Local[sharedUploads](n.pool.Host())
	for {
		offer, own := uploads.borrow(n.args)
		if own {
			return n.upload(ctx, offer)
		}
		volume, err := n.copyOf(ctx, offer)
		offer.borrowers.Done()
		if errors.Is(err, errOfferGone) {
			uploads.withdraw(offer)
		} else if !errors.Is(err, errOfferTooLarge) {
			return volume, err
		}
	}
}

// upload fetches the source into a new volume. It fills the offer, which may be nil, or marks it as failed.
func (n newVolume) upload(ctx context.Context, offer *uploadOffer) (*poolVolume, error) {
	defer func() { offer.fail() }()
	open := image.Open
	if !n.args.Unpacks() {
		open = image.OpenAsPublished
	}
	source, err := open(ctx, string(n.args.Source), n.args.Checksum.Value())
	if err != nil {
		return nil, fmt.Errorf("source: %w", err)
	}
	defer source.Close()
	source.AllowSize(n.args.Capacity())

	// Declared as it will be, so that resizing is right even if libvirt has not yet looked at the upload.
	file := virtxml.VolumeFile{Name: n.args.Name, Format: spec.VolumeFormat(source.Format), Capacity: source.VirtualSize}
	if err := n.checkSource(file.Format, source.VirtualSize); err != nil {
		return nil, err
	}
	return n.make(ctx, file, nil, func(volume *poolVolume) error {
		upload := &uploadProgress{source: source, room: n.args.Capacity(), logger: infer.GetLogger(ctx)}
		if err := volume.handle.Upload(ctx, upload); err != nil {
			return fmt.Errorf("source %s: %w", image.Redact(string(n.args.Source)), err)
		}
		bytes := cmp.Or(source.VirtualSize, source.Unpacked())
		if offer != nil && n.args.Size.Bytes() > bytes {
			// Those that are waiting may want a smaller size, so they copy before it grows.
			offer.fill(ctx, volume, bytes, bytes)
			offer = offer.handOver()
		}
		if err := n.growFrom(ctx, volume, bytes); err != nil {
			return err
		}
		offer.fill(ctx, volume, bytes, max(bytes, n.args.Capacity()))
		return nil
	})
}

// checkSource checks the format and the size in the inputs against those of the image.
func (n newVolume) checkSource(format spec.VolumeFormat, bytes uint64) error {
	if n.args.Format != "" && n.args.Format.Key() != format.Key() {
		return fmt.Errorf("format: the source is %s, not %s; remove format, or convert the image with a second "+
			"Volume that has cloneOf and format", format, n.args.Format)
	}
	return n.checkFits("source", bytes)
}

// These say that the source must come from somewhere else after all.
var (
	errOfferGone     = errors.New("the other volume cannot be copied")
	errOfferTooLarge = errors.New("the other volume has grown")
)

// copyOf makes the volume from another that has the same source.
func (n newVolume) copyOf(ctx context.Context, offer *uploadOffer) (*poolVolume, error) {
	logger := infer.GetLogger(ctx)
	logger.InfoStatus("waiting for the upload of the same image")
	select {
	case <-offer.settled:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	original := offer.volume
	if original == nil || !offer.isUntouched(ctx) {
		return nil, errOfferGone
	}
	if !offer.fits(n.args) {
		return nil, errOfferTooLarge
	}
	if err := n.checkSource(original.Format, offer.imageBytes); err != nil {
		return nil, err
	}
	logger.InfoStatus("copying the image on the host")
	file := virtxml.VolumeFile{Name: n.args.Name, Format: original.Format, Capacity: offer.capacity}
	made := false
	volume, err := n.make(ctx, file, &original.handle, func(volume *poolVolume) error {
		made = true
		if !offer.isUntouched(ctx) {
			return cmp.Or(volume.delete(ctx), errOfferGone)
		}
		if err := n.growFrom(ctx, volume, offer.capacity); err != nil {
			return err
		}
		offer.uploads.list(offer.key).fill(ctx, volume, offer.imageBytes, max(offer.capacity, n.args.Capacity()))
		return nil
	})
	// libvirt may be unable to read the other volume, as on NFS with root_squash.
	if host.IsRefusal(err) && !made {
		return nil, errOfferGone
	}
	return volume, err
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
