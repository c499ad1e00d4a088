package waiter

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestProgressShowsBytesRateAndTimeLeft(t *testing.T) {
	for want, c := range map[string]struct {
		progress Progress
		elapsed  time.Duration
	}{
		"starting":           {},
		"0.0 MiB of 4.0 GiB": {progress: Progress{Total: 4 << 30}, elapsed: time.Minute},
		"1.0 GiB of 4.0 GiB at 102.4 MiB/s, 30s left": {progress: Progress{Done: 1 << 30, Total: 4 << 30}, elapsed: 10 * time.Second},
		"3.0 MiB of 2.0 MiB at 3.0 MiB/s, 0s left":    {progress: Progress{Done: 3 << 20, Total: 2 << 20}, elapsed: time.Second},
	} {
		assert.Equal(t, want, c.progress.describe(c.elapsed))
	}
}

func TestAJobOutlastsTheUsualTimeoutAndAShortOutage(t *testing.T) {
	lost := errors.New("connection lost")
	follow := func(ctx context.Context, outage time.Duration) (lines int, _ error) {
		start := time.Now()
		err := Follow(ctx, Job{
			What: "the copy", Transient: func(err error) bool { return errors.Is(err, lost) }, Status: func(string) { lines++ },
			Look: func(context.Context) (Progress, error) {
				elapsed := time.Since(start)
				if elapsed > time.Minute && elapsed < time.Minute+outage {
					return Progress{}, lost
				}
				return Progress{Done: uint64(elapsed), Total: uint64(2 * DefaultTimeout), Finished: elapsed > 2*DefaultTimeout}, nil
			},
		})
		return lines, err
	}
	synctest.Test(t, func(t *testing.T) {
		lines, err := follow(t.Context(), jobOutage/2)
		require.NoError(t, err)
		assert.InDelta(t, int(2*DefaultTimeout/jobStatusEvery), lines, 100)

		_, err = follow(t.Context(), 2*jobOutage)
		require.ErrorIs(t, err, lost)

		limited, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err = follow(limited, 0)
		assert.ErrorContains(t, err, "left); raise the resource's customTimeouts")
	})
}
