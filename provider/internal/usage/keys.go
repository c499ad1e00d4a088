package usage

import (
	"slices"

	"github.com/beevik/etree"
)

// Kind is a type of thing that a domain can use.
type Kind string

// The kinds of Key, and what their names are.
const (
	File    Kind = "file"    // as virtxml.SourceKey spells it
	Network Kind = "network" // its name
	Bridge  Kind = "bridge"  // the device's name
	MAC     Kind = "mac"     // in lower case
	Filter  Kind = "filter"  // its name
	Secret  Kind = "secret"  // its UUID, or the name of its usage
	Pool    Kind = "pool"    // its name; only volumes use one
)

// Key names one thing that a domain can use.
type Key struct {
	Kind Kind
	Name string
}

// objectReferences lists where a definition names something other than a file.
var objectReferences = []struct {
	kind      Kind
	path      etree.Path
	attribute string
}{
	{kind: Network, path: etree.MustCompilePath("devices/interface/source"), attribute: "network"},
	{kind: Bridge, path: etree.MustCompilePath("devices/interface/source"), attribute: "bridge"},
	{kind: MAC, path: etree.MustCompilePath("devices/interface/mac"), attribute: "address"},
	{kind: Filter, path: etree.MustCompilePath("devices/interface/filterref"), attribute: "filter"},
	{kind: Secret, path: etree.MustCompilePath("devices//secret"), attribute: "uuid"},
	{kind: Secret, path: etree.MustCompilePath("devices//secret"), attribute: "usage"},
	{kind: Secret, path: etree.MustCompilePath("os//secret"), attribute: "uuid"},
	{kind: Secret, path: etree.MustCompilePath("os//secret"), attribute: "usage"},
	{kind: Secret, path: etree.MustCompilePath("devices/tpm/backend/encryption"), attribute: "secret"},
}

func indexObjects(root *etree.Element, add func(Key, Use)) {
	for _, reference := range objectReferences {
		for _, element := range root.FindElementsPath(reference.path) {
			if name := element.SelectAttrValue(reference.attribute, ""); name != "" {
				add(Key{Kind: reference.kind, Name: name}, Use{Where: placeOf(element)})
			}
		}
	}
}

// placeOf names the device or setting that an element is part of, such as "disk vda" or "kernel".
func placeOf(element *etree.Element) string {
	for element.Parent() != nil && !slices.Contains([]string{"domain", "devices", "os"}, element.Parent().Tag) {
		element = element.Parent()
	}
	if target := element.SelectElement("target"); element.Tag == "disk" && target != nil {
		return "disk " + target.SelectAttrValue("dev", "")
	}
	if mac := element.SelectElement("mac"); mac != nil {
		return element.Tag + " " + mac.SelectAttrValue("address", "")
	}
	return element.Tag
}
