package change

import (
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// ItemChange is what becomes of one item of a list whose items have an identity apart from their place.
type ItemChange struct {
	Old, Next int // the item's index in each list, or Absent
	Plan      Plan
}

// Absent is the index of an item that a list lacks.
const Absent = -1

// pairing gives, for each new item of a list, the index of the old item that it continues.
type pairing []int

// pair matches the items of two lists. It tries each rule on all items before the next, so that a weak match never
// takes an item from a strong one.
func pair(oldCount, nextCount int, rules ...func(old, next int) bool) pairing {
	pairs := slices.Repeat(pairing{Absent}, nextCount)
	for _, matches := range rules {
		for next := range pairs {
			for old := 0; old < oldCount && pairs[next] == Absent; old++ {
				if !slices.Contains(pairs, old) && matches(old, next) {
					pairs[next] = old
				}
			}
		}
	}
	return pairs
}

// changes says what becomes of each item. Removals come first, since an addition may need the place that they free.
func (p pairing) changes(list string, oldCount int, add, remove func(int) Effect, edit func(at string, old, next int) Plan) []ItemChange {
	var items []ItemChange
	for old := range oldCount {
		if !slices.Contains(p, old) {
			items = append(items, ItemChange{Old: old, Next: Absent, Plan: Plan{{Path: field.Index(list, old), Kind: Delete, Effect: remove(old)}}})
		}
	}
	for next, old := range p {
		at := field.Index(list, next)
		if old == Absent {
			items = append(items, ItemChange{Old: old, Next: next, Plan: Plan{{Path: at, Kind: Add, Effect: add(next)}}})
		} else {
			items = append(items, ItemChange{Old: old, Next: next, Plan: edit(at, old, next)})
		}
	}
	return items
}

// planOf joins the plans of a list's items. A new order is only recorded, and moves nothing.
func planOf(list string, items []ItemChange, unknown field.Paths) Plan {
	if unknown.Covers(list) {
		return Plan{{Path: list, Effect: Restart}}
	}
	var plan Plan
	var order []int
	for _, item := range items {
		plan = append(plan, item.Plan...)
		if item.Old != Absent && item.Next != Absent {
			order = append(order, item.Old)
		}
	}
	if len(plan) == 0 && !slices.IsSorted(order) {
		return Plan{{Path: list}}
	}
	return plan
}
