package domain

import (
	"context"
	"fmt"
	"path"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file decides which files of UEFI variables go with a domain.

func (v *vm) nvramPath() string {
	_, file := virtxml.FirmwarePaths(v.saved, v.instance, v.Host().NVRAMDir())
	return file
}

// warnOfAnotherNVRAM warns if the VM no longer has the file in its state. Before 9.2, `virsh domrename` does that.
func (v *vm) warnOfAnotherNVRAM(ctx context.Context, known string) {
	if now := v.nvramPath(); known != "" && now != "" && now != known {
		infer.GetLogger(ctx).Warningf("domain %q now has the NVRAM file %s; to go on with its earlier UEFI variables, set "+
			"firmware.nvram to %q", v.Name, now, known)
	}
}

// ownNVRAM lists the present and the earlier NVRAM files that libvirt would delete with the domain.
func (v *vm) ownNVRAM() []string {
	files := []string{v.nvramPath()}
	for _, retired := range v.record.RetiredNVRAM {
		files = append(files, retired.Path)
	}
	return slices.DeleteFunc(files, func(file string) bool { return file == "" || virtxml.NVRAMFileOutlives(file) })
}

// nvramOfOthers lists those of ownNVRAM that another domain has, or that the replacement of the domain of this name is to have.
func (v *vm) nvramOfOthers(ctx context.Context, name spec.Name) (kept []string, _ error) {
	files := v.ownNVRAM()
	if len(files) == 0 {
		return nil, nil
	}
	index, err := usage.Domains(ctx, v.Host())
	if err != nil {
		return nil, err
	}
	planned, _ := plannedReplacementOf(v.Host(), name)
	for _, file := range files {
		if other := otherUserOfNVRAM(index, v.Domain, file); other != "" {
			infer.GetLogger(ctx).Warningf("%s stays, because domain %q has it too", file, other)
			kept = append(kept, file)
		} else if path.Clean(string(planned.next.EffectiveFirmware().NVRAM)) == file {
			kept = append(kept, file)
		}
	}
	return kept, nil
}

// otherUserOfNVRAM names another domain that has a file, or that libvirt will give it at its first start.
func otherUserOfNVRAM(index *usage.Index, self host.Domain, file string) string {
	for _, use := range index.Of(usage.FileKey(file)) {
		if use.Domain.UUID != self.UUID {
			return use.Domain.Name
		}
	}
	for _, other := range index.Definitions {
		if _, nvram := virtxml.FirmwarePaths(other.Def, nil, self.Host().NVRAMDir()); nvram == file && other.Domain.UUID != self.UUID {
			return other.Domain.Name
		}
	}
	return ""
}

// avoidSharedNVRAM gives a new domain a file of its own if another has the one that libvirt would choose. A renamed domain
// keeps the file that bears its old name.
func avoidSharedNVRAM(ctx context.Context, h *host.Host, def *libvirtxml.Domain) error {
	_, file := virtxml.FirmwarePaths(def, nil, h.NVRAMDir())
	if file == "" {
		return nil
	}
	index, err := usage.Domains(ctx, h)
	if err == nil && len(index.Of(usage.FileKey(file))) > 0 {
		virtxml.PinNVRAM(def, path.Join(h.NVRAMDir(), def.UUID+"_VARS.fd"))
	}
	return err
}

// hasNVRAMAlready reports whether the file that libvirt would delete with a new domain is there before that domain is.
// libvirt looks at a file outside any pool only as a domain's disk, so this defines a placeholder for a moment.
func hasNVRAMAlready(ctx context.Context, h *host.Host, def *libvirtxml.Domain) (bool, error) {
	_, file := virtxml.FirmwarePaths(def, nil, h.NVRAMDir())
	if file == "" || virtxml.NVRAMFileOutlives(file) {
		return false, nil
	}
	probe := virtxml.NVRAMProbe(def, file)
	placeholder, err := h.DefineDomain(ctx, probe)
	if err != nil {
		return false, fmt.Errorf("look for %s: %w", file, err)
	}
	_, absent := placeholder.DiskLength(ctx, probe.Devices.Disks[0].Target.Dev)
	if absent != nil && !host.IsRefusal(absent) {
		return false, absent
	}
	return absent == nil, placeholder.Undefine(ctx, true)
}

// removeNVRAMProbe undefines the placeholder that an interrupted hasNVRAMAlready has left for the domain with this UUID.
func removeNVRAMProbe(ctx context.Context, h *host.Host, id string) error {
	placeholder, err := h.Domain(ctx, virtxml.PlaceholderUUID(id))
	if err == nil {
		err = placeholder.Undefine(ctx, true)
	}
	return host.IgnoreNotFound(err)
}

// deleteRetiredNVRAM deletes the NVRAM files of the domain's earlier firmwares, so that a later domain of the same name
// does not start with their variables.
func (v *vm) deleteRetiredNVRAM(ctx context.Context, kept []string) error {
	for _, def := range virtxml.RetiredNVRAMHolders(v.saved, v.record) {
		if slices.Contains(kept, def.OS.NVRam.NVRam) {
			continue
		}
		holder, err := v.Host().DefineDomain(ctx, def)
		if err == nil {
			err = holder.Undefine(ctx, false)
		}
		if host.IsRefusal(err) {
			infer.GetLogger(ctx).Warningf("%s is left on the host, so remove it there: %v", def.OS.NVRam.NVRam, err)
		} else if err != nil {
			return fmt.Errorf("delete an earlier NVRAM of domain %q: %w", v.Name, err)
		}
	}
	return nil
}
