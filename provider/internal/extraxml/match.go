package extraxml

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/beevik/etree"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/xmlpatch"
)

// This file finds a fragment's elements in a definition, where libvirt has respelled them and added to them.

// identifyingAttributes has, for each "parent/child" that a fragment may add to, the attributes that tell the elements
// of that list apart. Elements of other lists are only ever added whole.
var identifyingAttributes = map[string][]string{
	"devices/disk": {"target/dev"}, "devices/interface": {"mac/address"}, "devices/filesystem": {"target/dir"},
	"devices/controller": {"type", "index"}, "devices/graphics": {"type"}, "devices/video": {"model/type"},
	"clock/timer": {"name"}, "cpu/feature": {"name"}, "domain/sysinfo": {"type"}, "devices/tpm": {"backend/type"},
	"network/ip": {"address"}, "network/portgroup": {"name"}, "dhcp/range": {"start"},
}

func parentAndTag(element *etree.Element) string { return element.Parent().Tag + "/" + element.Tag }

func inList(element *etree.Element) bool {
	return xmlpatch.Repeatable(element) || element.Parent().Tag == "metadata"
}

// identity returns the values of an element's identifying attributes, or "" if it has none.
func identity(element *etree.Element) (id string) {
	for _, path := range identifyingAttributes[parentAndTag(element)] {
		owner, attribute := element, path
		if child, rest, nested := strings.Cut(path, "/"); nested {
			owner, attribute = element.SelectElement(child), rest
		}
		if owner == nil || owner.SelectAttr(attribute) == nil {
			return ""
		}
		id += strings.ToLower(owner.SelectAttrValue(attribute, "")) + " "
	}
	return id
}

// matchChildren maps each child of want to the child of have that stands for it, if there is one. have may be nil.
func matchChildren(want, have *etree.Element) map[*etree.Element]*etree.Element {
	pairs := map[*etree.Element]*etree.Element{}
	if have == nil {
		return pairs
	}
	free, counts := have.ChildElements(), countTags(want)
	for _, child := range want.ChildElements() {
		i := slices.IndexFunc(free, func(candidate *etree.Element) bool {
			switch {
			case candidate.Tag != child.Tag:
				return false
			case identity(child) != "":
				return identity(child) == identity(candidate)
			default:
				return isOnlyOne(child, counts) || contains(candidate, child)
			}
		})
		if i >= 0 {
			pairs[child] = free[i]
			free = slices.Delete(free, i, i+1)
		}
	}
	return pairs
}

// countTags counts an element's children by name. One with a prefix counts both with it and without.
func countTags(parent *etree.Element) map[string]int {
	counts := map[string]int{}
	for _, child := range parent.ChildElements() {
		counts[child.Tag]++
		if child.Space != "" {
			counts[child.FullTag()]++
		}
	}
	return counts
}

func isOnlyOne(child *etree.Element, counts map[string]int) bool {
	return !inList(child) && counts[child.FullTag()] == 1
}

// contains reports whether have has all of want's text, attributes and children.
func contains(have, want *etree.Element) bool {
	differs := func(a etree.Attr) bool { return !sameAttribute(a.FullKey(), want, have) }
	if !sameText(want, have) || slices.ContainsFunc(attributesOf(want), differs) {
		return false
	}
	pairs, counts := matchChildren(want, have), countTags(want)
	return !slices.ContainsFunc(want.ChildElements(), func(c *etree.Element) bool {
		// Comparing a child again that was matched by its content would double the work at each level.
		matchedByContent := identity(c) == "" && !isOnlyOne(c, counts)
		return pairs[c] == nil || (!matchedByContent && !contains(pairs[c], c))
	})
}

// attributesOf returns an element's attributes without its namespace declarations.
func attributesOf(element *etree.Element) []etree.Attr {
	return slices.DeleteFunc(slices.Clone(element.Attr), func(a etree.Attr) bool { return a.Space == "xmlns" || a.Key == "xmlns" })
}

func textOf(element *etree.Element) string { return strings.TrimSpace(element.Text()) }

func sameText(want, have *etree.Element) bool {
	return textOf(want) == "" || sameAmount(textOf(want), textOf(have), want, have)
}

func sameAttribute(name string, want, have *etree.Element) bool {
	wanted, had := want.SelectAttrValue(name, ""), have.SelectAttrValue(name, "")
	switch name {
	case "unit":
		return spec.Size("1"+wanted).Bytes() > 0 || wanted == had // A size is compared with its unit applied.
	case "size", "memory":
		return sameAmount(wanted, had, want, have)
	default:
		return sameValue(wanted, had)
	}
}

// sameAmount compares two values that may be sizes. It allows for libvirt's conversion to its own unit, which rounds
// up.
func sameAmount(wanted, had string, want, have *etree.Element) bool {
	bytes := spec.Size(wanted + want.SelectAttrValue("unit", "")).Bytes()
	unit := spec.Size("1" + cmp.Or(have.SelectAttrValue("unit", ""), "KiB")).Bytes()
	if want.SelectAttr("unit") == nil || bytes == 0 || unit == 0 {
		return sameValue(wanted, had)
	}
	return strconv.FormatUint((bytes+unit-1)/unit, 10) == had
}

func sameValue(wanted, had string) bool {
	number := func(text string) (uint64, error) {
		if hex, ok := strings.CutPrefix(text, "0x"); ok {
			return strconv.ParseUint(hex, 16, 64)
		}
		return strconv.ParseUint(text, 10, 64)
	}
	a, errA := number(wanted)
	b, errB := number(had)
	sameNumber := errA == nil && errB == nil && a == b
	isAddressOrUUID := strings.Count(wanted, ":") > 1 || strings.Count(wanted, "-") == 4
	return wanted == had || sameNumber || (isAddressOrUUID && strings.EqualFold(wanted, had))
}
