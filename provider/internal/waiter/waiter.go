// Package waiter waits until something that can be looked at reaches a state.
package waiter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// DefaultTimeout limits a wait that has neither a Timeout nor a deadline.
	DefaultTimeout = 10 * time.Minute

	firstPause = 25 * time.Millisecond
	maxPause   = 150 * time.Millisecond
)

// Observation is the result of one look.
type Observation[T any] struct {
	Value T
	State string
	// Detail says what was seen, for the status line and for errors. Without it they show State.
	Detail string
}

// Spec describes one wait.
type Spec[T any] struct {
	// What completes "waiting for", as in "domain web to shut off".
	What string
	// Pending states go on waiting and Target states end the wait. Any other state fails at once.
	Pending, Target []string
	// Look observes the current state. It must return when its context ends.
	Look func(context.Context) (Observation[T], error)
	// Gone, if set, picks the errors of Look that count as done.
	Gone func(error) bool
	// Transient, if set, picks the errors of Look that are retried.
	Transient func(error) bool
	// Wake, if set, cuts the pause between two looks short.
	Wake <-chan struct{}
	// Timeout limits the wait. Zero means the context's deadline, else DefaultTimeout.
	Timeout time.Duration
	// Status, if set, receives the status line whenever it changes.
	Status func(string)
	// Hint says what to check after a timeout.
	Hint string
}

// TimeoutError means that time ran out. A wait that was cancelled returns the context's error instead.
type TimeoutError struct {
	What     string
	After    time.Duration
	LastSeen string
	Hint     string
}

func (e *TimeoutError) Error() string {
	message := fmt.Sprintf("timed out after %s waiting for %s (last seen: %s)", e.After, e.What, e.LastSeen)
	if e.Hint != "" {
		message += "; " + e.Hint
	}
	return message
}

// IsTimeout reports whether err is a TimeoutError.
func IsTimeout(err error) bool {
	_, ok := errors.AsType[*TimeoutError](err)
	return ok
}

// Wait looks, then pauses, until a target state is seen. It returns the last value seen, also with an error.
func Wait[T any](ctx context.Context, spec Spec[T]) (T, error) {
	timeout := spec.Timeout
	if _, limited := ctx.Deadline(); timeout <= 0 && !limited {
		timeout = DefaultTimeout
	}
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}

	w := wait[T]{Spec: spec, started: time.Now(), observed: "nothing yet"}
	for pause := firstPause; ; pause = min(2*pause, maxPause) {
		if done, err := w.look(ctx); done || err != nil {
			return w.value, err
		}
		w.showStatus()
		if !w.pause(ctx, pause) {
			return w.value, w.interrupted(ctx)
		}
	}
}

type wait[T any] struct {
	Spec[T]
	started  time.Time
	value    T
	observed string
	// failure is the transient error of the latest look, if it had one.
	failure error
	status  string
}

func (w *wait[T]) look(ctx context.Context) (done bool, err error) {
	seen, err := w.Look(ctx)
	switch {
	case err == nil:
	case w.Gone != nil && w.Gone(err):
		return true, nil
	case ctx.Err() != nil:
		return false, w.interrupted(ctx)
	case w.Transient != nil && w.Transient(err):
		w.failure = err
		return false, nil
	default:
		return false, fmt.Errorf("wait for %s: %w", w.What, err)
	}

	w.value, w.observed, w.failure = seen.Value, seen.State, nil
	if seen.Detail != "" {
		w.observed = seen.Detail
	}
	if slices.Contains(w.Target, seen.State) {
		return true, nil
	}
	if slices.Contains(w.Pending, seen.State) {
		return false, nil
	}
	message := fmt.Sprintf("wait for %s: unexpected state %q", w.What, seen.State)
	if len(w.Target) > 0 {
		message += " instead of " + strings.Join(w.Target, " or ")
	}
	if seen.Detail != "" {
		message += " (" + seen.Detail + ")"
	}
	return false, errors.New(message)
}

func (w *wait[T]) lastSeen() string {
	if w.failure != nil {
		return fmt.Sprintf("%s, then %v", w.observed, w.failure)
	}
	return w.observed
}

func (w *wait[T]) showStatus() {
	line := fmt.Sprintf("waiting for %s: %s", w.What, w.lastSeen())
	if w.Status != nil && line != w.status {
		w.status = line
		w.Status(line)
	}
}

// pause reports whether there is time for another look.
func (w *wait[T]) pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
	case _, open := <-w.Wake:
		if !open {
			w.Wake = nil
		}
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (w *wait[T]) interrupted(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		after := time.Since(w.started).Round(100 * time.Millisecond)
		return &TimeoutError{What: w.What, After: after, LastSeen: w.lastSeen(), Hint: w.Hint}
	}
	return fmt.Errorf("stopped waiting for %s (last seen: %s): %w", w.What, w.lastSeen(), ctx.Err())
}
