package virtxml

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// These tests are of XML that only some hosts need.

func TestAnNVRAMPathComesWithALoader(t *testing.T) {
	def, err := ParseDomain("<domain/>")
	require.NoError(t, err)
	setFirmware(def, spec.DomainFirmware{Type: spec.UEFI, SecureBoot: true, NVRAM: "/srv/vars.fd"})
	doc, err := def.Marshal()
	require.NoError(t, err)
	assert.Regexp(t, `<loader></loader>\s*<nvram>/srv/vars.fd</nvram>`, doc, "libvirt 8.0 reads no nvram without one")
}

func TestADeclaredChainHasFormatsAndNoEnd(t *testing.T) {
	var disk libvirtxml.DomainDisk
	image := PathImage("/data/top")
	image.Chain = []VolumeFile{{Path: "/data/middle", Format: spec.FormatQCOW2}, {Path: "/dev/vg/base", Format: spec.FormatISO}}
	SetDiskImage(&disk, image)
	middle := disk.BackingStore
	base := middle.BackingStore
	assert.Equal(t, []string{"/data/middle", "qcow2", "/dev/vg/base", "raw"},
		[]string{middle.Source.File.File, middle.Format.Type, base.Source.Block.Dev, base.Format.Type})
	assert.Nil(t, base.BackingStore)
}

func TestForwardsThatTheInputsCannotDescribeStay(t *testing.T) {
	var nic libvirtxml.DomainInterface
	require.NoError(t, nic.Unmarshal(`<interface type='user'><backend type='passt'/>
		<portForward proto='tcp'><range start='8000' end='8100'/></portForward>
		<portForward proto='udp'><range start='53'/><range start='5353' to='54'/></portForward></interface>`))
	assert.Equal(t, []spec.DomainPortForward{
		{HostPort: 53, GuestPort: 53, Protocol: "udp", HostAddress: "0.0.0.0"},
		{HostPort: 5353, GuestPort: 54, Protocol: "udp", HostAddress: "0.0.0.0"},
	}, readUser(&nic, nil).PortForwards)

	writeUser(&nic, &spec.DomainUserInterface{})

	require.Len(t, nic.PortForward, 1)
	assert.EqualValues(t, 8100, nic.PortForward[0].Ranges[0].End)
}
