package virtxml

import (
	"encoding/xml"
	"errors"
	"fmt"
	"regexp"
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
}

// Created is by the hypervisor's clock.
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

// snapshotHead is how libvirt begins a snapshot. A description further on is the domain's.
var snapshotHead = regexp.MustCompile(`^(\s*<domainsnapshot>\s*<name>[^<]*</name>)(\s*<description>[^<]*</description>)?`)

// DescribeSnapshot edits the text, so that the definitions inside it, which a revert depends on, keep every byte.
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
