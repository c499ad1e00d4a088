package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// Pulumi adds the v to an archive's name itself, and npm wants all three numbers.
func TestReleaseRefusesALooseVersion(t *testing.T) {
	for _, version := range []string{"", "v1.2.3", "1.2"} {
		_, err := release{dir: t.TempDir(), version: version}.generate(root)
		assert.ErrorContains(t, err, "must be like 1.2.3", version)
	}
}
