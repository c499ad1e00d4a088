package spec

import (
	"cmp"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// DomainFirmware is the program that a VM starts with. A path that is omitted stays as it is for as long as `type` and
// `secureBoot` do.
type DomainFirmware struct {
	// The kind of firmware.
	Type FirmwareType `pulumi:"type"`
	// Whether UEFI boots only signed code. libvirt then picks a build that has keys enrolled. On x86 it needs `q35`.
	SecureBoot bool `pulumi:"secureBoot,optional"`
	// The path on the host of the firmware's code. Defaults to the one that libvirt picks.
	Loader HostPath `pulumi:"loader,optional"`
	// The path on the host of the file that a new NVRAM is copied from. It must match `loader`.
	NVRAMTemplate HostPath `pulumi:"nvramTemplate,optional"`
	// The path on the host of the VM's UEFI variables. libvirt creates the file if it is missing. One outside libvirt's
	// own `qemu/nvram` directory outlives the domain.
	NVRAM HostPath `pulumi:"nvram,optional"`
}

// Validate refuses UEFI's settings on a BIOS, and a template without its loader.
func (f DomainFirmware) Validate(r field.Report) {
	const needsUEFI = "is only used with type \"uefi\"; change type, or remove it"
	if f.Type == BIOS && f.SecureBoot {
		r.Failf("secureBoot", needsUEFI)
	}
	if f.Type == BIOS && f.NVRAM != "" {
		r.Failf("nvram", needsUEFI)
	}
	if f.Type == BIOS && f.NVRAMTemplate != "" {
		r.Failf("nvramTemplate", needsUEFI)
	} else if f.Loader == "" && f.NVRAMTemplate != "" {
		r.Failf("nvramTemplate", "only fits the code that it was built with; set loader too, or remove it")
	}
}

// Build returns the firmware without its NVRAM path. What remains decides the layout and the first content of the
// NVRAM.
func (f DomainFirmware) Build() DomainFirmware {
	f.NVRAM = ""
	return f
}

// Continuing fills in the omitted paths from old, as far as they still fit.
func (f DomainFirmware) Continuing(old DomainFirmware) DomainFirmware {
	if f.Type == old.Type && f.SecureBoot == old.SecureBoot && cmp.Or(f.Loader, old.Loader) == old.Loader {
		f.Loader, f.NVRAMTemplate = old.Loader, cmp.Or(f.NVRAMTemplate, old.NVRAMTemplate)
	}
	if f.Build() == old.Build() {
		f.NVRAM = cmp.Or(f.NVRAM, old.NVRAM)
	}
	return f
}

// EffectiveFirmware is the firmware with its default applied. ARM has no BIOS.
func (d DomainArgs) EffectiveFirmware() DomainFirmware {
	switch {
	case d.Firmware != nil:
		return *d.Firmware
	case d.Arch == AArch64:
		return DomainFirmware{Type: UEFI}
	default:
		return DomainFirmware{Type: BIOS}
	}
}

func (d DomainArgs) validateFirmware(r field.Report) {
	if r.Unknown("firmware", "machine", "arch", "kernel") {
		return
	}
	firmware := d.EffectiveFirmware()
	if firmware.SecureBoot && MachineFamily(d.Machine) == "pc" {
		r.Failf("firmware.secureBoot", "does not work on the pc machine; set machine to \"q35\"")
	}
	if d.Arch == AArch64 && firmware.Type == BIOS && firmware.Loader == "" && d.Kernel == "" {
		r.Failf("firmware.type", "aarch64 has no BIOS, so the VM could not boot; choose \"uefi\", or set kernel")
	}
}

// AArch64 is libvirt's name for 64-bit ARM.
const AArch64 Token = "aarch64"

// FirmwareType is a kind of firmware.
type FirmwareType string

// The kinds of firmware.
const (
	BIOS FirmwareType = "bios"
	UEFI FirmwareType = "uefi"
)

// Values lists the values that a FirmwareType can have.
func (FirmwareType) Values() []field.EnumValue {
	return []field.EnumValue{
		{Name: "Bios", Value: string(BIOS), Description: "The machine's built-in firmware: SeaBIOS on x86, and none on ARM."},
		{Name: "Uefi", Value: string(UEFI), Description: "UEFI, which needs OVMF or AAVMF on the host."},
	}
}

// DomainTPM is an emulated Trusted Platform Module, which needs swtpm on the host.
type DomainTPM struct {
	// The version of the specification: `2.0` or `1.2`. Each has a state of its own.
	Version Token `pulumi:"version,optional" default:"2.0"`
	// The interface, such as `tpm-tis` or `tpm-crb`. libvirt picks it for a new TPM, and after that it is kept.
	Model Token `pulumi:"model,optional"`
}

// Validate checks the version, and that the model supports it.
func (t DomainTPM) Validate(r field.Report) {
	if t.Version != "2.0" && t.Version != "1.2" {
		r.Failf("version", "%q is not a TPM version; write \"2.0\" or \"1.2\", in quotes", t.Version)
	}
	if t.Version == "1.2" && t.Model == "tpm-crb" {
		r.Failf("model", "tpm-crb needs version \"2.0\"; use that, or tpm-tis")
	}
}

// Continuing fills in an omitted model from old.
func (t DomainTPM) Continuing(old DomainTPM) DomainTPM {
	if t.Version == old.Version {
		t.Model = cmp.Or(t.Model, old.Model)
	}
	return t
}
