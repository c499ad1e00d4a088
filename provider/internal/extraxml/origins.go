package extraxml

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/beevik/etree"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// Origins says where each device of a domain's fragment came from, so that removing the fragment removes only what it
// brought. Each field is empty, or a <devices> element.
type Origins struct {
	// Added has enough of each device that the fragment added to tell it from the others.
	Added string `xml:"added,omitempty"`
	// Found has, of each device that was there already, the parts that the fragment names, with their earlier values.
	Found string `xml:"found,omitempty"`
}

// originLists are Origins as trees.
type originLists struct{ added, found *etree.Element }

func (o Origins) parse() (lists originLists, _ error) {
	parse := func(text string) (*etree.Element, error) {
		doc := etree.NewDocument()
		if err := doc.ReadFromString(text); err != nil {
			return nil, fmt.Errorf("cannot be matched with the note of its devices in the domain's metadata: %w", err)
		}
		return devicesOf(&doc.Element), nil
	}
	var addedErr, foundErr error
	lists.added, addedErr = parse(o.Added)
	lists.found, foundErr = parse(o.Found)
	return lists, errors.Join(addedErr, foundErr)
}

func (l originLists) origins() Origins {
	format := func(list *etree.Element) string {
		if len(list.ChildElements()) == 0 {
			return ""
		}
		return Format(list)
	}
	return Origins{Added: format(l.added), Found: format(l.found)}
}

// devicesOf returns the <devices> of a definition or a fragment, or an empty one.
func devicesOf(root *etree.Element) *etree.Element {
	if devices := root.SelectElement("devices"); devices != nil {
		return devices
	}
	return etree.NewElement("devices")
}

// UnmergeDomain is Unmerge for a domain. A device that the old fragment only tuned stays, and gets its earlier values
// back. It returns the origins of the devices that it has not unmerged.
func UnmergeDomain(def, base *libvirtxml.Domain, old, next spec.ExtraXML, origins Origins) (*libvirtxml.Domain, Origins, error) {
	have, was, oldErr := parseBoth(def, old)
	original, now, nextErr := parseBoth(base, next)
	lists, originsErr := origins.parse()
	if err := errors.Join(oldErr, nextErr, originsErr); err != nil {
		return nil, origins, err
	}
	dropKeptDevices(was, now)
	devices, restored := devicesOf(was), devicesOf(original)
	present, added, found := matchChildren(devices, devicesOf(have)), matchChildren(devices, lists.added), matchChildren(devices, lists.found)
	for _, device := range devices.ChildElements() {
		switch has, earlier := present[device], found[device]; {
		case has == nil:
		case added[device] != nil:
			lists.added.RemoveChild(added[device])
		case earlier != nil:
			leaveSecrets(device, earlier)
			if displaced(device, has) {
				copyImage(has, earlier)
			}
			restored.InsertChildAt(0, earlier) // This takes it out of its list, and puts it before what the inputs make.
		case identity(device) != "" && device.SelectElement("source") == nil && has.SelectElement("source") != nil:
			// A release that kept no origins merged it. It cannot have added a device whose source it does not give.
			restored.AddChild(essentials(has))
		}
	}
	unmergeElement(was, have, original, false)
	unmerged, err := fromTree[libvirtxml.Domain](have)
	return unmerged, lists.origins(), err
}

// Before returns the origins of the devices of next, which is about to be merged into def in the place of old.
func (o Origins) Before(def *libvirtxml.Domain, old, next spec.ExtraXML) (Origins, error) {
	have, now, nextErr := parseBoth(def, next)
	was, oldErr := Parse(def, old)
	known, originsErr := o.parse()
	if err := errors.Join(nextErr, oldErr, originsErr); err != nil {
		return o, err
	}
	devices := devicesOf(now)
	present, added, found := matchChildren(devices, devicesOf(have)), matchChildren(devices, known.added), matchChildren(devices, known.found)
	changed := now.Copy()
	dropKeptDevices(changed, was)
	isNew := matchChildren(devices, devicesOf(changed))
	lists := originLists{added: etree.NewElement("devices"), found: etree.NewElement("devices")}
	for _, device := range devices.ChildElements() {
		switch has := present[device]; {
		case !inList(device):
		case has == nil || added[device] != nil:
			lists.added.AddChild(identifier(device))
		case found[device] != nil:
			lists.found.AddChild(found[device])
		case isNew[device] != nil:
			lists.found.AddChild(namedParts(device, has))
		}
	}
	return lists.origins(), nil
}

// identifier returns a copy of a device with only its identity, or all of it if it has none.
func identifier(device *etree.Element) *etree.Element {
	if identity(device) == "" {
		return device.Copy()
	}
	bare := etree.NewElement(device.Tag)
	for _, path := range identifyingAttributes[parentAndTag(device)] {
		from, to, attribute := device, bare, path
		if child, rest, nested := strings.Cut(path, "/"); nested {
			from, to, attribute = device.SelectElement(child), bare.CreateElement(child), rest
		}
		to.CreateAttr(attribute, from.SelectAttrValue(attribute, ""))
	}
	return bare
}

// Anyone may read a domain's metadata, so the values that libvirt hides are noted only as having been there.
const (
	secretAttribute = "passwd"
	secretElement   = "cookies"
)

// namedParts returns a copy of have with only the attributes, text and children that want has too.
func namedParts(want, have *etree.Element) *etree.Element {
	parts := etree.NewElement(have.FullTag())
	if have.Tag == secretElement {
		return parts
	}
	for _, attribute := range have.Attr {
		if attribute.Key == secretAttribute {
			attribute.Value = ""
		}
		if want.SelectAttr(attribute.FullKey()) != nil || attribute.Key == "unit" {
			parts.CreateAttr(attribute.FullKey(), attribute.Value)
		}
	}
	if textOf(want) != "" {
		parts.SetText(have.Text())
	}
	pairs := matchChildren(want, have)
	for _, child := range want.ChildElements() {
		if pairs[child] != nil {
			parts.AddChild(namedParts(child, pairs[child]))
		}
	}
	return parts
}

// leaveSecrets takes out of a fragment's device the secrets that replaced earlier ones, so that they stay.
func leaveSecrets(device, earlier *etree.Element) {
	if earlier.SelectAttr(secretAttribute) != nil {
		device.RemoveAttr(secretAttribute)
	}
	if cookies := device.FindElement(".//" + secretElement); cookies != nil && earlier.FindElement(".//"+secretElement) != nil {
		cookies.Parent().RemoveChild(cookies)
	}
}

// essentials returns a copy of a device with only what says which device it is and what it holds.
func essentials(device *etree.Element) *etree.Element {
	bare := device.Copy()
	for _, child := range bare.ChildElements() {
		if child.Tag == "driver" {
			child.Attr, child.Child = slices.DeleteFunc(child.Attr, func(a etree.Attr) bool { return a.Key != "name" && a.Key != "type" }), nil
		} else if !slices.Contains([]string{"source", "target", "mac", "model"}, child.Tag) {
			bare.RemoveChild(child)
		}
	}
	return bare
}
