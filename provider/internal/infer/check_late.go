package infer

import (
	"context"
	"sync"
)

// An engine before Pulumi 3.261 gives Check a resource's old inputs, but not its state. A resource's own Check could then
// refuse what is safe and pass what is not, so its verdict waits for Diff, which follows and has the state.

// lateChecks holds the URNs whose next Diff must run Check.
type lateChecks struct{ sync.Map }

// lateChecksKey is in the context only of such an engine's requests.
type lateChecksKey struct{}

// checkNow runs the resource's Check. If the verdict must wait, it takes only the inputs from it.
func (a adapter[I, O]) checkNow(ctx context.Context, req CheckRequest[I, O], hasOutputs bool) (CheckResponse[I], error) {
	late, isOld := ctx.Value(lateChecksKey{}).(*lateChecks)
	if !isOld || hasOutputs || req.State == nil {
		return a.checker.Check(ctx, req)
	}
	late.Store(GetOrigin(ctx).URN, true)
	checked, err := a.checker.Check(context.WithValue(ctx, loggerKey{}, &Logger{}), req)
	return CheckResponse[I]{Inputs: checked.Inputs}, err
}

// checkLate runs a Check that was postponed. A refresh calls Diff with no Check before it, and so is never refused.
func (a adapter[I, O]) checkLate(ctx context.Context, req CheckRequest[I, O]) error {
	late, isOld := ctx.Value(lateChecksKey{}).(*lateChecks)
	if !isOld {
		return nil
	}
	if _, due := late.LoadAndDelete(GetOrigin(ctx).URN); !due {
		return nil
	}
	checked, err := a.checker.Check(ctx, req)
	if err != nil {
		return err
	}
	return failuresError(checked.Failures)
}
