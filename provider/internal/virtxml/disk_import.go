package virtxml

import (
	"fmt"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// WhyUndeclarable says why Check would refuse the inputs of a disk that is imported beside those of the record. It is
// empty if it would not.
func (r Record) WhyUndeclarable(imported RecordedDisk, disk *libvirtxml.DomainDisk) string {
	if reference := orZero(disk.Source).Volume; orZero(reference).Volume != "" && imported.VolumeID == "" {
		return fmt.Sprintf("no running pool %q has its volume %q; to manage it, start the pool and import the domain again",
			reference.Pool, reference.Volume)
	}
	args := imported.withSource(DiskOptions(disk, spec.DomainDisk{}), disk)
	if failures := field.Validate(args, nil); len(failures) > 0 {
		return fmt.Sprintf("no program could declare it (%s: %s)", failures[0].Property, failures[0].Reason)
	}
	var err error
	if args.Path != "" {
		_, err = args.Path.Normalize()
	} else if args.URL != "" {
		_, err = args.URL.Normalize()
	}
	if err != nil {
		return fmt.Sprintf("no program could declare it (its source %v)", err)
	}
	twin, repeated := find(r.Disks, func(d RecordedDisk) bool { return d.Source == imported.Source })
	if repeated && args.Writable() {
		return fmt.Sprintf("it has the same source as %s", twin.Target)
	}
	return ""
}
