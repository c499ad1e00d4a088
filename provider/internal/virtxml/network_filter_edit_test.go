package virtxml

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/xmlpatch"
)

// In these tests a number is a rule for that port, with an x if it drops, and a word is a reference.

func filterOfEntries(entries string) string {
	var body strings.Builder
	for entry := range strings.FieldsSeq(entries) {
		port, drops := strings.CutSuffix(entry, "x")
		if _, err := strconv.Atoi(port); err != nil {
			fmt.Fprintf(&body, "<filterref filter='%s'/>", entry)
			continue
		}
		fmt.Fprintf(&body, "<rule action='%s' direction='in' priority='500'><tcp dstportstart='%s'/></rule>",
			map[bool]string{false: "accept", true: "drop"}[drops], port)
	}
	return "<filter name='f' chain='root'><uuid>u</uuid>" + body.String() + "<future/></filter>"
}

func filterArgsOf(t *testing.T, doc string) spec.NetworkFilterArgs {
	t.Helper()
	def, err := ParseFilter(doc)
	require.NoError(t, err)
	return def.Args(spec.NetworkFilterArgs{})
}

func TestEditFilterKeepsTheOrderOfEntries(t *testing.T) {
	for _, c := range []struct{ old, actual, want string }{
		{old: "22 deny 80", want: "23 deny 80"},
		{old: "22 deny 80", want: "22 deny 81"},
		{old: "22 deny 80", want: "22 other 80"},
		{old: "22 deny 80", want: "21 22 25 deny more 80 443"},
		{old: "22 deny 80", want: "deny 80"},
		{old: "22 deny 80", want: "22 80"},
		{old: "22 a 80 b", want: "22 80 b"},
		{old: "22 deny 80x", want: "deny 81x"},
		{old: "22 deny 80x", want: "1x 23 deny 81x"},
		{old: "22", want: "deny 22"},
		{old: "deny", want: "deny 22"},
		{old: "22 deny", actual: "22 deny 80 theirs", want: "22 deny"},
	} {
		doc := filterOfEntries(cmp.Or(c.actual, c.old))
		edited, _, err := EditFilter(doc, filterArgsOf(t, filterOfEntries(c.old)), filterArgsOf(t, filterOfEntries(c.want)))
		require.NoError(t, err)
		require.Contains(t, edited, "<future/>")
		want := strings.Replace(filterOfEntries(cmp.Or(c.actual, c.want)), "<future/>", "", 1)
		assert.True(t, xmlpatch.Same(want, strings.Replace(edited, "<future/>", "", 1)), "%+v gave %s", c, edited)
	}
}

func TestEditFilterOverwritesNoOtherEditOfItsRules(t *testing.T) {
	_, _, err := EditFilter(filterOfEntries("22 80"), filterArgsOf(t, filterOfEntries("22")), filterArgsOf(t, filterOfEntries("23")))
	assert.ErrorContains(t, err, "rules: something else has changed")
}

func TestEditFilterKeepsAPriorityOfZero(t *testing.T) {
	doc := strings.Replace(filterOfEntries("22"), "root", "ipv4", 1)
	old := filterArgsOf(t, doc)
	next := old
	next.Rules = nil
	edited, _, err := EditFilter(doc, old, next)
	require.NoError(t, err)
	assert.Contains(t, edited, `chain="ipv4" priority="0"`)
}

func TestTextThatLibvirtWouldNotEscapeIsRefused(t *testing.T) {
	for extra, refused := range map[spec.ExtraXML]bool{
		`<portgroup name="a&amp;b"/>`: true, `<network><portgroup name="a'b"/></network>`: true, `<portgroup name="a>b"/>`: false,
		`<metadata><x:a xmlns:x="urn:x"><host name="a&amp;b"/></x:a></metadata>`: false,
	} {
		assert.Equal(t, refused, checkUnescaped(extra) != nil, extra)
	}
}
