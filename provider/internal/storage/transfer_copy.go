package storage

import (
	"context"
	"fmt"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file makes the copies of a move to another host. It fills all but those that a running VM's QEMU sends.

// Mirrors is what a live migration must be told of its disks.
type Mirrors struct {
	// Targets are the disks for QEMU to send, and Raw those of them that are raw.
	Targets, Raw []string
	// OnBases says that the destination has the bases, so that only the top files are sent.
	OnBases bool
	// Shares says that a disk stays where it is, on storage that both hosts have.
	Shares bool
}

// Mirrors returns what is left to QEMU. Call it after Check.
func (c *Carrier) Mirrors() (m Mirrors) {
	for _, p := range c.Transfer.Parcels {
		m.Shares = m.Shares || p.Way == bySharing
		if p.need.Mirror == "" {
			continue
		}
		m.Targets, m.OnBases = append(m.Targets, p.need.Mirror), m.OnBases || p.base != nil
		if isRaw(p.source.Format) {
			m.Raw = append(m.Raw, p.need.Mirror)
		}
	}
	return m
}

// Remeasure reads the source's files again, after a guest that was writing to them has stopped.
func (c *Carrier) Remeasure(ctx context.Context) error {
	for _, p := range c.Transfer.Parcels {
		now, err := probeWithNote(ctx, p.source.handle, p.Note)
		if err != nil {
			return err
		}
		p.source = now
	}
	return nil
}

// Hold has a helper open the files that a guest could write to, so that no VM can start on them while they are copied. It lasts
// until release is called, or this process dies.
func (c *Carrier) Hold(ctx context.Context) (release func(), _ error) {
	var disks []libvirtxml.DomainDisk
	for _, p := range c.Transfer.Parcels {
		if p.Way == byCopy && p.need.Writable && p.source.Length > 0 {
			disk := p.source.rawDisk()
			disk.ReadOnly = &libvirtxml.DomainDiskReadOnly{}
			disks = append(disks, disk)
		}
	}
	if len(disks) == 0 {
		return func() {}, nil
	}
	helper, release, err := startHelper(ctx, c.From.Host, c.Transfer.Token, disks...)
	c.holder = &helper
	return release, err
}

// Copy makes the destination's volumes.
func (c *Carrier) Copy(ctx context.Context) error {
	for _, p := range c.Transfer.Parcels {
		if p.Way != byCopy {
			continue
		}
		if err := c.copy(ctx, p); err != nil {
			return fmt.Errorf("copy volume %q: %w", p.source.Name, err)
		}
	}
	if c.holder == nil {
		return nil
	}
	_, err := c.holder.Power(ctx)
	if host.IsNotFound(err) {
		return fmt.Errorf("the files on %s were unlocked for a while, so a guest may have written to them; update again", c.From)
	}
	return err
}

// parcelJournal records a new volume as a parcel's Copy or Staging.
type parcelJournal struct {
	carrier *Carrier
	work    **volumeWork
}

// RecordIntent records the transfer with the volume.
func (j parcelJournal) RecordIntent(ctx context.Context, work lifecycle.Work) error {
	*j.work, _ = work.(*volumeWork)
	return j.carrier.Record(ctx)
}

// CancelIntent takes the volume out again.
func (j parcelJournal) CancelIntent() { *j.work = nil }

func (c *Carrier) copy(ctx context.Context, p *parcel) (err error) {
	if p.base != nil {
		p.Backing = p.base.Path
	}
	source := p.source
	file := virtxml.VolumeFile{
		Name: source.Name, Format: source.Format, Capacity: source.Capacity, Permissions: p.permissions, Backing: p.base,
	}
	if p.need.Mirror == "" {
		if p.flattens() {
			if source, err = c.flatten(ctx, p); err != nil {
				return err
			}
		}
		file.Format, file.Capacity, file.Backing = spec.FormatRaw, source.Length, nil
	}
	request := volumeRequest{resourceType: "Volume", pool: p.pool, backend: p.backend, file: file, filledLater: true, id: p.ID}
	made, err := request.make(ctx, parcelJournal{carrier: c, work: &p.Copy})
	if err != nil {
		return err
	}
	p.To.Key = made.handle.Key
	if p.need.Mirror != "" {
		return nil
	}
	if err := (stream{from: source, backing: p.Backing, bandwidth: c.Bandwidth}).into(ctx, made.handle); err != nil {
		return err
	}
	return c.verifyCopy(ctx, p, made.handle)
}

// verifyCopy checks that libvirt reads copied bytes as the same disk.
func (c *Carrier) verifyCopy(ctx context.Context, p *parcel, handle host.Volume) error {
	read, err := awaitProbed(ctx, p.pool, handle, p.arrivedNote())
	if err == nil && (read.Capacity < p.source.Capacity || read.BackingPath() != p.Backing) {
		return fmt.Errorf("%s does not read the copy as the same disk; update again", c.To)
	}
	return err
}

// flatten has libvirt merge an overlay with what lies under it, into a new volume beside it.
func (c *Carrier) flatten(ctx context.Context, p *parcel) (*poolVolume, error) {
	pool, backend, err := poolAndBackend(ctx, c.From.Host, p.From.PoolID)
	if err != nil {
		return nil, err
	}
	infer.GetLogger(ctx).InfoStatus(fmt.Sprintf("merging %s with its base", p.source.Name))
	file := virtxml.VolumeFile{Name: stagingName(), Format: spec.FormatQCOW2, Capacity: p.source.Capacity, Permissions: p.permissions}
	request := volumeRequest{resourceType: "Volume", pool: pool, backend: backend, file: file, original: &p.source.handle, filledLater: true}
	return request.make(ctx, parcelJournal{carrier: c, work: &p.Staging})
}

// stagingName names a volume that lasts only until its bytes are on another host.
func stagingName() spec.Name { return spec.Name("pulumi-staging-" + lifecycle.NewToken()) }

// Warn says what the move has done that its preview could not tell.
func (c *Carrier) Warn(ctx context.Context) {
	for _, p := range c.Transfer.Parcels {
		if p.mayFillHoles() {
			infer.GetLogger(ctx).Warningf("the raw volume %q may take its whole size on %s, because its disk has no discard; a move "+
				"with discard, or of a stopped VM, makes it sparse again", p.source.Name, c.To)
		}
		if p.flattens() {
			infer.GetLogger(ctx).Warningf("volume %q has arrived whole, and no longer needs its base; overlays stay overlays only if %s "+
				"has a volume with the same content as each one's base", p.source.Name, c.To)
		}
	}
}
