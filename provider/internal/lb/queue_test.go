package lb

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/balancer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

// memoryTarget is a balancer whose guest and metadata are variables. A reload takes a second.
type memoryTarget struct {
	// These hooks may be nil. The tests set them before the first edit.
	onServe func(context.Context, balancer.Model) error
	onSave  func() error
	onLock  func(context.Context) error

	mu            sync.Mutex
	served, saved balancer.Model
	reloads       int
}

func (m *memoryTarget) lock(ctx context.Context) (func(), error) {
	if m.onLock != nil {
		if err := m.onLock(ctx); err != nil {
			return nil, err
		}
	}
	return func() {}, nil
}

func (m *memoryTarget) model(context.Context) (balancer.Model, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.saved, nil
}

func (m *memoryTarget) serve(ctx context.Context, model balancer.Model) error {
	select {
	case <-time.After(time.Second):
	case <-ctx.Done():
		return ctx.Err()
	}
	if m.onServe != nil {
		if err := m.onServe(ctx, model); err != nil {
			return err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.served = model
	m.reloads++
	return nil
}

func (m *memoryTarget) save(_ context.Context, model balancer.Model) error {
	if m.onSave != nil {
		if err := m.onSave(); err != nil {
			return err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.saved = model
	return nil
}

// savedPools names the pools in the metadata, once the queue has nothing left to do.
func (m *memoryTarget) savedPools() []string {
	time.Sleep(time.Hour)
	model, _ := m.model(context.Background())
	names := []string{}
	for _, part := range model.Parts {
		if part.Kind == balancer.Pool {
			names = append(names, part.Name)
		}
	}
	return names
}

func poolKey(name string) balancer.Key { return balancer.Key{Kind: balancer.Pool, Name: name} }

func hasPool(model balancer.Model, name string) bool {
	_, found := model.Find(poolKey(name))
	return found
}

// withQueue runs a test under a fake clock, with a queue for a balancer that has these pools.
func withQueue(t *testing.T, pools []string, test func(*testing.T, *queue, *memoryTarget)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		target := &memoryTarget{saved: balancer.Model{Parts: []balancer.Part{{Key: balancer.Key{Kind: balancer.Balancer}}}}}
		for _, name := range pools {
			target.saved.Parts = append(target.saved.Parts, balancer.Part{Key: poolKey(name), Token: "first"})
		}
		test(t, startQueue(target, t.Context().Done()), target)
	})
}

// addPool submits a new pool after a delay, and returns where the result will arrive.
func addPool(ctx context.Context, q *queue, name string, after time.Duration) <-chan error {
	done := make(chan error, 1)
	time.AfterFunc(after, func() {
		done <- q.submit(ctx, statusPendingCreate, "pool "+name, func(model balancer.Model) (balancer.Model, error) {
			return model.Put(balancer.Part{Key: poolKey(name)})
		})
	})
	return done
}

func endsAfter(t *testing.T, timeout time.Duration) context.Context {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	t.Cleanup(cancel)
	return ctx
}

func TestChangesThatArriveTogetherShareAReload(t *testing.T) {
	withQueue(t, nil, func(t *testing.T, q *queue, target *memoryTarget) {
		var results []<-chan error
		// Ten come within the delay, and ten more while those are being applied.
		for i := range 10 {
			after := time.Duration(i) * time.Millisecond
			results = append(results, addPool(t.Context(), q, fmt.Sprint("a", i), after),
				addPool(t.Context(), q, fmt.Sprint("b", i), after+500*time.Millisecond))
		}
		for _, result := range results {
			require.NoError(t, <-result)
		}
		assert.Len(t, target.savedPools(), 20)
		assert.Equal(t, target.saved, target.served)
		assert.Equal(t, 2, target.reloads)
	})
}

func TestARefusedChangeFailsAlone(t *testing.T) {
	withQueue(t, nil, func(t *testing.T, q *queue, target *memoryTarget) {
		target.onServe = func(_ context.Context, model balancer.Model) error {
			if hasPool(model, "bad") {
				return scriptError("the port is in use")
			}
			return nil
		}
		results := map[string]<-chan error{}
		for i, name := range []string{"a", "b", "bad", "c", "d"} {
			results[name] = addPool(t.Context(), q, name, time.Duration(i)*time.Millisecond)
		}
		byModel := q.submit(t.Context(), statusPendingCreate, "member m", func(model balancer.Model) (balancer.Model, error) {
			return model.Put(balancer.Part{Key: balancer.Key{Kind: balancer.Member, Pool: "missing", Name: "m"}})
		})
		require.ErrorContains(t, byModel, `member m: ERROR: poolId: the balancer has no pool "missing"`)
		require.EqualError(t, <-results["bad"], "pool bad: ERROR: the port is in use")
		delete(results, "bad")
		for name, result := range results {
			require.NoError(t, <-result, name)
		}
		assert.Equal(t, []string{"a", "b", "c", "d"}, target.savedPools())
		assert.Equal(t, target.saved, target.served)
	})
}

func TestAChangeThatIsSavedAfterItsTimeRanOutCountsAsMade(t *testing.T) {
	withQueue(t, nil, func(t *testing.T, q *queue, target *memoryTarget) {
		first := addPool(t.Context(), q, "a", 0)
		impatient := addPool(endsAfter(t, 500*time.Millisecond), q, "b", time.Millisecond)
		require.NoError(t, <-first)
		require.NoError(t, <-impatient)
		assert.Equal(t, []string{"a", "b"}, target.savedPools())
	})
}

func TestAChangeThatTimesOutInTheQueueIsNeverMade(t *testing.T) {
	withQueue(t, nil, func(t *testing.T, q *queue, target *memoryTarget) {
		first := addPool(t.Context(), q, "a", 0)
		late := addPool(endsAfter(t, 700*time.Millisecond), q, "b", 500*time.Millisecond)
		require.ErrorContains(t, <-late, "waiting for pool b (last seen: PENDING_CREATE)")
		require.NoError(t, <-first)
		assert.Equal(t, []string{"a"}, target.savedPools())
	})
}

func TestCancellingTheFirstChangeSparesTheRestOfItsBatch(t *testing.T) {
	withQueue(t, nil, func(t *testing.T, q *queue, target *memoryTarget) {
		first := addPool(endsAfter(t, 500*time.Millisecond), q, "a", 0)
		second := addPool(t.Context(), q, "b", time.Millisecond)
		assert.True(t, waiter.IsTimeout(<-first))
		require.NoError(t, <-second)
		assert.Equal(t, []string{"b"}, target.savedPools())
	})
}

func TestATimeoutSaysWhatItsOwnChangeWaitedFor(t *testing.T) {
	withQueue(t, nil, func(t *testing.T, q *queue, _ *memoryTarget) {
		first := addPool(endsAfter(t, 500*time.Millisecond), q, "a", 0)
		second := addPool(endsAfter(t, 510*time.Millisecond), q, "b", time.Millisecond)
		require.ErrorContains(t, <-first, "(last seen: PENDING_CREATE)")
		require.ErrorContains(t, <-second, "(last seen: PENDING_CREATE)")
	})
	withQueue(t, nil, func(t *testing.T, q *queue, target *memoryTarget) {
		target.onServe = func(context.Context, balancer.Model) error { return host.ErrNoAgent }
		// The time runs out in the middle of the second attempt.
		err := <-addPool(endsAfter(t, 1500*time.Millisecond), q, "a", 0)
		require.ErrorContains(t, err, "(last seen: PENDING_CREATE, then the guest agent does not answer)")
	})
}

func TestASavedChangeIsNotFailedByALaterHalfOfItsBatch(t *testing.T) {
	withQueue(t, nil, func(t *testing.T, q *queue, target *memoryTarget) {
		serves := 0
		target.onServe = func(context.Context, balancer.Model) error {
			serves++
			// The whole batch is refused and the first half is taken. Then the connection drops.
			return map[int]error{1: scriptError("no"), 3: &host.ConnectionError{Err: io.EOF}}[serves]
		}
		first, second := addPool(t.Context(), q, "a", 0), addPool(t.Context(), q, "b", time.Millisecond)
		require.NoError(t, <-first)
		require.NoError(t, <-second)
		assert.Equal(t, []string{"a", "b"}, target.savedPools())
	})
}

func TestAChangeThatCannotBeSavedFails(t *testing.T) {
	withQueue(t, nil, func(t *testing.T, q *queue, target *memoryTarget) {
		target.onSave = func() error { return &host.ConnectionError{Err: io.EOF} }
		first, second := addPool(t.Context(), q, "a", 0), addPool(t.Context(), q, "b", time.Millisecond)
		assert.True(t, host.IsConnection(<-first))
		assert.True(t, host.IsConnection(<-second))
		assert.Empty(t, target.savedPools())
	})
}

func TestALockThatCannotBeHadFailsOnlyTheChangeThatWaited(t *testing.T) {
	withQueue(t, nil, func(t *testing.T, q *queue, target *memoryTarget) {
		free := time.Now().Add(time.Minute)
		target.onLock = func(ctx context.Context) error {
			select {
			case <-time.After(time.Until(free)):
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		first, second := addPool(endsAfter(t, time.Second), q, "a", 0), addPool(t.Context(), q, "b", time.Millisecond)
		assert.True(t, waiter.IsTimeout(<-first))
		require.NoError(t, <-second)
		assert.Equal(t, []string{"b"}, target.savedPools())
	})
}

func TestChangesWaitForAnAgentOnlySoLong(t *testing.T) {
	for silence, want := range map[time.Duration]string{agentTimeout / 2: "", 2 * agentTimeout: "has not answered for 2m0s"} {
		withQueue(t, nil, func(t *testing.T, q *queue, target *memoryTarget) {
			var guest balancerGuest
			answers := time.Now().Add(silence)
			target.onServe = func(context.Context, balancer.Model) error {
				if time.Now().Before(answers) {
					return guest.limitSilence(host.ErrNoAgent)
				}
				return guest.limitSilence(nil)
			}
			err := <-addPool(t.Context(), q, "a", 0)
			if want != "" {
				require.ErrorContains(t, err, want)
				assert.Empty(t, target.savedPools())
				return
			}
			require.NoError(t, err)
			assert.Zero(t, guest.silentSince, "a later silence gets the whole time again")
		})
	}
}

func TestABrokenGuestDoesNotBlockARemoval(t *testing.T) {
	withQueue(t, []string{"a"}, func(t *testing.T, q *queue, target *memoryTarget) {
		target.onServe = func(context.Context, balancer.Model) error { return errors.New("the domain is shutoff") }
		err := q.submit(t.Context(), statusPendingDelete, "pool a", removal(poolKey("a"), func(balancer.Part) bool { return true }))
		require.ErrorIs(t, err, errNotAppliedInGuest, "the caller must not wait for it to drain")
		assert.Empty(t, target.savedPools())
	})
}

func TestAnUndoRemovesOnlyThePartWithItsToken(t *testing.T) {
	for token, left := range map[string][]string{"first": {}, "second": {"a"}} {
		withQueue(t, []string{"a"}, func(t *testing.T, q *queue, target *memoryTarget) {
			work := &partWork{Token: token}
			require.NoError(t, q.submit(t.Context(), statusPendingDelete, "pool a", removal(poolKey("a"), work.made)))
			assert.Equal(t, left, target.savedPools())
			assert.Equal(t, 1-len(left), target.reloads)
		})
	}
}

func TestAPanicFailsOneChangeAndTheQueueGoesOn(t *testing.T) {
	withQueue(t, nil, func(t *testing.T, q *queue, target *memoryTarget) {
		err := q.submit(t.Context(), statusPendingUpdate, "pool a", func(balancer.Model) (balancer.Model, error) { panic("oops") })
		require.ErrorContains(t, err, "oops")
		require.NoError(t, <-addPool(t.Context(), q, "b", 0))
		assert.Equal(t, []string{"b"}, target.savedPools())
	})
}
