package docs

import (
	"encoding/xml"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// checkout is the repository's root, seen from this package.
const checkout = "../.."

var (
	fencePattern   = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	linkPattern    = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	headingPattern = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchors   = regexp.MustCompile(`[^\w -]`)
)

func checkoutFiles(t *testing.T, patterns ...string) []string {
	t.Helper()
	var paths []string
	for _, pattern := range patterns {
		matches, err := fs.Glob(os.DirFS(checkout), pattern)
		require.NoError(t, err)
		require.NotEmpty(t, matches, pattern)
		paths = append(paths, matches...)
	}
	return paths
}

func docPages(t *testing.T) []string {
	t.Helper()
	return checkoutFiles(t, "*.md", "examples/*.md", "docs/*.md", "docs/reference/*.md")
}

type codeBlock struct {
	page string
	line int
	text string
}

// name identifies the block in a tool's message, as in docs-hardware-12.
func (b codeBlock) name() string {
	return fmt.Sprintf("%s-%d", strings.ReplaceAll(strings.TrimSuffix(b.page, ".md"), "/", "-"), b.line)
}

func codeBlocks(t *testing.T, languages ...string) []codeBlock {
	t.Helper()
	var blocks []codeBlock
	for _, page := range docPages(t) {
		text := lab.Read(t, filepath.Join(checkout, page))
		for _, at := range fencePattern.FindAllStringSubmatchIndex(text, -1) {
			if slices.Contains(languages, text[at[2]:at[3]]) {
				blocks = append(blocks, codeBlock{page: page, line: 1 + strings.Count(text[:at[0]], "\n"), text: text[at[4]:at[5]]})
			}
		}
	}
	return blocks
}

func prose(t *testing.T, path string) string {
	t.Helper()
	return fencePattern.ReplaceAllString(lab.Read(t, path), "")
}

func TestDocsLinksResolve(t *testing.T) {
	t.Parallel()
	checked := 0
	for _, page := range docPages(t) {
		from := filepath.Join(checkout, page)
		for _, link := range linkPattern.FindAllStringSubmatch(prose(t, from), -1) {
			if strings.Contains(link[1], "://") {
				continue
			}
			checked++
			file, anchor, _ := strings.Cut(link[1], "#")
			target := from
			if file != "" {
				target = filepath.Join(filepath.Dir(from), file)
			}
			if _, err := os.Stat(target); assert.NoError(t, err, page) && anchor != "" {
				assert.Contains(t, anchors(prose(t, target)), anchor, "%s links to %s", page, link[1])
			}
		}
	}
	assert.Positive(t, checked)
}

func anchors(page string) []string {
	var found []string
	for _, heading := range headingPattern.FindAllStringSubmatch(page, -1) {
		found = append(found, strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return found
}

func TestDocsTypeScriptCompiles(t *testing.T) {
	t.Parallel()
	modules := filepath.Join(lab.Require(t).Root, "examples", "typescript", "node_modules")
	require.DirExists(t, modules, "run `make examples`")
	dir := t.TempDir()
	require.NoError(t, os.Symlink(modules, filepath.Join(dir, "node_modules")))
	args := []string{"--noEmit", "--strict", "--skipLibCheck", "--target", "es2022", "--module", "commonjs"}
	blocks := codeBlocks(t, "ts", "typescript")
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		if !strings.Contains(block.text, "import ") {
			block.text = `import * as libvirt from "@pulumi/libvirt-native"; ` + block.text
		}
		require.NoError(t, os.WriteFile(filepath.Join(dir, block.name()+".ts"), []byte(block.text), 0o600))
		args = append(args, block.name()+".ts")
	}
	tsc := exec.CommandContext(t.Context(), filepath.Join(modules, ".bin", "tsc"), args...)
	tsc.Dir = dir
	output, err := tsc.CombinedOutput()
	assert.NoError(t, err, "%s", output)
}

// XML inside a YAML block is checked by the preview.
func TestDocsXMLParses(t *testing.T) {
	t.Parallel()
	blocks := codeBlocks(t, "xml")
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		assert.NoError(t, xml.Unmarshal([]byte("<root>"+block.text+"</root>"), new(struct{})), block.name())
	}
}

// The contributors' pages quote Go that is compiled where it stands.
func TestDocsQuoteRealGo(t *testing.T) {
	t.Parallel()
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	var sources strings.Builder
	for _, tree := range []string{"provider", "tests"} {
		require.NoError(t, filepath.WalkDir(filepath.Join(checkout, tree), func(path string, _ fs.DirEntry, err error) error {
			if err == nil && filepath.Ext(path) == ".go" {
				sources.WriteString(squeeze(lab.Read(t, path)))
			}
			return err
		}))
	}
	blocks := slices.DeleteFunc(codeBlocks(t, "go"), func(b codeBlock) bool {
		return b.page != "CONTRIBUTING.md" && b.page != "docs/architecture.md"
	})
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		quoted := strings.Contains(sources.String(), squeeze(block.text))
		assert.True(t, quoted, "%s is not in the source", block.name())
	}
}
