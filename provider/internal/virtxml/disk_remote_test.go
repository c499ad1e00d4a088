package virtxml

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func TestVolumesOutsideDirectoriesGiveTheirDisks(t *testing.T) {
	t.Parallel()
	for _, device := range []string{"/dev/vg/web", "/dev/zvol/tank/web", "/dev/disk/by-path/ip-host:3260-iscsi-iqn.a-lun-1"} {
		target := &libvirtxml.StorageVolumeTarget{Path: device, Format: &libvirtxml.StorageVolumeTargetFormat{Type: "dos"}}
		image := VolumeImage(&libvirtxml.StorageVolume{Type: "block", Target: target})
		assert.Equal(t, DiskImage{Source: blockSource(device), Format: "raw"}, image)
	}

	pool := &libvirtxml.StoragePool{}
	require.NoError(t, pool.Unmarshal(`<pool type='rbd'><name>ceph</name><source><name>vms</name><host name='a' port='3300'/><host name='b'/>
		<auth type='ceph' username='libvirt'><secret uuid='0a81f5b2-8403-4b23-88d6-21ccc2f80d6f'/></auth></source></pool>`))
	disk := &libvirtxml.DomainDisk{}
	SetDiskImage(disk, NetworkVolumeImage(&libvirtxml.StorageVolume{Type: "network", Name: "web"}, pool))
	assert.Equal(t, "rbd:vms/web", SourceKey(disk.Source))
	assert.Equal(t, &spec.DomainDiskRBD{
		Image: "vms/web", Monitors: []spec.CephMonitor{"a:3300", "b"}, User: "libvirt", SecretID: "0a81f5b2-8403-4b23-88d6-21ccc2f80d6f",
	}, rbdOf(disk))
}

func TestURLsKeepTheirIdentityInXML(t *testing.T) {
	t.Parallel()
	for _, address := range []spec.DiskURL{"http://Host/a.iso", "https://host:443/a%20b?x=%2F", "http://[::1]:8080/a", "http://[::1]/a"} {
		disk := spec.DomainDisk{URL: address}
		assert.Equal(t, disk.Source(), SourceKey(remoteImage(disk).Source))
	}
}

func TestConditionsThatLibvirtWouldDropAreRefused(t *testing.T) {
	t.Parallel()
	for property, rule := range map[string]spec.FilterRule{
		"rules[0].destinationPort":         {Protocol: "icmp", DestinationPort: "80-81"},
		"rules[0].source":                  {Source: "10.0.0.0/8"},
		"rules[0].attributes.dstport":      {Protocol: "tcp", Attributes: map[string]string{"dstport": "80"}},
		"rules[0].attributes.dstportstart": {Protocol: "tcp", DestinationPort: "80", Attributes: map[string]string{"dstportstart": "81"}},
	} {
		failures := field.Apply(func(r field.Report) { CheckFilterRules([]spec.FilterRule{rule}, r) }, nil)
		require.Len(t, failures, 1, property)
		assert.Equal(t, property, failures[0].Property)
	}
}
