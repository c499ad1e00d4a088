package spec

import (
	"fmt"
	"path"
	"strings"
)

// NamePattern picks objects by name, as a shell picks files: `*`, `?` and `[a-z]`. An empty one picks all.
type NamePattern string

// Normalize checks the pattern's syntax, and keeps its spelling.
func (p NamePattern) Normalize() (string, error) {
	if _, err := path.Match(string(p), ""); err != nil {
		return "", fmt.Errorf(`%q is not a pattern; close each [ with ], or write \[ for the character itself`, p)
	}
	return string(p), nil
}

// Matches reports whether the pattern picks a name. Every name matches itself, whatever characters it has.
func (p NamePattern) Matches(name string) bool {
	// To path.Match a slash is special, but in a name it is not.
	plain := strings.NewReplacer("/", "\x00")
	matched, _ := path.Match(plain.Replace(string(p)), plain.Replace(name))
	return matched || p == "" || string(p) == name
}
