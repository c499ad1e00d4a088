package virtxml

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func TestARelocationRewritesDisksAndRecords(t *testing.T) {
	const doc = `<domain><metadata>
	<p:domain xmlns:p="` + RecordNamespace + `" version="1"><disk target="vda" source="/old/a"/></p:domain>
	<q:attachments xmlns:q="` + AttachmentsNamespace + `"><disk target="vdb" source="/first/a" movedTo="/old/a"/></q:attachments>
	<x:other xmlns:x="urn:other"><disk source="/old/a"/></x:other></metadata><devices>
	<disk type="file"><source file="/old//a" startupPolicy="optional"/><backingStore/><target dev="vda"/></disk>
	<disk type="volume"><source pool="old" volume="a"/><target dev="vdb"/></disk>
	<disk type="file"><source file="/old/ab"/><target dev="vdc"/></disk></devices></domain>`
	moved := Relocation{From: []string{"/old/a", "old/a"}, To: ImageOf(VolumeFile{Path: "/new/a & b", Format: spec.FormatQCOW2})}
	moved.To.Chain = []VolumeFile{{Path: "/base", Format: spec.FormatRaw}}
	after, err := moved.Apply(doc)
	require.NoError(t, err)
	def, err := ParseDomain(after)
	require.NoError(t, err)
	for target, source := range map[string]string{"vda": "/new/a & b", "vdb": "/new/a & b", "vdc": "/old/ab"} {
		assert.Equal(t, source, SourceKey(DiskAt(def, target).Source))
	}
	assert.Equal(t, "optional", DiskAt(def, "vda").Source.StartupPolicy)
	assert.Equal(t, "/base", SourceKey(DiskAt(def, "vda").BackingStore.Source))
	record, err := RecordOf(def)
	require.NoError(t, err)
	assert.Equal(t, []RecordedDisk{{Target: "vda", Source: "/new/a & b", VolumeID: "/old/a"}}, record.Disks)
	assert.Equal(t, Attachments{{Target: "vdb", Source: "/first/a", MovedTo: "/new/a & b"}}, AttachmentsOf(def))
	assert.Contains(t, after, `<disk source="/old/a"/></x:other>`)

	again, err := moved.Apply(after)
	require.NoError(t, err)
	assert.Equal(t, after, again)
}
