package host

import (
	"testing"

	"github.com/digitalocean/go-libvirt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

func TestACephImageIsNotItsNamesakeInAnotherPool(t *testing.T) {
	def, err := virtxml.ParseDomain(`<domain><devices>
		<disk type='network'><source protocol='rbd' name='vms/web'/><target dev='vda'/></disk>
		<disk type='volume'><source pool='vms' volume='web'/><target dev='vdb'/></disk></devices></domain>`)
	require.NoError(t, err)
	disks := map[string][]DiskUse{}
	indexDisks(disks, DiskUse{}, def)

	assert.Equal(t, []DiskUse{{Target: "vda"}}, usesOf(disks, libvirt.StorageVol{Pool: "ceph", Name: "web"}, "vms/web"))
	assert.Equal(t, []DiskUse{{Target: "vdb"}}, usesOf(disks, libvirt.StorageVol{Pool: "vms", Name: "web"}, "/srv/vms/web"))
}
