package spec

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

func TestStorageInputsThatDoNotGoTogether(t *testing.T) {
	for _, c := range []struct {
		inputs           any
		property, reason string
	}{
		{inputs: VolumeArgs{Source: "a", CloneOf: "b"}, property: "cloneOf", reason: "cannot be combined with source"},
		{inputs: VolumeArgs{Checksum: "sha256:00"}, property: "checksum", reason: "nothing to verify"},
		{inputs: VolumeArgs{BackingVolumeID: "a", Format: FormatRaw}, property: "format", reason: "an overlay cannot be raw"},
		{inputs: CloudInitDiskArgs{SeedContent: SeedContent{MetaData: "a: 1\nb: c: d"}}, property: "metaData", reason: "near line 2"},
		{inputs: SeedContent{MetaData: "- a"}, property: "metaData", reason: "not a mapping"},
		{inputs: SeedContent{MetaData: "instance-id: a", InstanceID: "b"}, property: "instanceId", reason: "differs"},
		{inputs: SeedContent{MetaData: "local-hostname: a", Hostname: "b"}, property: "hostname", reason: "differs"},
	} {
		failures := field.Validate(c.inputs, nil)
		require.Len(t, failures, 1, c.reason)
		assert.Equal(t, c.property, failures[0].Property)
		assert.Contains(t, failures[0].Reason, c.reason)
	}
	assert.Empty(t, field.Validate(SeedContent{MetaData: field.UnknownString}, field.Paths{"metaData"}))
}

func TestSeedMetaDataIsCompleted(t *testing.T) {
	for want, content := range map[string]SeedContent{
		"instance-id: \"HASH\"\n":                           {},
		"instance-id: \"007\"\nlocal-hostname: \"no\"\n":    {InstanceID: "007", Hostname: "no", MetaData: "---\n"},
		"{\"a\": 1, instance-id: \"HASH\"}\n":               {MetaData: `{"a": 1}`},
		"instance-id:   mine # kept exactly as it is typed": {MetaData: "instance-id:   mine # kept exactly as it is typed"},
	} {
		files, err := content.Files()
		require.NoError(t, err)
		assert.Equal(t, strings.Replace(want, "HASH", content.Hash(), 1), files["meta-data"])
		assert.Len(t, files, 2)
	}
}

func TestSeedNamesFollowTheContent(t *testing.T) {
	// From `printf 1:a0:0:0:0:0: | sha256sum`. Another value would make cloud-init run again in existing guests.
	assert.Equal(t, "cbfe1e49e7e7", SeedContent{UserData: "a"}.Hash())

	names := map[Name]bool{}
	contents := []SeedContent{
		{}, {UserData: "a"}, {MetaData: "a"}, {NetworkConfig: "a"}, {VendorData: "a"}, {Hostname: "a"}, {InstanceID: "a"},
	}
	for _, content := range contents {
		volumeName := CloudInitDiskArgs{Name: "web-1", SeedContent: content}.VolumeName()
		names[volumeName] = true
		name, hash := SplitSeedName(string(volumeName))
		assert.Equal(t, Name("web-1"), name)
		assert.Equal(t, content.Hash(), hash)
	}
	assert.Len(t, names, len(contents))
}
