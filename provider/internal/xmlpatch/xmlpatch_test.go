package xmlpatch

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"
)

func TestApply(t *testing.T) {
	devices := func(body string) string { return "<domain><devices>" + body + "</devices></domain>" }
	const (
		vda  = `<disk><source file="a"/><target dev="vda"/></disk>`
		vdb  = `<disk><source file="b"/><target dev="vdb"/></disk>`
		vdc  = `<disk><source file="c"/><target dev="vdc"/></disk>`
		qemu = `"http://libvirt.org/schemas/domain/qemu/1.0"`
	)
	for name, c := range map[string]struct{ original, before, after, want string }{
		"unknown and empty parts stay, in order": {
			original: `<domain x=""><new/><title>a</title><!-- why --><name>n</name></domain>`,
			before:   `<domain><name>n</name><title>a</title></domain>`,
			after:    `<domain><name>n</name><title>b&#xD;</title></domain>`,
			want:     `<domain x=""><new/><title>b&#xD;</title><!-- why --><name>n</name></domain>`,
		},
		"what the round trip invents is not added": {
			original: `<domain><os/></domain>`,
			before:   `<domain type=""><os><type/></os></domain>`,
			after:    `<domain type=""><os><type/><kernel>k</kernel></os></domain>`,
			want:     `<domain><os><kernel>k</kernel></os></domain>`,
		},
		"an invented element is added once it is edited": {
			original: `<domain/>`,
			before:   `<domain><os/></domain>`,
			after:    `<domain><os firmware="efi"/></domain>`,
			want:     `<domain><os firmware="efi"/></domain>`,
		},
		"a dropped element is edited and not doubled": {
			original: `<domain><pm new="1"/></domain>`,
			before:   `<domain/>`,
			after:    `<domain><pm><a/></pm></domain>`,
			want:     `<domain><pm new="1"><a/></pm></domain>`,
		},
		"a new disk does not inherit from a removed one": {
			original: devices(`<disk new="1"><source file="a"/><target dev="vda"/></disk>` + vdb),
			before:   devices(vda + vdb),
			after:    devices(vdb + `<disk><source file="a"/><target dev="vdc"/></disk>`),
			want:     devices(vdb + `<disk><source file="a"/><target dev="vdc"/></disk>`),
		},
		"a new source does not inherit from the old one": {
			original: devices(`<disk new="1"><source file="a"><new/></source><target dev="vda"/></disk>`),
			before:   devices(vda),
			after:    devices(`<disk><source file="z"/><target dev="vda"/></disk>`),
			want:     devices(`<disk new="1"><source file="z"/><target dev="vda"/></disk>`),
		},
		"another tool's new disk, new source and removal stay": {
			original: devices(`<disk><source file="top"/><backingStore/><target dev="vda"/></disk>` + vdc),
			before:   devices(vda + vdb),
			after:    devices(`<disk><source file="a"/><target dev="vda"/><serial>s</serial></disk>` + vdb),
			want:     devices(`<disk><source file="top"/><backingStore/><target dev="vda"/><serial>s</serial></disk>` + vdc),
		},
		"both add to an empty list": {
			original: devices(`<sound model="ac97"/>`),
			before:   devices(``),
			after:    devices(`<sound model="ich9"/>`),
			want:     devices(`<sound model="ich9"/><sound model="ac97"/>`),
		},
		"twins keep their places": {
			original: devices(`<sound model="a" new="1"/><sound model="a"/>`),
			before:   devices(`<sound model="a"/><sound model="a"/>`),
			after:    devices(`<sound model="a"/><sound model="b"/>`),
			want:     devices(`<sound model="a" new="1"/><sound model="b"/>`),
		},
		"the likeliest of a list is the one that is edited": {
			original: devices(`<rng model="a" new="1"><rate bytes="1"/></rng><rng model="b" new="2"><rate bytes="2"/></rng>`),
			before:   devices(`<rng model="a"><rate bytes="1"/></rng><rng model="b"><rate bytes="2"/></rng>`),
			after:    devices(`<rng model="b"><rate bytes="3"/></rng>`),
			want:     devices(`<rng model="b" new="2"><rate bytes="3"/></rng>`),
		},
		"a move takes unknown parts along": {
			original: `<filter><rule action="a" new="1"/><filterref filter="f"/><rule action="b"/></filter>`,
			before:   `<filter><rule action="a"/><filterref filter="f"/><rule action="b"/></filter>`,
			after:    `<filter><filterref filter="f"/><rule action="b"/><rule action="a"/></filter>`,
			want:     `<filter><filterref filter="f"/><rule action="b"/><rule action="a" new="1"/></filter>`,
		},
		"namespaces match under any prefix": {
			original: `<domain xmlns:q=` + qemu + `><q:commandline><q:arg value="a"/><q:new/></q:commandline></domain>`,
			before:   `<domain><commandline xmlns=` + qemu + `><arg value="a"/></commandline></domain>`,
			after:    `<domain><commandline xmlns=` + qemu + `><arg value="a"/><arg value="b"/></commandline></domain>`,
			want: `<domain xmlns:q=` + qemu + `><q:commandline><q:arg value="a"/><arg value="b" xmlns=` + qemu +
				`/><q:new/></q:commandline></domain>`,
		},
		"metadata is told apart by its namespace": {
			original: `<domain><metadata xmlns:a="urn:a"><a:x>one<b/>two</a:x><p:x xmlns:p="urn:p" v="1"/></metadata></domain>`,
			before:   `<domain><metadata><a:x>one<b/>two</a:x><p:x xmlns:p="urn:p" v="1"/></metadata></domain>`,
			after:    `<domain><metadata><a:x>one<b/>two</a:x><p:x xmlns:p="urn:p" v="2"/></metadata></domain>`,
			want:     `<domain><metadata xmlns:a="urn:a"><a:x>one<b/>two</a:x><p:x xmlns:p="urn:p" v="2"/></metadata></domain>`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := Apply(c.original, c.before, c.after)
			require.NoError(t, err)
			assert.Equal(t, c.want, got)
		})
	}
}

func TestApplyRefusesOtherText(t *testing.T) {
	for _, original := range []string{"", "<domain", "<network/>"} {
		_, err := Apply(original, "<domain/>", "<domain/>")
		assert.Error(t, err, original)
	}
}

func TestApplyKeepsWhatLibvirtxmlLoses(t *testing.T) {
	const original = `<domain type="qemu"><name>n</name><description>old</description><future/><devices>
  <disk type="network" device="cdrom"><source protocol="http" name="/a.iso"><host name="h"/></source><target dev="sda"/></disk>
  <graphics type="vnc" passwd=""/></devices></domain>`
	var def libvirtxml.Domain
	require.NoError(t, def.Unmarshal(original))
	before, err := def.Marshal()
	require.NoError(t, err)
	require.False(t, Same(original, before))
	def.Description = "new"
	after, err := def.Marshal()
	require.NoError(t, err)

	got, err := Apply(original, before, after)
	require.NoError(t, err)
	assert.Equal(t, strings.Replace(original, "old", "new", 1), got)
}

// With nothing to keep, a patch must arrive at after, however the lists are mixed.
func TestApplyToBeforeGivesAfter(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	document := func() string {
		items := slices.Repeat([]string{""}, random.IntN(7))
		for i := range items {
			items[i] = fmt.Sprintf([]string{
				`<rule action="%d"><tcp port="%d"/></rule>`, `<filterref filter="%d"><parameter name="%d"/></filterref>`,
				`<new a="%d">%d</new>`,
			}[random.IntN(3)], random.IntN(3), random.IntN(3))
		}
		return "<filter>\n  " + strings.Join(items, "\n  ") + "\n </filter>"
	}
	for range 2000 {
		before, after := document(), document()
		got, err := Apply(before, before, after)
		require.NoError(t, err)
		require.True(t, Same(after, got), "from %s\nto %s\ngot %s", before, after, got)
	}
}
