package host

import (
	"context"
	"errors"
	"io"
	"net"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func askVersion(l *libvirt.Libvirt) error {
	_, err := l.ConnectGetLibVersion()
	return err
}

// relay passes connections on to the lab's daemon, until cut drops those that are open.
func relay(t *testing.T, l *lab.Lab) (uri string, cut func()) {
	t.Helper()
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", socket)
	require.NoError(t, err)
	var open sync.Map
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			daemon, err := new(net.Dialer).DialContext(t.Context(), "unix", l.Socket)
			if err != nil {
				return
			}
			open.Store(client, nil)
			go func() { _, _ = io.Copy(client, daemon); client.Close() }()
			go func() { _, _ = io.Copy(daemon, client); daemon.Close() }()
		}
	}()
	t.Cleanup(func() { listener.Close() })
	return "qemu:///system?socket=" + socket, func() {
		for client := range open.Range {
			client.(net.Conn).Close()
		}
	}
}

func TestDroppedConnectionIsDialedAgain(t *testing.T) {
	uri, cut := relay(t, lab.Require(t))
	h := openHost(t, uri)

	err := h.do(t.Context(), func(l *libvirt.Libvirt) error {
		cut()
		return askVersion(l)
	})
	assert.True(t, IsConnection(err), "got %v", err)

	_, err = h.Network(t.Context(), "no such network")
	assert.True(t, IsNotFound(err), "got %v", err)
}

func TestCallsShareFewConnections(t *testing.T) {
	h := openHost(t, lab.Require(t).URI)
	var mu sync.Mutex
	inFlight := map[*libvirt.Libvirt]int{}
	count := func(l *libvirt.Libvirt, step int) {
		mu.Lock()
		defer mu.Unlock()
		inFlight[l] += step
		assert.LessOrEqual(t, inFlight[l], maxQuickCalls/quickConnections)
	}
	var callers sync.WaitGroup
	for range 100 {
		callers.Go(func() {
			assert.NoError(t, h.do(t.Context(), func(l *libvirt.Libvirt) error {
				count(l, 1)
				defer count(l, -1)
				return askVersion(l)
			}))
		})
	}
	callers.Wait()
	assert.LessOrEqual(t, len(inFlight), quickConnections)
}

func TestStuckCallsSpareTheOthers(t *testing.T) {
	h := openHost(t, lab.Require(t).URI)
	ctx, abandon := context.WithCancel(t.Context())
	entered := make(chan struct{}, 2*maxSlowCalls)
	stuck := func(*libvirt.Libvirt) error {
		entered <- struct{}{}
		<-t.Context().Done()
		return t.Context().Err()
	}
	var callers sync.WaitGroup
	for range maxSlowCalls {
		callers.Go(func() { assert.ErrorIs(t, h.doSlow(ctx, stuck), context.Canceled) })
		<-entered
	}
	callers.Go(func() { assert.ErrorIs(t, h.do(ctx, stuck), context.Canceled) })
	<-entered

	// This call shares its connection with the stuck quick one.
	require.NoError(t, h.do(t.Context(), func(l *libvirt.Libvirt) error {
		abandon()
		callers.Wait()
		return askVersion(l)
	}))
	require.NoError(t, h.doSlow(t.Context(), askVersion))
	require.NoError(t, h.stream(t.Context(), askVersion))
}

func TestCallsHaveADeadline(t *testing.T) {
	h := openHost(t, lab.Require(t).URI)
	h.quick.timeout = 50 * time.Millisecond
	err := h.do(t.Context(), func(*libvirt.Libvirt) error {
		<-t.Context().Done()
		return nil
	})
	require.ErrorContains(t, err, "no answer within 50ms")
	assert.True(t, IsConnection(err))
}

func TestCallersOwnErrorsAreNotConnectionErrors(t *testing.T) {
	h := openHost(t, lab.Require(t).URI)
	err := h.stream(t.Context(), func(*libvirt.Libvirt) error { return io.ErrUnexpectedEOF })
	assert.Equal(t, io.ErrUnexpectedEOF, err)
	require.ErrorContains(t, h.do(t.Context(), func(*libvirt.Libvirt) error { panic("oops") }), "oops")
}

func TestDaemonWithoutTheDriver(t *testing.T) {
	err := openHost(t, "nosuch:///system?socket="+lab.Require(t).Socket).do(t.Context(), askVersion)
	require.ErrorContains(t, err, "the daemon refused to open nosuch:///system")
	assert.True(t, IsConnection(err))
}

func TestWatchDomain(t *testing.T) {
	// The daemon's test driver raises real events without the cost of a guest.
	h := openHost(t, "test:///default?socket="+lab.Require(t).Socket)
	domain, err := h.Domain(t.Context(), "test")
	require.NoError(t, err)
	wake, stop := domain.Watch(t.Context())
	defer stop()
	unrelated, stopUnrelated := h.KnownDomain(UUID{1}, "unrelated").Watch(t.Context())
	defer stopUnrelated()

	// The subscription starts in the background, so the first events may come too early.
	require.Eventually(t, func() bool {
		assert.NoError(t, h.do(t.Context(), func(l *libvirt.Libvirt) error {
			return errors.Join(l.DomainSuspend(domain.Domain), l.DomainResume(domain.Domain))
		}))
		return len(wake) > 0
	}, time.Minute, 20*time.Millisecond)
	assert.Empty(t, unrelated)
}

func TestHungAgentsAndLongCopiesHoldUpNothingElse(t *testing.T) {
	h := openHost(t, lab.Require(t).URI)
	ctx, abandon := context.WithCancel(t.Context())
	entered := make(chan struct{}, 4*maxSlowCalls)
	stuck := func(*libvirt.Libvirt) error {
		entered <- struct{}{}
		<-t.Context().Done()
		return nil
	}
	var callers sync.WaitGroup
	for range 2 * maxSlowCalls {
		callers.Go(func() { _ = h.agents.do(ctx, stuck) })
		callers.Go(func() { _ = h.streamCopy(ctx, stuck) })
	}
	for range maxAgentCalls + maxCopies {
		<-entered
	}
	assert.NoError(t, h.do(t.Context(), askVersion))
	assert.NoError(t, h.doSlow(t.Context(), askVersion))
	assert.NoError(t, h.stream(t.Context(), askVersion))
	assert.Empty(t, entered, "the rest wait their turn")
	abandon()
	callers.Wait()
}
