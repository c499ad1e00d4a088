package virtxml

import (
	"fmt"
	"slices"

	"github.com/beevik/etree"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/extraxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/xmlpatch"
)

// RevertedDisks says what a revert does to each writable disk.
type RevertedDisks struct {
	// Reverted are the present disks that hold the snapshot, at whatever target they are now.
	Reverted []libvirtxml.DomainDisk
	// Newer has the targets of those that were added since, and Gone the files that have left the domain.
	Newer, Gone []string
}

// DisksToRevert pairs the disks of a snapshot with those of a definition by their files. It refuses a disk whose newer data
// another tool has put in another file, since that would be left over an older base.
func (s Snapshot) DisksToRevert(now Definition) (disks RevertedDisks, _ error) {
	sources := s.Sources()
	var held []string
	for _, target := range s.Targets() {
		source := sources[target]
		held = append(held, source)
		under := slices.ContainsFunc(now.XML.Devices.Disks, func(d libvirtxml.DomainDisk) bool {
			return RecordedDisk{Source: source}.isSourceOf(&d) && SourceKey(d.Source) != source
		})
		if under || slices.ContainsFunc(now.Record.Displacements(now.XML), func(d Displacement) bool { return d.Declared == source }) {
			return disks, fmt.Errorf("another tool has put another file in the place of %s; merge that back first, as with %s",
				source, MergeCommand(source))
		}
		if len(now.TargetsWith(source)) == 0 {
			disks.Gone = append(disks.Gone, source)
		}
	}
	for _, disk := range WritableDisks(now.XML) {
		if slices.Contains(held, SourceKey(disk.Source)) {
			disks.Reverted = append(disks.Reverted, disk)
		} else {
			disks.Newer = append(disks.Newer, disk.Target.Dev)
		}
	}
	return disks, nil
}

// Resumable returns a snapshot's XML with the saved definition in the place of its own, so that a revert keeps that. It
// returns nothing unless the guest in the snapshot's memory has the hardware of that definition.
func Resumable(snapshot string, saved DomainXML) (string, error) {
	tree, err := parseTree(snapshot)
	if err != nil {
		return "", fmt.Errorf("read the snapshot's XML: %w", err)
	}
	now, err := parseTree(string(saved))
	if err != nil {
		return "", fmt.Errorf("read the domain's XML: %w", err)
	}
	then := tree.FindElement("/domainsnapshot/inactiveDomain")
	pending := tree.FindElement("/domainsnapshot/domain/metadata/*[namespace-uri()='" + RecordNamespace + "']/pending")
	if then == nil || pending != nil || !xmlpatch.Same(hardwareOf(then), hardwareOf(now.Root())) {
		return "", nil
	}
	replacement := now.Root().Copy()
	replacement.Tag = then.Tag
	tree.Root().InsertChildAt(then.Index(), replacement)
	tree.Root().RemoveChild(then)
	return tree.WriteToString()
}

// hardwareOf returns a definition without what a guest cannot see, and without what a rename changes.
func hardwareOf(definition *etree.Element) string {
	root := definition.Copy()
	root.Tag = "domain"
	for _, unseen := range []string{"name", "title", "description", "metadata", "devices/*/log"} {
		for _, element := range root.FindElements(unseen) {
			element.Parent().RemoveChild(element)
		}
	}
	return extraxml.Format(root)
}

// StoppedSnapshot describes a snapshot of a stopped domain, which all its disks hold under this name.
func StoppedSnapshot(name string, def *libvirtxml.Domain) (string, error) {
	snapshot := libvirtxml.DomainSnapshot{
		Name: name, State: "shutoff", CreationTime: "1", Domain: def,
		Memory: &libvirtxml.DomainSnapshotMemory{Snapshot: "no"}, Disks: &libvirtxml.DomainSnapshotDisks{},
	}
	for _, disk := range def.Devices.Disks {
		snapshot.Disks.Disks = append(snapshot.Disks.Disks, libvirtxml.DomainSnapshotDisk{Name: disk.Target.Dev, Snapshot: "internal"})
	}
	return snapshot.Marshal()
}
