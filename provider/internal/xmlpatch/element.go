package xmlpatch

import (
	"maps"
	"slices"
	"strings"

	"github.com/beevik/etree"
)

// attributesOf returns an element's attributes without its namespace declarations.
func attributesOf(element *etree.Element) map[string]string {
	attributes := map[string]string{}
	for _, a := range element.Attr {
		if a.Space != "xmlns" && a.FullKey() != "xmlns" {
			attributes[a.FullKey()] = a.Value
		}
	}
	return attributes
}

// textOf returns an element's text without indentation, which an element keeps even when it loses its last child.
func textOf(element *etree.Element) string {
	text := element.Text()
	if trimmed := strings.TrimSpace(text); len(element.ChildElements()) > 0 || (trimmed == "" && strings.Contains(text, "\n ")) {
		return trimmed
	}
	return text
}

func equal(a, b *etree.Element) bool {
	return sameName(a, b) && textOf(a) == textOf(b) && maps.Equal(attributesOf(a), attributesOf(b)) &&
		slices.EqualFunc(a.ChildElements(), b.ChildElements(), equal)
}

// sameName compares two elements' names and namespaces. libvirtxml drops the declarations on <metadata>, so a prefix
// that is undeclared matches by its spelling.
func sameName(a, b *etree.Element) bool {
	if a.Tag != b.Tag {
		return false
	}
	first, second := a.NamespaceURI(), b.NamespaceURI()
	if (a.Space != "" && first == "") || (b.Space != "" && second == "") {
		return a.Space == b.Space
	}
	return first == second
}

func declarationOf(prefix string) string {
	if prefix == "" {
		return "xmlns"
	}
	return "xmlns:" + prefix
}

// namespaceOf returns the namespace that a prefix stands for at an element. The empty prefix gives the default namespace.
func namespaceOf(element *etree.Element, prefix string) string {
	for ; element != nil; element = element.Parent() {
		for _, a := range element.Attr {
			if a.FullKey() == declarationOf(prefix) {
				return a.Value
			}
		}
	}
	return ""
}

// declare makes a prefix stand for a namespace at an element.
func declare(element *etree.Element, prefix, namespace string) {
	if namespaceOf(element, prefix) != namespace && (namespace != "" || prefix == "") {
		element.CreateAttr(declarationOf(prefix), namespace)
	}
}

// declareNamespaces gives a copy, in its new document, the namespaces that its source took from its ancestors.
func declareNamespaces(copied, source *etree.Element) {
	declare(copied, source.Space, namespaceOf(source, source.Space))
	for _, a := range source.Attr {
		if a.Space != "" && a.Space != "xmlns" {
			declare(copied, a.Space, namespaceOf(source, a.Space))
		}
	}
	children := copied.ChildElements()
	for i, child := range source.ChildElements() {
		declareNamespaces(children[i], child)
	}
}
