package virtxml

import (
	"encoding/xml"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"libvirt.org/go/libvirtxml"
)

// Snapshot is what the provider reads of a domain's snapshot.
type Snapshot struct {
	Name        string `xml:"name"`
	Description string `xml:"description"`
	UnixTime    int64  `xml:"creationTime"`
	Memory      struct {
		Kind string `xml:"snapshot,attr"`
	} `xml:"memory"`
	Disks []struct {
		Target string `xml:"name,attr"`
		Kind   string `xml:"snapshot,attr"`
	} `xml:"disks>disk"`
	// Domain is a part of the definition that the snapshot captured.
	Domain struct {
		Metadata struct {
			Mark SnapshotMark `xml:"https://github.com/libvirt-native/pulumi-libvirt-native/snapshot snapshot"`
		} `xml:"metadata"`
		Disks []libvirtxml.DomainDisk `xml:"devices>disk"`
	} `xml:"domain"`
}

// The XML namespace of the SnapshotMark in a domain's metadata.
const (
	SnapshotNamespace = "https://github.com/libvirt-native/pulumi-libvirt-native/snapshot"
	SnapshotPrefix    = "pulumisnapshot"
)

// SnapshotMark is in a domain's metadata while the provider takes a snapshot. A snapshot has no metadata of its own, but
// it captures the domain's.
type SnapshotMark struct {
	// Name is the snapshot's. A revert brings the mark back, and other snapshots then capture it too.
	Name  string `xml:"name,attr"`
	Token string `xml:"token,attr"`
}

// XML is the mark without a namespace, as libvirt's call to set metadata takes it.
func (m SnapshotMark) XML() string {
	var doc strings.Builder
	_ = xml.NewEncoder(&doc).EncodeElement(m, xml.StartElement{Name: xml.Name{Local: "snapshot"}}) // Strings always encode.
	return doc.String()
}

// Token returns the token that the provider took the snapshot with, or nothing.
func (s Snapshot) Token() string {
	if mark := s.Domain.Metadata.Mark; mark.Name == s.Name {
		return mark.Token
	}
	return ""
}

// Sources returns the source keys of the disks that hold the snapshot, by target.
func (s Snapshot) Sources() map[string]string {
	sources := map[string]string{}
	for _, disk := range s.Domain.Disks {
		if target := orZero(disk.Target).Dev; slices.Contains(s.Targets(), target) {
			sources[target] = SourceKey(disk.Source)
		}
	}
	return sources
}

// DisksChangedIn lists the targets of the snapshot's definition that def has lost, or has given another source.
func (s Snapshot) DisksChangedIn(def *libvirtxml.Domain) (targets []string) {
	for _, then := range s.Domain.Disks {
		target := orZero(then.Target).Dev
		if now := DiskAt(def, target); now == nil || SourceKey(now.Source) != SourceKey(then.Source) {
			targets = append(targets, target)
		}
	}
	return targets
}

// SnapshotWithoutDisks takes the disks with these targets out of a snapshot's XML.
func SnapshotWithoutDisks(doc string, targets []string) (string, error) {
	tree, err := parseTree(doc)
	if err != nil {
		return "", fmt.Errorf("read the snapshot's XML: %w", err)
	}
	for _, disk := range tree.FindElements("/domainsnapshot/disks/disk") {
		if slices.Contains(targets, disk.SelectAttrValue("name", "")) {
			disk.Parent().RemoveChild(disk)
		}
	}
	for _, target := range tree.FindElements("/domainsnapshot/domain/devices/disk/target") {
		if slices.Contains(targets, target.SelectAttrValue("dev", "")) {
			disk := target.Parent()
			disk.Parent().RemoveChild(disk)
		}
	}
	return tree.WriteToString()
}

// Created returns when the snapshot was taken, by the hypervisor's clock.
func (s Snapshot) Created() time.Time { return time.Unix(s.UnixTime, 0).UTC() }

// Targets lists the disks that the snapshot holds.
func (s Snapshot) Targets() []string {
	targets := []string{}
	for _, disk := range s.Disks {
		if disk.Kind != "no" {
			targets = append(targets, disk.Target)
		}
	}
	return targets
}

// External reports whether any part of the snapshot is a file of its own.
func (s Snapshot) External() bool {
	external := s.Memory.Kind == "external"
	for _, disk := range s.Disks {
		external = external || disk.Kind == "external"
	}
	return external
}

// snapshotHead matches the start of a snapshot's XML: its name, and its description if it has one. Any later
// description is the domain's.
var snapshotHead = regexp.MustCompile(`^(\s*<domainsnapshot>\s*<name>[^<]*</name>)(\s*<description>[^<]*</description>)?`)

// DescribeSnapshot sets the description in a snapshot's XML. It edits the text, so that the definitions inside, which a
// revert depends on, keep every byte.
func DescribeSnapshot(doc, description string) (string, error) {
	head := snapshotHead.FindStringSubmatch(doc)
	if head == nil {
		return "", errors.New("libvirt's XML of the snapshot does not begin with its name")
	}
	var escaped strings.Builder
	if err := xml.EscapeText(&escaped, []byte(description)); err != nil {
		return "", err
	}
	element := ""
	if description != "" {
		element = "<description>" + escaped.String() + "</description>"
	}
	return head[1] + element + doc[len(head[0]):], nil
}

// SnapshotObstacles says what in a domain may have made libvirt refuse an internal snapshot. Its rules vary by version.
func SnapshotObstacles(def *libvirtxml.Domain) []string {
	var obstacles []string
	writable := false
	for _, disk := range def.Devices.Disks {
		if disk.ReadOnly != nil || disk.Source == nil {
			continue
		}
		writable = true
		if format := orZero(disk.Driver).Type; format != "qcow2" {
			obstacles = append(obstacles, fmt.Sprintf("disk %s is %s, and only qcow2 can hold a snapshot, "+
				"so make it readOnly or move it to a Volume with cloneOf and the format qcow2", orZero(disk.Target).Dev, format))
		}
	}
	if !writable {
		obstacles = append(obstacles, "the domain has no writable disk to hold a snapshot, so give it a qcow2 one")
	}
	if boot := orZero(def.OS); IsLive(def) && (boot.Firmware == "efi" || orZero(boot.Loader).Type == "pflash") {
		obstacles = append(obstacles, "libvirt may be unable to snapshot a running UEFI domain, so stop it first")
	}
	if IsLive(def) && len(def.Devices.Hostdevs)+len(def.Devices.Filesystems) > 0 {
		obstacles = append(obstacles, "memory cannot be saved with a host device or a shared folder in use, so stop the domain first")
	}
	return obstacles
}
