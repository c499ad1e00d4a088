package virtxml

import (
	"slices"

	"github.com/beevik/etree"
)

// merge makes have say all that want says. Merging twice is the same as merging once.
func merge(want, have *etree.Element) {
	if holds(have, want) {
		return
	}
	for _, attribute := range settings(want) {
		have.CreateAttr(attribute.FullKey(), attribute.Value)
	}
	if textOf(want) != "" {
		have.SetText(want.Text())
	}
	pairs := counterparts(want, have)
	for _, child := range want.ChildElements() {
		if pairs[child] != nil {
			merge(child, pairs[child])
		} else {
			have.AddChild(child.Copy())
		}
	}
}

// unmerge takes from have what was merged from want. base is the same element as the inputs alone would make it, or
// nil: what it says comes back. shared is set inside a device of the inputs, of which base has only an outline.
func unmerge(want, have, base *etree.Element, shared bool) {
	for _, attribute := range settings(want) {
		if name := attribute.FullKey(); base != nil && base.SelectAttr(name) != nil {
			have.CreateAttr(name, base.SelectAttrValue(name, ""))
		} else {
			have.RemoveAttr(name)
		}
	}
	if base != nil && textOf(want) != "" {
		have.SetText(base.Text())
	}
	pairs, basePairs := counterparts(want, have), counterparts(want, base)
	for _, child := range want.ChildElements() {
		switch present, original := pairs[child], basePairs[child]; {
		case present == nil:
		case original != nil:
			unmerge(child, present, original, shared || identity(child) != "")
		case inList(child) || textOf(child) != "":
			have.RemoveChild(present)
		default:
			if unmerge(child, present, nil, shared); isHusk(present, shared) {
				have.RemoveChild(present)
			}
		}
	}
}

// isHusk reports whether an element has nothing left but what libvirt fills in.
func isHusk(element *etree.Element, shared bool) bool {
	if shared && len(settings(element)) > 0 {
		return false
	}
	return !slices.ContainsFunc(element.ChildElements(), func(c *etree.Element) bool { return c.Tag != "address" && c.Tag != "alias" })
}

// prune cuts from want what have does not say, and returns the paths of those parts. They hold no values, which
// could be secret.
func prune(want, have *etree.Element, path string) (lost []string) {
	for _, attribute := range settings(want) {
		if !sameAttribute(attribute.FullKey(), want, have) {
			lost = append(lost, path+"/@"+attribute.FullKey())
			want.RemoveAttr(attribute.FullKey())
		}
	}
	pairs := counterparts(want, have)
	for _, child := range want.ChildElements() {
		at := path + "/" + child.FullTag()
		if pairs[child] == nil || !sameText(child, pairs[child]) {
			lost = append(lost, nearestLoss(child, have, at)...)
			want.RemoveChild(child)
			continue
		}
		inner := prune(child, pairs[child], at)
		if len(inner) > 0 && len(settings(child))+len(child.ChildElements()) == 0 && textOf(child) == "" {
			want.RemoveChild(child)
		}
		lost = append(lost, inner...)
	}
	return lost
}

// nearestLoss says what the last of its kind lacks of an element that was added to a list.
func nearestLoss(want, parent *etree.Element, path string) []string {
	if kin := parent.SelectElements(want.Tag); len(kin) > 0 && inList(want) {
		if lost := prune(want.Copy(), kin[len(kin)-1], path); len(lost) > 0 {
			return lost
		}
	}
	return []string{path}
}

// dropKeptDevices cuts from old the devices that next has too, so that they stay where the guest knows them.
func dropKeptDevices(old, next *etree.Element) {
	kept := next.FindElements("devices/*")
	for _, device := range old.FindElements("devices/*") {
		twin := func(k *etree.Element) bool { return k.Tag == device.Tag && holds(k, device) && holds(device, k) }
		if i := slices.IndexFunc(kept, twin); i >= 0 {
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
