package resources

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/balancer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

// This file is the one path by which a balancer changes.

// The states of a change, and of a balancer.
const (
	statusPendingCreate = "PENDING_CREATE"
	statusPendingUpdate = "PENDING_UPDATE"
	statusPendingDelete = "PENDING_DELETE"
	statusActive        = "ACTIVE"
	statusDeleted       = "DELETED"
	statusError         = "ERROR"
	statusOffline       = "OFFLINE"
)

const (
	// gathering lets the changes that the engine sends together share a reload.
	gathering = 100 * time.Millisecond
	// agentGrace is how long a guest that may still be booting gets to start its agent.
	agentGrace = 2 * time.Minute
)

// balancerEdit is one resource's change to the model.
type balancerEdit struct {
	pending string
	change  func(balancer.Model) (balancer.Model, error)
	began   time.Time
	outcome atomic.Pointer[editOutcome]
	// batchEnded is closed when the latest batch that took the edit is over. The guest's mu guards it.
	batchEnded chan struct{}
}

type editOutcome struct {
	err error
	// unserved is why a removal was only saved, and not applied in the guest.
	unserved error
}

// edit queues a change, and waits until it is in the guest and in the metadata, or refused. One that is cut off may be
// in the guest alone, which a refresh reports as drift.
func (g *balancerGuest) edit(ctx context.Context, pending, what string, change func(balancer.Model) (balancer.Model, error)) error {
	e := &balancerEdit{pending: pending, change: change, began: time.Now()}
	g.mu.Lock()
	g.queue = append(g.queue, e)
	g.mu.Unlock()

	target := statusActive
	if pending == statusPendingDelete {
		target = statusDeleted
	}
	looked := false
	_, err := waiter.Wait(ctx, waiter.Spec[struct{}]{
		What: what, Pending: []string{pending}, Target: []string{target}, Status: infer.GetLogger(ctx).InfoStatus,
		Look: func(ctx context.Context) (waiter.Observation[struct{}], error) {
			var err error
			if looked { // The first look only puts the pending state on the status line.
				err = g.applyQueue(ctx, e)
			}
			looked = true
			return e.observe(target), err
		},
		Transient: func(err error) bool { return errors.Is(err, host.ErrNoAgent) },
		Hint:      "check that the guest runs the QEMU guest agent",
	})
	g.withdraw(ctx, e)
	// The outcome counts for more than the wait, which may have failed over another edit of the batch.
	switch outcome := e.outcome.Load(); {
	case outcome == nil:
		return err
	case outcome.err != nil:
		return fmt.Errorf("%s: %s: %w", what, statusError, outcome.err)
	case outcome.unserved != nil:
		return fmt.Errorf("%s is gone from the balancer's model, but %w: %w", what, errGuestNotTold, outcome.unserved)
	}
	return nil
}

func (e *balancerEdit) observe(target string) waiter.Observation[struct{}] {
	switch outcome := e.outcome.Load(); {
	case outcome == nil:
		return waiter.Observation[struct{}]{State: e.pending}
	case outcome.err != nil:
		return waiter.Observation[struct{}]{State: statusError}
	default:
		return waiter.Observation[struct{}]{State: target}
	}
}

// withdraw waits for a batch that has the edit, or a change that was reported as failed could still be saved.
func (g *balancerGuest) withdraw(ctx context.Context, e *balancerEdit) {
	g.mu.Lock()
	g.queue = slices.DeleteFunc(g.queue, func(queued *balancerEdit) bool { return queued == e })
	batchEnded := e.batchEnded
	g.mu.Unlock()
	if batchEnded == nil || e.outcome.Load() != nil {
		return
	}
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	select {
	case <-batchEnded:
	case <-ctx.Done():
	}
}

// applyQueue applies every waiting edit, unless another caller has already done so for own. After an error, the edits
// without an outcome go on waiting.
func (g *balancerGuest) applyQueue(ctx context.Context, own *balancerEdit) error {
	unlock, err := g.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if own.outcome.Load() != nil {
		return nil
	}
	release, err := g.lockOutOtherRuns(ctx)
	if err != nil {
		return err
	}
	defer release()
	time.Sleep(gathering - time.Since(own.began))
	ended := make(chan struct{})
	defer close(ended)
	g.mu.Lock()
	batch := slices.DeleteFunc(slices.Clone(g.queue), func(e *balancerEdit) bool { return e.outcome.Load() != nil })
	for _, e := range batch {
		e.batchEnded = ended
	}
	g.mu.Unlock()
	return g.applyBatch(ctx, batch)
}

// lockOutOtherRuns covers the stacks and providers on this machine. libvirt has no lock that would cover others.
func (g *balancerGuest) lockOutOtherRuns(ctx context.Context) (release func(), err error) {
	lock := flock.New(filepath.Join(lockDir("balancers"), g.ID()))
	if err = os.MkdirAll(filepath.Dir(lock.Path()), 0o700); err == nil {
		_, err = lock.TryLockContext(ctx, gathering)
	}
	if err != nil {
		return nil, fmt.Errorf("lock the balancer on domain %q: %w", g.Name, err)
	}
	return func() { _ = lock.Close() }, nil
}

// applyBatch saves the model last, so a run that is cut off leaves a change that the next one makes again.
func (g *balancerGuest) applyBatch(ctx context.Context, batch []*balancerEdit) error {
	model, err := g.model(ctx)
	if err != nil {
		return err
	}
	model, batch = editModel(model, batch)
	if len(batch) == 0 {
		return nil
	}
	var outcome editOutcome
	switch err := g.serveIfRunning(ctx, model); {
	case err == nil:
	case host.IsConnection(err) || ctx.Err() != nil || errors.Is(err, host.ErrNoAgent):
		return err
	case len(batch) > 1: // One bad change must not fail those that came with it.
		return errors.Join(g.applyBatch(ctx, batch[:len(batch)/2]), g.applyBatch(ctx, batch[len(batch)/2:]))
	case batch[0].pending == statusPendingDelete: // A broken guest must not block a destroy.
		outcome.unserved = err
	default:
		batch[0].outcome.Store(&editOutcome{err: err})
		return nil
	}
	if err := g.SetMetadata(ctx, balancer.Prefix, balancer.Namespace, model.XML()); err != nil {
		return err
	}
	for _, e := range batch {
		e.outcome.Store(&outcome)
	}
	return nil
}

var (
	errNothingToDo  = errors.New("the model needs no change")
	errGuestNotTold = errors.New("the guest was not told")
)

// editModel returns the edits that the model took, and settles the others.
func editModel(model balancer.Model, batch []*balancerEdit) (_ balancer.Model, taken []*balancerEdit) {
	for _, e := range batch {
		switch next, err := e.change(model); {
		case errors.Is(err, errNothingToDo):
			e.outcome.Store(&editOutcome{})
		case err != nil:
			e.outcome.Store(&editOutcome{err: err})
		default:
			model, taken = next, append(taken, e)
		}
	}
	return model, taken
}

func (g *balancerGuest) serveIfRunning(ctx context.Context, model balancer.Model) error {
	power, err := g.Power(ctx)
	if err != nil {
		return err
	}
	if !power.On() || power.Asleep() {
		return fmt.Errorf("domain %q is %s, and a balancer is configured in its running guest; start it", g.Name, power)
	}
	err = g.serve(ctx, model)
	if _, refused := errors.AsType[scriptError](err); err == nil || refused {
		g.silentSince = time.Time{}
	}
	if !errors.Is(err, host.ErrNoAgent) {
		return err
	}
	if g.silentSince.IsZero() {
		g.silentSince = time.Now()
	}
	if time.Since(g.silentSince) < agentGrace {
		return fmt.Errorf("%w (%w)", host.ErrNoAgent, err)
	}
	return fmt.Errorf("the guest agent of domain %q has not answered for %s; install and start qemu-guest-agent there, and if "+
		"the guest boots slowly, set waitFor.agent on the Domain", g.Name, agentGrace)
}
