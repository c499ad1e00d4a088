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
			cpu.Pins = append(cpu.Pins, DomainCPUPin{vcpu, "0"})
		}
		return cpu
	}
	for _, c := range []struct {
		property string
		args     DomainArgs
	}{
		{"firmware.secureBoot", DomainArgs{Firmware: &DomainFirmware{Type: BIOS, SecureBoot: true}}},
		{"firmware.secureBoot", DomainArgs{Machine: "pc-i440fx-7.2", Firmware: &DomainFirmware{Type: UEFI, SecureBoot: true}}},
		{"firmware.nvram", DomainArgs{Firmware: &DomainFirmware{Type: BIOS, NVRAM: "/a"}}},
		{"firmware.nvramTemplate", DomainArgs{Firmware: &DomainFirmware{Type: UEFI, NVRAMTemplate: "/a"}}},
		{"firmware.type", DomainArgs{Arch: AArch64, Firmware: &DomainFirmware{Type: BIOS}}},
		{"tpm.version", DomainArgs{TPM: &DomainTPM{Version: "2"}}},
		{"tpm.model", DomainArgs{TPM: &DomainTPM{Version: "1.2", Model: "tpm-crb"}}},
		{"cpu.pins[0].vcpu", DomainArgs{VCPUs: 2, CPU: pins(2)}},
		{"cpu.pins[1].vcpu", DomainArgs{VCPUs: 2, CPU: pins(1, 1)}},
		{"cpu.features[1].name", DomainArgs{CPU: &DomainCPU{Features: []DomainCPUFeature{{"vmx", "require"}, {"vmx", "disable"}}}}},
		{"hugePages.size", DomainArgs{HugePages: &DomainHugePages{Size: "2MB"}}},
		{"hugePages.size", DomainArgs{Memory: "1.5GiB", HugePages: &DomainHugePages{Size: "1GiB"}}},
		{"bootOrder[0]", DomainArgs{BootOrder: []BootDevice{BootNetwork}}},
		{"qemuArgs[1]", DomainArgs{QEMUArgs: []string{"-name", "a\nb"}}},
		{"smbios.oemStrings[0]", DomainArgs{SMBIOS: &DomainSMBIOS{OEMStrings: []string{""}}}},
		{"ignition", DomainArgs{Ignition: "{}"}},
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
		if err := content.Check(); want == "" {
			assert.NoError(t, err)
		} else if assert.ErrorContains(t, err, want) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}
