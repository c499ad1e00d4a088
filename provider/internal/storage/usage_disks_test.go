package storage

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
)

func TestACephImageIsNotItsNamesakeInAnotherPool(t *testing.T) {
	var index usage.Index
	require.NoError(t, index.Add(host.Domain{}, host.ViewSaved, `<domain><devices>
		<disk type='network'><source protocol='rbd' name='vms/web'/><target dev='vda'/></disk>
		<disk type='volume'><source pool='vms' volume='web'/><target dev='vdb'/></disk></devices></domain>`))

	for want, keys := range map[string][]usage.Key{
		"disk vda": VolumeKeys(volumeIn("ceph", "web"), "vms/web"),
		"disk vdb": VolumeKeys(volumeIn("vms", "web"), "/srv/vms/web"),
	} {
		uses := index.Of(keys...)
		require.Len(t, uses, 1)
		assert.Equal(t, want, uses[0].Where)
	}
}

func volumeIn(pool, name string) (volume host.Volume) {
	volume.Pool, volume.Name = pool, name
	return volume
}

func TestTheFileThatABackingNameStandsFor(t *testing.T) {
	for _, name := range []string{
		"/pool//base", `json:{"driver":"raw","file":{"driver":"file","filename":"/pool/base"}}`, `json:{"file.filename": "/pool/base"}`,
	} {
		assert.Equal(t, "/pool/base", backingFile(name), name)
	}
}
