package resources

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/balancer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
)

// balancerGuest is the domain of one balancer, and what this process has waiting for it.
type balancerGuest struct {
	host.Domain

	mu    sync.Mutex
	queue []*balancerEdit

	// silentSince is when the agent first failed to answer. The lock of the domain guards it.
	silentSince time.Time

	// The host's lock of the report guards these.
	report     balancer.Report
	reportFrom time.Time
}

func balancerGuestOf(ctx context.Context, nameOrUUID string) (*balancerGuest, error) {
	domain, err := hostOf(ctx).Domain(ctx, nameOrUUID)
	if err != nil {
		return nil, err
	}
	guest, _ := configOf(ctx).balancers.LoadOrStore(domain.ID(), &balancerGuest{Domain: domain})
	return guest.(*balancerGuest), nil
}

func (g *balancerGuest) model(ctx context.Context) (balancer.Model, error) {
	doc, err := g.Metadata(ctx, balancer.Namespace)
	if err != nil {
		return balancer.Model{}, err
	}
	return balancer.Parse(doc)
}

// scriptError is the control script's own account of why it changed nothing.
type scriptError string

func (f scriptError) Error() string { return string(f) }

func (g *balancerGuest) run(ctx context.Context, command balancer.Command) (string, error) {
	result, err := g.RunInGuest(ctx, command.Argv, command.Stdin)
	switch {
	case errors.Is(err, host.ErrGuestForbids) || errors.Is(err, host.ErrNotInGuest):
		return "", fmt.Errorf("%w; a balancer needs a Linux guest whose agent allows guest-exec", err)
	case err == nil && result.ExitCode != 0:
		return "", scriptError(bytes.TrimSpace(result.Stderr))
	}
	return string(result.Stdout), err
}

func (g *balancerGuest) serve(ctx context.Context, model balancer.Model) error {
	for _, command := range model.Commands(rand.Text()) {
		if _, err := g.run(ctx, command); err != nil {
			return err
		}
	}
	return nil
}

// freshReport returns a report that began after this call did. Callers that arrive together share one.
func (g *balancerGuest) freshReport(ctx context.Context) (balancer.Report, error) {
	asked := time.Now()
	unlock, err := hostOf(ctx).Lock(ctx, "the report of balancer "+g.ID())
	if err != nil {
		return nil, err
	}
	defer unlock()
	if began := time.Now(); g.reportFrom.Before(asked) {
		text, err := g.run(ctx, balancer.ReportCommand(false))
		if err != nil {
			return nil, err
		}
		g.report, g.reportFrom = balancer.ParseReport(text), began
	}
	return g.report, nil
}
