package virtxml

import (
	"encoding/xml"
	"fmt"

	"github.com/beevik/etree"
	"libvirt.org/go/libvirtxml"
)

// unmarshalMetadata decodes the metadata of a definition, which may be nil, into a struct whose tags pick the elements.
func unmarshalMetadata(def *libvirtxml.Domain, into any) error {
	if err := xml.Unmarshal([]byte("<metadata>"+orZero(orZero(def).Metadata).XML+"</metadata>"), into); err != nil {
		return fmt.Errorf("read the metadata of domain %q: %w", def.Name, err)
	}
	return nil
}

// metadataWithout returns a definition's metadata as a tree, without the elements of one namespace.
func metadataWithout(def *libvirtxml.Domain, namespace string) (*etree.Document, error) {
	metadata, err := parseTree(orZero(def.Metadata).XML)
	if err != nil {
		return nil, fmt.Errorf("read the metadata of domain %q: %w", def.Name, err)
	}
	for _, element := range metadata.ChildElements() {
		if element.NamespaceURI() == namespace {
			metadata.RemoveChild(element)
		}
	}
	return metadata, nil
}
