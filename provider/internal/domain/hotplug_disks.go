package domain

import (
	"context"
	"errors"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// changeDisks unplugs, edits and plugs the disks whose changes are all live.
func (p *hotplug) changeDisks(ctx context.Context) error {
	items, _ := change.Disks(p.running, p.want, nil)
	var errs []error
	var arriving []spec.DomainDisk
	for _, item := range items {
		switch {
		case item.Plan.Effect() != change.Live:
		case item.Old == change.Absent:
			arriving = append(arriving, p.want.Disks[item.Next])
		case item.Next != change.Absent && staysPlugged(p.running.Disks[item.Old], p.want.Disks[item.Next]):
			errs = append(errs, p.editDisk(ctx, p.running.Disks[item.Old], p.want.Disks[item.Next]))
		default:
			errs = append(errs, unplugDisk(ctx, p.vm.Domain, string(p.running.Disks[item.Old].Target), p.releaseTimeout()))
			if item.Next != change.Absent {
				arriving = append(arriving, p.want.Disks[item.Next])
			}
		}
	}
	// All leave before any arrives, since a volume may be moving between two targets.
	for _, disk := range arriving {
		errs = append(errs, p.addDisk(ctx, virtxml.DiskAt(p.vm.saved, string(disk.Target))))
	}
	return errors.Join(errs...)
}

// addDisk plugs a disk of the saved definition, and notes what it stands for, which a displaced disk does not show.
func (p *hotplug) addDisk(ctx context.Context, disk *libvirtxml.DomainDisk) error {
	if err := plugDisk(ctx, p.vm.Domain, *disk); err != nil {
		return err
	}
	if recorded, managed := p.vm.record.Disk(disk); managed {
		p.vm.instanceRecord = p.vm.instanceRecord.WithPlugged(recorded)
	}
	return nil
}

// staysPlugged reports whether a disk is edited in place. A hard disk with another source is unplugged and plugged
// instead.
func staysPlugged(old, next spec.DomainDisk) bool {
	return next.Device == spec.DeviceCDROM || old.Source() == next.Source()
}

// diskStep applies some inputs of a disk that stays plugged. It does nothing if they are the same.
type diskStep struct {
	inputs []string
	apply  func(p *hotplug, ctx context.Context, old, next spec.DomainDisk) error
}

// diskSteps has a step for every input of a disk whose effect is `live`. The medium comes first, because libvirt wants
// the drive described as it was.
func diskSteps() []diskStep {
	return []diskStep{
		{inputs: []string{"volumeId", "path", "url", "rbd"}, apply: (*hotplug).changeMedium},
		{inputs: []string{"limits"}, apply: (*hotplug).changeLimits},
	}
}

func (p *hotplug) editDisk(ctx context.Context, old, next spec.DomainDisk) error {
	for _, step := range diskSteps() {
		if err := step.apply(p, ctx, old, next); err != nil {
			return err
		}
	}
	return nil
}

func (p *hotplug) changeMedium(ctx context.Context, old, next spec.DomainDisk) error {
	if old.Source() == next.Source() {
		return nil
	}
	drive, saved := *virtxml.DiskAt(p.vm.instance, string(next.Target)), virtxml.DiskAt(p.vm.saved, string(next.Target))
	driver := *saved.Driver
	drive.Driver, drive.Source, drive.Auth, drive.BackingStore = &driver, saved.Source, saved.Auth, nil
	return p.vm.UpdateLive(ctx, &drive)
}

func (p *hotplug) changeLimits(ctx context.Context, old, next spec.DomainDisk) error {
	if change.Same(field.OrDefaults(old.Limits), field.OrDefaults(next.Limits)) {
		return nil
	}
	return p.vm.SetLiveDiskLimits(ctx, string(next.Target), field.OrDefaults(next.Limits))
}
