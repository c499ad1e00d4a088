package domain

import (
	"context"
	"fmt"
	"path"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/storage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// recordWithImported adds to a definition's record the devices that the stack manages through an import. Reading
// must not write, so they reach the metadata only with the first update.
func recordWithImported(
	ctx context.Context, h *host.Host, def *libvirtxml.Domain, known spec.DomainArgs, importing bool,
) (virtxml.Record, error) {
	record, err := virtxml.RecordOf(def)
	if err != nil {
		return record, err
	}
	record.ManageDevices(def, known, importing)
	for _, mac := range virtxml.ModelledInterfaces(def) {
		declared := slices.ContainsFunc(known.Interfaces, func(n spec.DomainInterface) bool { return string(n.MAC) == mac })
		// A program from before there was an input for it cannot name a user-mode interface, and its import would unplug that.
		imported := importing && virtxml.InterfaceWith(def, mac).Source.User == nil
		if _, managed := record.Interface(mac); !managed && (imported || declared) {
			network := virtxml.NetworkOf(def, mac)
			record.Interfaces = append(record.Interfaces, virtxml.RecordedInterface{MAC: mac, Network: network, NetworkInput: network})
		}
	}
	for i := range def.Devices.Disks {
		if err := recordImportedDisk(ctx, h, &record, &def.Devices.Disks[i], known.Disks, importing); err != nil {
			return record, err
		}
	}
	return record, nil
}

// recordImportedDisk adds a disk to the record if the stack manages it and the record does not say so yet. An import takes
// every disk that the inputs can describe, but those of VolumeAttachments. Later reads take only those that the state has.
func recordImportedDisk(
	ctx context.Context, h *host.Host, record *virtxml.Record, disk *libvirtxml.DomainDisk, known []spec.DomainDisk, importing bool,
) (err error) {
	imported := virtxml.RecordedDisk{Target: disk.Target.Dev, Source: virtxml.SourceKey(disk.Source)}
	declared := slices.IndexFunc(known, func(d spec.DomainDisk) bool { return string(d.Target) == imported.Target })
	_, managed := record.Disk(disk)
	wanted := declared >= 0 || (importing && !virtxml.IsAttachment(disk))
	if managed || hasSeedAt(*record, imported.Target) || !wanted || !virtxml.Modelled(disk) {
		return nil
	}
	if imported.VolumeID, err = storage.VolumeIDAt(ctx, h, imported.Source); err != nil {
		return err
	}
	switch {
	case declared < 0:
		if record.WhyUndeclarable(imported, disk) != "" {
			return nil
		}
	case record.Version == 0 && disk.Source != nil && disk.Source.Volume != nil && imported.VolumeID == "":
		imported.VolumeID = known[declared].VolumeID // Its pool is stopped.
	case importing || disk.Device == "cdrom" || imported.SpelledAs(known[declared].Source()):
	case record.Version == 0 && known[declared].Device == spec.DeviceDisk && !virtxml.IsAttachment(disk):
		// No update has written the record yet, so the state alone says what the slot stands for.
		if imported, err = recordOfDeclared(ctx, h, known[declared]); err != nil {
			return err
		}
	default:
		return nil
	}
	record.Disks = append(record.Disks, imported)
	return nil
}

func hasSeedAt(record virtxml.Record, target string) bool {
	return record.Seed != nil && record.Seed.Target == target
}

// recordOfDeclared returns the record that a disk's inputs had before another file took their slot.
func recordOfDeclared(ctx context.Context, h *host.Host, args spec.DomainDisk) (virtxml.RecordedDisk, error) {
	recorded := virtxml.RecordedDisk{Target: string(args.Target), Source: args.Source(), VolumeID: args.VolumeID}
	if args.VolumeID == "" {
		return recorded, nil
	}
	volume, err := storage.VolumeByID(ctx, h, args.VolumeID)
	if err != nil {
		return recorded, host.IgnoreNotFound(err)
	}
	file, err := volume.Path(ctx)
	if path.IsAbs(file) {
		recorded.Source = path.Clean(file)
	}
	return recorded, err
}

// checkImport warns of each disk that an import leaves out, and refuses a domain whose inputs Check would refuse.
func (v *vm) checkImport(ctx context.Context) error {
	for i := range v.saved.Devices.Disks {
		disk := &v.saved.Devices.Disks[i]
		imported := virtxml.RecordedDisk{Target: disk.Target.Dev, Source: virtxml.SourceKey(disk.Source)}
		_, managed := v.record.Disk(disk)
		if managed || hasSeedAt(v.record, imported.Target) || virtxml.IsAttachment(disk) || !virtxml.Modelled(disk) {
			continue
		}
		volume, err := storage.VolumeAt(ctx, v.Host(), imported.Source)
		if err != nil {
			return err
		}
		imported.VolumeID = volume.Key
		infer.GetLogger(ctx).Warningf("disk %s of domain %q is left out of disks, and updates leave it alone, because %s",
			imported.Target, v.Name, v.record.WhyUndeclarable(imported, disk))
	}
	if failures := field.Validate(v.args, nil); len(failures) > 0 {
		return fmt.Errorf("domain %q cannot be imported, because no program could declare it: %s: %s; change that with `virsh edit`",
			v.Name, failures[0].Property, failures[0].Reason)
	}
	return nil
}

// BearsMark is always true: a domain has a record from its creation on, and an imported one has its note from the import.
func (Domain) BearsMark(string, DomainState) bool { return true }

// Summary is what a listing needs of a domain.
type Summary struct {
	// Args are the inputs that an import gives it, but for its power and autostart.
	Args  spec.DomainArgs
	Power spec.PowerState
	// Recorded is set if a Domain resource has written its record, and Helper for one of the provider's helper domains.
	Recorded, Helper bool
}

// Summarize reads a domain as an import would, but does not ask its guest for anything.
func Summarize(ctx context.Context, domain host.Domain) (Summary, error) {
	v, err := readDefinition(ctx, domain, field.Defaults[spec.DomainArgs](), true)
	if err != nil {
		return Summary{}, err
	}
	power, err := v.Power(ctx)
	return Summary{Args: v.args, Power: power, Recorded: v.record.Version > 0, Helper: virtxml.IsHelper(v.saved)}, err
}
