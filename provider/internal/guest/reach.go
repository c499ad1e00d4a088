package guest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

// This file is how the resources reach their guest: when they wait for it, try again, or do without it.

// InGuest is part of the state of every resource in a guest. Its ID begins with the domain's UUID.
type InGuest struct {
	lifecycle.Stamp

	DomainName string `pulumi:"__domainName,optional"`
	// Token proves that what is in the guest is this resource's. An import has none until its first change.
	Token string `pulumi:"__token,optional"`
}

// diff turns a plan into the engine's diff. Another spelling of the same domain is no replacement.
func (g InGuest) diff(ctx context.Context, plan change.Plan, id, domainID string) infer.DiffResponse {
	diff := lifecycle.DiffOfChild(ctx, plan, "domainId", domainID, id, g.DomainName)
	diff.DeleteBeforeReplace = false // The token keeps the old resource from deleting what the new one has made.
	return diff
}

// idIn returns the ID of a resource. The part that names it within the guest is left out if that is a secret.
func idIn(ctx context.Context, d host.Domain, part, input string) string {
	if infer.GetLogger(ctx).IsSecret(input) {
		part = ""
	}
	return d.ID() + "/" + part
}

// canonicalID returns an import's ID with the domain's UUID in place of its name.
func canonicalID(d host.Domain, id string) string {
	_, part, _ := strings.Cut(id, "/")
	return d.ID() + "/" + part
}

// findDomain looks up the domain that an input or a resource's ID names.
func findDomain(ctx context.Context, h *host.Host, nameOrUUID string) (host.Domain, error) {
	d, err := h.Domain(ctx, nameOrUUID)
	if host.IsNotFound(err) {
		return d, fmt.Errorf("domainId: there is no domain %q; give the id of a Domain, or run `pulumi up --refresh` if it was deleted",
			nameOrUUID)
	}
	return d, err
}

// notRunningError says that no agent can answer until someone starts or wakes the VM.
type notRunningError struct {
	domain string
	power  spec.PowerState
}

func (e notRunningError) Error() string {
	return fmt.Sprintf("domainId: domain %q is %s, and its guest can only be changed while it runs; start or resume it", e.domain, e.power)
}

func requireRunning(ctx context.Context, d host.Domain) error {
	power, err := d.Power(ctx)
	if err == nil && (!power.On() || power.Asleep()) {
		return notRunningError{domain: d.Name, power: power}
	}
	return err
}

// awaitAgent waits until the agent answers. A timeout of zero is the waiter's default.
func awaitAgent(ctx context.Context, d host.Domain, timeout time.Duration) error {
	const silent, answers = "silent", "answers"
	_, err := waiter.Wait(ctx, waiter.Spec[struct{}]{
		What:    fmt.Sprintf("the guest agent of domain %q", d.Name),
		Pending: []string{silent}, Target: []string{answers},
		Look: func(ctx context.Context) (waiter.Observation[struct{}], error) {
			why, err := whySilent(ctx, d)
			if why != "" {
				return waiter.Observation[struct{}]{State: silent, Detail: why}, err
			}
			return waiter.Observation[struct{}]{State: answers}, err
		},
		Transient: host.IsConnection, Timeout: timeout, Status: infer.GetLogger(ctx).InfoStatus,
		Hint: "install and start qemu-guest-agent in the guest, as `agent: true` does for a VirtualMachine",
	})
	if stopped, ok := errors.AsType[notRunningError](err); ok {
		return stopped
	}
	return err
}

// whySilent says why a running domain's agent takes no requests now, or nothing if it does.
func whySilent(ctx context.Context, d host.Domain) (string, error) {
	if err := requireRunning(ctx, d); err != nil {
		return "", err
	}
	live, err := d.Live(ctx)
	switch {
	case err != nil:
		return "", err
	case !virtxml.HasAgentChannel(live):
		return "", fmt.Errorf("domainId: domain %q has no channel for a guest agent; add one named org.qemu.guest_agent.0, "+
			"and restart it", d.Name)
	case !virtxml.AgentConnected(live):
		return "it is not connected", nil
	}
	if err := d.PingAgent(ctx); !errors.Is(err, host.ErrNoAgent) {
		return "", err
	}
	return "it does not answer", nil
}

// wasInterrupted reports whether a request met a restart of the agent, a backup's freeze or a lost connection.
func wasInterrupted(err error) bool {
	return errors.Is(err, host.ErrNoAgent) || errors.Is(err, host.ErrAgentForgot) || host.IsConnection(err)
}

// withAgent waits for the agent and calls work, and does both again if work is interrupted. So work must be safe to repeat.
func withAgent(ctx context.Context, d host.Domain, work func() error) error {
	const attempts = 60
	for attempt := 1; ; attempt++ {
		if err := awaitAgent(ctx, d, 0); err != nil {
			return err
		}
		if err := work(); !wasInterrupted(err) || attempt == attempts {
			return err
		}
		if err := pause(ctx, time.Second); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// readInGuest runs look for a refresh, which never waits. It returns the domain, or none if that is gone. If the guest
// cannot be asked, a resource that has a state keeps it.
func readInGuest(ctx context.Context, h *host.Host, id string, importing bool, look func(host.Domain) error) (*host.Domain, error) {
	d, err := h.Domain(ctx, lifecycle.ParentOf(id))
	if err != nil {
		return nil, host.IgnoreNotFound(err)
	}
	why, err := whySilent(ctx, d)
	if why != "" {
		err = fmt.Errorf("%w in domain %q", host.ErrNoAgent, d.Name)
	} else if err == nil {
		err = look(d)
	}
	switch {
	case err == nil || importing || host.IsConnection(err) || ctx.Err() != nil:
		return &d, err
	case !errors.As(err, new(notRunningError)):
		infer.GetLogger(ctx).Warningf("the guest could not be asked, so the state stays as it was: %v", err)
	}
	return &d, nil
}

// deleteTimeout is how long a deletion waits for the agent of a running VM, which may be booting.
const deleteTimeout = 2 * time.Minute

// deleteInGuest runs remove if the VM is running. Otherwise it only warns of what is left, so that the VM's own deletion
// can follow.
func deleteInGuest(ctx context.Context, h *host.Host, id, left string, remove func(host.Domain) error) error {
	d, err := h.Domain(ctx, lifecycle.ParentOf(id))
	if err == nil {
		err = awaitAgent(ctx, d, deleteTimeout)
	}
	if stopped, ok := errors.AsType[notRunningError](err); ok {
		infer.GetLogger(ctx).Warningf("domain %q is %s, so %s", d.Name, stopped.power, left)
		return nil
	}
	if waiter.IsTimeout(err) {
		return fmt.Errorf("%w; or stop the VM, after which the deletion does without the guest", err)
	}
	if err != nil {
		return host.IgnoreNotFound(err)
	}
	return remove(d)
}
