package virtxml

import (
	"cmp"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func isEmulatedTPM(tpm libvirtxml.DomainTPM) bool { return orZero(tpm.Backend).Emulator != nil }

func writeTPM(def *libvirtxml.Domain, args spec.DomainArgs) {
	devices := def.Devices
	if args.TPM == nil {
		devices.TPMs = slices.DeleteFunc(devices.TPMs, isEmulatedTPM)
		return
	}
	if !slices.ContainsFunc(devices.TPMs, isEmulatedTPM) {
		backend := &libvirtxml.DomainTPMBackend{Emulator: &libvirtxml.DomainTPMBackendEmulator{}}
		devices.TPMs = append(devices.TPMs, libvirtxml.DomainTPM{Backend: backend})
	}
	tpm := &devices.TPMs[slices.IndexFunc(devices.TPMs, isEmulatedTPM)]
	tpm.Model, tpm.Backend.Emulator.Version = string(args.TPM.Model), string(args.TPM.Version)
}

func readTPM(def *libvirtxml.Domain, args *spec.DomainArgs) {
	args.TPM = nil
	if tpm, ok := find(def.Devices.TPMs, isEmulatedTPM); ok {
		args.TPM = &spec.DomainTPM{Version: spec.Token(cmp.Or(tpm.Backend.Emulator.Version, "2.0")), Model: spec.Token(tpm.Model)}
	}
}
