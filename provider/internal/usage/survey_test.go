package usage

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

const everyKindOfUse = `<domain xmlns:qemu="http://libvirt.org/schemas/domain/qemu/1.0"><name>web</name>
  <description>/notes</description>
  <metadata><p:domain xmlns:p="` + virtxml.RecordNamespace + `" version="1">
    <disk target="vdb" source="/pool/data"/><seed target="vdz" source="/pool/seed"/></p:domain></metadata>
  <os><kernel>/pool//kernel</kernel><initrd>/pool/x/../initrd</initrd><nvram>/pool/vars</nvram><cmdline>/init</cmdline></os>
  <devices>
    <disk type="file"><driver type="qcow2"/><source file="/pool/top"/><target dev="vda"/>
      <backingStore type="file"><format type="raw"/><source file="/pool/base"/></backingStore>
      <mirror type="file" file="/pool/copy"><source file="/pool/copy"/></mirror></disk>
    <disk type="file" device="disk"><source file="/backup/data"/><target dev="vdb"/></disk>
    <disk type="network"><source protocol="rbd" name="vms/web"><auth><secret uuid="u1"/></auth></source><target dev="vdc"/></disk>
    <disk type="volume"><source pool="vms" volume="web"/><target dev="vdd"/></disk>
    <disk type="file"><source file="/pool/seed"/><target dev="vdz"/><readonly/></disk>
    <interface type="network"><mac address="52:54:00:00:00:01"/><source network="lan"/><filterref filter="ssh"/></interface>
    <tpm><backend type="emulator"><encryption secret="u2"/></backend></tpm>
    <novelty><image at="/pool/new"/></novelty>
  </devices>
  <qemu:commandline><qemu:arg value="file=/pool/flash,if=pflash"/></qemu:commandline></domain>`

func TestEverythingThatADefinitionNamesIsIndexed(t *testing.T) {
	var index Index
	require.NoError(t, index.Add(host.Domain{}, host.ViewSaved, everyKindOfUse))
	const nic = "interface 52:54:00:00:00:01"
	for key, want := range map[Key]Use{
		FileKey("/pool/kernel"): {Where: "kernel"},
		FileKey("/pool/initrd"): {Where: "initrd"},
		FileKey("/pool/vars"):   {Where: "nvram"},
		FileKey("/pool/new"):    {Where: "novelty"},
		FileKey("/pool/flash"):  {Where: "commandline"},
		FileKey("/pool/copy"):   {Where: "disk vda"},
		FileKey("/pool/top"):    {Where: "disk vda", Disk: &DiskUse{Target: "vda", Format: "qcow2", Writable: true}},
		FileKey("/pool/base"):   {Where: "disk vda", Disk: &DiskUse{Target: "vda", Format: "raw", Top: "/pool/top"}},
		FileKey("/pool/data"):   {Where: "disk vdb", Disk: &DiskUse{Target: "vdb", Top: "/backup/data"}},
		FileKey("rbd:vms/web"):  {Where: "disk vdc", Disk: &DiskUse{Target: "vdc", Writable: true}},
		FileKey("vms/web"):      {Where: "disk vdd", Disk: &DiskUse{Target: "vdd", Writable: true}},
		FileKey("/pool/seed"):   {Where: "disk vdz", Disk: &DiskUse{Target: "vdz"}, Seed: true},

		{Kind: Network, Name: "lan"}:           {Where: nic},
		{Kind: MAC, Name: "52:54:00:00:00:01"}: {Where: nic},
		{Kind: Filter, Name: "ssh"}:            {Where: nic},
		{Kind: Secret, Name: "u1"}:             {Where: "disk vdc"},
		{Kind: Secret, Name: "u2"}:             {Where: "tpm"},
	} {
		assert.Equal(t, []Use{want}, index.Of(key), key)
	}
	assert.Empty(t, index.Of(FileKey("/notes"), FileKey("/init")))
}
