package domain

import (
	"context"
	"fmt"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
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

// shutDown asks the guest to shut down until the VM is off. After the timeout it forces the VM off if it may, and otherwise
// fails.
func (v *vm) shutDown(ctx context.Context, timeout spec.Duration, mayForce bool) error {
	if v.power == spec.ShutOff {
		return nil
	}
	wake, stop := v.Watch(ctx)
	defer stop()
	requests := shutdownRequests{domain: v.Domain}
	_, err := waiter.Wait(ctx, waiter.Spec[struct{}]{
		What:    fmt.Sprintf("domain %q to shut down", v.Name),
		Pending: []string{"on"}, Target: []string{string(spec.ShutOff)},
		Look: requests.look, Gone: host.IsNotFound, Transient: host.IsConnection,
		Wake: wake, Timeout: timeout.Value(), Status: infer.GetLogger(ctx).InfoStatus,
	})
	if waiter.IsTimeout(err) && ctx.Err() == nil {
		if !mayForce {
			return fmt.Errorf("domain %q did not shut down within %s, so it still runs and the change is pending; "+
				"shut it down yourself, raise shutdownTimeout, or set forceStop", v.Name, timeout)
		}
		infer.GetLogger(ctx).Warningf("domain %q did not shut down within %s and is forced off, so unwritten data may "+
			"be lost; check that the guest obeys the power button, or raise shutdownTimeout", v.Name, timeout)
		err = v.ForceOff(ctx)
	}
	if err == nil {
		v.power = spec.ShutOff
	}
	return err
}

// A request that arrives while the guest boots is lost, so it is repeated. Every third one goes to the agent instead.
const (
	shutdownRepeat = time.Second
	agentEvery     = 3
)

type shutdownRequests struct {
	domain host.Domain
	count  int
	last   time.Time
}

func (r *shutdownRequests) look(ctx context.Context) (waiter.Observation[struct{}], error) {
	power, err := r.domain.Power(ctx)
	if err != nil || power == spec.ShutOff {
		return waiter.Observation[struct{}]{State: string(power)}, err
	}
	if time.Since(r.last) >= shutdownRepeat {
		// A refusal means that the state has just changed, or that there is no agent. The next look tells.
		if err = r.send(ctx, power); host.IsRefusal(err) {
			err = nil
		}
	}
	return waiter.Observation[struct{}]{State: "on", Detail: "it is " + string(power)}, err
}

func (r *shutdownRequests) send(ctx context.Context, power spec.PowerState) error {
	switch {
	case power == spec.Crashed:
		return r.domain.ForceOff(ctx)
	case power.Asleep():
		return r.domain.Wake(ctx, power)
	}
	r.count, r.last = r.count+1, time.Now()
	if r.count%agentEvery != 0 {
		return r.domain.PressPowerButton(ctx)
	}
	_ = r.domain.AskAgentToShutDown(ctx) // The power button is pressed again whatever the agent does.
	return nil
}
