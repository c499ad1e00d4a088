package spec

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/beevik/etree"
)

// ExtraXML is a fragment of a libvirt definition: any number of elements.
type ExtraXML string

// libvirtPrefixes need no declaration in a fragment.
var libvirtPrefixes = map[string]string{
	"qemu":    "http://libvirt.org/schemas/domain/qemu/1.0",
	"dnsmasq": "http://libvirt.org/schemas/network/dnsmasq/1.0",
	"fs":      "http://libvirt.org/schemas/storagepool/fs/1.0",
	"rbd":     "http://libvirt.org/schemas/storagepool/rbd/1.0",
}

// Parse returns an element whose children are the fragment's. Each declares its own prefix, so it can be moved.
func (x ExtraXML) Parse() (*etree.Element, error) {
	text := "<extraXml>" + string(x) + "</extraXml>"
	// The standard decoder goes first, because it says where the mistake is.
	decoder := xml.NewDecoder(strings.NewReader(text))
	var err error
	for err == nil {
		_, err = decoder.Token()
	}
	doc := etree.NewDocument()
	doc.ReadSettings.PreserveDuplicateAttrs = true
	if errors.Is(err, io.EOF) {
		err = doc.ReadFromString(text)
	}
	if err != nil {
		return nil, fmt.Errorf("is not well-formed XML (%w); close every element, quote every attribute, and write & as &amp;", err)
	}
	root := doc.Root()
	if hasText(root) || len(doc.ChildElements()) > 1 {
		return nil, errors.New("has text outside any element; give XML such as \"<on_crash>restart</on_crash>\", not a file's name")
	}
	return root, declarePrefixes(root)
}

func hasText(element *etree.Element) bool {
	return slices.ContainsFunc(element.Child, func(token etree.Token) bool {
		text, ok := token.(*etree.CharData)
		return ok && strings.TrimSpace(text.Data) != ""
	})
}

func declarePrefixes(parent *etree.Element) error {
	for _, element := range parent.ChildElements() {
		attributes := map[string]bool{}
		for _, attribute := range element.Attr {
			if attributes[attribute.FullKey()] {
				return fmt.Errorf("gives <%s> the attribute %s twice; remove one", element.FullTag(), attribute.FullKey())
			}
			attributes[attribute.FullKey()] = true
		}
		if prefix := element.Space; prefix != "" && prefix != parent.Space {
			uri := element.NamespaceURI()
			if uri == "" {
				uri = libvirtPrefixes[prefix]
			}
			if uri == "" {
				return fmt.Errorf("uses the prefix of <%s> without declaring it; add xmlns:%s=\"URI\" to that element", element.FullTag(), prefix)
			}
			element.CreateAttr("xmlns:"+prefix, uri)
		}
		if err := declarePrefixes(element); err != nil {
			return err
		}
	}
	return nil
}

// Normalize implements field.Normalizer, and keeps the spelling.
func (x ExtraXML) Normalize() (string, error) {
	_, err := x.Parse()
	return string(x), err
}

// Key implements field.Keyer. Layout, quotes, comments and the order of attributes are no change.
func (x ExtraXML) Key() string {
	root, err := x.Parse()
	if err != nil {
		return string(x)
	}
	return elementKey(root)
}

func elementKey(element *etree.Element) string {
	attributes := map[string]string{}
	for _, attribute := range element.Attr {
		attributes[attribute.FullKey()] = attribute.Value
	}
	parts := []string{element.FullTag(), fmt.Sprintf("%q", strings.TrimSpace(element.Text()))}
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		parts = append(parts, fmt.Sprintf("%s=%q", name, attributes[name]))
	}
	for _, child := range element.ChildElements() {
		parts = append(parts, elementKey(child))
	}
	return "(" + strings.Join(parts, " ") + ")"
}
