package lb

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/balancer"
)

// batch is the edits that share one reload of a balancer.
type batch struct {
	target   target
	edits    []*edit
	outcomes map[*edit]outcome // of the edits that are settled
}

// run adds the edits that are waiting to the batch, and applies them all. If it returns no error, all are settled.
func (b *batch) run(ctx context.Context, waiting <-chan *edit) (err error) {
	// No request can recover a panic of the queue's goroutine, and it would take every other resource down with it.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a bug in the provider, please report it: %v\n%s", cause, debug.Stack())
		}
	}()
	time.Sleep(batchDelay - time.Since(b.edits[0].submitted))
	unlock, err := b.target.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	for {
		select {
		case e := <-waiting:
			b.edits = append(b.edits, e)
		default:
			return b.apply(ctx, b.edits)
		}
	}
}

// apply serves the model with the edits in the guest, and then saves it. In that order, a run that is cut off leaves a
// change that the next one makes again.
func (b *batch) apply(ctx context.Context, edits []*edit) error {
	model, err := b.target.model(ctx)
	if err != nil {
		return err
	}
	model, edits = b.editModel(model, edits)
	if len(edits) == 0 {
		return nil
	}
	var result outcome
	switch err := b.target.serve(ctx, model); {
	case err == nil:
	case isTransient(err) || ctx.Err() != nil:
		return err
	case len(edits) > 1: // One bad change must not fail those that came with it.
		return errors.Join(b.apply(ctx, edits[:len(edits)/2]), b.apply(ctx, edits[len(edits)/2:]))
	case edits[0].removal: // A broken guest must not block a destroy.
		result.onlySaved = err
	default:
		b.outcomes[edits[0]] = outcome{refused: err}
		return nil
	}
	if err := b.target.save(ctx, model); err != nil {
		return err
	}
	for _, e := range edits {
		b.outcomes[e] = result
	}
	return nil
}

// editModel returns the model with the edits that it takes, and those edits. It settles the others.
func (b *batch) editModel(model balancer.Model, edits []*edit) (_ balancer.Model, taken []*edit) {
	for _, e := range edits {
		switch next, err := e.change(model); {
		case errors.Is(err, errNothingToDo):
			b.outcomes[e] = outcome{}
		case err != nil:
			b.outcomes[e] = outcome{refused: err}
		default:
			model, taken = next, append(taken, e)
		}
	}
	return model, taken
}
