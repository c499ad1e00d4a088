package virtxml

import (
	"fmt"
	"slices"

	"github.com/beevik/etree"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/extraxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/xmlpatch"
)

// DomainXML is a definition in libvirt's own text, which holds more than libvirtxml models. An existing domain is always
// written as a patch of it.
type DomainXML string

// Parse reads the part of the definition that libvirtxml models.
func (doc DomainXML) Parse() (*libvirtxml.Domain, error) { return ParseDomain(string(doc)) }

// Edit returns the definition with what edit changes in its parsed form, and all else as it is.
func (doc DomainXML) Edit(edit func(*libvirtxml.Domain) error) (DomainXML, error) {
	def, err := doc.Parse()
	if err != nil {
		return "", err
	}
	before, err := marshalDomain(def)
	if err != nil {
		return "", err
	}
	if err := edit(def); err != nil {
		return "", err
	}
	after, err := marshalDomain(def)
	if err != nil {
		return "", err
	}
	return doc.Patch(DomainXML(before), DomainXML(after))
}

// With returns the definition with what differs in edited, which is a version of its parsed form.
func (doc DomainXML) With(edited *libvirtxml.Domain) (DomainXML, error) {
	return doc.Edit(func(def *libvirtxml.Domain) error {
		*def = *edited
		return nil
	})
}

// Patch returns the definition with the differences between two others.
func (doc DomainXML) Patch(before, after DomainXML) (DomainXML, error) {
	patched, err := xmlpatch.Apply(string(doc), string(before), string(after))
	return DomainXML(patched), err
}

// WithoutLaterChanges returns a definition that was read back after sent was defined, less what another tool may have
// done in between: its metadata and hot-pluggable devices are those of sent. What libvirt filled in elsewhere stays.
func (doc DomainXML) WithoutLaterChanges(sent *libvirtxml.Domain) (DomainXML, error) {
	return doc.Edit(func(def *libvirtxml.Domain) error {
		def.Metadata = sent.Metadata
		def.Devices.Disks, def.Devices.Interfaces = sent.Devices.Disks, sent.Devices.Interfaces
		def.Devices.Hostdevs, def.Devices.Filesystems = sent.Devices.Hostdevs, sent.Devices.Filesystems
		return nil
	})
}

// DiffersOnlyInSettings reports whether two definitions differ in nothing but what libvirt has a call of its own to set:
// the description, the record, the memory and the number of vCPUs that are online.
func (doc DomainXML) DiffersOnlyInSettings(other DomainXML) bool {
	return xmlpatch.Same(doc.withoutSettings(), other.withoutSettings())
}

func (doc DomainXML) withoutSettings() string {
	tree := etree.NewDocument()
	if err := tree.ReadFromString(string(doc)); err != nil || tree.Root() == nil {
		return ""
	}
	root := tree.Root()
	settings := slices.Concat(root.SelectElements("description"), root.FindElements("metadata/*[namespace-uri()='"+RecordNamespace+"']"))
	// With NUMA cells or memory modules, libvirt works the size out from those.
	if memory := root.SelectElement("memory"); memory != nil && root.FindElement("cpu/numa") == nil && root.SelectElement("maxMemory") == nil {
		memory.SetText("")
		settings = append(settings, root.SelectElements("currentMemory")...)
	}
	if vcpu := root.SelectElement("vcpu"); vcpu != nil && root.SelectElement("vcpus") == nil {
		vcpu.RemoveAttr("current")
	}
	for _, element := range settings {
		element.Parent().RemoveChild(element)
	}
	if metadata := root.SelectElement("metadata"); metadata != nil && len(metadata.ChildElements()) == 0 {
		root.RemoveChild(metadata)
	}
	return extraxml.Format(root)
}

// PatchedInterface is an edited interface of a definition. Its XML is a patch of the definition's own text.
type PatchedInterface struct {
	*libvirtxml.DomainInterface
	In DomainXML
}

// Marshal returns the interface's XML.
func (p PatchedInterface) Marshal() (string, error) {
	doc, err := p.In.Edit(func(def *libvirtxml.Domain) error {
		def.Devices.Interfaces = []libvirtxml.DomainInterface{*p.DomainInterface}
		return nil
	})
	if err != nil {
		return "", err
	}
	tree := etree.NewDocument()
	if err := tree.ReadFromString(string(doc)); err != nil {
		return "", fmt.Errorf("write the XML of an interface: %w", err)
	}
	return extraxml.Format(tree.FindElement("domain/devices/interface")), nil
}

// parseTree parses XML that is to be edited and written back. The tree escapes tabs and line breaks in attributes, which
// libvirt would otherwise read as spaces.
func parseTree(doc string) (*etree.Document, error) {
	tree := etree.NewDocument()
	tree.WriteSettings.CanonicalAttrVal = true
	return tree, tree.ReadFromString(doc)
}
