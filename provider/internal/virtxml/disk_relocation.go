package virtxml

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/beevik/etree"
	"libvirt.org/go/libvirtxml"
)

// Relocation is a volume that the provider has moved to another file.
type Relocation struct {
	// From lists the ways in which SourceKey can spell the old file.
	From []string
	To   DiskImage
}

// Apply returns a domain's or a snapshot's XML with the new file in the place of the old one, in the disks and in the
// provider's metadata. A document that does not name the old file comes back as it is.
func (r Relocation) Apply(doc string) (string, error) {
	tree, err := parseTree(doc)
	if err != nil {
		return "", fmt.Errorf("read the XML that names %s: %w", r.From[0], err)
	}
	changed := false
	for _, disk := range tree.FindElements("//devices/disk") {
		changed = r.applyToDisk(disk) || changed
	}
	for _, entry := range tree.FindElements("//metadata/*[namespace-uri()='" + RecordNamespace + "']/*[@source]") {
		if old := entry.SelectAttrValue("source", ""); slices.Contains(r.From, old) {
			// A disk that the program gives by its old path stays that disk.
			entry.CreateAttr("volume", entry.SelectAttrValue("volume", old))
			entry.CreateAttr("source", SourceKey(r.To.Source))
			changed = true
		}
	}
	for _, entry := range tree.FindElements("//metadata/*[namespace-uri()='" + AttachmentsNamespace + "']/*") {
		if slices.Contains(r.From, entry.SelectAttrValue("movedTo", entry.SelectAttrValue("source", ""))) {
			entry.CreateAttr("movedTo", SourceKey(r.To.Source))
			changed = true
		}
	}
	if !changed {
		return doc, nil
	}
	return tree.WriteToString()
}

// applyToDisk gives a disk of the old file the new one, and a disk of the new file the chain that it must name.
func (r Relocation) applyToDisk(disk *etree.Element) (changed bool) {
	source, to := disk.SelectElement("source"), SourceKey(r.To.Source)
	if source == nil {
		return false
	}
	if slices.Contains(r.From, sourceKeyOf(source)) {
		for _, name := range []string{"file", "dev", "pool", "volume", "mode"} {
			source.RemoveAttr(name)
		}
		kind, attribute := typeAndAttributeOf(r.To.Source)
		disk.CreateAttr("type", kind)
		source.CreateAttr(attribute, to)
		changed = true
	}
	if sourceKeyOf(source) != to || len(r.To.Chain) == 0 || disk.FindElement("backingStore/source") != nil {
		return changed
	}
	if end := disk.SelectElement("backingStore"); end != nil {
		disk.RemoveChild(end)
	}
	for _, file := range r.To.Chain {
		kind, attribute := typeAndAttributeOf(PathImage(file.Path).Source)
		disk = disk.CreateElement("backingStore")
		disk.CreateAttr("type", kind)
		disk.CreateElement("format").CreateAttr("type", DriverType(file.Format))
		disk.CreateElement("source").CreateAttr(attribute, file.Path)
	}
	return true
}

// typeAndAttributeOf returns the type of a disk with a source on the host, and the attribute of <source> that has its path.
func typeAndAttributeOf(source *libvirtxml.DomainDiskSource) (kind, attribute string) {
	if source.Block != nil {
		return "block", "dev"
	}
	return "file", "file"
}

// sourceKeyOf is SourceKey for the element of a source on the host.
func sourceKeyOf(source *etree.Element) string {
	if file := cmp.Or(source.SelectAttrValue("file", ""), source.SelectAttrValue("dev", "")); file != "" {
		return path.Clean(file)
	}
	return source.SelectAttrValue("pool", "") + "/" + source.SelectAttrValue("volume", "")
}
