package usage

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/beevik/etree"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// FileKey is the key of a file, given as virtxml.SourceKey spells it.
func FileKey(source string) Key { return Key{Kind: File, Name: source} }

// indexFiles adds each file that a definition names.
func indexFiles(def *libvirtxml.Domain, root *etree.Element, add func(Key, Use)) {
	record, _ := virtxml.RecordOf(def) // A record that cannot be read marks no seed.
	known := map[place]bool{}
	addOnce := func(source string, use Use) {
		if at := (place{source: source, where: use.Where}); source != "" && !known[at] {
			known[at] = true
			add(FileKey(source), use)
		}
	}
	for i := range def.Devices.Disks {
		indexDisk(&def.Devices.Disks[i], record, addOnce)
	}
	for _, d := range virtxml.Displacements(def) {
		addOnce(d.Declared, Use{Where: "disk " + d.Target, Disk: &DiskUse{Target: d.Target, Top: d.Current}})
	}
	ignition := virtxml.IgnitionFile(def)
	eachPath(root, func(file string, element *etree.Element) {
		use := Use{Where: placeOf(element)}
		if file == path.Clean(ignition) && element.Tag == "entry" {
			use = Use{Where: "ignition", Seed: record.Version > 0}
		}
		addOnce(file, use)
	})
}

// place is a file, and what in a definition names it.
type place struct{ source, where string }

// indexDisk adds a disk's source and the files under it.
func indexDisk(disk *libvirtxml.DomainDisk, record virtxml.Record, add func(string, Use)) {
	target, top := disk.Target.Dev, virtxml.SourceKey(disk.Source)
	use := Use{Where: "disk " + target, Disk: &DiskUse{Target: target, Writable: disk.ReadOnly == nil}}
	if disk.Driver != nil {
		use.Disk.Format = disk.Driver.Type
	}
	_, declared := record.Disk(disk)
	use.Seed = (declared && !use.Disk.Writable) || (record.Seed != nil && record.Seed.Target == target && record.Seed.Source == top)
	add(top, use)
	for layer := disk.BackingStore; layer != nil; layer = layer.BackingStore {
		under := &DiskUse{Target: target, Top: top}
		if layer.Format != nil {
			under.Format = layer.Format.Type
		}
		add(virtxml.SourceKey(layer.Source), Use{Where: use.Where, Disk: under})
	}
}

// freeText lists the elements whose text is for people or for the guest, and so names no file of the host.
var freeText = []string{"description", "title", "metadata", "cmdline"}

// pathInArgument matches a path within a QEMU argument, as in `file=/a,if=none` or `"filename":"/a"`.
var pathInArgument = regexp.MustCompile(`(?:^|[=:"])(/[^,"]+)`)

// eachPath calls found for each absolute path in the tree. It looks at every attribute and text, so that it also finds
// the files of devices that the provider has never heard of.
func eachPath(element *etree.Element, found func(string, *etree.Element)) {
	values := []string{strings.TrimSpace(element.Text())}
	for _, attribute := range element.Attr {
		values = append(values, attribute.Value)
	}
	if element.Tag == "arg" {
		for _, match := range pathInArgument.FindAllStringSubmatch(element.SelectAttrValue("value", ""), -1) {
			values = append(values, match[1])
		}
	}
	for _, value := range values {
		if path.IsAbs(value) {
			found(path.Clean(value), element)
		}
	}
	for _, child := range element.ChildElements() {
		if !slices.Contains(freeText, child.Tag) {
			eachPath(child, found)
		}
	}
}
