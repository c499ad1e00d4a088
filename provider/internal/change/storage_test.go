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
		"growth":                  {old: args{Size: "1GiB"}, next: args{Size: "2GiB"}, imported: false, want: Live},
		"size and format omitted": {old: args{Size: "1GiB", Format: "raw"}, next: args{}, imported: false, want: None},
		"an ISO is raw":           {old: args{Format: "iso"}, next: args{Format: "raw"}, imported: false, want: None},
		"another format":          {old: args{Format: "qcow2"}, next: args{Format: "raw"}, imported: false, want: Replace},
		"the pool by UUID": {
			old: args{Pool: "vms"}, next: args{Pool: "0C6B1C1E9D0A4A578A2E3F1D5E7A9B10"}, imported: false, want: None,
		},
		"the pool by name": {old: args{Pool: poolID}, next: args{Pool: "vms"}, imported: false, want: None},
		"another pool":     {old: args{Pool: "vms"}, next: args{Pool: "VMS"}, imported: false, want: Move},
		"no more source":   {old: args{Source: "a", Checksum: "1", Unpack: new(false)}, next: args{}, imported: false, want: None},
		"no more cloneOf":  {old: args{CloneOf: "a"}, next: args{}, imported: false, want: None},
		"a checksum added": {old: args{Source: "a"}, next: args{Source: "a", Checksum: "1"}, imported: false, want: None},
		"a mirror": {
			old: args{Source: "a", Checksum: "1"}, next: args{Source: "b", Checksum: "1"}, imported: false, want: None,
		},
		"another checksum": {
			old: args{Source: "a", Checksum: "1"}, next: args{Source: "a", Checksum: "2"}, imported: false, want: Replace,
		},
		"a source with a first sum":   {old: args{Source: "a"}, next: args{Source: "b", Checksum: "1"}, imported: false, want: Replace},
		"unpack spelled out":          {old: args{Source: "a"}, next: args{Source: "a", Unpack: new(true)}, imported: false, want: None},
		"no longer unpacked":          {old: args{Source: "a"}, next: args{Source: "a", Unpack: new(false)}, imported: false, want: Replace},
		"packed, after import":        {old: args{}, next: args{Source: "a", Unpack: new(false)}, imported: true, want: None},
		"a source for a blank":        {old: args{}, next: args{Source: "a"}, imported: false, want: Replace},
		"a source after import":       {old: args{}, next: args{Source: "a", Checksum: "1"}, imported: true, want: None},
		"an original after import":    {old: args{}, next: args{CloneOf: "a"}, imported: true, want: None},
		"a second source":             {old: args{Source: "a"}, next: args{Source: "b"}, imported: true, want: Replace},
		"a backing that it lacks":     {old: args{}, next: args{BackingVolumeID: "a"}, imported: true, want: Replace},
		"an imported backing omitted": {old: args{BackingVolumeID: "a"}, next: args{}, imported: true, want: None},
		"a declared backing removed":  {old: args{BackingVolumeID: "a"}, next: args{}, imported: false, want: Replace},
	} {
		stored := Stored{PoolName: "vms", PoolID: poolID, Imported: c.imported}
		assert.Equal(t, c.want, Volume(c.old, c.next, stored, nil).Effect(), name)
	}
	unknownPool := args{Pool: field.UnknownString}
	assert.Equal(t, Replace, Volume(args{}, unknownPool, Stored{}, field.Paths{"pool"}).Effect(), "the pool is deleted first")
	unknownPool.PoolUnknownAtCheck = true
	assert.Equal(t, Move, Volume(args{}, unknownPool, Stored{}, field.Paths{"pool"}).Effect(), "the pool is new")
	old, next := args{Source: "a", Checksum: "1"}, args{Source: "b", Checksum: field.UnknownString}
	assert.Equal(t, Replace, Volume(old, next, Stored{}, field.Paths{"checksum"}).Effect())
}

func TestImportedSeedsAcceptOnlyPlausibleContent(t *testing.T) {
	var empty spec.CloudInitDiskArgs
	filled := spec.CloudInitDiskArgs{SeedContent: spec.SeedContent{UserData: "a"}}
	imported := Stored{Imported: true}
	assert.Equal(t, None, Seed(empty, filled, imported, "", nil).Effect())
	assert.Equal(t, None, Seed(empty, filled, imported, filled.Hash(), nil).Effect())
	assert.Equal(t, Replace, Seed(empty, filled, imported, empty.Hash(), nil).Effect())
	assert.Equal(t, Replace, Seed(filled, empty, imported, "", nil).Effect())
	assert.Equal(t, Replace, Seed(empty, filled, Stored{}, "", nil).Effect())
}

func TestTheUsualISCSIPortIsNoChange(t *testing.T) {
	pool := func(kind spec.PoolType, port int) spec.PoolArgs {
		return spec.PoolArgs{Type: kind, Source: &spec.PoolSource{Hosts: []spec.PoolHost{{Name: "san", Port: port}}}}
	}
	omitted, usual := pool(spec.PoolISCSI, 0), pool(spec.PoolISCSI, 3260)
	assert.Empty(t, Pool(usual, omitted, nil))
	assert.Empty(t, Pool(omitted, usual, nil))
	assert.Equal(t, 3260, usual.Source.Hosts[0].Port, "the inputs were edited")
	assert.Equal(t, Replace, Pool(pool(spec.PoolISCSI, 3261), omitted, nil).Effect())
	assert.Equal(t, Replace, Pool(pool(spec.PoolRBD, 3260), pool(spec.PoolRBD, 0), nil).Effect())
}
