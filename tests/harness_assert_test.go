package tests

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// assertErrors checks that the run gave each message exactly once.
func assertErrors(t *testing.T, r *result, messages ...string) {
	t.Helper()
	for _, message := range messages {
		assert.Equal(t, 1, strings.Count(strings.Join(r.Errors, "\n"), message), "%q in %q", message, r.Errors)
	}
}

func assertWarns(t *testing.T, r *result, texts ...string) {
	t.Helper()
	for _, text := range texts {
		assert.NotEmpty(t, r.warningsWith(text), "no warning has %q: %q", text, r.Warnings)
	}
}

func (r *result) warningsWith(text string) []string {
	return slices.DeleteFunc(slices.Clone(r.Warnings), func(w string) bool { return !strings.Contains(w, text) })
}
