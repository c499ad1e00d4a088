package virtxml

import (
	"encoding/xml"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"
)

func TestRecordOfVersion1IsStillRead(t *testing.T) {
	stored, err := os.ReadFile("testdata/record-v1.xml")
	require.NoError(t, err)
	var def libvirtxml.Domain
	require.NoError(t, def.Unmarshal(string(stored)))
	record, err := RecordOf(&def)
	require.NoError(t, err)

	const mac = "52:54:00:aa:bb:cc"
	assert.Equal(t, Record{
		XMLName: xml.Name{Space: RecordNamespace, Local: "domain"}, Version: 1, Unfinished: true, SharedMemory: true,
		Tags:         []Tag{{Key: "role", Value: "db"}},
		Disks:        []RecordedDisk{{Target: "vda", Source: "/srv/vms/root", VolumeID: "/srv/vms/root"}},
		Seed:         &RecordedDisk{Target: "vdb", Source: "/srv/vms/seed.iso"},
		Interfaces:   []RecordedInterface{{MAC: mac, Name: "lan", Network: "net", NetworkInput: "11111111-2222-4333-8444-555555555555"}},
		Devices:      []string{filesystemKey("code"), graphicsKey("vnc")},
		Entries:      []RecordedEntry{{Network: "net", MAC: mac, IP: "10.17.9.10", Hostname: "db"}},
		RetiredNVRAM: []RetiredNVRAM{{Build: "0a1b2c3d", Path: "/var/lib/libvirt/qemu/nvram/db_VARS.fd", Implicit: true}},
		StaleLeases:  []int64{1790000000},
		Pending:      []Tag{{Key: "memory", Value: "0a1b2c3d"}},
	}, record)
}
