package xmlpatch

import (
	"maps"
	"slices"

	"github.com/beevik/etree"
)

// pairs maps elements of one document to those that stand for them in another.
type pairs map[*etree.Element]*etree.Element

// pair finds the children of one element among those of another. It tries each rule on all of them before the next, so
// that a weak match never takes an element from a strong one. Position decides only between elements that are alike.
func pair(from, to []*etree.Element) pairs {
	found := pairs{}
	keep := func(more pairs) {
		from, to = slices.DeleteFunc(slices.Clone(from), func(e *etree.Element) bool { return more[e] != nil }), unpaired(to, more)
		maps.Copy(found, more)
	}
	keep(pairUnique(from, to, sameSlot))
	keep(pairUnique(from, to, equal))
	// Each name is aligned by itself, because libvirtxml orders the names in another way than libvirt.
	score := likeness()
	for _, tag := range tagsOf(from) {
		keep(align(withTag(from, tag), withTag(to, tag), score))
	}
	return found
}

func tagsOf(elements []*etree.Element) (tags []string) {
	for _, element := range elements {
		if !slices.Contains(tags, element.Tag) {
			tags = append(tags, element.Tag)
		}
	}
	return tags
}

func withTag(elements []*etree.Element, tag string) []*etree.Element {
	return slices.DeleteFunc(slices.Clone(elements), func(e *etree.Element) bool { return e.Tag != tag })
}

// pairUnique pairs the elements that match each other and no third.
func pairUnique(from, to []*etree.Element, match func(a, b *etree.Element) bool) pairs {
	found, matches := pairs{}, map[*etree.Element]int{}
	for _, a := range from {
		for _, b := range to {
			if a.Tag == b.Tag && match(a, b) {
				found[a] = b
				matches[a]++
				matches[b]++
			}
		}
	}
	for a, b := range found {
		if matches[a] > 1 || matches[b] > 1 {
			delete(found, a)
		}
	}
	return found
}

// unpaired returns the elements that no pair leads to.
func unpaired(elements []*etree.Element, found pairs) []*etree.Element {
	taken := map[*etree.Element]bool{}
	for _, element := range found {
		taken[element] = true
	}
	return slices.DeleteFunc(slices.Clone(elements), func(e *etree.Element) bool { return taken[e] })
}

// likeness returns a measure of how much two elements have in common, up to 1. It is 0 for elements that cannot be the
// same, or that share less than half of the smaller one's facts.
func likeness() func(a, b *etree.Element) float64 {
	cache := map[*etree.Element]map[string]bool{}
	factsOf := func(element *etree.Element) map[string]bool {
		if cache[element] == nil {
			cache[element] = map[string]bool{}
			addFacts(cache[element], "", element)
		}
		return cache[element]
	}
	return func(a, b *etree.Element) float64 {
		if !sameName(a, b) || conflict(a, b) {
			return 0
		}
		first, second, shared := factsOf(a), factsOf(b), 0
		for fact := range first {
			if second[fact] {
				shared++
			}
		}
		if 2*shared < min(len(first), len(second)) {
			return 0
		}
		return float64(2*shared) / float64(len(first)+len(second))
	}
}

// addFacts notes the path of each element, attribute and text in a tree.
func addFacts(facts map[string]bool, path string, element *etree.Element) {
	path += "/" + element.Tag
	facts[path] = true
	if text := textOf(element); text != "" {
		facts[path+"="+text] = true
	}
	for name, value := range attributesOf(element) {
		facts[path+"/@"+name+"="+value] = true
	}
	for _, child := range element.ChildElements() {
		addFacts(facts, path, child)
	}
}

// align returns the pairs with the highest total score that keep the order of the elements of both lists.
func align(from, to []*etree.Element, score func(a, b *etree.Element) float64) pairs {
	// best[i][j] is the highest total for from[i:] and to[j:].
	best := make([][]float64, len(from)+1)
	for i := range best {
		best[i] = make([]float64, len(to)+1)
	}
	for i, a := range slices.Backward(from) {
		for j, b := range slices.Backward(to) {
			best[i][j] = max(best[i+1][j], best[i][j+1], best[i+1][j+1]+score(a, b))
		}
	}
	found := pairs{}
	for i, j := 0, 0; i < len(from) && j < len(to); {
		switch gain := score(from[i], to[j]); {
		case gain > 0 && best[i][j] == best[i+1][j+1]+gain:
			found[from[i]] = to[j]
			i, j = i+1, j+1
		case best[i][j] == best[i+1][j]:
			i++
		default:
			j++
		}
	}
	return found
}
