package concurrent

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMutexWaitsAndCanBeCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var locks PerKey[string, Mutex]

		unlock, err := locks.Get("a").Lock(ctx, "a")
		require.NoError(t, err)
		_, err = locks.Get("b").Lock(ctx, "b")
		require.NoError(t, err)

		time.AfterFunc(time.Second, unlock)
		_, err = locks.Get("a").Lock(ctx, "a")
		require.NoError(t, err)

		unlock() // A second call must not release the new holder's lock.
		_, err = locks.Get("a").Lock(ctx, "domain a")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorContains(t, err, "another operation on domain a")
	})
}

func TestOnceLoadsAgainOnlyAfterAnError(t *testing.T) {
	var once Once[int]
	loads := 0
	load := func(context.Context) (int, error) {
		loads++
		if loads == 1 {
			return 0, io.EOF
		}
		return loads, nil
	}
	_, err := once.Get(t.Context(), "it", load)
	require.ErrorIs(t, err, io.EOF)
	for range 2 {
		value, err := once.Get(t.Context(), "it", load)
		require.NoError(t, err)
		assert.Equal(t, 2, value)
	}
}

// slowCounter is a read that takes a second, and returns how many reads have begun.
type slowCounter struct {
	reads int
	err   error
}

func (c *slowCounter) read(ctx context.Context) (int, error) {
	c.reads++
	select {
	case <-time.After(time.Second):
		return c.reads, c.err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func TestFreshSharesTheNextReadButNeverAnEarlierOne(t *testing.T) {
	for _, failure := range []error{nil, io.EOF} {
		synctest.Test(t, func(t *testing.T) {
			var fresh Fresh[int]
			counter := slowCounter{err: failure}
			got := make([]int, 5)
			var callers sync.WaitGroup
			for i := range got {
				callers.Go(func() {
					time.Sleep(time.Duration(i) * time.Millisecond)
					var err error
					got[i], err = fresh.Get(t.Context(), "it", 0, counter.read)
					assert.Equal(t, failure, err)
				})
			}
			callers.Wait()
			assert.Equal(t, []int{1, 2, 2, 2, 2}, got)
		})
	}
}

func TestFreshServesAReadUpToItsMaximumAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fresh Fresh[int]
		var counter slowCounter
		var got []int
		for range 4 {
			value, err := fresh.Get(t.Context(), "it", time.Minute, counter.read)
			require.NoError(t, err)
			got = append(got, value)
			time.Sleep(40 * time.Second)
		}
		assert.Equal(t, []int{1, 1, 2, 2}, got)
	})
}

func TestFreshDoesNotPassOnACancellation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fresh Fresh[int]
		var counter slowCounter
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		_, err := fresh.Get(ctx, "it", time.Hour, counter.read)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		value, err := fresh.Get(t.Context(), "it", time.Hour, counter.read)
		require.NoError(t, err)
		assert.Equal(t, 2, value)
	})
}

func TestMapKeepsTheOrderAndStopsAfterAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		doubled, err := Map([]int{3, 1, 2}, 3, func(n int) (int, error) {
			time.Sleep(time.Duration(n) * time.Second)
			return 2 * n, nil
		})
		require.NoError(t, err)
		assert.Equal(t, []int{6, 2, 4}, doubled)

		var calls atomic.Int32
		_, err = Map(make([]int, 100), 2, func(int) (int, error) {
			calls.Add(1)
			time.Sleep(time.Second)
			return 0, io.EOF
		})
		require.ErrorIs(t, err, io.EOF)
		assert.LessOrEqual(t, calls.Load(), int32(3))
	})
}

func TestFreshReadsAgainAfterAnEarlierFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fresh Fresh[int]
		counter := slowCounter{err: io.EOF}
		_, err := fresh.Get(t.Context(), "it", time.Hour, counter.read)
		require.ErrorIs(t, err, io.EOF)
		counter.err = nil
		value, err := fresh.Get(t.Context(), "it", time.Hour, counter.read)
		require.NoError(t, err)
		assert.Equal(t, 2, value)
	})
}

func TestAllOverlapsAndReportsTheFirstInTheList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		after := func(pause time.Duration, err error) func() error {
			return func() error {
				time.Sleep(pause)
				return err
			}
		}
		start := time.Now()
		require.ErrorIs(t, All(after(3*time.Second, nil), after(2*time.Second, io.EOF), after(time.Second, io.ErrClosedPipe)), io.EOF)
		assert.Equal(t, 3*time.Second, time.Since(start))
	})
}

func TestAPanicIsAnError(t *testing.T) {
	assert.ErrorContains(t, All(func() error { return io.EOF }, func() error { panic("broken") }), "please report it: broken")
}
