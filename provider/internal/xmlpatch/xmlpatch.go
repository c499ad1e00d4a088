// Package xmlpatch carries an edit over to one of libvirt's documents, and leaves the rest of that document as it is.
// libvirtxml drops what it does not model and adds some elements of its own, so its output must not replace a
// definition. It is pure.
package xmlpatch

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/beevik/etree"
)

// Apply returns original with the differences between before and after. All else stays, element for element and in order.
//
// Usually original is libvirt's document, before is the same after a round trip through libvirtxml, and after is the
// edited struct. original may also have changes that before lacks. They stay, unless after changes the same value.
func Apply(original, before, after string) (string, error) {
	target, targetErr := parse(original)
	from, fromErr := parse(before)
	to, toErr := parse(after)
	if err := errors.Join(targetErr, fromErr, toErr); err != nil {
		return "", err
	}
	if target.Tag != from.Tag || target.Tag != to.Tag {
		return "", fmt.Errorf("patch a <%s> with the change from a <%s> to a <%s>: they are different objects", target.Tag, from.Tag, to.Tag)
	}
	patch(target, from, to)
	var text strings.Builder
	target.WriteTo(&text, &etree.WriteSettings{CanonicalAttrVal: true, CanonicalText: true})
	return text.String(), nil
}

// Same reports whether two documents have the same elements in the same order, with the same attributes and text.
// Indentation, quoting, the order of attributes and namespace prefixes do not count.
func Same(a, b string) bool {
	first, firstErr := parse(a)
	second, secondErr := parse(b)
	return firstErr == nil && secondErr == nil && equal(first, second)
}

func parse(text string) (*etree.Element, error) {
	doc := etree.NewDocument()
	doc.ReadSettings.PreserveCData = true
	if err := doc.ReadFromString(text); err != nil {
		return nil, fmt.Errorf("parse the XML to patch: %w", err)
	}
	if doc.Root() == nil {
		return nil, errors.New("parse the XML to patch: it has no element")
	}
	return doc.Root(), nil
}

// patch makes in target the changes that lead from before to after.
func patch(target, before, after *etree.Element) {
	was, now := attributesOf(before), attributesOf(after)
	for name := range was {
		if _, kept := now[name]; !kept {
			target.RemoveAttr(name)
		}
	}
	for _, attribute := range after.Attr {
		name := attribute.FullKey()
		_, counts := now[name]
		if value, had := was[name]; counts && (!had || value != attribute.Value) {
			target.CreateAttr(name, attribute.Value)
			if attribute.Space != "" {
				declare(target, attribute.Space, namespaceOf(after, attribute.Space))
			}
		}
	}
	if textOf(before) != textOf(after) {
		target.SetText(textOf(after))
	}
	patchChildren(target, before, after)
}

func patchChildren(target, before, after *etree.Element) {
	old, next := before.ChildElements(), after.ChildElements()
	inTarget, inAfter := pair(old, target.ChildElements()), pair(old, next)
	// unclaimed are the children that libvirtxml dropped, or that another tool added.
	unclaimed := unpaired(target.ChildElements(), inTarget)
	// results maps each child of after to the child of target that stands for it.
	results := pairs{}
	for _, was := range old {
		have, now := inTarget[was], inAfter[was]
		switch {
		case have == nil && now != nil && !equal(was, now):
			delete(inAfter, was) // It is added like a new one.
		case have == nil:
		case now == nil || conflict(was, now):
			target.RemoveChild(have)
			delete(inAfter, was)
		default:
			patch(have, was, now)
			results[now] = have
		}
	}
	var added []*etree.Element
	for _, now := range unpaired(next, inAfter) {
		if i := slices.IndexFunc(unclaimed, func(have *etree.Element) bool { return sameSlot(have, now) || equal(have, now) }); i >= 0 {
			patch(unclaimed[i], etree.NewElement(now.Tag), now)
			results[now], unclaimed = unclaimed[i], slices.Delete(unclaimed, i, i+1)
			continue
		}
		results[now], added = now.Copy(), append(added, now)
	}
	arrange(target, next, results, slices.Concat(added, moved(old, next, inAfter)))
	for _, now := range added {
		declareNamespaces(results[now], now)
	}
}
