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
		{PoolArgs{Type: PoolDir, Source: &PoolSource{}}, "source", "set type"},
		{PoolArgs{Type: PoolLogical}, "source.name", "is missing"},
		{PoolArgs{Type: PoolLogical, Path: "/srv", Source: &PoolSource{Name: "vg"}}, "path", "cannot be chosen"},
		{PoolArgs{Type: PoolZFS, Source: &PoolSource{Name: "tank", Hosts: nas}}, "source.hosts", "means nothing"},
		{PoolArgs{Type: PoolFS, Source: &PoolSource{Devices: []HostPath{"/a", "/b"}}}, "source.devices", "one device"},
		{PoolArgs{Type: PoolFS, Source: &PoolSource{Devices: []HostPath{"/a"}, Format: "nfs"}}, "source.format", "ext4"},
		{PoolArgs{Type: PoolNetFS, Source: &PoolSource{Dir: "/a", Hosts: []PoolHost{{"nas", 1}}}}, "source.hosts[0].port", "remove it"},
		{PoolArgs{Type: PoolRBD, Source: &PoolSource{Name: "a", Hosts: []PoolHost{{Name: "mon:6789"}}}}, "source.hosts[0].name", "in port"},
		{PoolArgs{Type: PoolRBD, Source: &PoolSource{Name: "a", Hosts: nas, Auth: &PoolAuth{Username: "u"}}}, "source.auth.secretId", "empty"},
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
		{PoolArgs{Type: PoolDir, Path: "/a"}, PoolArgs{Type: PoolNetFS, Path: "/a"}, true},
		{PoolArgs{Type: PoolDir, Path: "/a"}, PoolArgs{Type: PoolDir, Path: "/b"}, false},
		{pool("a", PoolFS, device), pool("b", PoolLogical, device), true},
		{pool("a", PoolNetFS, PoolSource{Dir: "/x"}), pool("b", PoolNetFS, PoolSource{Dir: "/x"}), true},
		{pool("a", PoolISCSI, PoolSource{Target: "x"}), pool("b", PoolISCSI, PoolSource{Target: "y"}), false},
		{pool("a", PoolRBD, PoolSource{Name: "x"}), pool("b", PoolRBD, PoolSource{Name: "x"}), true},
		{pool("a", PoolRBD, PoolSource{Name: "x"}), pool("b", PoolZFS, PoolSource{Name: "x"}), false},
	} {
		assert.Equal(t, c.overlap, c.a.Overlaps(c.b), "%+v and %+v", c.a, c.b)
	}
}
