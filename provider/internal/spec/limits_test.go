package spec

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

func TestAMistakeInLargeYAMLCostsOneParse(t *testing.T) {
	const lines = 20000
	before, after := "#cloud-config\nruncmd:\n"+strings.Repeat("  - echo one more line\n", lines), strings.Repeat("  - echo\n", 100)
	parses := func(text string) float64 {
		return testing.AllocsPerRun(1, func() { field.Validate(SeedContent{UserData: UserData(text)}, nil) })
	}
	valid := parses(before + after)
	for mistake, lookahead := range map[string]int{
		"  - a: b: c\n": 0, "\t- a\n": 0, "  - \"a\n": 0, " a: 1\n": 0, "  - *a\n": 2, "  - a\x01\n": 0,
	} {
		text := before + mistake + after
		failures := field.Validate(SeedContent{UserData: UserData(text)}, nil)
		require.Len(t, failures, 1, mistake)
		_, named, _ := strings.Cut(failures[0].Reason, "near line ")
		assert.Equal(t, strconv.Itoa(lines+3+lookahead), named, mistake)
		assert.Less(t, parses(text), 1.5*valid, "allocations for %q", mistake)
	}
}

func TestDeepDocumentsAreRefused(t *testing.T) {
	deep := `{"a":` + strings.Repeat("[", maxSeedDepth+1)
	assert.ErrorContains(t, IgnitionContent(deep).Check(), "deeper than the limit of 10000 levels")
	for _, text := range []string{deep, strings.Repeat("- ", maxSeedDepth+1)} {
		assert.Equal(t, []field.Failure{{
			Property: "metaData", Reason: "is nested deeper than the limit of 10000 levels; correct it near line 2",
		}}, field.Validate(SeedContent{MetaData: SeedYAML("\n" + text)}, nil))
	}
}

func TestExtraXMLLimits(t *testing.T) {
	for want, fragment := range map[string]func(excess int) string{
		"limit of 4MiB": func(excess int) string { return strings.Repeat(" ", maxExtraXML+excess) },
		"limit of 256 levels at line 1": func(excess int) string {
			return strings.Repeat("<a>", maxExtraXMLDepth+excess) + strings.Repeat("</a>", maxExtraXMLDepth+excess)
		},
		"limit of 20000 elements and attributes": func(excess int) string { return strings.Repeat("<a b='c'/>", maxExtraXMLItems/2+excess) },
	} {
		_, err := ExtraXML(fragment(0)).Normalize()
		require.NoError(t, err, want)
		_, err = ExtraXML(fragment(1)).Normalize()
		assert.ErrorContains(t, err, want)
	}
}

func BenchmarkLargestUserData(b *testing.B) {
	for name, item := range map[string]string{
		"lines": "- echo one more line\n", "comments": "# a comment\n", "blank": "\n", "flow": "- [[a, b], {c: d}]\n",
		"deep": "- " + strings.Repeat("[", 9000) + strings.Repeat("]", 9000) + "\n", "aliases": "- &a x\n- *a\n",
	} {
		items := strings.Repeat(item, (maxSeedFile-100)/len(item))
		content := SeedContent{UserData: UserData("#cloud-config\nruncmd:\n" + items + "a: b: c\n")}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				field.Validate(content, nil)
			}
		})
	}
}
