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

// libvirtPrefixes has the namespaces of the prefixes that a fragment may use without declaring them.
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

// Normalize checks that the fragment is within the limits and well-formed, and keeps its spelling.
func (x ExtraXML) Normalize() (string, error) {
	if err := x.checkLimits(); err != nil {
		return string(x), err
	}
	_, err := x.Parse()
	return string(x), err
}

const (
	// maxExtraXML is the longest string that libvirt's protocol carries.
	maxExtraXML = 4 * MiB
	// maxExtraXMLDepth is the deepest nesting that libvirt's parser takes.
	maxExtraXMLDepth = 256
	// maxExtraXMLItems bounds the work of a merge, which compares every sibling and attribute with every other.
	maxExtraXMLItems = 20000
)

// checkLimits refuses a fragment that is too large, without building its tree. It leaves other mistakes to Parse.
func (x ExtraXML) checkLimits() error {
	if len(x) > maxExtraXML {
		return fmt.Errorf("is larger than the limit of %s, which is all that libvirt takes; shorten it", SizeOf(maxExtraXML))
	}
	decoder := xml.NewDecoder(strings.NewReader(string(x)))
	for depth, items := 0, 0; ; {
		token, err := decoder.RawToken()
		if err != nil {
			return nil //nolint:nilerr // The end, or a mistake that Parse explains.
		}
		switch token := token.(type) {
		case xml.StartElement:
			depth, items = depth+1, items+1+len(token.Attr)
		case xml.EndElement:
			depth--
		}
		if depth > maxExtraXMLDepth {
			line, _ := decoder.InputPos()
			return fmt.Errorf("is nested deeper than the limit of %d levels at line %d; close the elements that are open by mistake",
				maxExtraXMLDepth, line)
		}
		if items > maxExtraXMLItems {
			return fmt.Errorf("has more than the limit of %d elements and attributes; shorten it", maxExtraXMLItems)
		}
	}
}

// Key returns a form of the fragment that ignores layout, quotes, comments and the order of attributes.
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
