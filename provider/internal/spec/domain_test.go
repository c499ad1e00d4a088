package spec

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

func TestDomainValidation(t *testing.T) {
	root, nic := DomainDisk{Path: "/a", Device: DeviceDisk}, DomainInterface{Network: "n", Name: "x"}
	drive := DomainDisk{Device: DeviceCDROM, Target: "sda"}
	for _, c := range []struct {
		inputs           any
		property, reason string
	}{
		{DomainArgs{VCPUs: 4, MaxVCPUs: 2}, "maxVcpus", "less than vcpus"},
		{DomainArgs{Memory: "2GiB", MaxMemory: "1GiB"}, "maxMemory", "less than memory"},
		{DomainArgs{Memory: "512KiB"}, "memory", "check the unit"},
		{DomainArgs{VCPUs: 2, MaxVCPUs: 4, CPU: &DomainCPU{Cores: 2}}, "cpu", "up to 4 vCPUs"},
		{DomainArgs{Initrd: "/i"}, "initrd", "only used with kernel"},
		{DomainArgs{Cmdline: "quiet"}, "cmdline", "only used with kernel"},
		{DomainArgs{Description: "\x1b[0m"}, "description", "control character"},
		{DomainArgs{Tags: map[string]string{"a": "\x00"}}, "tags.a", "control character"},
		{DomainArgs{Disks: []DomainDisk{root, root}}, "disks[1]", "already used by disks[0]"},
		{DomainArgs{Disks: []DomainDisk{drive, drive}}, "disks[1].target", "already used"},
		{DomainArgs{Interfaces: []DomainInterface{nic, nic}}, "interfaces[1].name", "already used"},
		{DomainCPU{Mode: CPUCustom}, "model", "is required"},
		{DomainCPU{Mode: CPUHostPassthrough, Model: "Nehalem"}, "model", "cannot be combined"},
		{DomainDisk{Device: DeviceDisk}, "", "has no source"},
		{DomainDisk{VolumeID: "/a", Path: "/b"}, "path", "cannot be combined"},
		{DomainDisk{Serial: "a/b"}, "serial", "libvirt refuses"},
		{DomainDisk{Cache: "fast"}, "cache", "use one of"},
		{DomainDisk{Bus: "nvme"}, "bus", "use one of"},
		{DomainDisk{Target: "/dev/vda"}, "target", "not a disk's name"},
		{DomainDisk{Device: DeviceCDROM, Bus: BusVirtio}, "bus", "no CD drives"},
		{DomainDisk{Path: "/a", Device: DeviceDisk, Bus: BusSATA, ReadOnly: true}, "readOnly", "cannot be read-only"},
		{DomainInterface{}, "", "has 0"},
		{DomainInterface{Network: "n", Bridge: "b"}, "", "has 2"},
		{DomainInterface{Bridge: "b", Addresses: []IP{"10.0.0.2"}}, "addresses", "libvirt network"},
		{DomainInterface{Bridge: "b", Hostname: "web"}, "hostname", "libvirt network"},
		{DomainInterface{Network: "n", Hostname: "web"}, "hostname", "needs an address"},
		{DomainInterface{Network: "n", Addresses: []IP{"fd00::2"}}, "hostname", "DHCPv6"},
		{DomainInterface{Network: "n", Addresses: []IP{"10.0.0.2", "10.0.0.3"}}, "addresses[1]", "each family"},
	} {
		if failures := field.Validate(c.inputs, nil); assert.Len(t, failures, 1, c.reason) {
			assert.Equal(t, c.property, failures[0].Property)
			assert.Contains(t, failures[0].Reason, c.reason)
		}
	}
}

func TestDomainValidationWaitsForUnknowns(t *testing.T) {
	disk := DomainDisk{VolumeID: field.UnknownString, Device: DeviceDisk}
	nic := DomainInterface{Network: "n", Addresses: []IP{field.UnknownString}}
	inputs := DomainArgs{Memory: field.UnknownString, Disks: []DomainDisk{disk, disk}, Interfaces: []DomainInterface{nic, nic}}
	assert.Empty(t, field.Validate(inputs, field.Paths{
		"memory", "disks[0].volumeId", "disks[1].volumeId", "interfaces[0].addresses[0]", "interfaces[1].addresses[0]",
	}))
}
