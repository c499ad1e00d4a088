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
		{inputs: DomainArgs{VCPUs: 4, MaxVCPUs: 2}, property: "maxVcpus", reason: "less than vcpus"},
		{inputs: DomainArgs{Memory: "2GiB", MaxMemory: "1GiB"}, property: "maxMemory", reason: "less than memory"},
		{inputs: DomainArgs{Memory: "512KiB"}, property: "memory", reason: "check the unit"},
		{inputs: DomainArgs{VCPUs: 2, MaxVCPUs: 4, CPU: &DomainCPU{Cores: 2}}, property: "cpu", reason: "up to 4 vCPUs"},
		{inputs: DomainArgs{Initrd: "/i"}, property: "initrd", reason: "only used with kernel"},
		{inputs: DomainArgs{Cmdline: "quiet"}, property: "cmdline", reason: "only used with kernel"},
		{inputs: DomainArgs{Description: "\x1b[0m"}, property: "description", reason: "control character"},
		{inputs: DomainArgs{Tags: map[string]string{"a": "\x00"}}, property: "tags.a", reason: "control character"},
		{inputs: DomainArgs{Disks: []DomainDisk{root, root}}, property: "disks[1]", reason: "already used by disks[0]"},
		{inputs: DomainArgs{Disks: []DomainDisk{drive, drive}}, property: "disks[1].target", reason: "already used"},
		{inputs: DomainArgs{Interfaces: []DomainInterface{nic, nic}}, property: "interfaces[1].name", reason: "already used"},
		{inputs: DomainCPU{Mode: CPUCustom}, property: "model", reason: "is required"},
		{inputs: DomainCPU{Mode: CPUHostPassthrough, Model: "Nehalem"}, property: "model", reason: "cannot be combined"},
		{inputs: DomainDisk{Device: DeviceDisk}, property: "", reason: "has no source"},
		{inputs: DomainDisk{VolumeID: "/a", Path: "/b"}, property: "path", reason: "cannot be combined"},
		{inputs: DomainDisk{Serial: "a/b"}, property: "serial", reason: "libvirt refuses"},
		{inputs: DomainDisk{Cache: "fast"}, property: "cache", reason: "use one of"},
		{inputs: DomainDisk{Bus: "nvme"}, property: "bus", reason: "use one of"},
		{inputs: DomainDisk{Target: "/dev/vda"}, property: "target", reason: "not a disk's name"},
		{inputs: DomainDisk{Device: DeviceCDROM, Bus: BusVirtio}, property: "bus", reason: "no CD drives"},
		{inputs: DomainDisk{Path: "/a", Device: DeviceDisk, Bus: BusSATA, ReadOnly: true}, property: "readOnly", reason: "cannot be read-only"},
		{inputs: DomainInterface{}, property: "", reason: "has 0"},
		{inputs: DomainInterface{Network: "n", Bridge: "b"}, property: "", reason: "has 2"},
		{inputs: DomainInterface{Bridge: "b", Addresses: []IP{"10.0.0.2"}}, property: "addresses", reason: "libvirt network"},
		{inputs: DomainInterface{Bridge: "b", Hostname: "web"}, property: "hostname", reason: "libvirt network"},
		{inputs: DomainInterface{Network: "n", Hostname: "web"}, property: "hostname", reason: "needs an address"},
		{inputs: DomainInterface{Network: "n", Addresses: []IP{"fd00::2"}}, property: "hostname", reason: "DHCPv6"},
		{inputs: DomainInterface{Network: "n", Addresses: []IP{"10.0.0.2", "10.0.0.3"}}, property: "addresses[1]", reason: "each family"},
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
