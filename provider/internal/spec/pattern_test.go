package spec

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNamePatternMatches(t *testing.T) {
	for _, c := range []struct {
		pattern NamePattern
		name    string
		want    bool
	}{
		{pattern: "", name: "web", want: true},
		{pattern: "web-?", name: "web-1", want: true},
		{pattern: "web", name: "web-1"},
		{pattern: "*.iso", name: "a/b.iso", want: true},
		{pattern: "web[1]", name: "web[1]", want: true},
		{pattern: "Web", name: "web"},
	} {
		assert.Equal(t, c.want, c.pattern.Matches(c.name), c)
	}
}
