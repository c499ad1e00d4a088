package domain

import (
	"context"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// warnOfLostState says when a guest will no longer find what it keeps in its NVRAM or its TPM.
func (p updatePlan) warnOfLostState(ctx context.Context, unknown field.Paths) {
	logger, old, next := infer.GetLogger(ctx), p.state.EffectiveFirmware(), p.next.EffectiveFirmware()
	switch {
	case unknown.Touches("firmware") || old == next:
	case old.Type != next.Type:
		logger.Warningf("domain %q changes from %s to %s, and boots only if its disk has a loader for that", p.state.Name, old.Type, next.Type)
	case old.Type != spec.UEFI:
	case next.NVRAM == "" || string(next.NVRAM) != p.state.NVRAMPath:
		logger.Warningf("domain %q gets another NVRAM file, without the boot entries and keys of its present one, which is kept; "+
			"to go on with that one, set firmware.nvram to %q", p.state.Name, p.state.NVRAMPath)
	case old.Build() != next.Build() && !pinsLoader(p.state, next):
		logger.Warningf("domain %q keeps an NVRAM that another firmware made, so no template is applied and no Secure Boot keys "+
			"are enrolled; omit firmware.nvram to get a file that fits", p.state.Name)
	}
	if old.SecureBoot && !next.SecureBoot && next.Type == spec.UEFI && !unknown.Touches("firmware") {
		logger.Warningf("domain %q has Secure Boot, which this turns off; to keep it, set firmware.secureBoot", p.state.Name)
	}
	if tpm := p.state.TPM; tpm != nil && !unknown.Touches("tpm") && (p.next.TPM == nil || p.next.TPM.Version != tpm.Version) {
		logger.Warningf("domain %q loses its TPM %s, and cannot unlock a disk whose key is sealed to it", p.state.Name, tpm.Version)
	}
}

// checkFirmware warns of Secure Boot that may have no keys. It returns the firmware with the present NVRAM, if all that
// is new is the name of the loader that the VM has.
func checkFirmware(ctx context.Context, state *DomainState, firmware *spec.DomainFirmware) *spec.DomainFirmware {
	if firmware == nil || firmware.NVRAM != "" {
		return firmware
	}
	old := field.OrDefaults(state)
	if pinsLoader(old, *firmware) {
		pinned := *firmware
		pinned.NVRAM = spec.HostPath(old.NVRAMPath)
		return &pinned
	}
	if firmware.SecureBoot && firmware.Loader != "" && firmware.NVRAMTemplate == "" && !old.EffectiveFirmware().SecureBoot {
		infer.GetLogger(ctx).Warningf("firmware.secureBoot enforces nothing unless the loader supports it and its NVRAM has keys; " +
			"set nvramTemplate to a file that has them, or omit loader")
	}
	return firmware
}

// pinsLoader reports whether next only names the loader that libvirt has picked.
func pinsLoader(state DomainState, next spec.DomainFirmware) bool {
	old := state.EffectiveFirmware().Build()
	picked := old.Type == spec.UEFI && old.Loader == "" && state.LoaderPath != ""
	old.Loader = spec.HostPath(state.LoaderPath)
	return picked && old == next.Build()
}

// changingFirmwareOutputs lists the outputs that libvirt may resolve in another way after the update.
func (p updatePlan) changingFirmwareOutputs() field.Paths {
	var changing field.Paths
	uefi := p.next.EffectiveFirmware().Type == spec.UEFI
	switch {
	case p.changes.Has("firmware"):
		changing = append(changing, "firmware", "loaderPath", "nvramPath")
	case uefi && (p.changes.Has("running", "machine") || p.state.Unfinished):
		changing = append(changing, "loaderPath", "nvramPath")
	}
	if p.next.TPM != nil && p.next.TPM.Model == "" {
		changing = append(changing, "tpm.model")
	}
	return changing
}

// restoreRetiredTPM gives a domain that is about to be deleted its removed TPM back, so that libvirt deletes that TPM's
// state too.
func (v *vm) restoreRetiredTPM(ctx context.Context) error {
	def, err := virtxml.WithRetiredTPM(v.saved)
	if def == nil {
		return err
	}
	if _, err = v.Host().DefineDomain(ctx, def); host.IsRefusal(err) {
		infer.GetLogger(ctx).Warningf("the state of the domain's earlier TPM is left on the host, so remove the directory %s "+
			"from libvirt's swtpm directory: %v", v.ID(), err)
		return nil
	}
	return err
}
