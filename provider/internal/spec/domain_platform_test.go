package spec

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

func TestCPUSetsAreSpelledAsLibvirtDoes(t *testing.T) {
	t.Parallel()
	for typed, want := range map[CPUSet]string{
		"0": "0", "1,0": "0-1", "0-4, ^2,9": "0-1,3-4,9", "16383": "16383",
		"": "", "3-1": "", "^1": "", "1,": "", "a": "", "16384": "", "-1": "",
	} {
		got, err := typed.Normalize()
		assert.Equal(t, want, got, typed)
		assert.Equal(t, want == "", err != nil, typed)
	}
}

func TestPlatformMistakesNameTheirProperty(t *testing.T) {
	t.Parallel()
	pins := func(vcpus ...int) *DomainCPU {
		cpu := &DomainCPU{}
		for _, vcpu := range vcpus {
			cpu.Pins = append(cpu.Pins, DomainCPUPin{VCPU: vcpu, HostCPUs: "0"})
		}
		return cpu
	}
	for _, c := range []struct {
		property string
		args     DomainArgs
	}{
		{property: "firmware.secureBoot", args: DomainArgs{Firmware: &DomainFirmware{Type: BIOS, SecureBoot: true}}},
		{property: "firmware.secureBoot", args: DomainArgs{Machine: "pc-i440fx-7.2", Firmware: &DomainFirmware{Type: UEFI, SecureBoot: true}}},
		{property: "firmware.nvram", args: DomainArgs{Firmware: &DomainFirmware{Type: BIOS, NVRAM: "/a"}}},
		{property: "firmware.nvramTemplate", args: DomainArgs{Firmware: &DomainFirmware{Type: UEFI, NVRAMTemplate: "/a"}}},
		{property: "firmware.type", args: DomainArgs{Arch: AArch64, Firmware: &DomainFirmware{Type: BIOS}}},
		{property: "tpm.version", args: DomainArgs{TPM: &DomainTPM{Version: "2"}}},
		{property: "tpm.model", args: DomainArgs{TPM: &DomainTPM{Version: "1.2", Model: "tpm-crb"}}},
		{property: "cpu.pins[0].vcpu", args: DomainArgs{VCPUs: 2, CPU: pins(2)}},
		{property: "cpu.pins[1].vcpu", args: DomainArgs{VCPUs: 2, CPU: pins(1, 1)}},
		{
			property: "cpu.features[1].name",
			args:     DomainArgs{CPU: &DomainCPU{Features: []DomainCPUFeature{{Name: "vmx", Policy: "require"}, {Name: "vmx", Policy: "disable"}}}},
		},
		{property: "hugePages.size", args: DomainArgs{HugePages: &DomainHugePages{Size: "2MB"}}},
		{property: "hugePages.size", args: DomainArgs{Memory: "1.5GiB", HugePages: &DomainHugePages{Size: "1GiB"}}},
		{property: "bootOrder[0]", args: DomainArgs{BootOrder: []BootDevice{BootNetwork}}},
		{property: "qemuArgs[1]", args: DomainArgs{QEMUArgs: []string{"-name", "a\nb"}}},
		{property: "smbios.oemStrings[0]", args: DomainArgs{SMBIOS: &DomainSMBIOS{OEMStrings: []string{""}}}},
		{property: "ignition", args: DomainArgs{Ignition: "{}"}},
	} {
		if failures := field.Validate(c.args, nil); assert.Len(t, failures, 1, c.property) {
			assert.Equal(t, c.property, failures[0].Property)
		}
	}
}

func TestIgnitionContentIsCheckedWithoutBeingQuoted(t *testing.T) {
	t.Parallel()
	for content, want := range map[IgnitionContent]string{
		"\uFEFF\n  {\"ignition\": {\"version\": \"3.4.0\"}}": "",
		"\n  #!/bin/sh\necho hunter2":                        "",
		"":                                                   "neither",
		"variant: hunter2":                                   "butane",
		"\n{\n\"a\": hunter2}":                               "line 3",
		`{"hunter2": 1}`:                                     "no version",
		`{"ignition": "hunter2"}`:                            "no version",
	} {
		err := content.Check()
		if want == "" {
			assert.NoError(t, err)
		} else if assert.ErrorContains(t, err, want) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}
