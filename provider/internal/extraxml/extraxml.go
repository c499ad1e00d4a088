// Package extraxml merges a user's XML fragment into any of libvirt's definitions, takes it out again, and finds how
// much of it a definition still has. It is pure.
//
// The errors of Parse, Merge and Unmerge are written to follow the property's name, as in "extraXml sets <name>".
package extraxml

import (
	"errors"
	"fmt"
	"strings"

	"github.com/beevik/etree"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// definition is a pointer to one of libvirtxml's documents.
type definition[T any] interface {
	*T
	libvirtxml.Document
}

func treeOf(def libvirtxml.Document) (*etree.Element, error) {
	text, err := def.Marshal()
	doc := etree.NewDocument()
	if err == nil {
		err = doc.ReadFromString(text)
	}
	if err != nil {
		return nil, fmt.Errorf("write the definition: %w", err)
	}
	return doc.Root(), nil
}

// Format returns the XML text of an element.
func Format(root *etree.Element) string {
	var text strings.Builder
	root.WriteTo(&text, &etree.WriteSettings{CanonicalAttrVal: true, CanonicalText: true})
	return text.String()
}

// Parse returns a fragment as a tree whose root is named like that of def.
func Parse(def libvirtxml.Document, extra spec.ExtraXML) (*etree.Element, error) {
	_, fragment, err := parseBoth(def, extra)
	return fragment, err
}

// parseBoth returns a definition and a fragment as trees whose roots have the same name.
func parseBoth(def libvirtxml.Document, extra spec.ExtraXML) (have, want *etree.Element, err error) {
	if have, err = treeOf(def); err != nil {
		return nil, nil, err
	}
	if want, err = extra.Parse(); err != nil {
		return nil, nil, err
	}
	if children := want.ChildElements(); len(children) == 1 && children[0].Tag == have.Tag {
		want = children[0]
	}
	want.Tag = have.Tag
	joinRepeats(want)
	return have, want, nil
}

func fromTree[T any, D definition[T]](root *etree.Element) (D, error) {
	def := D(new(T))
	if err := def.Unmarshal(Format(root)); err != nil {
		return nil, fmt.Errorf("does not fit libvirt's format (%w); compare it with libvirt's reference", err)
	}
	return def, nil
}

// Merge returns def with a fragment merged in, and leaves def as it is. It refuses a fragment that renames the object,
// or of which libvirtxml would drop a part.
func Merge[T any, D definition[T]](def D, extra spec.ExtraXML) (D, error) {
	if extra == "" {
		return def, nil
	}
	have, want, err := parseBoth(def, extra)
	if err != nil {
		return nil, err
	}
	for _, identifier := range []string{"name", "uuid", "key"} {
		if want.SelectElement(identifier) != nil {
			return nil, fmt.Errorf("sets <%s>, by which the provider knows the %s; remove it, and use the name input", identifier, have.Tag)
		}
	}
	mergeElement(want, have)
	merged, err := fromTree[T, D](have)
	if err != nil {
		return nil, err
	}
	if _, lost := findFragment(merged, extra); len(lost) > 0 {
		return nil, fmt.Errorf("has %s, which would be dropped as unknown, repeated or zero; check the spelling and the "+
			"place in libvirt's reference, or remove it", strings.Join(lost, ", "))
	}
	return merged, nil
}

// Unmerge returns def without the old fragment, ready for Merge to add the next one. base is the definition that the
// inputs alone would make; values that the old fragment overwrote are restored from it.
func Unmerge[T any, D definition[T]](def, base D, old, next spec.ExtraXML) (D, error) {
	have, was, oldErr := parseBoth(def, old)
	original, now, nextErr := parseBoth(base, next)
	if err := errors.Join(oldErr, nextErr); err != nil {
		return nil, err
	}
	dropKeptDevices(was, now)
	unmergeElement(was, have, original, false)
	return fromTree[T, D](have)
}

// findFragment returns the part of a fragment that def has, and the paths of the parts that it lacks.
func findFragment(def libvirtxml.Document, extra spec.ExtraXML) (present spec.ExtraXML, lost []string) {
	if extra == "" {
		return "", nil
	}
	have, want, err := parseBoth(def, extra)
	if err != nil {
		return extra, nil // Check has parsed the fragment, and def came from XML.
	}
	overlookDisplacements(want, have)
	lost = prune(want, have, have.Tag)
	if len(lost) == 0 {
		return extra, nil
	}
	if len(attributesOf(want))+len(want.ChildElements()) == 0 {
		return "", lost
	}
	return spec.ExtraXML(Format(want)), lost
}

// Read returns the part of a fragment that def still has, so that a refresh shows the rest as drift.
func Read(def libvirtxml.Document, known spec.ExtraXML) spec.ExtraXML {
	present, _ := findFragment(def, known)
	return present
}

// CheckKept returns an error unless def, as libvirt has saved it, has the whole fragment. libvirt silently drops what
// it does not know.
func CheckKept(def libvirtxml.Document, extra spec.ExtraXML) error {
	if _, lost := findFragment(def, extra); len(lost) > 0 {
		return fmt.Errorf("extraXml: libvirt did not keep %s as given; it leaves out defaults and what its version does not "+
			"know, and respells some values, so remove that or write it as virsh shows it", strings.Join(lost, ", "))
	}
	return nil
}
