package domain

import (
	"context"
	"fmt"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

// shutDown asks the guest to shut down until the VM is off. After the timeout it forces the VM off if it may, and otherwise
// fails.
func (v *vm) shutDown(ctx context.Context, timeout spec.Duration, mayForce bool) error {
	if v.power == spec.ShutOff {
		return nil
	}
	if v.power.On() && v.instanceRecord.Version > 0 {
		_ = v.setStopping(ctx, true) // The VM may just have stopped, and the wait meets any other failure too.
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

func (v *vm) setStopping(ctx context.Context, stopping bool) error {
	v.instanceRecord.Stopping = stopping
	return v.SetRecord(ctx, v.instanceRecord, host.InLive)
}

// awaitEarlierShutdown gives a guest that an earlier run asked to shut down the time to do so, or it would go off after an
// update that found it running. It does not ask again: nothing needs the VM off now, and the guest may have missed the request.
func (v *vm) awaitEarlierShutdown(ctx context.Context, timeout spec.Duration) error {
	_, err := waiter.Wait(ctx, waiter.Spec[struct{}]{
		What:    fmt.Sprintf("domain %q to shut down, as an earlier run asked", v.Name),
		Pending: []string{"on"}, Target: []string{"off"},
		Look: func(ctx context.Context) (waiter.Observation[struct{}], error) {
			power, err := v.Power(ctx)
			if !power.On() {
				return waiter.Observation[struct{}]{State: "off"}, err
			}
			return waiter.Observation[struct{}]{State: "on", Detail: "it is " + string(power)}, err
		},
		Transient: host.IsConnection, Timeout: timeout.Value(), Status: infer.GetLogger(ctx).InfoStatus,
	})
	if waiter.IsTimeout(err) && ctx.Err() == nil {
		infer.GetLogger(ctx).Warningf("domain %q is not restarted: an earlier run asked it to shut down, but it still runs after "+
			"%s; if it goes off later, `pulumi up --refresh` starts it", v.Name, timeout)
		err = v.setStopping(ctx, false)
	}
	if err != nil {
		return err
	}
	return v.readInstance(ctx)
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
