package redact

import (
	"html"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func TestPartsOfASecretAreHidden(t *testing.T) {
	const (
		link     = "https://deploy:p%40ss%2Fw@db.corp.lan:8443/images/caf%C3%A9%20noir/v2.img?sig=Zm9v%2BYmFy&x=7"
		fragment = `<on_crash>swordfish</on_crash><vcpu>network</vcpu><a b='x1' c="fish &amp; chips"/><tulip/><d>open the disk</d>`
		config   = "#cloud-config\npassword: a1!b2@c3\nbootcmd:\n  - keep this line from the log\n  - login Zm9vYmFyYmF6cXV4 31337\n"
	)
	for _, c := range []struct{ secret, message, want string }{
		{secret: link, message: "download https://db.corp.lan:8443/images/caf%C3%A9%20noir/v2.img: no", want: "download https://[secret]: no"},
		{secret: link, message: "dial tcp: lookup db.corp.lan: no such host", want: "dial tcp: lookup [secret]: no such host"},
		{secret: link, message: "open /images/café noir/v2.img: failed", want: "open /[secret]: failed"},
		{secret: link, message: `bad "p@ss/w" and Zm9v+YmFy`, want: "bad [secret] and [secret]"},
		{
			secret: "qemu+ssh://ci@kv/system", message: "ssh: Could not resolve hostname kv: no",
			want: "ssh: Could not resolve hostname [secret]: no",
		},
		{secret: "qemu:///system?socket=/run/a/b", message: "dial unix /run/a/b: refused", want: "dial unix /[secret]: refused"},
		{secret: fragment, message: "unknown on_crash action SwordFish", want: "unknown on_crash action [secret]"},
		{secret: fragment, message: `network "a1": parsing "network": invalid`, want: `network "a1": parsing [secret]: invalid`},
		{secret: fragment, message: "value 'x1', or fish & chips", want: "value '[secret]', or [secret]"},
		{secret: fragment, message: "has domain/tulip, and open the disk", want: "has domain/[secret], and [secret]"},
		{secret: config, message: "chpasswd failed for a1!b2@c3", want: "chpasswd failed for [secret]"},
		{secret: config, message: "['sh', 'keep this line from the log'] failed", want: "['sh', '[secret]'] failed"},
		{secret: config, message: "near YmFyYmF6c... on port 31337", want: "near [secret]... on port [secret]"},
		{secret: config, message: "got " + strconv.Quote(config), want: "got [secret]"},
		{secret: config, message: "Port „31337“ ist belegt", want: "Port „[secret]“ ist belegt"},
		{secret: "2048", message: `"2048" has no unit; write "2048MiB"`, want: `[secret] has no unit; write "[secret]MiB"`},
		{secret: "7", message: `"7" is not one of 7 sizes`, want: "[secret] is not one of 7 sizes"},
		{secret: "10.0.0.5", message: "address 10.0.0.5 is taken", want: "address [secret] is taken"},
		{secret: "my-secret", message: "volume my-secret exists", want: "volume [secret] exists"},
		{secret: "!?*&", message: "bad !?*& here", want: "bad [secret] here"},
	} {
		assert.Equal(t, c.want, Filter{Secrets: []string{c.secret}}.Apply(c.message))
	}
}

func TestProseAndPublicTextStay(t *testing.T) {
	const config = "#cloud-config\nhostname: tulip\n# This is not a valid line: correct it, or the volume is gone.\nport: 1234\nn: 3\n"
	for _, c := range []struct{ secret, message string }{
		{secret: config, message: `is not valid YAML (mapping values are not allowed in this context); correct it near line 1234`},
		{secret: config, message: `create volume "tulip" in 3 pools: make its first line "#cloud-config", or "#!/bin/sh"`},
		{
			secret:  `{"version": "3.4.0", "storage": {}}`,
			message: `names no version of Ignition; add one, as in {"ignition": {"version": "3.4.0"}}`,
		},
		{secret: "<source network='tulip' type='file'/>", message: `network "tulip" has no such file`},
		{secret: "network", message: "the network is not running"},
		{secret: "port", message: "unsupported configuration"},
		{secret: "e", message: "the resource"},
		{secret: "", message: `"" is empty`},
	} {
		assert.Equal(t, c.message, Filter{Secrets: []string{c.secret}, Public: []string{"tulip"}}.Apply(c.message))
	}
	assert.Equal(t, "volume [secret]", Filter{Secrets: []string{"tulip"}, Public: []string{"tulip"}}.Apply("volume tulip"))
}

func TestALongMessageKeepsItsStartAndItsEnd(t *testing.T) {
	for _, filler := range []string{"x", "é", "word ", "line\n", "\n", "\xff "} {
		for _, count := range []int{2000, 1 << 20} {
			shown := Filter{}.Apply("extraXml has " + strings.Repeat(filler, count) + "; remove it")
			assert.Regexp(t, `(?s)^extraXml has .*\[\.\.\.\].*; remove it$`, shown)
			assert.LessOrEqual(t, len(shown), screen.bytes)
			assert.Less(t, strings.Count(shown, "\n"), screen.lines)
			assert.True(t, utf8.ValidString(shown))
		}
	}
}

func TestNoWordOfASecretSurvivesAnyQuotation(t *testing.T) {
	quotations := []func(string) string{strings.Clone, strconv.Quote, strings.ToUpper, url.QueryEscape, url.PathEscape, html.EscapeString}
	rapid.Check(t, func(t *rapid.T) {
		// Only the secret's words have this shape.
		word := regexp.MustCompile(`(?i)zq[a-z0-9]{2}`)
		pieces := rapid.SliceOfN(rapid.StringMatching(`zq[a-z0-9]{2,12}[ \n\t/:=&<>"'@+.-]{1,3}`), 1, 3000).Draw(t, "pieces")
		first := rapid.IntRange(0, len(pieces)-1).Draw(t, "first")
		excerpt := strings.Join(pieces[first:rapid.IntRange(first+1, len(pieces)).Draw(t, "end")], "")
		quote := rapid.SampledFrom(quotations).Draw(t, "quotation")
		message := "failed at " + strings.Repeat(quote(excerpt)+" ", rapid.SampledFrom([]int{1, 2000}).Draw(t, "times"))
		assert.NotRegexp(t, word, Filter{Secrets: []string{strings.Join(pieces, "")}}.Apply(message))
	})
}

func BenchmarkLargestSecret(b *testing.B) {
	for name, secret := range map[string]string{
		"yaml": strings.Repeat("  - echo \"one line\"\n", 16<<20/20), "xml": strings.Repeat("<a b='c'>d &amp; e</a>", 4<<20/22),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				Filter{Secrets: []string{secret}}.Apply("is not valid YAML; correct it near line 800000")
			}
		})
	}
}
