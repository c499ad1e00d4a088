package host

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

// surveyWidth is how many objects a survey reads at once. It leaves a connection's worth of calls to other work.
const surveyWidth = maxQuickCalls - callsPerConnection

// survey is a look at every object of a kind, for questions that libvirt keeps no index for.
type survey[T any] struct {
	// Both are guarded by the host's lock for this survey.
	findings T
	started  time.Time
}

// fresh returns findings that are never older than the call: callers that arrive during one look share the next.
func (s *survey[T]) fresh(ctx context.Context, h *Host, of string, look func(context.Context) (T, error)) (none T, _ error) {
	asked := time.Now()
	unlock, err := h.Lock(ctx, "the survey of "+of)
	if err != nil {
		return none, err
	}
	defer unlock()
	if !s.started.After(asked) {
		started := time.Now()
		findings, err := look(ctx)
		if err != nil {
			return none, err
		}
		s.findings, s.started = findings, started
	}
	return s.findings, nil
}

// mapConcurrently overlaps the round trips for many items, and keeps their order. After an error it starts no more.
func mapConcurrently[T, R any](items []T, fn func(T) (R, error)) ([]R, error) {
	results := make([]R, len(items))
	// Calls under way are left to finish, because cancelling one costs its connection.
	group, sound := errgroup.WithContext(context.Background())
	group.SetLimit(surveyWidth)
	for i := 0; i < len(items) && sound.Err() == nil; i++ {
		group.Go(func() (err error) {
			results[i], err = fn(items[i])
			return err
		})
	}
	return results, group.Wait()
}
