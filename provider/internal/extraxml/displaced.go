package extraxml

import (
	"errors"
	"slices"

	"github.com/beevik/etree"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// A fragment's disk is known by its target. When a snapshot or a block job has put another file there, that file has
// the guest's data, so it is no drift and the fragment's own file must not come back.

// displaced reports whether a hard disk has another source than the one that want gives it.
func displaced(want, have *etree.Element) bool {
	wanted, has := want.SelectElement("source"), have.SelectElement("source")
	if want.Tag != "disk" || wanted == nil || has == nil || have.SelectAttrValue("device", "disk") != "disk" {
		return false
	}
	return slices.ContainsFunc([]string{"file", "dev", "name", "pool", "volume"}, func(name string) bool {
		return wanted.SelectAttr(name) != nil && !sameAttribute(name, wanted, has)
	})
}

// copyImage gives a disk the source, the format and the backing chain of another.
func copyImage(from, to *etree.Element) {
	if kind := from.SelectAttr("type"); kind != nil {
		to.CreateAttr("type", kind.Value)
	}
	for _, tag := range []string{"source", "backingStore"} {
		if old := to.SelectElement(tag); old != nil {
			to.RemoveChild(old)
		}
		if element := from.SelectElement(tag); element != nil {
			to.AddChild(element.Copy())
		}
	}
	if format := from.FindElement("driver[@type]"); format != nil {
		driver := to.SelectElement("driver")
		if driver == nil {
			driver = to.CreateElement("driver")
		}
		driver.CreateAttr("type", format.SelectAttrValue("type", ""))
	}
}

// overlookDisplacements gives each displaced disk of have the image that want names.
func overlookDisplacements(want, have *etree.Element) {
	for disk, has := range matchChildren(devicesOf(want), devicesOf(have)) {
		if displaced(disk, has) {
			copyImage(disk, has)
		}
	}
}

// WithPresentImages returns the next fragment with the image that def has for each displaced disk, unless the fragment
// itself names another source than the old one did.
func WithPresentImages(def *libvirtxml.Domain, old, next spec.ExtraXML) (spec.ExtraXML, error) {
	have, now, nextErr := parseBoth(def, next)
	was, oldErr := Parse(def, old)
	if err := errors.Join(nextErr, oldErr); err != nil {
		return next, err
	}
	earlier := matchChildren(devicesOf(now), devicesOf(was))
	for disk, has := range matchChildren(devicesOf(now), devicesOf(have)) {
		if before := earlier[disk]; before != nil && displaced(before, has) && displaced(disk, has) && !displaced(disk, before) {
			copyImage(has, disk)
			next = spec.ExtraXML(Format(now))
		}
	}
	return next, nil
}
