package domain

import (
	"context"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// vm is a domain as libvirt had it at the last read. Its methods that change the domain keep it up to date.
type vm struct {
	host.Domain
	saved  *libvirtxml.Domain
	record virtxml.Record
	args   spec.DomainArgs // what saved stands for
	power  spec.PowerState
	// instance is the running VM, or its managed save, or nil. It may lag behind saved.
	instance       *libvirtxml.Domain
	instanceRecord virtxml.Record
	transient      bool
	// savedXML is saved in libvirt's own text. firstXML is that text before any write, and editedXML is what the
	// update's own edit made of it.
	savedXML, firstXML, editedXML virtxml.DomainXML
	// unstarted is set for a domain that has just been defined and is to stay off, so that it can have no instance.
	unstarted bool
}

// readVM reads a domain. known gives the inputs that libvirt cannot show. An import takes over every device.
func readVM(ctx context.Context, domain host.Domain, known spec.DomainArgs, importing bool) (*vm, error) {
	v, err := readDefinition(ctx, domain, known, importing)
	if err != nil {
		return nil, err
	}
	if v.args.Autostart, err = v.Autostart(ctx); err != nil {
		return nil, err
	}
	return v, v.readInstance(ctx)
}

// readDefinition is readVM without autostart, the power state and the instance, each of which takes a call.
func readDefinition(ctx context.Context, domain host.Domain, known spec.DomainArgs, importing bool) (_ *vm, err error) {
	v := &vm{Domain: domain, power: spec.ShutOff}
	if err := v.readSaved(ctx); err != nil {
		return nil, err
	}
	v.Name = v.saved.Name // It may have been renamed since the state recorded it.
	if v.record, err = recordWithImported(ctx, v.Host(), v.saved, known, importing); err != nil {
		return nil, err
	}
	v.args = virtxml.DomainArgs(v.saved, v.record, known)
	return v, v.readEntries(ctx, importing)
}

// readInstance looks again at what changes when the VM starts or stops.
func (v *vm) readInstance(ctx context.Context) (err error) {
	if v.power, err = v.Power(ctx); err != nil {
		return err
	}
	v.args.Running, v.instanceRecord = v.power.On(), virtxml.Record{}
	if v.power == spec.ShutOff {
		v.instance, err = v.ManagedSave(ctx)
	} else if v.instance, err = v.LiveAsDefined(ctx); err == nil {
		var persistent bool
		persistent, err = v.Persistent(ctx)
		v.transient = !persistent
	}
	if err != nil || v.instance == nil {
		return err
	}
	v.instanceRecord, err = recordWithImported(ctx, v.Host(), v.instance, v.args, false)
	return err
}

func (v *vm) hasManagedSave() bool { return v.power == spec.ShutOff && v.instance != nil }

// state returns the resource's outputs.
func (v *vm) state(seen observedAddresses) DomainState {
	state := DomainState{
		DomainArgs:     v.args,
		State:          v.power,
		PendingRestart: v.withPendingName(v.instanceRecord.PendingInputs()).Inputs(),
		Unfinished:     v.record.Unfinished || v.instanceRecord.Stopping || v.transient,
		ManagedSave:    v.hasManagedSave(),
		Instance:       seen.instance,
	}
	state.setAddresses(seen.statuses)
	state.LoaderPath, state.NVRAMPath = virtxml.FirmwarePaths(v.saved, v.instance, v.Host().NVRAMDir())
	return state
}

// setInstanceRecord gives the running VM or the managed save, if there is one, a copy of a record that says what is pending.
func (v *vm) setInstanceRecord(ctx context.Context, record virtxml.Record, pending change.Pending) error {
	if v.instance == nil {
		return nil
	}
	v.instanceRecord = record.ForInstance(v.instanceRecord, v.instance, pending)
	if v.power != spec.ShutOff {
		return v.SetRecord(ctx, v.instanceRecord, host.InLive)
	}
	if err := v.instanceRecord.WriteTo(v.instance); err != nil {
		return err
	}
	return v.SetManagedSaveRecord(ctx, v.instanceRecord)
}
