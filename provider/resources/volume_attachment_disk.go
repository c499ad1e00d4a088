package resources

import (
	"context"
	"fmt"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// withDomainDisks runs fn under the domain's lock, so that attachments made in parallel choose different targets.
func withDomainDisks(ctx context.Context, nameOrUUID string, fn func(*domainView) error) error {
	domain, err := hostOf(ctx).Domain(ctx, nameOrUUID)
	if err != nil {
		return err
	}
	unlock, err := domain.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	vm, err := viewDomain(ctx, domain, spec.DomainArgs{}, false)
	if err != nil {
		return err
	}
	return fn(vm)
}

func (vm *domainView) definitions() []*libvirtxml.Domain {
	if vm.instance == nil {
		return []*libvirtxml.Domain{vm.saved}
	}
	return []*libvirtxml.Domain{vm.saved, vm.instance}
}

// planAttachment returns the disk to attach, or says why the domain cannot take it. It changes nothing.
// owned says that a disk with this volume at this target is the resource's, with or without its alias.
func (vm *domainView) planAttachment(
	ctx context.Context, urn string, args spec.VolumeAttachmentArgs, owned bool,
) (*libvirtxml.DomainDisk, error) {
	options := args.Disk()
	image, err := diskImage(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("volumeId: %w", err)
	}
	source := virtxml.SourceKey(image.Source)
	disk := &libvirtxml.DomainDisk{Alias: &libvirtxml.DomainAlias{Name: virtxml.AttachmentAlias(urn, source)}}
	earlier, err := vm.earlierAttachment(args, source, disk.Alias.Name, owned)
	if err != nil {
		return nil, err
	}
	if earlier != nil {
		options.Target, options.Bus = spec.Token(earlier.Target.Dev), spec.Token(earlier.Target.Bus)
	}
	if options.Bus = options.BusOn(""); options.Target == "" {
		options.Target = virtxml.FreeTarget(options.Bus, vm.recordedTargets(), vm.definitions()...)
	}
	virtxml.SetDiskImage(disk, image)
	virtxml.SetDiskOptions(disk, options)
	return disk, vm.checkRoomFor(disk)
}

// earlierAttachment finds the disk that an earlier run left, and refuses any other use of the volume by the domain.
func (vm *domainView) earlierAttachment(
	args spec.VolumeAttachmentArgs, source, alias string, owned bool,
) (earlier *libvirtxml.DomainDisk, _ error) {
	for _, def := range vm.definitions() {
		for i := range def.Devices.Disks {
			disk := &def.Devices.Disks[i]
			if virtxml.SourceKey(disk.Source) != source {
				continue
			}
			has := virtxml.DiskOptions(disk, spec.DomainDisk{})
			asDeclared := (args.Target == "" || args.Target == has.Target) && (args.Bus == "" || args.Bus == has.Bus) &&
				args.ReadOnly == has.ReadOnly && args.Serial == has.Serial
			if !asDeclared || !owned && virtxml.AliasOf(disk) != alias {
				return nil, fmt.Errorf("volumeId: domain %q already has this volume as %s; detach it there, or adopt it with "+
					"`pulumi import libvirt-native:index:VolumeAttachment RESOURCE_NAME %s/%[2]s`", vm.Name, has.Target, vm.ID())
			}
			earlier = disk
		}
	}
	return earlier, nil
}

// recordedTargets includes those of the Domain's disks that are missing, which its next update puts back.
func (vm *domainView) recordedTargets() []spec.Token {
	var targets []spec.Token
	for _, disk := range vm.record.Disks {
		targets = append(targets, spec.Token(disk.Target))
	}
	return targets
}

func placeOf(disk *libvirtxml.DomainDisk) virtxml.RecordedDisk {
	return virtxml.RecordedDisk{Target: disk.Target.Dev, Source: virtxml.SourceKey(disk.Source)}
}

func (vm *domainView) checkRoomFor(disk *libvirtxml.DomainDisk) error {
	place := placeOf(disk)
	for _, def := range vm.definitions() {
		if other := virtxml.DiskAt(def, place.Target); other != nil && place.In(def) == nil {
			return fmt.Errorf("target: %s of domain %q is taken by another disk (%s); choose another, or omit it",
				place.Target, vm.Name, virtxml.SourceKey(other.Source))
		}
	}
	if vm.instance == nil || place.In(vm.instance) != nil {
		return nil
	}
	return vm.checkPluggable(disk)
}

// checkPluggable says why the instance can neither gain nor lose a disk.
func (vm *domainView) checkPluggable(disk *libvirtxml.DomainDisk) error {
	switch bus := spec.Token(disk.Target.Bus); {
	case vm.power == spec.ShutOff:
		return fmt.Errorf("domain %q has a managed save, whose disks cannot change; resume it with `virsh start`, "+
			"or discard its memory with `virsh managedsave-remove`", vm.Name)
	case !spec.HotPluggable(bus):
		return fmt.Errorf("bus: a %s disk cannot be attached or detached while domain %q runs; stop it first, "+
			"or use the virtio or scsi bus", bus, vm.Name)
	default:
		return nil
	}
}

// attach adds the disk to each definition that lacks it. The saved one is first, because it chooses the address.
func (vm *domainView) attach(ctx context.Context, disk *libvirtxml.DomainDisk) (err error) {
	place := placeOf(disk)
	if place.In(vm.saved) == nil {
		if controller := virtxml.MissingController(vm.saved, spec.Token(disk.Target.Bus)); controller != nil {
			if err := vm.Attach(ctx, controller, host.InSaved); err != nil {
				return err
			}
		}
		if err := vm.Attach(ctx, disk, host.InSaved); err != nil {
			return err
		}
		if vm.saved, err = vm.Saved(ctx); err != nil {
			return err
		}
	}
	saved := place.In(vm.saved)
	if saved == nil {
		return fmt.Errorf("something else removed disk %s from domain %q while it was being attached", place.Target, vm.Name)
	}
	if vm.instance == nil || place.In(vm.instance) != nil {
		return nil
	}
	if err := plugDisk(ctx, vm.Domain, *saved); err != nil {
		return err
	}
	return awaitLive(ctx, vm.Domain, "to take disk "+place.Target, 0, func(_ context.Context, live *libvirtxml.Domain) (bool, error) {
		return place.In(live) != nil, nil
	})
}

// detach edits the saved definition last, so that a guest that will not let go keeps the disk across a restart.
func (vm *domainView) detach(ctx context.Context, place virtxml.RecordedDisk) error {
	if err := vm.viewInstance(ctx); err != nil {
		return err
	}
	if disk := place.In(vm.instance); disk != nil {
		if err := vm.unplugAttachment(ctx, disk, place); err != nil {
			return err
		}
	}
	saved, err := vm.Saved(ctx)
	if err != nil || place.In(saved) == nil {
		return err
	}
	return vm.Detach(ctx, place.In(saved), host.InSaved)
}

func (vm *domainView) unplugAttachment(ctx context.Context, disk *libvirtxml.DomainDisk, place virtxml.RecordedDisk) error {
	if err := vm.checkPluggable(disk); err != nil {
		return err
	}
	if vm.power.Asleep() {
		return fmt.Errorf("domain %q is %s, so its guest cannot release disk %s; wake it or stop it first", vm.Name, vm.power, place.Target)
	}
	return unplug(ctx, vm.Domain, "disk "+place.Target, 0, func(live *libvirtxml.Domain) host.Device {
		if disk := place.In(live); disk != nil {
			return disk
		}
		return nil
	})
}

// importAttachment names the volume at a target. It returns the zero state if nothing is there.
func (vm *domainView) importAttachment(ctx context.Context, target string) (state VolumeAttachmentState, _ error) {
	for _, def := range vm.definitions() {
		disk := virtxml.DiskAt(def, target)
		if disk == nil {
			continue
		}
		if _, managed := vm.record.Disk(disk); managed || vm.record.Seed != nil && vm.record.Seed.Target == target {
			return state, fmt.Errorf("disk %s of domain %q belongs to its Domain resource; remove it there, and "+
				"then create the attachment", target, vm.Name)
		}
		state.Source, state.DomainName = virtxml.SourceKey(disk.Source), vm.Name
		volume, err := volumeAt(ctx, state.Source)
		if err == nil && (volume.Key == "" || disk.Device != string(spec.DeviceDisk)) {
			err = fmt.Errorf("%s of domain %q is not a hard disk on a volume of a running pool; list it in the "+
				"Domain's disks instead", target, vm.Name)
		}
		state.VolumeAttachmentArgs = spec.VolumeAttachmentArgs{DomainID: vm.ID(), VolumeID: volume.Key, Target: spec.Token(target)}
		return state, err
	}
	return state, nil
}
