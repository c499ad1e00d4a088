package change

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func TestVolumeEffects(t *testing.T) {
	type args = spec.VolumeArgs
	const poolID = "0c6b1c1e-9d0a-4a57-8a2e-3f1d5e7a9b10"
	for name, c := range map[string]struct {
		old, next args
		imported  bool
		want      Effect
	}{
		"growth":                      {args{Size: "1GiB"}, args{Size: "2GiB"}, false, Live},
		"size and format omitted":     {args{Size: "1GiB", Format: "raw"}, args{}, false, None},
		"an ISO is raw":               {args{Format: "iso"}, args{Format: "raw"}, false, None},
		"another format":              {args{Format: "qcow2"}, args{Format: "raw"}, false, Replace},
		"the pool by UUID":            {args{Pool: "vms"}, args{Pool: "0C6B1C1E9D0A4A578A2E3F1D5E7A9B10"}, false, None},
		"the pool by name":            {args{Pool: poolID}, args{Pool: "vms"}, false, None},
		"another pool":                {args{Pool: "vms"}, args{Pool: "VMS"}, false, Replace},
		"a checksum added":            {args{Source: "a"}, args{Source: "a", Checksum: "1"}, false, None},
		"a mirror":                    {args{Source: "a", Checksum: "1"}, args{Source: "b", Checksum: "1"}, false, None},
		"another checksum":            {args{Source: "a", Checksum: "1"}, args{Source: "a", Checksum: "2"}, false, Replace},
		"a source with a first sum":   {args{Source: "a"}, args{Source: "b", Checksum: "1"}, false, Replace},
		"a source for a blank":        {args{}, args{Source: "a"}, false, Replace},
		"a source after import":       {args{}, args{Source: "a", Checksum: "1"}, true, None},
		"an original after import":    {args{}, args{CloneOf: "a"}, true, None},
		"a second source":             {args{Source: "a"}, args{Source: "b"}, true, Replace},
		"a backing that it lacks":     {args{}, args{BackingVolumeID: "a"}, true, Replace},
		"an imported backing omitted": {args{BackingVolumeID: "a"}, args{}, true, None},
		"a declared backing removed":  {args{BackingVolumeID: "a"}, args{}, false, Replace},
	} {
		stored := Stored{PoolName: "vms", PoolID: poolID, Imported: c.imported}
		assert.Equal(t, c.want, Volume(c.old, c.next, stored, nil).Effect(), name)
	}
	old, next := args{Source: "a", Checksum: "1"}, args{Source: "b", Checksum: field.UnknownString}
	assert.Equal(t, Replace, Volume(old, next, Stored{}, field.Paths{"checksum"}).Effect())
}

func TestImportedSeedsAdoptOnlyPlausibleContent(t *testing.T) {
	var empty spec.CloudInitDiskArgs
	filled := spec.CloudInitDiskArgs{SeedContent: spec.SeedContent{UserData: "a"}}
	imported := Stored{Imported: true}
	assert.Equal(t, None, Seed(empty, filled, imported, "", nil).Effect())
	assert.Equal(t, None, Seed(empty, filled, imported, filled.Hash(), nil).Effect())
	assert.Equal(t, Replace, Seed(empty, filled, imported, empty.Hash(), nil).Effect())
	assert.Equal(t, Replace, Seed(filled, empty, imported, "", nil).Effect())
	assert.Equal(t, Replace, Seed(empty, filled, Stored{}, "", nil).Effect())
}
