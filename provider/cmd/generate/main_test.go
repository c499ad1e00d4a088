package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const root = "../../.."

func TestGeneratedFilesAreCurrent(t *testing.T) {
	generated, err := generate(root)
	require.NoError(t, err)
	for path, want := range generated {
		got, err := os.ReadFile(filepath.Join(root, path))
		assert.True(t, err == nil && bytes.Equal(got, want), "%s is stale: run make generate", path)
	}
	obsolete, err := obsoleteFiles(root, generated)
	require.NoError(t, err)
	assert.Empty(t, obsolete, "no longer generated: run make generate")
}
