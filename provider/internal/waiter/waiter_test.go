package waiter_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

var (
	errGone   = errors.New("no such domain")
	errFlaky  = errors.New("connection lost")
	errBroken = errors.New("access denied")
)

// scripted plays states and errors in order, then repeats the last. Each value is the number of its look.
func scripted(steps ...any) waiter.Spec[int] {
	looks := 0
	return waiter.Spec[int]{
		What:      "domain web to shut off",
		Pending:   []string{"running", "shutdown"},
		Target:    []string{"shutoff"},
		Gone:      func(err error) bool { return errors.Is(err, errGone) },
		Transient: func(err error) bool { return errors.Is(err, errFlaky) },
		Hint:      "check its console",
		Look: func(context.Context) (waiter.Observation[int], error) {
			step := steps[min(looks, len(steps)-1)]
			looks++
			if err, ok := step.(error); ok {
				return waiter.Observation[int]{}, err
			}
			state, _ := step.(string)
			return waiter.Observation[int]{Value: looks, State: state, Detail: "it is " + state}, nil
		},
	}
}

func TestWaitOutcomes(t *testing.T) {
	for name, c := range map[string]struct {
		steps []any
		value int
		err   string
	}{
		"pending then target": {steps: []any{"running", "shutdown", "shutoff"}, value: 3},
		"gone is done":        {steps: []any{"running", errGone}, value: 1},
		"transient retried":   {steps: []any{errFlaky, errFlaky, "shutoff"}, value: 3},
		"other error":         {steps: []any{"running", errBroken, "shutoff"}, value: 1, err: "wait for domain web to shut off: access denied"},
		"other state": {
			steps: []any{"running", "crashed", "shutoff"},
			value: 2,
			err:   `wait for domain web to shut off: unexpected state "crashed" instead of shutoff (it is crashed)`,
		},
		"timeout while failing": {
			steps: []any{"running", errFlaky},
			value: 1,
			err: "timed out after 10m0s waiting for domain web to shut off " +
				"(last seen: it is running, then connection lost); check its console",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				value, err := waiter.Wait(t.Context(), scripted(c.steps...))
				assert.Equal(t, c.value, value)
				if c.err == "" {
					require.NoError(t, err)
				} else {
					require.EqualError(t, err, c.err)
				}
			})
		})
	}
}

func TestWaitTimeLimit(t *testing.T) {
	for name, c := range map[string]struct{ timeout, deadline, want time.Duration }{
		"deadline beyond the default": {deadline: 15 * time.Minute, want: 15 * time.Minute},
		"timeout before the deadline": {timeout: time.Second, deadline: time.Minute, want: time.Second},
		"deadline before the timeout": {timeout: time.Hour, deadline: time.Minute, want: time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), c.deadline)
				defer cancel()
				spec := scripted("running")
				spec.Timeout = c.timeout
				_, err := waiter.Wait(ctx, spec)
				var timeout *waiter.TimeoutError
				require.ErrorAs(t, err, &timeout)
				assert.Equal(t, c.want, timeout.After)
			})
		})
	}
}

func TestWaitTimesOutDuringALook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		spec := scripted()
		spec.Look = func(ctx context.Context) (waiter.Observation[int], error) {
			<-ctx.Done()
			return waiter.Observation[int]{}, ctx.Err()
		}
		_, err := waiter.Wait(t.Context(), spec)
		var timeout *waiter.TimeoutError
		require.ErrorAs(t, err, &timeout)
		assert.Equal(t, "nothing yet", timeout.LastSeen)
	})
}

func TestCancellationIsNotATimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		_, err := waiter.Wait(ctx, scripted("running"))
		require.ErrorIs(t, err, context.Canceled)
		require.ErrorContains(t, err, "last seen: it is running")
		var timeout *waiter.TimeoutError
		assert.NotErrorAs(t, err, &timeout)
	})
}

func TestWaitPacing(t *testing.T) {
	signalled, closed := make(chan struct{}, 1), make(chan struct{})
	signalled <- struct{}{}
	close(closed)
	for name, c := range map[string]struct {
		wake  chan struct{}
		looks int
		want  time.Duration
	}{
		"looks before it sleeps":         {looks: 1},
		"backs off to its longest pause": {looks: 7, want: (25 + 50 + 100 + 150 + 150 + 150) * time.Millisecond},
		"an event ends the pause":        {wake: signalled, looks: 2},
		"a closed channel wakes once":    {wake: closed, looks: 3, want: 50 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var steps []any
				for range c.looks - 1 {
					steps = append(steps, "running")
				}
				spec := scripted(append(steps, "shutoff")...)
				spec.Wake = c.wake
				start := time.Now()
				_, err := waiter.Wait(t.Context(), spec)
				require.NoError(t, err)
				assert.Equal(t, c.want, time.Since(start))
			})
		})
	}
}

func TestStatusIsShownWhenItChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lines []string
		spec := scripted("running", "running", "shutdown", "shutdown", "shutoff")
		spec.Status = func(line string) { lines = append(lines, line) }
		_, err := waiter.Wait(t.Context(), spec)
		require.NoError(t, err)
		assert.Equal(t, []string{
			"waiting for domain web to shut off: it is running",
			"waiting for domain web to shut off: it is shutdown",
		}, lines)
	})
}
