package resources

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// domainView is a domain as libvirt had it at the last look.
type domainView struct {
	host.Domain
	saved  *libvirtxml.Domain
	record virtxml.Record
	args   spec.DomainArgs // what saved stands for
	power  spec.PowerState
	// instance is the running VM, or its managed save, or nil. It may lag behind saved.
	instance       *libvirtxml.Domain
	instanceRecord virtxml.Record
	transient      bool
	// unstarted is set for a domain that has just been defined and is to stay off, so that it can have no instance.
	unstarted bool
}

// viewDomain reads a domain. known gives what libvirt cannot show. An import takes over every device.
func viewDomain(ctx context.Context, domain host.Domain, known spec.DomainArgs, importing bool) (*domainView, error) {
	vm, err := viewDefinition(ctx, domain, known, importing)
	if err != nil {
		return nil, err
	}
	if vm.args.Autostart, err = vm.Autostart(ctx); err != nil {
		return nil, err
	}
	return vm, vm.viewInstance(ctx)
}

// viewDefinition is viewDomain without autostart, the power state and the instance, each of which takes a call.
func viewDefinition(ctx context.Context, domain host.Domain, known spec.DomainArgs, importing bool) (_ *domainView, err error) {
	vm := &domainView{Domain: domain, power: spec.ShutOff}
	if vm.saved, err = domain.Saved(ctx); err != nil {
		return nil, err
	}
	vm.Name = vm.saved.Name // It may have been renamed since the state recorded it.
	if vm.record, err = recordWithAdopted(ctx, vm.saved, known, importing); err != nil {
		return nil, err
	}
	vm.args = virtxml.DomainArgs(vm.saved, vm.record, known)
	return vm, vm.readEntries(ctx, importing)
}

// viewInstance looks again at what changes when the VM starts or stops.
func (vm *domainView) viewInstance(ctx context.Context) (err error) {
	if vm.power, err = vm.Power(ctx); err != nil {
		return err
	}
	vm.args.Running, vm.instanceRecord = vm.power.On(), virtxml.Record{}
	if vm.power == spec.ShutOff {
		vm.instance, err = vm.ManagedSave(ctx)
	} else if vm.instance, err = vm.LiveAsDefined(ctx); err == nil {
		var persistent bool
		persistent, err = vm.Persistent(ctx)
		vm.transient = !persistent
	}
	if err != nil || vm.instance == nil {
		return err
	}
	vm.instanceRecord, err = recordWithAdopted(ctx, vm.instance, vm.args, false)
	return err
}

func (vm *domainView) state(seen addressSighting) DomainState {
	state := DomainState{
		DomainArgs:     vm.args,
		State:          vm.power,
		PendingRestart: vm.instanceRecord.PendingInputs().Inputs(),
		Unfinished:     vm.record.Unfinished || vm.transient,
		ManagedSave:    vm.power == spec.ShutOff && vm.instance != nil,
		Instance:       seen.instance,
	}
	state.setAddresses(seen.statuses)
	state.LoaderPath, state.NVRAMPath = virtxml.FirmwarePaths(vm.saved, vm.instance, vm.NVRAMDir())
	return state
}

// recordWithAdopted adds to a definition's record the devices that the stack manages through an import. Reading
// must not write, so they reach the metadata only with the first update.
func recordWithAdopted(ctx context.Context, def *libvirtxml.Domain, known spec.DomainArgs, importing bool) (virtxml.Record, error) {
	record, err := virtxml.RecordOf(def)
	if err != nil {
		return record, err
	}
	record.AdoptDevices(def, known, importing)
	for _, mac := range virtxml.ModelledInterfaces(def) {
		declared := slices.ContainsFunc(known.Interfaces, func(n spec.DomainInterface) bool { return string(n.MAC) == mac })
		if _, managed := record.Interface(mac); !managed && (importing || declared) {
			network := virtxml.NetworkOf(def, mac)
			record.Interfaces = append(record.Interfaces, virtxml.RecordedInterface{MAC: mac, Network: network, NetworkInput: network})
		}
	}
	for i := range def.Devices.Disks {
		if err := adoptDisk(ctx, &record, &def.Devices.Disks[i], known.Disks, importing); err != nil {
			return record, err
		}
	}
	return record, nil
}

func adoptDisk(ctx context.Context, record *virtxml.Record, disk *libvirtxml.DomainDisk, known []spec.DomainDisk, importing bool) error {
	adopted := virtxml.RecordedDisk{Target: disk.Target.Dev, Source: virtxml.SourceKey(disk.Source)}
	declared := slices.IndexFunc(known, func(d spec.DomainDisk) bool { return string(d.Target) == adopted.Target })
	_, managed := record.Disk(disk)
	isSeed := record.Seed != nil && record.Seed.Target == adopted.Target
	if managed || isSeed || virtxml.IsAttachment(disk) && declared < 0 || !virtxml.Modelled(disk) || !importing && declared < 0 {
		return nil
	}
	volume, err := volumeAt(ctx, adopted.Source)
	if err != nil {
		return err
	}
	adopted.VolumeID = volume.Key
	if importing || disk.Device == "cdrom" || adopted.SpelledAs(known[declared].Source()) {
		record.Disks = append(record.Disks, adopted)
	}
	return nil
}

// volumeAt finds the volume behind a disk's source key. It returns the zero volume for a source outside any pool.
func volumeAt(ctx context.Context, source string) (volume libvirt.StorageVol, err error) {
	if spec.DiskURL(source).Parts() != nil {
		return volume, nil
	}
	if image, isCeph := strings.CutPrefix(source, spec.RBDPrefix); isCeph {
		volume, err = hostOf(ctx).Volume(ctx, image)
	} else if pool, name, _ := strings.Cut(source, "/"); pool != "" {
		volume, err = hostOf(ctx).PoolVolume(ctx, pool, name)
	} else if source != "" {
		volume, err = hostOf(ctx).Volume(ctx, source)
	}
	if host.IsRefusal(err) {
		return libvirt.StorageVol{}, nil
	}
	return volume, err
}

// diskImage looks up what a disk's inputs point at.
func diskImage(ctx context.Context, disk spec.DomainDisk) (virtxml.DiskImage, error) {
	h := hostOf(ctx)
	volume, err := h.Volume(ctx, disk.Source())
	switch {
	case host.IsNotFound(err) && disk.VolumeID == "":
		return virtxml.PathImage(string(disk.Path)), nil
	case host.IsNotFound(err):
		return virtxml.DiskImage{}, fmt.Errorf("there is no volume %q in a running pool; give the id of a Volume, "+
			"or use path for a file outside any pool", disk.VolumeID)
	case err != nil:
		return virtxml.DiskImage{}, err
	}
	def, err := h.VolumeDefinition(ctx, volume)
	if err != nil {
		return virtxml.DiskImage{}, err
	}
	image, err := volumeImage(ctx, volume.Pool, def)
	image.Format = cmp.Or(string(disk.Format), image.Format)
	return image, err
}

func volumeImage(ctx context.Context, poolName string, volume *libvirtxml.StorageVolume) (virtxml.DiskImage, error) {
	if volume.Type != "network" {
		return virtxml.VolumeImage(volume), nil
	}
	pool, err := hostOf(ctx).Pool(ctx, poolName)
	if err != nil {
		return virtxml.DiskImage{}, err
	}
	status, err := hostOf(ctx).PoolStatus(ctx, pool)
	return virtxml.NetworkVolumeImage(volume, &status.Definition), err
}

func newDomainEdit(ctx context.Context) *virtxml.DomainEdit {
	return &virtxml.DomainEdit{
		LogDir:        hostOf(ctx).DomainLogDir(),
		NVRAMDir:      hostOf(ctx).NVRAMDir(),
		Image:         func(disk spec.DomainDisk) (virtxml.DiskImage, error) { return diskImage(ctx, disk) },
		RequireFilter: func(name string) error { return requireFilter(ctx, name) },
		NetworkName: func(nameOrUUID string) (string, error) {
			network, err := hostOf(ctx).Network(ctx, nameOrUUID)
			if host.IsNotFound(err) {
				return "", fmt.Errorf("there is no network %q; give the name or id of a Network, or one that "+
					"`virsh net-list --all` shows", nameOrUUID)
			}
			return network.Name, err
		},
	}
}
