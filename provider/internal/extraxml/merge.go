package extraxml

import (
	"slices"

	"github.com/beevik/etree"
)

// mergeElement adds want's text, attributes and children to have. Merging twice is the same as merging once.
func mergeElement(want, have *etree.Element) {
	if contains(have, want) {
		return
	}
	for _, attribute := range attributesOf(want) {
		have.CreateAttr(attribute.FullKey(), attribute.Value)
	}
	if textOf(want) != "" {
		have.SetText(want.Text())
	}
	pairs := matchChildren(want, have)
	for _, child := range want.ChildElements() {
		if pairs[child] != nil {
			mergeElement(child, pairs[child])
		} else {
			have.AddChild(child.Copy())
		}
	}
}

// unmergeElement takes out of have what was merged from want. base is the same element as the inputs alone would make
// it, or nil; its values are restored. insideManagedDevice is set below a device that the inputs declare, of which base
// has only a part.
func unmergeElement(want, have, base *etree.Element, insideManagedDevice bool) {
	for _, attribute := range attributesOf(want) {
		if name := attribute.FullKey(); base != nil && base.SelectAttr(name) != nil {
			have.CreateAttr(name, base.SelectAttrValue(name, ""))
		} else {
			have.RemoveAttr(name)
		}
	}
	if base != nil && textOf(want) != "" {
		have.SetText(base.Text())
	}
	pairs, basePairs := matchChildren(want, have), matchChildren(want, base)
	for _, child := range want.ChildElements() {
		switch present, original := pairs[child], basePairs[child]; {
		case present == nil:
		case original != nil:
			unmergeElement(child, present, original, insideManagedDevice || identity(child) != "")
		case inList(child) || textOf(child) != "":
			have.RemoveChild(present)
		default:
			unmergeElement(child, present, nil, insideManagedDevice)
			if onlyGeneratedChildren(present, insideManagedDevice) {
				have.RemoveChild(present)
			}
		}
	}
}

// onlyGeneratedChildren reports whether an element has no children but those that libvirt generates, so that it can be
// removed. Inside a managed device it must have no attributes either, since those may come from the inputs.
func onlyGeneratedChildren(element *etree.Element, insideManagedDevice bool) bool {
	if insideManagedDevice && len(attributesOf(element)) > 0 {
		return false
	}
	return !slices.ContainsFunc(element.ChildElements(), func(c *etree.Element) bool { return c.Tag != "address" && c.Tag != "alias" })
}

// prune removes from want what have lacks, and returns the paths of those parts. The paths hold no values, which could
// be secret.
func prune(want, have *etree.Element, path string) (lost []string) {
	for _, attribute := range attributesOf(want) {
		if !sameAttribute(attribute.FullKey(), want, have) {
			lost = append(lost, path+"/@"+attribute.FullKey())
			want.RemoveAttr(attribute.FullKey())
		}
	}
	pairs := matchChildren(want, have)
	for _, child := range want.ChildElements() {
		at := path + "/" + child.FullTag()
		if pairs[child] == nil || !sameText(child, pairs[child]) {
			lost = append(lost, missingPaths(child, have, at)...)
			want.RemoveChild(child)
			continue
		}
		inner := prune(child, pairs[child], at)
		if len(inner) > 0 && len(attributesOf(child))+len(child.ChildElements()) == 0 && textOf(child) == "" {
			want.RemoveChild(child)
		}
		lost = append(lost, inner...)
	}
	return lost
}

// missingPaths returns the paths to report for an element that has no match in parent. For an element of a list, they
// are what the last one of that name lacks, since that is where it was added.
func missingPaths(want, parent *etree.Element, path string) []string {
	if siblings := parent.SelectElements(want.Tag); len(siblings) > 0 && inList(want) {
		if lost := prune(want.Copy(), siblings[len(siblings)-1], path); len(lost) > 0 {
			return lost
		}
	}
	return []string{path}
}

// dropKeptDevices removes from the old fragment the devices that the next one has too. They are then not unmerged, and
// keep their addresses in the guest.
func dropKeptDevices(old, next *etree.Element) {
	kept := next.FindElements("devices/*")
	for _, device := range old.FindElements("devices/*") {
		identical := func(k *etree.Element) bool { return k.Tag == device.Tag && contains(k, device) && contains(device, k) }
		if i := slices.IndexFunc(kept, identical); i >= 0 {
			device.Parent().RemoveChild(device)
			kept = slices.Delete(kept, i, i+1)
		}
	}
}

// joinRepeats makes one element of several that libvirt takes only once, such as two <devices>.
func joinRepeats(parent *etree.Element) {
	first := map[string]*etree.Element{}
	for _, child := range parent.ChildElements() {
		earlier := first[child.FullTag()]
		switch {
		case inList(child) || len(child.Attr) > 0 || textOf(child) != "":
		case earlier == nil:
			first[child.FullTag()] = child
		default:
			for _, grandchild := range child.ChildElements() {
				earlier.AddChild(grandchild)
			}
			parent.RemoveChild(child)
		}
	}
}
