package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func fullyEquippedDomain(filter string) props {
	rate := props{"average": "1MiB", "peak": "2MiB", "burst": "64KiB"}
	return props{
		"running": false, "type": "qemu", "machine": "pc",
		"disks": list{
			props{"path": "/srv/a.img", "bus": "scsi", "wwn": "5000c50015ea71ad", "discard": true, "limits": props{"iops": 50}},
			props{"path": "/dev/mapper/data", "bus": "sata", "discard": true, "limits": props{"readBytesPerSecond": "1MB"}},
			props{"url": "https://localhost:8443/base.qcow2"},
			props{"rbd": props{"image": "vms/a", "monitors": list{"localhost:3300"}, "user": "libvirt", "secretId": harness.CephKeyID}},
		},
		"interfaces": list{props{
			"bridge": "br0", "mtu": 9000, "vlan": props{"id": 5, "trunk": list{7, 6}}, "bandwidth": props{"inbound": rate, "outbound": rate},
			"filter": props{"name": filter, "parameters": props{"IP": list{"10.0.0.6", "10.0.0.5"}}},
		}},
	}
}

var fullyEquippedXML = []string{
	"<wwn>", "discard='unmap'", "<iotune>", "<disk type='block'", "protocol='https'", "protocol='rbd'", "<auth username='libvirt'>",
	"<mtu ", "<tag id='5' nativeMode='untagged'/>", "<bandwidth>", "<filterref ", "<target dev='sdz' bus='scsi'/>",
}

// The lab can start none of these but the SCSI and SATA disks, so the domain stays off.
func TestDiskAndInterfaceOptionsImportAndGoAway(t *testing.T) {
	t.Parallel()
	s, filter := harness.NewStack(t), lab.UniqueName("filter")
	s.Set("pool", "Pool", props{"path": lab.PoolPath()})
	s.Set("seed", "CloudInitDisk", props{"pool": "${pool.name}"})
	s.Set("filter", "NetworkFilter", props{"name": filter, "chain": "ipv6", "rules": list{
		props{"action": "reject", "direction": "out", "protocol": "tcp-ipv6", "destination": "FD00::/64", "destinationPort": "1-1023"},
		props{"action": "accept", "direction": "in", "protocol": "icmp", "states": list{"new"}, "attributes": props{"type": "8"}},
		props{"action": "drop", "direction": "inout", "priority": 0},
	}})
	s.Set("vm", "Domain", fullyEquippedDomain("${filter.name}"))
	s.Patch("vm", props{"cloudInit": "${seed.id}", "cloudInitBus": "scsi"})
	s.Up()
	xml := s.Lab.Virsh(t, "dumpxml", s.ID("vm"))
	for _, fragment := range fullyEquippedXML {
		assert.Contains(t, xml, fragment)
	}
	assertFitsLibvirtSchema(t, "domain", xml)
	assertFitsLibvirtSchema(t, "nwfilter", s.Lab.Virsh(t, "nwfilter-dumpxml", filter))

	importer := harness.NewStack(t)
	importer.Import(
		harness.Existing{Name: "vm", Kind: "Domain", ID: s.ID("vm")},
		harness.Existing{Name: "filter", Kind: "NetworkFilter", ID: filter},
	)
	assert.Equal(t, s.Inputs("filter")["rules"], importer.Inputs("filter")["rules"])
	importer.Set("vm", "Domain", fullyEquippedDomain(filter), harness.RetainOnDelete())
	importer.Patch("vm", props{"name": s.Output("vm", "name"), "cloudInit": s.ID("seed"), "cloudInitBus": "scsi"})
	importer.Set("filter", "NetworkFilter", s.Inputs("filter"))
	assert.Empty(t, importer.Preview().Changes())
	importer.Remove("filter")
	importer.UpFails(`is in use by domain "` + s.Output("vm", "name") + `"`)

	s.Patch("vm", props{"interfaces": list{props{"bridge": "br0", "filter": props{"name": "no-such-filter"}}}})
	s.UpFails(`interfaces[0].filter.name: there is no network filter named "no-such-filter"`)

	s.Remove("filter")
	s.Patch("vm", props{
		"cloudInitBus": nil, "interfaces": list{props{"bridge": "br0"}},
		"disks": list{props{"path": "/srv/a.img", "bus": "scsi"}, props{"path": "/srv/b.img", "target": "vda"}},
	})
	assert.Equal(t, map[string]string{"vm": "update", "filter": "delete"}, s.Up().Changes())
	xml = s.Lab.Virsh(t, "dumpxml", s.ID("vm"))
	for _, fragment := range fullyEquippedXML {
		assert.NotContains(t, xml, fragment)
	}
	assert.NotContains(t, s.Lab.Virsh(t, "nwfilter-list"), filter)
	s.RequireNoDiff()
}

func assertFitsLibvirtSchema(t *testing.T, schema, xml string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), schema+".xml")
	require.NoError(t, os.WriteFile(file, []byte(xml), 0o600))
	said, err := exec.CommandContext(t.Context(), "virt-xml-validate", file, schema).CombinedOutput()
	assert.NoError(t, err, "%s", said)
}
