package spec

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

func TestPoolSourceMustSuitTheType(t *testing.T) {
	nas := []PoolHost{{Name: "nas"}}
	for _, c := range []struct {
		inputs           PoolArgs
		property, reason string
	}{
		{inputs: PoolArgs{Type: PoolDir, Source: &PoolSource{}}, property: "source", reason: "set type"},
		{inputs: PoolArgs{Type: PoolLogical}, property: "source.name", reason: "is missing"},
		{inputs: PoolArgs{Type: PoolLogical, Path: "/srv", Source: &PoolSource{Name: "vg"}}, property: "path", reason: "cannot be chosen"},
		{inputs: PoolArgs{Type: PoolZFS, Source: &PoolSource{Name: "tank", Hosts: nas}}, property: "source.hosts", reason: "means nothing"},
		{inputs: PoolArgs{Type: PoolFS, Source: &PoolSource{Devices: []HostPath{"/a", "/b"}}}, property: "source.devices", reason: "one device"},
		{
			inputs: PoolArgs{Type: PoolFS, Source: &PoolSource{Devices: []HostPath{"/a"}, Format: "nfs"}}, property: "source.format",
			reason: "ext4",
		},
		{
			inputs:   PoolArgs{Type: PoolNetFS, Source: &PoolSource{Dir: "/a", Hosts: []PoolHost{{Name: "nas", Port: 1}}}},
			property: "source.hosts[0].port", reason: "remove it",
		},
		{
			inputs:   PoolArgs{Type: PoolRBD, Source: &PoolSource{Name: "a", Hosts: []PoolHost{{Name: "mon:6789"}}}},
			property: "source.hosts[0].name", reason: "in port",
		},
		{
			inputs:   PoolArgs{Type: PoolRBD, Source: &PoolSource{Name: "a", Hosts: nas, Auth: &PoolAuth{Username: "u"}}},
			property: "source.auth.secretId", reason: "empty",
		},
	} {
		failures := field.Validate(c.inputs, nil)
		require.Len(t, failures, 1, c.reason)
		assert.Equal(t, c.property, failures[0].Property)
		assert.Contains(t, failures[0].Reason, c.reason)
	}
	assert.Empty(t, field.Validate(PoolArgs{Type: PoolLogical, Path: "/dev/vg"}, field.Paths{"source"}))
}

func TestPoolsOverlapOnlyInTheirOwnStorage(t *testing.T) {
	pool := func(name Name, kind PoolType, source PoolSource) PoolArgs {
		return PoolArgs{Name: name, Type: kind, Source: &source}
	}
	device := PoolSource{Name: "vg", Devices: []HostPath{"/dev/x"}}
	for _, c := range []struct {
		a, b    PoolArgs
		overlap bool
	}{
		{a: PoolArgs{Type: PoolDir, Path: "/a"}, b: PoolArgs{Type: PoolNetFS, Path: "/a"}, overlap: true},
		{a: PoolArgs{Type: PoolDir, Path: "/a"}, b: PoolArgs{Type: PoolDir, Path: "/b"}, overlap: false},
		{a: pool("a", PoolFS, device), b: pool("b", PoolLogical, device), overlap: true},
		{a: pool("a", PoolNetFS, PoolSource{Dir: "/x"}), b: pool("b", PoolNetFS, PoolSource{Dir: "/x"}), overlap: true},
		{a: pool("a", PoolISCSI, PoolSource{Target: "x"}), b: pool("b", PoolISCSI, PoolSource{Target: "y"}), overlap: false},
		{a: pool("a", PoolRBD, PoolSource{Name: "x"}), b: pool("b", PoolRBD, PoolSource{Name: "x"}), overlap: true},
		{a: pool("a", PoolRBD, PoolSource{Name: "x"}), b: pool("b", PoolZFS, PoolSource{Name: "x"}), overlap: false},
	} {
		assert.Equal(t, c.overlap, c.a.Overlaps(c.b), "%+v and %+v", c.a, c.b)
	}
}
