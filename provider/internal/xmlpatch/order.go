package xmlpatch

import (
	"slices"

	"github.com/beevik/etree"
)

// This file decides where added and moved elements go.

// moved returns the fewest children of next that must move to turn the old order into the new one.
func moved(old, next []*etree.Element, inNext pairs) []*etree.Element {
	stay := align(old, next, func(was, now *etree.Element) float64 {
		if inNext[was] == now {
			return 1
		}
		return 0
	})
	var movers []*etree.Element
	for _, was := range old {
		if inNext[was] != nil && stay[was] == nil {
			movers = append(movers, inNext[was])
		}
	}
	return movers
}

// arrange puts the results of the loose elements into target, each beside its neighbours in next.
func arrange(target *etree.Element, next []*etree.Element, results pairs, loose []*etree.Element) {
	for _, element := range loose {
		if result := results[element]; result != nil && result.Parent() == target {
			target.RemoveChild(result)
		}
	}
	for i, element := range next {
		if result := results[element]; result != nil && slices.Contains(loose, element) {
			target.InsertChildAt(placeOf(target, next, i, results), result)
		}
	}
}

// placeOf returns the index in target for next[i]: after the sibling before it, and on the right side of each sibling of
// its own name. libvirtxml orders elements of different names in another way than libvirt, so the two may disagree.
func placeOf(target *etree.Element, next []*etree.Element, i int, results pairs) int {
	place, earliest, latest := 0, 0, len(target.Child)
	for j, sibling := range next {
		result := results[sibling]
		if result == nil || result.Parent() != target {
			continue
		}
		if j < i {
			place = result.Index() + 1
		}
		switch {
		case !sameName(sibling, next[i]):
		case j < i:
			earliest = max(earliest, result.Index()+1)
		default:
			latest = min(latest, result.Index())
		}
	}
	return max(earliest, min(place, latest))
}
