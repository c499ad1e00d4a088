package virtxml

import "slices"

func find[T any](items []T, matches func(T) bool) (found T, ok bool) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i], true
	}
	return found, false
}

func without[T any](items []T, drop func(T) bool) (kept []T) {
	for _, item := range items {
		if !drop(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// findOrAppend returns the first item that matches for editing, after appending an empty one if there is none.
func findOrAppend[T any](items *[]T, matches func(T) bool) *T {
	i := slices.IndexFunc(*items, matches)
	if i < 0 {
		i, *items = len(*items), append(*items, *new(T))
	}
	return &(*items)[i]
}

// inKnownOrder returns found in the order of known, with the rest last. respell gives an item the spelling of the known
// one that it matches.
func inKnownOrder[T any](known, found []T, same func(a, b T) bool, respell func(known T, found *T)) (ordered []T) {
	for _, entry := range known {
		if i := slices.IndexFunc(found, func(f T) bool { return same(entry, f) }); i >= 0 {
			respell(entry, &found[i])
			ordered = append(ordered, found[i])
			found = slices.Delete(found, i, i+1)
		}
	}
	return append(ordered, found...)
}

// sortLike puts items in the order of known, and those that it lacks last.
func sortLike[T any, K comparable](items, known []T, key func(T) K) {
	rank := func(item T) int {
		if i := slices.IndexFunc(known, func(k T) bool { return key(k) == key(item) }); i >= 0 {
			return i
		}
		return len(known)
	}
	slices.SortStableFunc(items, func(a, b T) int { return rank(a) - rank(b) })
}

// nth returns a test that skips the first n items that pass test, and matches the next.
func nth[T any](n int, test func(T) bool) func(T) bool {
	return func(item T) bool {
		if !test(item) {
			return false
		}
		n--
		return n < 0
	}
}
