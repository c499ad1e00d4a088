package lb

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/balancer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

// The states of a change, and of a balancer.
const (
	statusPendingCreate = "PENDING_CREATE"
	statusPendingUpdate = "PENDING_UPDATE"
	statusPendingDelete = "PENDING_DELETE"
	statusActive        = "ACTIVE"
	statusError         = "ERROR"
	statusOffline       = "OFFLINE"
)

// batchDelay is how long a change waits for others, so that those which the engine sends together share a reload.
const batchDelay = 100 * time.Millisecond

var (
	errNothingToDo       = errors.New("the model needs no change")
	errNotAppliedInGuest = errors.New("the guest was not told")
)

// modelChange is one resource's change to a model. It returns errNothingToDo if there is none to make.
type modelChange func(balancer.Model) (balancer.Model, error)

// target is the balancer that a queue changes.
type target interface {
	lock(context.Context) (unlock func(), err error)
	model(context.Context) (balancer.Model, error)
	serve(context.Context, balancer.Model) error
	save(context.Context, balancer.Model) error
}

// queue is the one path by which a balancer changes. One goroutine takes the edits that are waiting, applies them with
// a single reload, and answers each.
type queue struct {
	target target
	// edits has no buffer, so an edit is either still its sender's to withdraw, or is sure to be answered.
	edits   chan *edit
	stopped <-chan struct{}
}

// edit is one attempt at a change.
type edit struct {
	ctx       context.Context
	change    modelChange
	removal   bool
	submitted time.Time
	answer    chan outcome // has room for the one answer
}

// outcome is the answer to an edit. The zero value says that the edit is in the guest and in the metadata.
type outcome struct {
	// refused is why the model or the guest will not take this change.
	refused error
	// onlySaved is why a removal is in the metadata, but not in the guest.
	onlySaved error
	// failed is what stopped the batch. The edit may be in the guest, but is not in the metadata.
	failed error
	// retry is set with failed if that is reported for another edit of the batch, so this one should try again.
	retry bool
}

// startQueue starts the goroutine, which ends when stopped is closed.
func startQueue(target target, stopped <-chan struct{}) *queue {
	q := &queue{target: target, edits: make(chan *edit), stopped: stopped}
	go func() {
		for {
			select {
			case first := <-q.edits:
				q.runBatch(first)
			case <-stopped:
				return
			}
		}
	}()
	return q
}

// submit waits until a change is in the guest and in the metadata, or refused. One that is cut off may be in the guest
// alone, which a refresh reports as drift. pending is the state to show meanwhile, and what names the resource.
func (q *queue) submit(ctx context.Context, pending, what string, change modelChange) error {
	const answered = "answered"
	status := infer.GetLogger(ctx).InfoStatus
	status(fmt.Sprintf("waiting for %s: %s", what, pending))
	submitted, detail := time.Now(), ""
	result, err := waiter.Wait(ctx, waiter.Spec[outcome]{
		What: what, Pending: []string{pending}, Target: []string{answered}, Status: status,
		Look: func(ctx context.Context) (waiter.Observation[outcome], error) {
			result := q.attempt(&edit{
				ctx: ctx, change: change, removal: pending == statusPendingDelete, submitted: submitted, answer: make(chan outcome, 1),
			})
			switch {
			case result.failed == nil:
				return waiter.Observation[outcome]{Value: result, State: answered}, nil
			case errors.Is(result.failed, host.ErrNoAgent):
				detail = fmt.Sprintf("%s, then %v", pending, result.failed)
			case !result.retry && ctx.Err() == nil:
				return waiter.Observation[outcome]{}, result.failed
			}
			// If ctx has ended, the waiter reports that with this state.
			return waiter.Observation[outcome]{State: pending, Detail: detail}, nil
		},
		Hint: "check that the guest runs the QEMU guest agent",
	})
	switch {
	case result.refused != nil:
		return fmt.Errorf("%s: %s: %w", what, statusError, result.refused)
	case result.onlySaved != nil:
		return fmt.Errorf("%s is gone from the balancer's model, but %w: %w", what, errNotAppliedInGuest, result.onlySaved)
	default:
		return err
	}
}

// attempt hands an edit to the goroutine, and returns the answer. Once the edit is taken, it waits a little longer than
// the edit's context lasts, or a change that was reported as failed could still be saved.
func (q *queue) attempt(e *edit) outcome {
	select {
	case q.edits <- e:
	case <-e.ctx.Done():
		return outcome{failed: context.Cause(e.ctx)}
	case <-q.stopped:
		return outcome{failed: errors.New("the provider is shutting down")}
	}
	select {
	case result := <-e.answer:
		return result
	case <-e.ctx.Done():
	}
	grace, cancel := lifecycle.CleanupContext(e.ctx)
	defer cancel()
	select {
	case result := <-e.answer:
		return result
	case <-grace.Done():
		return outcome{failed: context.Cause(e.ctx)}
	}
}

// runBatch applies an edit together with all that are waiting once it has the lock, and answers each. The batch runs
// under the first edit's context. If it is cut short, that edit fails and the others try again.
func (q *queue) runBatch(first *edit) {
	b := &batch{target: q.target, edits: []*edit{first}, outcomes: map[*edit]outcome{}}
	err := b.run(first.ctx, q.edits)
	for _, e := range b.edits {
		result, settled := b.outcomes[e]
		if !settled {
			result = outcome{failed: err, retry: e != first}
		}
		e.answer <- result
	}
}
