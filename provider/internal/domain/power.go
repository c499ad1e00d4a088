package domain

import (
	"context"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// start checks that the VM's networks are running, and boots it.
func (v *vm) start(ctx context.Context) error {
	if err := v.requireNetworks(ctx, virtxml.ModelledInterfaces(v.saved)...); err != nil {
		return err
	}
	return v.boot(ctx)
}

// boot starts the saved definition. Leases outlive their guests, so those from before are noted as stale first.
func (v *vm) boot(ctx context.Context) error {
	if v.power == spec.Crashed {
		if err := v.ForceOff(ctx); err != nil {
			return err
		}
	}
	stale, err := v.leaseExpiries(ctx, virtxml.ModelledInterfaces(v.saved)...)
	if err != nil {
		return err
	}
	if len(stale)+len(v.record.StaleLeases) > 0 {
		v.record.StaleLeases = stale
		if err := v.SetRecord(ctx, v.record, host.InSaved); err != nil {
			return err
		}
	}
	if err := v.launch(ctx); err != nil {
		return withHostHint(v.saved, err)
	}
	v.power = spec.Running
	return nil
}

// finishStart waits until the guest is ready, and then clears the mark that makes a later run wait again.
func (v *vm) finishStart(ctx context.Context, want spec.DomainArgs) (observedAddresses, error) {
	if err := v.setUnfinished(ctx, true); err != nil {
		return observedAddresses{}, err
	}
	seen, err := v.awaitReady(ctx, want)
	if err != nil {
		return seen, err
	}
	if err := v.mapLeasedHostnames(ctx, want, seen); err != nil {
		return seen, err
	}
	return seen, v.setUnfinished(ctx, false)
}

func (v *vm) setUnfinished(ctx context.Context, unfinished bool) error {
	if v.record.Unfinished == unfinished {
		return nil
	}
	v.record.Unfinished = unfinished
	return v.SetRecord(ctx, v.record, host.InSaved)
}
