package virtxml

import (
	"errors"
	"fmt"
	"strings"

	"github.com/beevik/etree"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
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

func textOfTree(root *etree.Element) string {
	var text strings.Builder
	root.WriteTo(&text, &etree.WriteSettings{CanonicalAttrVal: true, CanonicalText: true})
	return text.String()
}

// trees returns a definition, and a fragment under a root of the same name.
func trees(def libvirtxml.Document, extra spec.ExtraXML) (have, want *etree.Element, err error) {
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
	if err := def.Unmarshal(textOfTree(root)); err != nil {
		return nil, fmt.Errorf("does not fit libvirt's format (%w); compare it with libvirt's reference", err)
	}
	return def, nil
}

// withExtra returns def with a fragment merged in. It refuses what libvirtxml would drop. Its errors, like all in this
// file, read on from the property's name.
func withExtra[T any, D definition[T]](def D, extra spec.ExtraXML) (D, error) {
	if extra == "" {
		return def, nil
	}
	have, want, err := trees(def, extra)
	if err != nil {
		return nil, err
	}
	for _, identifier := range []string{"name", "uuid", "key"} {
		if want.SelectElement(identifier) != nil {
			return nil, fmt.Errorf("sets <%s>, by which the provider knows the %s; remove it, and use the name input", identifier, have.Tag)
		}
	}
	merge(want, have)
	merged, err := fromTree[T, D](have)
	if err != nil {
		return nil, err
	}
	if _, lost := extraIn(merged, extra); len(lost) > 0 {
		return nil, fmt.Errorf("has %s, which would be dropped as unknown, repeated or zero; check the spelling and the "+
			"place in libvirt's reference, or remove it", strings.Join(lost, ", "))
	}
	return merged, nil
}

// withoutExtra returns def less the old fragment, ready for the next. base is what the inputs alone would define.
func withoutExtra[T any, D definition[T]](def, base D, old, next spec.ExtraXML) (D, error) {
	have, was, oldErr := trees(def, old)
	original, now, nextErr := trees(base, next)
	if err := errors.Join(oldErr, nextErr); err != nil {
		return nil, err
	}
	dropKeptDevices(was, now)
	unmerge(was, have, original, false)
	return fromTree[T, D](have)
}

// extraIn returns as much of a fragment as def says, and the paths of the rest.
func extraIn(def libvirtxml.Document, extra spec.ExtraXML) (present spec.ExtraXML, lost []string) {
	if extra == "" {
		return "", nil
	}
	have, want, err := trees(def, extra)
	if err != nil {
		return extra, nil // Check has parsed the fragment, and def came from XML.
	}
	if lost = prune(want, have, have.Tag); len(lost) == 0 {
		return extra, nil
	}
	if len(settings(want))+len(want.ChildElements()) == 0 {
		return "", lost
	}
	return spec.ExtraXML(textOfTree(want)), lost
}

// ReadExtra returns as much of a fragment as def still says.
func ReadExtra(def libvirtxml.Document, known spec.ExtraXML) spec.ExtraXML {
	present, _ := extraIn(def, known)
	return present
}

// CheckExtraKept refuses a fragment that is not all in def as libvirt has saved it. libvirt ignores what it does not know.
func CheckExtraKept(def libvirtxml.Document, extra spec.ExtraXML) error {
	if _, lost := extraIn(def, extra); len(lost) > 0 {
		return fmt.Errorf("extraXml: libvirt did not keep %s as given; it leaves out defaults and what its version does not "+
			"know, and respells some values, so remove that or write it as virsh shows it", strings.Join(lost, ", "))
	}
	return nil
}

func fightWith(inputs []string) error {
	if len(inputs) == 0 {
		return nil
	}
	return fmt.Errorf("changes what the inputs decide (%s); remove that part, and set the input instead", strings.Join(inputs, ", "))
}

func extraError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("extraXml %w", err)
}

// extraFailures runs a check in Check, once there is a fragment to look at.
func extraFailures(extra spec.ExtraXML, check func() error) []field.Failure {
	if _, malformed := extra.Parse(); extra == "" || !field.Known(extra) || malformed != nil {
		return nil
	}
	if err := check(); err != nil {
		return []field.Failure{{Property: "extraXml", Reason: err.Error()}}
	}
	return nil
}
