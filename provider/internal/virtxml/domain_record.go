package virtxml

import (
	"encoding/xml"
	"fmt"
	"maps"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
)

// The XML namespace of the Record in a domain's metadata.
const (
	RecordNamespace = "https://github.com/libvirt-native/pulumi-libvirt-native/domain"
	RecordPrefix    = "pulumi"
)

const recordVersion = 1

// Record is what the provider keeps in a domain's metadata. The saved definition and a running instance each have
// their own copy, so whatever is written to the instance's alone is gone after any restart.
type Record struct {
	XMLName xml.Name `xml:"domain"`
	Version int      `xml:"version,attr"`
	// Domain is the UUID of the domain that the record was written for. The first release wrote none.
	Domain string `xml:"uuid,attr,omitempty"`
	// Unfinished is set while the VM has yet to be started or to become ready, so that a later run goes on with that.
	Unfinished bool `xml:"unfinished,attr,omitempty"`
	// Stopping is set once the guest has been asked to shut down, which cannot be taken back. Only an instance's copy has it.
	Stopping bool `xml:"stopping,attr,omitempty"`
	// NewName is the name that the domain takes when it is next off. libvirt renames no running domain.
	NewName string `xml:"newName,attr,omitempty"`
	// NeverRestart is set under restartPolicy "never", for the snapshots that other stacks have of the domain.
	NeverRestart bool `xml:"neverRestart,attr,omitempty"`
	// ArrivedOn is the UUID of the host that the provider has last moved the domain to. A copy on another host has the same.
	ArrivedOn string `xml:"arrivedOn,attr,omitempty"`
	Tags      []Tag  `xml:"tag"`
	// Disks, Seed and Interfaces are the devices that the provider manages. It leaves all others alone.
	Disks      []RecordedDisk      `xml:"disk"`
	Seed       *RecordedDisk       `xml:"seed"`
	Interfaces []RecordedInterface `xml:"interface"`
	// Ignition says which ID the Ignition config has, if a move has made that another than its path.
	Ignition *RecordedDisk `xml:"ignition"`
	// Devices has the keys of the managed cold devices, which deviceKind explains.
	Devices []string `xml:"device"`
	// SharedMemory is set while the memory is shared only because virtiofs needs that.
	SharedMemory bool `xml:"sharedMemory,attr,omitempty"`
	// Entries are the DHCP and DNS entries that the domain owns.
	Entries []RecordedEntry `xml:"entry"`
	// RetiredNVRAM lists the files of earlier firmwares, the latest first.
	RetiredNVRAM []RetiredNVRAM `xml:"retiredNvram"`
	// StaleLeases are the expiry times of the leases that the interfaces had before the last start.
	StaleLeases []int64 `xml:"staleLease"`
	// Pending lists the inputs that wait for a restart. Only an instance's copy has any.
	Pending []Tag `xml:"pending"`
}

// Tag is one entry of a map.
type Tag struct {
	Key   string `xml:"key,attr"`
	Value string `xml:"value,attr"`
}

// RecordedDisk is a managed disk. Its target is its slot, and its source the file that the inputs declare for that.
type RecordedDisk struct {
	Target   string `xml:"target,attr"`
	Source   string `xml:"source,attr,omitempty"`
	VolumeID string `xml:"volume,attr,omitempty"`
}

// RecordedInterface is a managed interface.
type RecordedInterface struct {
	MAC  string `xml:"mac,attr"`
	Name string `xml:"name,attr,omitempty"`
	// NetworkInput is how the inputs spell Network, which is a name.
	Network      string `xml:"network,attr,omitempty"`
	NetworkInput string `xml:"networkInput,attr,omitempty"`
}

// RecordedEntry is a HostEntry on the network of that name.
type RecordedEntry struct {
	Network  string `xml:"network,attr"`
	MAC      string `xml:"mac,attr"`
	IP       string `xml:"ip,attr"`
	Hostname string `xml:"hostname,attr,omitempty"`
	// Noted is set if the network's note decides whether the domain owns the entry. One from an import or from an earlier
	// release is the domain's without that.
	Noted bool `xml:"noted,attr,omitempty"`
}

// HostEntry is the entry as its network holds it.
func (e RecordedEntry) HostEntry() HostEntry {
	return HostEntry{MAC: e.MAC, IP: e.IP, Hostname: e.Hostname, Reserved: true}
}

// RecordOf reads a definition's record. One that the provider never wrote to has version zero, and so has a clone.
func RecordOf(def *libvirtxml.Domain) (Record, error) {
	var metadata struct {
		Record Record `xml:"https://github.com/libvirt-native/pulumi-libvirt-native/domain domain"`
	}
	if err := unmarshalMetadata(def, &metadata); err != nil {
		return Record{}, err
	}
	if metadata.Record.Version > recordVersion {
		return Record{}, fmt.Errorf("domain %q was written by a newer release of the provider; upgrade this one", def.Name)
	}
	if isInherited(metadata.Record.Domain, def) {
		return Record{}, nil
	}
	return metadata.Record, nil
}

// isInherited reports whether metadata was written for another domain, from which a tool such as virt-clone has copied it.
// A clone's own disks would otherwise pass for newer copies of the original's.
func isInherited(writtenFor string, def *libvirtxml.Domain) bool {
	return writtenFor != "" && writtenFor != def.UUID
}

// XML is the record without a namespace, as libvirt's call to set metadata takes it.
func (r Record) XML() string {
	r.XMLName, r.Version = xml.Name{}, recordVersion
	encoded, _ := xml.Marshal(r) // Strings and numbers always encode.
	return string(encoded)
}

// WriteTo puts the record in a definition, beside other tools' metadata.
func (r Record) WriteTo(def *libvirtxml.Domain) error {
	r.Domain = def.UUID
	others, err := metadataWithout(def, RecordNamespace)
	if err != nil {
		return err
	}
	kept, err := others.WriteToString()
	if err != nil {
		return fmt.Errorf("write the metadata of domain %q: %w", def.Name, err)
	}
	body := strings.TrimSuffix(strings.TrimPrefix(r.XML(), "<domain"), "</domain>")
	def.Metadata = &libvirtxml.DomainMetadata{
		XML: fmt.Sprintf(`%s<%s:domain xmlns:%[2]s=%q%s</%[2]s:domain>`, strings.TrimSpace(kept), RecordPrefix, RecordNamespace, body),
	}
	return nil
}

// PendingInputs returns the inputs that the running instance has not applied yet. Only an instance's record has any.
func (r Record) PendingInputs() change.Pending { return mapOf(r.Pending) }

// ForInstance returns the copy of the record for a running instance. It lists the pending inputs, and the devices of
// the instance's earlier copy that are still plugged in.
func (r Record) ForInstance(earlier Record, instance *libvirtxml.Domain, pending change.Pending) Record {
	r.Pending, r.StaleLeases, r.Stopping = tagsOf(pending), earlier.StaleLeases, earlier.Stopping
	r.Disks, r.Interfaces = r.disksIn(instance, earlier), slices.Clone(r.Interfaces)
	r.Seed, r.Devices, r.SharedMemory = earlier.Seed, earlier.Devices, earlier.SharedMemory // These change only by a restart.
	r.Ignition = earlier.Ignition
	for _, nic := range earlier.Interfaces {
		if _, listed := r.Interface(nic.MAC); !listed && InterfaceWith(instance, nic.MAC) != nil {
			r.Interfaces = append(r.Interfaces, nic)
		}
	}
	return r
}

// disksIn returns the entries for the disks that an instance has. It has none for a slot that is empty or holds another
// tool's disk, since whatever is in a recorded slot counts as the recorded disk.
func (r Record) disksIn(instance *libvirtxml.Domain, earlier Record) (disks []RecordedDisk) {
	for i := range instance.Devices.Disks {
		disk := &instance.Devices.Disks[i]
		had, managed := earlier.Disk(disk)
		next, declared := find(r.Disks, func(d RecordedDisk) bool { return d.Target == orZero(disk.Target).Dev })
		if declared && (managed || next.isSourceOf(disk)) {
			disks = append(disks, next)
		}
		arrived := declared && (next.isTopOf(disk) || next.Source == had.Source)
		if managed && !arrived {
			disks = append(disks, had)
		}
	}
	return disks
}

// WithPlugged returns an instance's record after it has gained one of the saved definition's disks.
func (r Record) WithPlugged(disk RecordedDisk) Record {
	r.Disks = append(without(r.Disks, func(d RecordedDisk) bool { return d.Target == disk.Target }), disk)
	return r
}

// WithDevicesOf returns the record with the disks, the seed, the interfaces and the cold devices that other manages.
func (r Record) WithDevicesOf(other Record) Record {
	r.Disks, r.Interfaces, r.Devices, r.SharedMemory = other.Disks, other.Interfaces, other.Devices, other.SharedMemory
	r.Seed, r.Ignition = other.Seed, other.Ignition
	return r
}

// Interface finds a managed interface.
func (r Record) Interface(mac string) (RecordedInterface, bool) {
	return find(r.Interfaces, func(nic RecordedInterface) bool { return nic.MAC == mac })
}

func tagsOf(entries map[string]string) []Tag {
	var tags []Tag
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		tags = append(tags, Tag{Key: key, Value: entries[key]})
	}
	return tags
}

func mapOf(tags []Tag) map[string]string {
	if len(tags) == 0 {
		return nil
	}
	entries := map[string]string{}
	for _, tag := range tags {
		entries[tag.Key] = tag.Value
	}
	return entries
}
