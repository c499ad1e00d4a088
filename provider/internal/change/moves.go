package change

import (
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// Move is what becomes of one entry of a list whose entries have an identity apart from their place.
type Move struct {
	Old, Next int // the entry's index in each list, or Absent
	Plan      Plan
}

// Absent is the index of an entry that a list lacks.
const Absent = -1

// pairing gives, for each new entry of a list, the index of the old entry that it continues.
type pairing []int

// pair tries each rule on all entries before the next, so that a weak match never takes an entry from a strong one.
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

// moves lists removals first, since an addition may need the place that they free.
func (p pairing) moves(list string, oldCount int, add, remove func(int) Effect, edit func(at string, old, next int) Plan) []Move {
	var moves []Move
	for old := range oldCount {
		if !slices.Contains(p, old) {
			moves = append(moves, Move{old, Absent, Plan{{Path: field.Index(list, old), Kind: Delete, Effect: remove(old)}}})
		}
	}
	for next, old := range p {
		if at := field.Index(list, next); old == Absent {
			moves = append(moves, Move{old, next, Plan{{Path: at, Kind: Add, Effect: add(next)}}})
		} else {
			moves = append(moves, Move{old, next, edit(at, old, next)})
		}
	}
	return moves
}

// planOf joins the plans of a list's entries. A new order is only recorded, and moves nothing.
func planOf(list string, moves []Move, unknown field.Paths) Plan {
	if unknown.Covers(list) {
		return Plan{{Path: list, Effect: Restart}}
	}
	var plan Plan
	var order []int
	for _, move := range moves {
		plan = append(plan, move.Plan...)
		if move.Old != Absent && move.Next != Absent {
			order = append(order, move.Old)
		}
	}
	if len(plan) == 0 && !slices.IsSorted(order) {
		return Plan{{Path: list}}
	}
	return plan
}
