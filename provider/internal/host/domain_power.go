package host

import (
	"context"

	"github.com/digitalocean/go-libvirt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

var powerStates = map[libvirt.DomainState]spec.PowerState{
	libvirt.DomainNostate: spec.NoState, libvirt.DomainRunning: spec.Running, libvirt.DomainBlocked: spec.Blocked,
	libvirt.DomainPaused: spec.Paused, libvirt.DomainShutdown: spec.ShuttingDown, libvirt.DomainShutoff: spec.ShutOff,
	libvirt.DomainCrashed: spec.Crashed, libvirt.DomainPmsuspended: spec.Suspended,
}

// Power returns the domain's state.
func (d Domain) Power(ctx context.Context) (spec.PowerState, error) {
	state, err := call(ctx, d.host, func(l *libvirt.Libvirt) (int32, error) {
		state, _, err := l.DomainGetState(d.Domain, 0)
		return state, err
	})
	if power, known := powerStates[libvirt.DomainState(state)]; known {
		return power, domainError("read the state of", d.Name, err)
	}
	return spec.NoState, nil
}

// Start boots the domain, or resumes its managed save.
func (d Domain) Start(ctx context.Context) error {
	return d.doSlow(ctx, "start", func(l *libvirt.Libvirt) error { return l.DomainCreate(d.Domain) })
}

// Wake lets a paused or suspended guest go on. One that already has is no error: a domain also shows as paused while libvirt
// starts it, which goes on after the run that asked for it was cancelled.
func (d Domain) Wake(ctx context.Context, from spec.PowerState) error {
	err := d.doSlow(ctx, "wake", func(l *libvirt.Libvirt) error {
		if from == spec.Suspended {
			return l.DomainPmWakeup(d.Domain, 0)
		}
		return l.DomainResume(d.Domain)
	})
	if IsRefusal(err) {
		if power, _ := d.Power(ctx); power == spec.Running {
			return nil
		}
	}
	return err
}

// PressPowerButton asks the guest to shut down. A guest that is still booting misses it.
func (d Domain) PressPowerButton(ctx context.Context) error {
	return d.doSlow(ctx, "shut down", func(l *libvirt.Libvirt) error {
		return l.DomainShutdownFlags(d.Domain, libvirt.DomainShutdownAcpiPowerBtn)
	})
}

// ForceOff stops the domain at once, as `virsh destroy` does. A domain that is already off is no error.
func (d Domain) ForceOff(ctx context.Context) error {
	err := d.doSlow(ctx, "force off", func(l *libvirt.Libvirt) error { return l.DomainDestroy(d.Domain) })
	if HasCode(err, libvirt.ErrOperationInvalid) {
		return nil
	}
	return err
}
