package virtxml

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func isEmulatedTPM(tpm libvirtxml.DomainTPM) bool { return orZero(tpm.Backend).Emulator != nil }

func writeTPM(def *libvirtxml.Domain, args spec.DomainArgs) {
	devices := def.Devices
	if args.TPM == nil {
		noteRetiredTPM(def)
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

// retiredTPMNamespace is that of an empty element in a domain's metadata, which says that the domain once had a TPM.
// libvirt keeps that TPM's state, and gives it to the next one.
const retiredTPMNamespace = "https://github.com/libvirt-native/pulumi-libvirt-native/retired-tpm"

// noteRetiredTPM marks a definition that is about to lose its TPM, unless the state of that is to outlive the domain.
func noteRetiredTPM(def *libvirtxml.Domain) {
	tpm, found := find(def.Devices.TPMs, isEmulatedTPM)
	if found && tpm.Backend.Emulator.PersistentState != "yes" && !hadTPM(def) {
		ensure(&def.Metadata).XML += fmt.Sprintf(`<pulumitpm:retired xmlns:pulumitpm=%q/>`, retiredTPMNamespace)
	}
}

func hadTPM(def *libvirtxml.Domain) bool {
	return strings.Contains(orZero(def.Metadata).XML, retiredTPMNamespace)
}

// HasTPMState reports whether a TPM's state goes with the domain: that of its present TPM, or of an earlier one.
func HasTPMState(def *libvirtxml.Domain) bool {
	tpm, found := find(def.Devices.TPMs, isEmulatedTPM)
	if found {
		return tpm.Backend.Emulator.PersistentState != "yes"
	}
	return hadTPM(def)
}

// WithRetiredTPM returns the definition with a TPM again, or nil if it has one or never had. libvirt deletes a TPM's
// state only along with a domain that has a TPM.
func WithRetiredTPM(def *libvirtxml.Domain) (*libvirtxml.Domain, error) {
	if !hadTPM(def) || slices.ContainsFunc(def.Devices.TPMs, isEmulatedTPM) {
		return nil, nil
	}
	restored, err := CloneDomain(def)
	if err != nil {
		return nil, err
	}
	restored.Devices.TPMs = nil // A domain may have only one.
	writeTPM(restored, spec.DomainArgs{TPM: &spec.DomainTPM{Version: "2.0"}})
	return restored, nil
}
