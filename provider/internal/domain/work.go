package domain

import (
	"context"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// domainWork is a domain that is being created.
type domainWork struct {
	lifecycle.UUIDWork
	ShutdownTimeout spec.Duration `json:"shutdownTimeout"`
	// KeepsNVRAM is set if the file of its UEFI variables was there before, so that an undo must leave it.
	KeepsNVRAM bool `json:"keepsNvram,omitempty"`
	// Booted is set once a VM that has UEFI variables or a TPM has started.
	Booted bool `json:"booted,omitempty"`
}

func (*domainWork) Kind() string { return "domain" }

// record writes the journal entry, with whether the domain's NVRAM is older than it.
func (w *domainWork) record(ctx context.Context, creation *lifecycle.Creation, def *libvirtxml.Domain) (err error) {
	if err := creation.RecordIntent(ctx, w); err != nil {
		return err
	}
	if w.KeepsNVRAM, err = hasNVRAMAlready(ctx, creation.Host(), def); err != nil || !w.KeepsNVRAM {
		return err
	}
	return creation.RecordIntent(ctx, w)
}

// Undo deletes the domain, unless its guest has had the chance to tie its disks to its UEFI variables or its TPM.
func (w *domainWork) Undo(ctx context.Context, h *host.Host) error {
	if err := removeNVRAMProbe(ctx, h, w.UUID); err != nil {
		return err
	}
	var v *vm
	domain, err := h.Domain(ctx, w.UUID)
	if err == nil {
		v, err = readVM(ctx, domain, spec.DomainArgs{}, false)
	}
	if host.IgnoreNotFound(err) != nil {
		return err
	}
	if err == nil && v.hasIdentity() && (w.Booted || v.power.On()) {
		infer.GetLogger(ctx).Warningf("an interrupted update started domain %q, whose guest may need its UEFI variables or its TPM, "+
			"so it is left alone; import it by the ID %s, or delete it with `virsh undefine --nvram`", v.Name, w.UUID)
		return nil
	}
	state := DomainState{DomainArgs: spec.DomainArgs{ShutdownTimeout: w.ShutdownTimeout}}
	return deleteDomain(ctx, h, w.UUID, state, w.KeepsNVRAM)
}

// hasIdentity reports whether UEFI variables or a TPM's state would go with the domain.
func (v *vm) hasIdentity() bool { return len(v.ownNVRAM()) > 0 || virtxml.HasTPMState(v.saved) }
