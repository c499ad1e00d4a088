package virtxml

import (
	"encoding/xml"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/beevik/etree"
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
	// Unfinished is set while a start is owed or not yet ready, so that a later run goes on with it.
	Unfinished bool  `xml:"unfinished,attr,omitempty"`
	Tags       []Tag `xml:"tag"`
	// Disks, Seed and Interfaces are the devices that the provider manages. It leaves all others alone.
	Disks      []RecordedDisk      `xml:"disk"`
	Seed       *RecordedDisk       `xml:"seed"`
	Interfaces []RecordedInterface `xml:"interface"`
	// Devices has the keys of the other managed devices.
	Devices []string `xml:"device"`
	// SharedMemory is set while the memory is shared only because virtiofs needs that.
	SharedMemory bool `xml:"sharedMemory,attr,omitempty"`
	// Entries are the DHCP and DNS entries that the domain owns.
	Entries []RecordedEntry `xml:"entry"`
	// RetiredNVRAM lists the files of earlier firmwares, the latest first.
	RetiredNVRAM []RetiredNVRAM `xml:"retiredNvram"`
	// StaleLeases are the expiry times of the leases that the interfaces had before the last start.
	StaleLeases []int64 `xml:"staleLease"`
	// Pending is only ever set in an instance's copy.
	Pending []Tag `xml:"pending"`
}

// Tag is one entry of a map.
type Tag struct {
	Key   string `xml:"key,attr"`
	Value string `xml:"value,attr"`
}

// RecordedDisk is a managed disk. It counts as one only while that target has that source.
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
}

// HostEntry is the entry as its network holds it.
func (e RecordedEntry) HostEntry() HostEntry {
	return HostEntry{MAC: e.MAC, IP: e.IP, Hostname: e.Hostname, Reserved: true}
}

// RecordOf reads a definition's record. One that the provider never wrote to has version zero.
func RecordOf(def *libvirtxml.Domain) (Record, error) {
	var metadata struct {
		Record Record `xml:"https://github.com/libvirt-native/pulumi-libvirt-native/domain domain"`
	}
	if def.Metadata != nil {
		if err := xml.Unmarshal([]byte("<metadata>"+def.Metadata.XML+"</metadata>"), &metadata); err != nil {
			return Record{}, fmt.Errorf("read the metadata of domain %q: %w", def.Name, err)
		}
	}
	if metadata.Record.Version > recordVersion {
		return Record{}, fmt.Errorf("domain %q was written by a newer release of the provider; upgrade this one", def.Name)
	}
	return metadata.Record, nil
}

// XML is the record without a namespace, as libvirt's call to set metadata takes it.
func (r Record) XML() string {
	r.XMLName, r.Version = xml.Name{}, recordVersion
	encoded, _ := xml.Marshal(r) // Strings and numbers always encode.
	return string(encoded)
}

// WriteTo puts the record in a definition, beside other tools' metadata.
func (r Record) WriteTo(def *libvirtxml.Domain) error {
	others := etree.NewDocument()
	others.WriteSettings.CanonicalAttrVal = true
	if def.Metadata != nil {
		if err := others.ReadFromString(def.Metadata.XML); err != nil {
			return fmt.Errorf("read the metadata of domain %q: %w", def.Name, err)
		}
	}
	for _, element := range others.ChildElements() {
		if element.NamespaceURI() == RecordNamespace {
			others.RemoveChild(element)
		}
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

// PendingInputs is what the instance that this record came from still lacks.
func (r Record) PendingInputs() change.Pending { return mapOf(r.Pending) }

// ForInstance makes the copy for a running instance, which still has the devices that its earlier copy lists.
func (r Record) ForInstance(earlier Record, instance *libvirtxml.Domain, pending change.Pending) Record {
	r.Pending, r.StaleLeases = tagsOf(pending), earlier.StaleLeases
	r.Disks, r.Interfaces = slices.Clone(r.Disks), slices.Clone(r.Interfaces)
	r.Devices, r.SharedMemory = earlier.Devices, earlier.SharedMemory // These are never plugged.
	for _, disk := range earlier.Disks {
		if attached := DiskAt(instance, disk.Target); attached != nil && disk.is(attached) && !slices.Contains(r.Disks, disk) {
			r.Disks = append(r.Disks, disk)
		}
	}
	for _, nic := range earlier.Interfaces {
		if _, listed := r.Interface(nic.MAC); !listed && InterfaceWith(instance, nic.MAC) != nil {
			r.Interfaces = append(r.Interfaces, nic)
		}
	}
	return r
}

// Interface finds a managed interface.
func (r Record) Interface(mac string) (RecordedInterface, bool) {
	return find(r.Interfaces, func(nic RecordedInterface) bool { return nic.MAC == mac })
}

func tagsOf(entries map[string]string) []Tag {
	var tags []Tag
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		tags = append(tags, Tag{key, entries[key]})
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
