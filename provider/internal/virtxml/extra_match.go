package virtxml

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/beevik/etree"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// This file finds a fragment's elements in a definition, where libvirt has respelled them and added to them.

// identities tell apart the elements of a list that a fragment may add to. Other elements are only ever added whole.
var identities = map[string][]string{
	"devices/disk": {"target/dev"}, "devices/interface": {"mac/address"}, "devices/filesystem": {"target/dir"},
	"devices/controller": {"type", "index"}, "devices/graphics": {"type"}, "devices/video": {"model/type"},
	"clock/timer": {"name"}, "cpu/feature": {"name"}, "domain/sysinfo": {"type"}, "devices/tpm": {"backend/type"},
	"network/ip": {"address"}, "network/portgroup": {"name"}, "dhcp/range": {"start"},
}

// lists has every "parent/child" of which libvirtxml keeps more than one.
var lists = sync.OnceValue(func() map[string]bool {
	found, seen := map[string]bool{}, map[[2]any]bool{}
	var visit func(parent string, t reflect.Type)
	visit = func(parent string, t reflect.Type) {
		if t.Kind() != reflect.Struct || seen[[2]any{parent, t}] {
			return
		}
		seen[[2]any{parent, t}] = true
		for f := range t.Fields() {
			inner := f.Type
			for inner.Kind() == reflect.Pointer || inner.Kind() == reflect.Slice {
				inner = inner.Elem()
			}
			path := append([]string{parent}, elementNames(f, inner)...)
			if len(path) > 1 && f.Type.Kind() == reflect.Slice {
				found[strings.Join(path[len(path)-2:], "/")] = true
			}
			visit(path[len(path)-1], inner)
		}
	}
	visit("domain", reflect.TypeFor[libvirtxml.Domain]())
	visit("network", reflect.TypeFor[libvirtxml.Network]())
	visit("pool", reflect.TypeFor[libvirtxml.StoragePool]())
	visit("volume", reflect.TypeFor[libvirtxml.StorageVolume]())
	return found
})

// elementNames is empty for a variant, whose fields belong to the element around it.
func elementNames(f reflect.StructField, inner reflect.Type) []string {
	tag := f.Tag.Get("xml")
	if tag == "" && inner.Kind() == reflect.Struct {
		name, _ := inner.FieldByName("XMLName")
		tag = name.Tag.Get("xml")
	}
	name, _, _ := strings.Cut(tag, ",")
	if name == "" || name == "-" {
		return nil
	}
	return strings.Split(name[strings.LastIndex(name, " ")+1:], ">")
}

func place(element *etree.Element) string { return element.Parent().Tag + "/" + element.Tag }

func inList(element *etree.Element) bool {
	return lists()[place(element)] || element.Parent().Tag == "metadata"
}

// identity is empty for an element that has none.
func identity(element *etree.Element) (id string) {
	for _, path := range identities[place(element)] {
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

// counterparts gives each child of want the child of have that stands for it, or nil. have may be nil.
func counterparts(want, have *etree.Element) map[*etree.Element]*etree.Element {
	pairs := map[*etree.Element]*etree.Element{}
	if have == nil {
		return pairs
	}
	free := have.ChildElements()
	for _, child := range want.ChildElements() {
		i := slices.IndexFunc(free, func(candidate *etree.Element) bool {
			switch {
			case candidate.Tag != child.Tag:
				return false
			case identity(child) != "":
				return identity(child) == identity(candidate)
			default:
				return !inList(child) && len(want.SelectElements(child.FullTag())) == 1 || holds(candidate, child)
			}
		})
		if i >= 0 {
			pairs[child] = free[i]
			free = slices.Delete(free, i, i+1)
		}
	}
	return pairs
}

// holds reports whether have says all that want says.
func holds(have, want *etree.Element) bool {
	differs := func(a etree.Attr) bool { return !sameAttribute(a.FullKey(), want, have) }
	if !sameText(want, have) || slices.ContainsFunc(settings(want), differs) {
		return false
	}
	pairs := counterparts(want, have)
	return !slices.ContainsFunc(want.ChildElements(), func(c *etree.Element) bool { return pairs[c] == nil || !holds(pairs[c], c) })
}

// settings are the attributes that do not declare a namespace.
func settings(element *etree.Element) []etree.Attr {
	return without(element.Attr, func(a etree.Attr) bool { return a.Space == "xmlns" || a.Key == "xmlns" })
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

// sameAmount allows for libvirt's conversion of a size to its own unit, which rounds up.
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
	isAddress := strings.Count(wanted, ":") > 1 || strings.Count(wanted, "-") == 4 // or a UUID
	return wanted == had || errA == nil && errB == nil && a == b || isAddress && strings.EqualFold(wanted, had)
}
