package storage

import (
	"context"
	"fmt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// fromRunningDisk copies a volume that a guest writes to, as a Backup does.
func (n newVolume) fromRunningDisk(ctx context.Context, original *poolVolume, writer usage.Use) (*poolVolume, error) {
	file := virtxml.VolumeFile{
		Name: n.args.Name, Format: n.formatOr(original.Format), Permissions: n.args.Permissions, Extra: n.args.ExtraXML,
	}
	if !n.backend.Type.HoldsFiles() || n.args.ExtraXML != "" || (!isRaw(file.Format) && file.Format != spec.FormatQCOW2) {
		return nil, fmt.Errorf("cloneOf: the running %s writes to volume %q, which can then be copied only to a raw or qcow2 file "+
			"without extraXml; stop that VM first", writer, original.Name)
	}
	unlock, err := writer.Domain.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	live, err := writer.Domain.Live(ctx)
	if err != nil {
		return nil, err
	}
	size, err := writer.Domain.DiskSize(ctx, writer.Disk.Target)
	if err != nil {
		return nil, err
	}
	needed := original.Allocation
	if isRaw(file.Format) {
		needed = size.Capacity // QEMU's backup job leaves no holes in a raw file.
	}
	if err := checkFreeSpace(ctx, n.pool, needed); err != nil {
		return nil, fmt.Errorf("pool: %w", err)
	}
	file.Capacity = size.Capacity
	journal := &cloneJournal{Creation: n.creation}
	request := volumeRequest{resourceType: "Volume", pool: n.pool, backend: n.backend, file: file, fill: func(volume *poolVolume) error {
		into := map[string]*poolVolume{writer.Disk.Target: volume}
		copying := capture{domain: writer.Domain, def: live, into: into, record: journal.recordCapture}
		if err := copying.run(ctx); err != nil {
			return fmt.Errorf("cloneOf: %w", err)
		}
		return n.growFrom(ctx, volume, size.Capacity)
	}}
	return request.make(ctx, journal)
}

// cloneJournal adds a capture to the journal's entry of a new volume.
type cloneJournal struct {
	*lifecycle.Creation
	work *volumeWork
}

// RecordIntent records the volume, and keeps its work.
func (j *cloneJournal) RecordIntent(ctx context.Context, work lifecycle.Work) error {
	j.work, _ = work.(*volumeWork)
	return j.Creation.RecordIntent(ctx, work)
}

func (j *cloneJournal) recordCapture(ctx context.Context, captured *captureWork) error {
	j.work.Capture = captured
	return j.Creation.RecordIntent(ctx, j.work)
}
