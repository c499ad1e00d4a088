package domain

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file deals with the disks in whose slots another tool has put other files, by a snapshot or a block job.

func (v *vm) savedDefinition() virtxml.Definition {
	return virtxml.Definition{XML: v.saved, Record: v.record}
}

func (v *vm) instanceDefinition() virtxml.Definition {
	return virtxml.Definition{XML: v.instance, Record: v.instanceRecord}
}

// followInstance writes to the saved definition the disk sources that only the running VM has moved on to. They would
// otherwise be lost when it stops.
func (v *vm) followInstance(ctx context.Context) error {
	// The saved definition is read first, so that a snapshot between the two reads makes the instance the newer one.
	if err := v.readSaved(ctx); err != nil {
		return err
	}
	if err := v.readInstance(ctx); err != nil {
		return err
	}
	return v.editSaved(ctx, func(def *libvirtxml.Domain) bool {
		return virtxml.Definition{XML: def, Record: v.record}.FollowInstance(v.instanceDefinition())
	})
}

// checkNoDivergedDisk refuses a restart if the saved definition has another file for a disk than the guest is writing to.
// That file may be an old copy, or one that someone means the VM to have next, and nothing tells which.
func (v *vm) checkNoDivergedDisk() error {
	diverged := v.savedDefinition().DivergencesFrom(v.instanceDefinition())
	if len(diverged) == 0 {
		return nil
	}
	return fmt.Errorf("domain %q is not restarted, because its disk %s is %s, but something else has put %s in its saved "+
		"definition; correct that with `virsh edit`, or shut the VM down yourself if it is to switch",
		v.Name, diverged[0].Target, diverged[0].Live, diverged[0].Saved)
}

// warnOfDisplacedDisks warns of the Domain's own disks, and its seed. Each VolumeAttachment warns of its own.
func (v *vm) warnOfDisplacedDisks(ctx context.Context) {
	displaced := slices.Concat(v.instanceRecord.Displacements(v.instance), v.record.Displacements(v.saved))
	diverged := v.savedDefinition().DivergencesFrom(v.instanceDefinition())
	for _, disk := range v.record.Disks {
		if i := slices.IndexFunc(displaced, func(d virtxml.Displacement) bool { return d.Declared == disk.Source }); i >= 0 {
			v.warnOfDisplacement(ctx, displaced[i], diverged)
		}
	}
	if seed, found := v.record.SeedDisplacement(v.saved); found {
		v.warnOfDisplacement(ctx, seed, nil)
	}
}

// warnOfDisplacedAttachment warns if another file is in an attachment's slot. It compares the disks themselves, since the
// metadata may not list them yet. One of saved and live may be nil.
func (v *vm) warnOfDisplacedAttachment(ctx context.Context, slot virtxml.RecordedAttachment, saved, live *libvirtxml.DomainDisk) {
	var diverged []virtxml.Divergence
	if saved != nil && live != nil && fileOf(saved) != fileOf(live) {
		diverged = []virtxml.Divergence{{Declared: slot.File(), Live: fileOf(live), Saved: fileOf(saved)}}
	}
	for _, disk := range []*libvirtxml.DomainDisk{live, saved} {
		if disk != nil && fileOf(disk) != slot.File() {
			v.warnOfDisplacement(ctx, virtxml.Displacement{Target: slot.Target, Declared: slot.File(), Current: fileOf(disk)}, diverged)
			return
		}
	}
}

// warnOfDisplacement names a disk's declared file and its present one, and says so if its next boot has yet another.
func (v *vm) warnOfDisplacement(ctx context.Context, displaced virtxml.Displacement, diverged []virtxml.Divergence) {
	message := fmt.Sprintf("another tool has put %s in the place of %s as disk %s of domain %q; updates leave it so",
		cmp.Or(displaced.Current, notAFile), displaced.Declared, displaced.Target, v.Name)
	switch i := slices.IndexFunc(diverged, func(d virtxml.Divergence) bool { return d.Declared == displaced.Declared }); {
	case i < 0:
	case diverged[i].Live == displaced.Declared:
		message += fmt.Sprintf(". The guest still writes to %s, and its next boot would leave that data behind; unless that is "+
			"meant, correct the source with `virsh edit`", diverged[i].Live)
	default:
		message += fmt.Sprintf(". Its saved definition still has %s, so its next boot would go back to older data; before it "+
			"stops, update the Domain in any way, or correct the source with `virsh edit`", diverged[i].Saved)
	}
	infer.GetLogger(ctx).Warningf("%s", message)
}

const notAFile = "a source that is not a file"

func fileOf(disk *libvirtxml.DomainDisk) string {
	return cmp.Or(virtxml.SourceKey(disk.Source), notAFile)
}
