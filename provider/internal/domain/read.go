package domain

import (
	"context"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// Read compares the inputs with the saved definition, so what libvirt works out for a running VM is never drift.
func (Domain) Read(ctx context.Context, req infer.ReadRequest[DomainState]) (infer.ReadResponse[DomainState], error) {
	known := DomainState{DomainArgs: field.Defaults[spec.DomainArgs]()}
	if req.State != nil {
		known = *req.State
	}
	domain, err := known.find(ctx, fleet.Current(ctx).Host, req.ID)
	var v *vm
	if err == nil {
		v, err = readVM(ctx, domain, known.DomainArgs, known.State == "")
	}
	if host.IsNoDomain(err) {
		return infer.ReadResponse[DomainState]{}, nil
	}
	if err != nil {
		return infer.ReadResponse[DomainState]{}, err
	}
	if req.State == nil && req.URN != "" {
		if err := v.checkImport(ctx); err != nil {
			return infer.ReadResponse[DomainState]{}, err
		}
	}
	if req.State != nil && req.URN != "" {
		if _, err := v.notePlacements(ctx, everyDisk); err != nil {
			return infer.ReadResponse[DomainState]{}, err
		}
	}
	v.warnOfDisplacedDisks(ctx)
	v.warnOfAnotherNVRAM(ctx, known.NVRAMPath)
	seen, err := v.observeAddresses(ctx)
	if err != nil {
		return infer.ReadResponse[DomainState]{}, err
	}
	state := v.state(seen.withLastKnown(known))
	state.keepArrival(known)
	return infer.ReadResponse[DomainState]{ID: v.ID(), State: state}, nil
}

// find returns the domain's handle. It makes a call only for an import, whose ID may be a name.
func (s DomainState) find(ctx context.Context, h *host.Host, id string) (host.Domain, error) {
	if uuid, isUUID := host.ParseUUID(id); isUUID && s.State != "" {
		return h.KnownDomain(uuid, string(s.Name)), nil
	}
	return h.Domain(ctx, id)
}
