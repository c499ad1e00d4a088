package resources

import (
	"context"
	"fmt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// warnOfLostState says when a guest will no longer find what it keeps in its NVRAM or its TPM.
func (f domainForecast) warnOfLostState(ctx context.Context, unknown field.Paths) {
	logger, old, next := infer.GetLogger(ctx), f.state.EffectiveFirmware(), f.next.EffectiveFirmware()
	switch {
	case unknown.Touches("firmware") || old == next:
	case old.Type != next.Type:
		logger.Warningf("domain %q changes from %s to %s, and boots only if its disk has a loader for that", f.state.Name, old.Type, next.Type)
	case old.Type != spec.UEFI:
	case next.NVRAM == "" || string(next.NVRAM) != f.state.NVRAMPath:
		logger.Warningf("domain %q gets another NVRAM file, without the boot entries and keys of its present one, which is kept; "+
			"to go on with that one, set firmware.nvram to %q", f.state.Name, f.state.NVRAMPath)
	case old.Build() != next.Build():
		logger.Warningf("domain %q keeps an NVRAM that another firmware made, so no template is applied and no Secure Boot keys "+
			"are enrolled; omit firmware.nvram to get a file that fits", f.state.Name)
	}
	if tpm := f.state.TPM; tpm != nil && !unknown.Touches("tpm") && (f.next.TPM == nil || f.next.TPM.Version != tpm.Version) {
		logger.Warningf("domain %q loses its TPM %s, and cannot unlock disks whose keys are sealed to it", f.state.Name, tpm.Version)
	}
}

// changingFirmwareOutputs lists the outputs that libvirt may resolve in another way after the update.
func (f domainForecast) changingFirmwareOutputs() field.Paths {
	var changing field.Paths
	uefi := f.next.EffectiveFirmware().Type == spec.UEFI
	switch {
	case f.plan.Has("firmware"):
		changing = append(changing, "firmware", "loaderPath", "nvramPath")
	case uefi && (f.plan.Has("running", "machine") || f.state.Unfinished):
		changing = append(changing, "loaderPath", "nvramPath")
	}
	if f.next.TPM != nil && f.next.TPM.Model == "" {
		changing = append(changing, "tpm.model")
	}
	return changing
}

// deleteRetiredNVRAM keeps a later domain of the same name from starting with this one's variables.
func (vm *domainView) deleteRetiredNVRAM(ctx context.Context) error {
	for _, def := range virtxml.RetiredNVRAMHolders(vm.saved, vm.record) {
		holder, err := hostOf(ctx).DefineDomain(ctx, def)
		if err == nil {
			err = holder.Undefine(ctx, false)
		}
		if host.IsRefusal(err) {
			infer.GetLogger(ctx).Warningf("%s is left on the host, so remove it there: %v", def.OS.NVRam.NVRam, err)
		} else if err != nil {
			return fmt.Errorf("delete an earlier NVRAM of domain %q: %w", vm.Name, err)
		}
	}
	return nil
}
