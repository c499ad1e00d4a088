package harness

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// AssertErrors checks that the run gave each message exactly once.
func AssertErrors(t *testing.T, r *Result, messages ...string) {
	t.Helper()
	for _, message := range messages {
		assert.Equal(t, 1, strings.Count(strings.Join(r.Errors, "\n"), message), "%q in %q", message, r.Errors)
	}
}

// AssertWarns checks that each text is in one of the run's warnings.
func AssertWarns(t *testing.T, r *Result, texts ...string) {
	t.Helper()
	for _, text := range texts {
		assert.NotEmpty(t, r.WarningsWith(text), "no warning has %q: %q", text, r.Warnings)
	}
}

// WarningsWith returns the warnings that contain the text.
func (r *Result) WarningsWith(text string) []string {
	return slices.DeleteFunc(slices.Clone(r.Warnings), func(w string) bool { return !strings.Contains(w, text) })
}
