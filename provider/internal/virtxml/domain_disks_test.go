package virtxml

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func TestADiskThatTheRunningVMStillHasReturnsToItsTarget(t *testing.T) {
	for name, c := range map[string]struct {
		disk spec.DomainDisk
		want spec.Token
	}{
		"the same disk": {disk: spec.DomainDisk{Path: "/data"}, want: "vdc"},
		"another disk":  {disk: spec.DomainDisk{Path: "/other"}, want: "vda"},
		"another bus":   {disk: spec.DomainDisk{Path: "/data", Bus: spec.BusSCSI}, want: "sda"},
	} {
		saved, err := ParseDomain(`<domain/>`)
		require.NoError(t, err)
		running, err := ParseDomain(`<domain><devices><disk type="file" device="disk">
			<source file="/data"/><target dev="vdc" bus="virtio"/></disk></devices></domain>`)
		require.NoError(t, err)
		edit := DomainEdit{Def: saved, Instance: running, Image: func(d spec.DomainDisk) (DiskImage, error) { return PathImage(d.Source()), nil }}
		c.disk.Device = spec.DeviceDisk
		disks, err := edit.writeDisks(nil, spec.DomainArgs{Disks: []spec.DomainDisk{c.disk}})
		require.NoError(t, err)
		assert.Equal(t, c.want, disks[0].Target, name)
	}
}
