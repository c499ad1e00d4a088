package virtxml

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/beevik/etree"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// EditFilter makes in libvirt's XML of a filter the changes that lead from the old inputs to the next. It also returns
// the inputs that the result stands for.
//
// Rules of one priority apply in the order of the XML, where rules and references may alternate. The inputs have them
// in two lists, so every entry that stays keeps its place, and a new one goes beside its neighbour in its own list.
func EditFilter(doc string, old, next spec.NetworkFilterArgs) (string, spec.NetworkFilterArgs, error) {
	def, err := ParseFilter(doc)
	if err != nil {
		return "", next, err
	}
	actual := def.Args(old)
	if len(change.Between(def.Args(next), next, nil)) == 0 {
		return doc, next, nil // An interrupted update got this far.
	}
	if next, err = change.Rebase(old, actual, next); err != nil {
		return "", next, err
	}
	fresh, err := NewFilter(next, def.UUID).Marshal()
	have, want := etree.NewDocument(), etree.NewDocument()
	if err := cmp.Or(err, have.ReadFromString(doc), want.ReadFromString(fresh)); err != nil {
		return "", next, fmt.Errorf("edit network filter %q: %w", def.Name, err)
	}
	root := have.Root()
	if def.Priority == nil && defaultChainPriority(def.Chain) != 0 {
		root.CreateAttr("priority", "0") // libvirt leaves out a zero, and would read that as the chain's default.
	}
	if change.Between(actual, next, nil).Has("chain", "priority") {
		root.CreateAttr("chain", next.Chain)
		root.RemoveAttr("priority")
		if next.Priority != nil {
			root.CreateAttr("priority", strconv.Itoa(*next.Priority))
		}
	}
	editFilterEntries(root, want.Root().SelectElements("filterref"), "filterref", alignItems(actual.Filters, next.Filters))
	editFilterEntries(root, want.Root().SelectElements("rule"), "rule", alignItems(actual.Rules, next.Rules))
	have.WriteSettings.CanonicalAttrVal = true
	edited, err := have.WriteToString()
	return edited, next, err
}

// editFilterEntries turns the filter's entries of one tag into the wanted ones.
func editFilterEntries(root *etree.Element, want []*etree.Element, tag string, origins []itemOrigin) {
	have := root.SelectElements(tag)
	// at is where the next new entry goes. The first of its kind goes where Create puts it: references before rules.
	at := len(root.Child)
	if first := slices.IndexFunc(origins, func(o itemOrigin) bool { return o.index >= 0 }); first >= 0 {
		at = have[origins[first].index].Index()
	} else if rule := root.SelectElement("rule"); rule != nil {
		at = rule.Index()
	}
	kept := map[*etree.Element]bool{}
	for i, origin := range origins {
		if origin.index >= 0 {
			at, kept[have[origin.index]] = have[origin.index].Index()+1, !origin.edited
		}
		if origin.index < 0 || origin.edited {
			root.InsertChildAt(at, want[i].Copy())
			at++
		}
	}
	for _, entry := range have {
		if !kept[entry] {
			root.RemoveChild(entry)
		}
	}
}

// itemOrigin says which item of an old list one of a new list stands for. The index is -1 for a new one.
type itemOrigin struct {
	index  int
	edited bool
}

// alignItems pairs the items of two lists in their order. It pairs as many equal ones as it can, and then those that are
// most alike.
func alignItems[T any](old, next []T) []itemOrigin {
	origins := make([]itemOrigin, len(next))
	start, oldEnd, nextEnd := 0, len(old), len(next)
	for ; start < min(oldEnd, nextEnd) && change.Same(old[start], next[start]); start++ {
		origins[start].index = start
	}
	for ; start < min(oldEnd, nextEnd) && change.Same(old[oldEnd-1], next[nextEnd-1]); oldEnd, nextEnd = oldEnd-1, nextEnd-1 {
		origins[nextEnd-1].index = oldEnd - 1
	}
	best := bestScores(old[start:oldEnd], next[start:nextEnd])
	for o, n := 0, 0; start+n < nextEnd; {
		switch {
		case start+o < oldEnd && best[o][n] == likeness(old[start+o], next[start+n])+best[o+1][n+1]:
			origins[start+n] = itemOrigin{index: start + o, edited: !change.Same(old[start+o], next[start+n])}
			o, n = o+1, n+1
		case start+o < oldEnd && best[o][n] == best[o+1][n]:
			o++
		default:
			origins[start+n].index = -1
			n++
		}
	}
	return origins
}

// bestScores returns, for every o and n, the greatest sum of likenesses with which old[o:] and next[n:] can be paired.
func bestScores[T any](old, next []T) [][]int {
	best := make([][]int, len(old)+1)
	best[len(old)] = make([]int, len(next)+1)
	for o, was := range slices.Backward(old) {
		best[o] = make([]int, len(next)+1)
		for n, now := range slices.Backward(next) {
			best[o][n] = max(likeness(was, now)+best[o+1][n+1], best[o+1][n], best[o][n+1])
		}
	}
	return best
}

func likeness[T any](a, b T) int {
	const ofEqual, ofAlike = 1 << 20, 32
	differences := len(change.Between(a, b, nil))
	if differences == 0 {
		return ofEqual
	}
	return max(1, ofAlike-differences)
}
