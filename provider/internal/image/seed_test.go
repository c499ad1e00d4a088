package image

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestIndependentReadersAcceptTheSeed(t *testing.T) {
	for _, tool := range []string{"bsdtar", "isoinfo"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skipf("%s is not installed", tool)
		}
	}
	path, scratch := filepath.Join(t.TempDir(), "seed.iso"), t.TempDir()
	t.Setenv("TMPDIR", scratch)
	files := map[string]string{
		"user-data":      "#cloud-config\n" + strings.Repeat("# ünïcode <&>\n", 5000),
		"meta-data":      "x",
		"vendor-data":    "",
		"network-config": strings.Repeat("n", sectorSize),
	}
	iso, err := BuildSeed(files)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, iso, 0o600))

	run := func(tool string, args ...string) string {
		out, err := exec.CommandContext(t.Context(), tool, args...).Output()
		require.NoError(t, err, "%s %v", tool, args)
		return string(out)
	}
	assert.Contains(t, run("isoinfo", "-d", "-i", path), "Volume id: cidata\n")
	assert.ElementsMatch(t, []string{".", "user-data", "meta-data", "vendor-data", "network-config"},
		strings.Fields(run("bsdtar", "-tf", path)))
	for name, content := range files {
		content = cmp.Or(content, "\n")
		assert.Equal(t, content, run("bsdtar", "-xOf", path, name), name)
		assert.Equal(t, content, run("isoinfo", "-R", "-i", path, "-x", "/"+name), name)
		assert.Equal(t, content, run("isoinfo", "-J", "-i", path, "-x", "/"+name), name)
	}
	header, err := Identify(iso)
	require.NoError(t, err)
	assert.Equal(t, ISO, header.Format)

	left, err := os.ReadDir(scratch)
	require.NoError(t, err)
	assert.Empty(t, left)
}
