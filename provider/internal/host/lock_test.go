package host

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// In these tests each Host stands for one process.

func someLockable() lockable { return lockable{kind: "toy", id: UUID(uuid.New())} }

func isLocked(t *testing.T, h *Host, object lockable) bool {
	t.Helper()
	_, err := h.SecretFor(t.Context(), "tls", object.usageName())
	require.NoError(t, IgnoreNotFound(err))
	return err == nil
}

// leaveLock leaves a lock as a killed run does. That of another machine has no file here.
func leaveLock(t *testing.T, h *Host, object lockable, thisMachine bool) {
	t.Helper()
	dead := newHolder(h, object, "toy")
	require.NoError(t, dead.write(t.Context()))
	require.NoError(t, dead.file.Close())
	if !thisMachine {
		require.NoError(t, os.Remove(dead.file.Path()))
	}
}

func TestHolderIsDead(t *testing.T) {
	assert.True(t, holderIsDead(fileFree, 0))
	assert.False(t, holderIsDead(fileLocked, time.Hour))
	assert.False(t, holderIsDead(noFile, 2*lockHeartbeat))
	assert.True(t, holderIsDead(noFile, time.Minute))
}

func TestWaitersTakeADeadHoldersLockOneAtATime(t *testing.T) {
	uri, object := lab.Require(t).URI, someLockable()
	hosts := []*Host{openHost(t, uri), openHost(t, uri), openHost(t, uri), openHost(t, uri)}
	for _, h := range hosts {
		require.NoError(t, h.RemoveDeadLocks(t.Context())) // so that it is the waiters who find it
	}
	var inside atomic.Int32
	for range 5 {
		leaveLock(t, hosts[0], object, true)
		var runs sync.WaitGroup
		for _, h := range hosts {
			runs.Go(func() {
				unlock, err := h.lock(t.Context(), object, "toy")
				if assert.NoError(t, err) {
					assert.EqualValues(t, 1, inside.Add(1))
					assert.NoError(t, h.do(t.Context(), askVersion))
					inside.Add(-1)
					unlock()
				}
			})
		}
		runs.Wait()
		assert.False(t, isLocked(t, hosts[0], object))
	}
}

func TestAnotherMachinesLockLastsWhileItsHeartBeats(t *testing.T) {
	uri, object := lab.Require(t).URI, someLockable()
	other := newHolder(openHost(t, uri), object, "toy")
	other.removeFile()
	require.NoError(t, other.write(t.Context()))
	w := lockWait{holder: newHolder(openHost(t, uri), object, "toy")}
	tryLater := func() string {
		w.since = w.since.Add(-2 * lockTimeout)
		seen, err := w.try(t.Context())
		require.NoError(t, err)
		return seen.State
	}

	assert.Equal(t, lockBusy, tryLater())
	require.NoError(t, other.write(t.Context()))
	assert.Equal(t, lockBusy, tryLater())
	require.NoError(t, other.write(t.Context()), "a holder with a heartbeat keeps its lock")
	tryLater()
	tryLater()
	require.Equal(t, lockTaken, tryLater())

	other.written = other.written.Add(-lockTimeout)
	require.ErrorContains(t, other.confirm(t.Context()), "another update took the lock")
	assert.True(t, other.tryToRemove())
	assert.True(t, isLocked(t, w.host, object), "the old holder released the new one's lock")
	assert.True(t, w.tryToRemove())
}

func TestALockIsOneSecretAndItsWaitCanBeCancelled(t *testing.T) {
	l, object := lab.Require(t), someLockable()
	proxy, waiterProxy := l.StartProxy(t), l.StartProxy(t)
	h := openHost(t, proxy.URI)
	require.NoError(t, h.RemoveDeadLocks(t.Context()))
	var procedures sync.Map
	proxy.Intercept(func(call lab.Call) {
		procedures.Store(call.Procedure, nil)
		call.Forward()
	})
	unlock, err := h.lock(t.Context(), object, "toy")
	require.NoError(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	var tries atomic.Int32
	waiterProxy.Intercept(func(call lab.Call) {
		if call.Procedure == lab.ProcSecretDefine && tries.Add(1) == 3 {
			cancel()
			return
		}
		call.Forward()
	})
	second, statuses := openHost(t, waiterProxy.URI), []string{}
	second.ShowStatus = func(_ context.Context, line string) { statuses = append(statuses, line) }
	_, err = second.lock(ctx, object, "toy")
	require.ErrorIs(t, err, context.Canceled)
	require.NotEmpty(t, statuses)
	assert.Contains(t, statuses[0], `waiting for the lock of toy "toy": held by process`)

	unlock()
	for procedure := range procedures.Range {
		assert.Contains(t, []uint32{lab.ProcSecretDefine, lab.ProcSecretUndefine}, procedure)
	}
}

func TestALockOutlivesItsConnection(t *testing.T) {
	l, object := lab.Require(t), someLockable()
	proxy, direct := l.StartProxy(t), openHost(t, l.URI)
	h := openHost(t, proxy.URI)
	unlock, err := h.lock(t.Context(), object, "toy")
	require.NoError(t, err)

	// A daemon that restarts drops its connections and its ephemeral secrets.
	secret, err := direct.SecretFor(t.Context(), "tls", object.usageName())
	require.NoError(t, err)
	require.NoError(t, secret.Undefine(t.Context()))
	proxy.Cut(0)
	require.Eventually(t, func() bool {
		return h.confirmLock(t.Context(), object.kind, FormatUUID(object.id)) == nil && isLocked(t, direct, object)
	}, time.Minute, 10*time.Millisecond)

	proxy.Cut(time.Hour)
	unlock()
	require.True(t, isLocked(t, direct, object))
	proxy.Intercept(nil)
	require.Eventually(t, func() bool { return !isLocked(t, direct, object) }, time.Minute, 10*time.Millisecond)
}

func TestLocksThatNobodyWaitsForAreRemoved(t *testing.T) {
	uri := lab.Require(t).URI
	h := openHost(t, uri)
	killed, alive, ofDeletedDomain := someLockable(), someLockable(), lockable{kind: domainKind, id: UUID(uuid.New())}
	unlock, err := h.lock(t.Context(), alive, "toy")
	require.NoError(t, err)
	defer unlock()
	leaveLock(t, h, killed, true)
	leaveLock(t, h, ofDeletedDomain, false)

	require.NoError(t, openHost(t, uri).RemoveDeadLocks(t.Context()))
	assert.False(t, isLocked(t, h, killed))
	assert.False(t, isLocked(t, h, ofDeletedDomain))
	assert.True(t, isLocked(t, h, alive))
}

func TestADaemonWithoutSecretsLocksWithinTheProcess(t *testing.T) {
	h := openHost(t, "test:///default?socket="+lab.Require(t).Socket) // The test driver has no secrets.
	domain, err := h.Domain(t.Context(), "test")
	require.NoError(t, err)
	unlock, err := domain.Lock(t.Context())
	require.NoError(t, err)
	defer unlock()
	assert.True(t, h.RefusesSecrets())

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = domain.Lock(cancelled)
	assert.ErrorContains(t, err, "wait for another operation")
}
