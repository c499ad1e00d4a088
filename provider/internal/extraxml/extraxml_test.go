package extraxml

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func parseDomain(t *testing.T, doc string) *libvirtxml.Domain {
	t.Helper()
	def := &libvirtxml.Domain{}
	require.NoError(t, def.Unmarshal(doc))
	return def
}

func TestUnmergeUndoesMerge(t *testing.T) {
	base := parseDomain(t, `<domain><on_crash>destroy</on_crash><devices><sound model='ac97'/></devices></domain>`)
	for _, extra := range []spec.ExtraXML{
		`<on_crash>restart</on_crash>`,
		`<devices><sound model='ich9'/></devices>`,
		`<clock offset='localtime'><timer name='hpet' present='no'/></clock>`,
	} {
		merged, err := Merge(base, extra)
		require.NoError(t, err)
		require.NoError(t, CheckKept(merged, extra))
		require.ErrorContains(t, CheckKept(base, extra), "libvirt did not keep domain/")

		again, err := Merge(merged, extra)
		require.NoError(t, err)
		assert.Equal(t, merged, again, extra)

		unmerged, err := Unmerge(merged, base, extra, "")
		require.NoError(t, err)
		assert.Equal(t, base, unmerged, extra)
	}
}

func TestMergeRefusesIdentifiersAndWhatWouldBeDropped(t *testing.T) {
	for extra, reason := range map[spec.ExtraXML]string{
		`<name>other</name>`:  "sets <name>",
		`<mtu bytes='9000'/>`: "network/mtu/@bytes",
		`<mtu size='jumbo'/>`: "does not fit",
	} {
		_, err := Merge(&libvirtxml.Network{}, extra)
		assert.ErrorContains(t, err, reason)
	}
}

func TestAFragmentAsLibvirtRespellsIt(t *testing.T) {
	def := parseDomain(t, `<domain><memtune><hard_limit unit='KiB'>2097152</hard_limit></memtune><devices>
		<sound model='ich9'><address type='pci' domain='0x0000' bus='0x00' slot='0x0a' function='0x0'/></sound></devices></domain>`)
	for extra, left := range map[spec.ExtraXML]spec.ExtraXML{
		`<memtune><hard_limit unit='G'>2</hard_limit></memtune>`:                         `=`,
		`<devices><sound model='ich9'><address type='pci' slot='10'/></sound></devices>`: `=`,
		`<memtune><hard_limit unit='G'>3</hard_limit></memtune>`:                         ``,

		`<devices><sound model='ich9'/><sound model='ich9'/></devices>`: `<domain><devices><sound model="ich9"/></devices></domain>`,
	} {
		if left == "=" {
			left = extra
		}
		assert.Equal(t, left, Read(def, extra))
	}
}
