package xmlpatch

import (
	"reflect"
	"strings"
	"sync"

	"github.com/beevik/etree"
	"libvirt.org/go/libvirtxml"
)

// Repeatable reports whether libvirt takes several elements of this name in this parent, as far as libvirtxml knows.
func Repeatable(element *etree.Element) bool { return repeatableElements()[parentAndTag(element)] }

// repeatableElements returns every "parent/child" of which libvirtxml keeps more than one.
var repeatableElements = sync.OnceValue(func() map[string]bool {
	// A filter's entries have a marshaller of their own, which reflection cannot see.
	found, seen := map[string]bool{"filter/rule": true, "filter/filterref": true, "filterref/parameter": true}, map[[2]any]bool{}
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

// elementNames returns the path of XML elements that a struct field stands for. It is empty for a variant, whose fields
// belong to the element around it.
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
