package lb

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/balancer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/guest"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
)

// agentTimeout is how long a guest that may still be booting gets to start its agent.
const agentTimeout = 2 * time.Minute

// balancerGuest is the domain of one balancer, and what this process's requests for it share.
type balancerGuest struct {
	host.Domain

	queue  *queue
	report concurrent.Fresh[balancer.Report]
	// silentSince is when the agent first failed to answer. Only the queue's goroutine uses it.
	silentSince time.Time
}

// balancerGuests holds the balancers of one host that this process has used.
type balancerGuests struct {
	mu     sync.Mutex
	byUUID map[host.UUID]*balancerGuest
}

// balancerGuestOf finds a domain. It returns the same value for all requests, so that they share its queue.
func balancerGuestOf(ctx context.Context, h *host.Host, nameOrUUID string) (*balancerGuest, error) {
	domain, err := h.Domain(ctx, nameOrUUID)
	if err != nil {
		return nil, err
	}
	guests := host.Local[balancerGuests](h)
	guests.mu.Lock()
	defer guests.mu.Unlock()
	if guests.byUUID == nil {
		guests.byUUID = map[host.UUID]*balancerGuest{}
	}
	if guests.byUUID[domain.UUID] == nil {
		g := &balancerGuest{Domain: domain}
		g.queue = startQueue(g, h.Closed())
		guests.byUUID[domain.UUID] = g
	}
	return guests.byUUID[domain.UUID], nil
}

// lock keeps out other edits of the domain. Its file covers this machine's other runs on a daemon that allows no
// secrets, where the domain's lock holds only within the process.
func (g *balancerGuest) lock(ctx context.Context) (unlock func(), err error) {
	unlockDomain, err := g.Lock(ctx)
	if err != nil {
		return nil, err
	}
	file := flock.New(filepath.Join(fleet.LockDir("balancers"), g.ID()))
	if err = os.MkdirAll(filepath.Dir(file.Path()), 0o700); err == nil {
		_, err = file.TryLockContext(ctx, batchDelay)
	}
	if err != nil {
		unlockDomain()
		return nil, fmt.Errorf("lock the balancer on domain %q: %w", g.Name, err)
	}
	return func() {
		_ = file.Close()
		unlockDomain()
	}, nil
}

// model reads the model from the domain's metadata.
func (g *balancerGuest) model(ctx context.Context) (balancer.Model, error) {
	doc, err := g.Metadata(ctx, balancer.Namespace)
	if err != nil {
		return balancer.Model{}, err
	}
	return balancer.Parse(doc)
}

// save writes the model to the domain's metadata.
func (g *balancerGuest) save(ctx context.Context, model balancer.Model) error {
	return g.SetMetadata(ctx, balancer.Prefix, balancer.Namespace, model.XML())
}

// serve has HAProxy in the guest serve a model. The error is ErrNoAgent for as long as it is worth trying again.
func (g *balancerGuest) serve(ctx context.Context, model balancer.Model) error {
	power, err := g.Power(ctx)
	if err != nil {
		return err
	}
	if !power.On() || power.Asleep() {
		return fmt.Errorf("domain %q is %s, and a balancer is configured in its running guest; start it", g.Name, power)
	}
	for _, command := range model.Commands(rand.Text()) {
		if _, err = g.run(ctx, command); err != nil {
			break
		}
	}
	return g.limitSilence(err)
}

// limitSilence takes the result of a request to the agent. It turns ErrNoAgent into a final error once the agent has
// been silent for agentTimeout.
func (g *balancerGuest) limitSilence(err error) error {
	if _, refused := errors.AsType[scriptError](err); err == nil || refused {
		g.silentSince = time.Time{}
	}
	if !errors.Is(err, host.ErrNoAgent) {
		return err
	}
	if g.silentSince.IsZero() {
		g.silentSince = time.Now()
	}
	if time.Since(g.silentSince) < agentTimeout {
		return fmt.Errorf("%w (%w)", host.ErrNoAgent, err)
	}
	return fmt.Errorf("the guest agent of domain %q has not answered for %s; install and start qemu-guest-agent there, and if "+
		"the guest boots slowly, set waitFor.agent on the Domain", g.Name, agentTimeout)
}

// scriptError is the control script's own account of why it changed nothing.
type scriptError string

func (f scriptError) Error() string { return string(f) }

// run runs the control script in the guest, and returns its output.
func (g *balancerGuest) run(ctx context.Context, command balancer.Command) (string, error) {
	result, err := guest.Run(ctx, g.Domain, command.Argv, command.Stdin)
	switch {
	case errors.Is(err, host.ErrNotInGuest):
		return "", fmt.Errorf("%w; a balancer needs a Linux guest", err)
	case err == nil && result.ExitCode != 0:
		return "", scriptError(bytes.TrimSpace(result.Stderr))
	}
	return string(result.Stdout), err
}

// freshReport returns a report that began after this call did. Callers that arrive together share one.
func (g *balancerGuest) freshReport(ctx context.Context) (balancer.Report, error) {
	return g.report.Get(ctx, "the report of balancer "+g.ID(), 0, func(ctx context.Context) (balancer.Report, error) {
		text, err := g.run(ctx, balancer.ReportCommand(false))
		if err != nil {
			return nil, err
		}
		return balancer.ParseReport(text), nil
	})
}
