package field

import (
	"slices"
	"strconv"
	"strings"
)

// UnknownString stands in for a string that is not known until the update runs, so that it counts as set and differs
// from every real value. Unknowns of other types decode as zero, and are listed in a request's unknown Paths.
const UnknownString = "[unknown 04da6b54]"

// Known reports whether a string has its real value.
func Known[S ~string](s S) bool { return s != UnknownString }

// Paths is a set of property paths such as disks[0].volumeId.
type Paths []string

// Covers reports whether path is one of the paths, or lies inside one.
func (p Paths) Covers(path string) bool {
	return slices.ContainsFunc(p, func(outer string) bool { return Within(path, outer) })
}

// Touches reports whether path is one of the paths, lies inside one, or has one inside it.
func (p Paths) Touches(path string) bool {
	return p.Covers(path) || slices.ContainsFunc(p, func(inner string) bool { return Within(inner, path) })
}

// Within reports whether path is outer or lies inside it.
func Within(path, outer string) bool {
	rest, ok := strings.CutPrefix(path, outer)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// isPlainKey reports whether a key needs no quotes. It is no regexp, because every request calls it for every property.
func isPlainKey(key string) bool {
	for i, c := range []byte(key) {
		if letter := c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); !letter && (i == 0 || c < '0' || c > '9') {
			return false
		}
	}
	return key != ""
}

// Key is the path of an object's property or a map's entry.
func Key(path, key string) string {
	if !isPlainKey(key) {
		return path + `["` + strings.ReplaceAll(key, `"`, `\"`) + `"]`
	}
	return Join(path, key)
}

// Index is the path of a list's element.
func Index(path string, i int) string { return path + "[" + strconv.Itoa(i) + "]" }

// Join appends a relative path.
func Join(path, relative string) string {
	if path == "" || relative == "" || relative[0] == '[' {
		return path + relative
	}
	return path + "." + relative
}

// Top is the top-level property that a path lies in.
func Top(path string) string {
	if end := strings.IndexAny(path, ".["); end > 0 {
		return path[:end]
	}
	return path
}
