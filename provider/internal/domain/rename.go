package domain

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file renames a domain. An update saves the new name in the record, and the domain takes it when it is next off.

func (v *vm) hasNewName() bool { return v.record.NewName != "" && v.record.NewName != v.saved.Name }

// withPendingName returns what is pending, with the name if the domain has yet to take a new one. Unlike other inputs,
// that stays pending through a restart that is not the provider's.
func (v *vm) withPendingName(pending change.Pending) change.Pending {
	with := change.Pending{}
	maps.Copy(with, pending)
	delete(with, "name")
	if v.hasNewName() {
		with["name"] = v.saved.Name
	}
	return with
}

// checkNameFree refuses a name that another domain has. An empty one is free.
func (v *vm) checkNameFree(ctx context.Context, name string) error {
	if name == "" {
		return nil
	}
	other, err := v.Host().Domain(ctx, name)
	if err == nil && other.UUID != v.UUID {
		return fmt.Errorf("name: another domain is named %q; choose another name, or rename that one in an update of its own", name)
	}
	return host.IgnoreNotFound(err)
}

// takeNewName renames a domain that is off, if it has a new name. libvirt keeps its UUID, and with that its TPM state.
func (v *vm) takeNewName(ctx context.Context) error {
	name := v.record.NewName
	if name == "" {
		return nil
	}
	if err := v.readSaved(ctx); err != nil {
		return err
	}
	if v.hasNewName() {
		saved, err := v.ManagedSave(ctx)
		if err != nil {
			return err
		}
		if saved != nil {
			infer.GetLogger(ctx).Warningf("domain %q keeps its name for now, because libvirt renames none that has a managed save", v.Name)
			return nil
		}
		_, nvram := virtxml.FirmwarePaths(v.saved, nil, v.Host().NVRAMDir())
		if err := v.editSaved(ctx, func(def *libvirtxml.Domain) bool {
			pinned := virtxml.PinNVRAM(def, cmp.Or(nvram, v.nvramPath()))
			return virtxml.RenameConsoleLog(def, name) || pinned
		}); err != nil {
			return err
		}
		if err := v.Rename(ctx, name); err != nil {
			return err
		}
	}
	v.Name, v.record.NewName = name, ""
	if err := v.SetRecord(ctx, v.record, host.InSaved); err != nil {
		return err
	}
	return v.readSaved(ctx)
}
