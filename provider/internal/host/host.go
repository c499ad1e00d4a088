// Package host talks to one libvirt daemon: its URI, connections, deadlines, events, errors and locks.
package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"
)

// By default libvirtd stalls a connection at its fifth call in flight, and has 20 workers for all its clients.
const (
	callsPerConnection = 4
	maxQuickCalls      = 3 * callsPerConnection
	maxSlowCalls       = 8

	quickTimeout = 2 * time.Minute
	slowTimeout  = 10 * time.Minute
)

// Config says which daemon to use.
type Config struct {
	// URI is a libvirt URI. Empty means LIBVIRT_DEFAULT_URI, else qemu:///system.
	URI string
}

// Host is one libvirt daemon. It is safe for concurrent use, and connects on the first call.
type Host struct {
	endpoint endpoint
	life     context.Context // the parent of every connection's life
	end      context.CancelCauseFunc

	quick, slow  *connectionPool
	locks        sync.Map // key -> chan struct{}, full while the lock is held
	events       domainEvents
	usage        storageUsage
	capabilities atomic.Pointer[libvirtxml.Caps]
	leasePolls   sync.Map // network name -> *leasePoll
}

// New checks the URI. It does not connect, so a preview needs no route to the daemon.
func New(config Config) (*Host, error) {
	e, err := parseURI(config.URI, os.Getenv)
	if err != nil {
		return nil, err
	}
	h := &Host{endpoint: e}
	h.life, h.end = context.WithCancelCause(context.Background())
	h.quick = newConnectionPool(h, maxQuickCalls, callsPerConnection, quickTimeout)
	h.slow = newConnectionPool(h, maxSlowCalls, 1, slowTimeout)
	return h, nil
}

// URI returns the daemon's URI for messages, without any password.
func (h *Host) URI() string { return h.endpoint.display }

// Close ends every connection. Calls in flight, and later ones, fail with a ConnectionError.
func (h *Host) Close() error {
	h.end(errors.New("the provider is shutting down"))
	return nil
}

// Do runs calls that the daemon answers promptly, on a shared connection and with a deadline.
//
// When ctx ends, Do returns while fn may still be running, so read what fn wrote only if Do succeeded.
// fn must not call back into the Host: it holds one of a limited number of slots.
func (h *Host) Do(ctx context.Context, fn func(*libvirt.Libvirt) error) error {
	return h.quick.do(ctx, fn)
}

// DoSlow is Do for calls that wait on a guest or on QEMU: agent commands, start, detach.
// Each has a connection to itself, and only a few run at once, so that the daemon keeps workers for the rest.
func (h *Host) DoSlow(ctx context.Context, fn func(*libvirt.Libvirt) error) error {
	return h.slow.do(ctx, fn)
}

// Stream is Do for uploads and clones: it opens a connection for fn alone, and sets no deadline.
func (h *Host) Stream(ctx context.Context, fn func(*libvirt.Libvirt) error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	c := h.connect()
	defer c.close()
	_, err := c.run(ctx, fn)
	return err
}

// Call is Do for calls that have a result.
func Call[T any](ctx context.Context, h *Host, fn func(*libvirt.Libvirt) (T, error)) (T, error) {
	return callWith(ctx, h.Do, fn)
}

// CallSlow is DoSlow for calls that have a result.
func CallSlow[T any](ctx context.Context, h *Host, fn func(*libvirt.Libvirt) (T, error)) (T, error) {
	return callWith(ctx, h.DoSlow, fn)
}

func callWith[T any](
	ctx context.Context, do func(context.Context, func(*libvirt.Libvirt) error) error,
	fn func(*libvirt.Libvirt) (T, error),
) (T, error) {
	var result, zero T
	err := do(ctx, func(l *libvirt.Libvirt) (err error) {
		result, err = fn(l)
		return err
	})
	if err != nil {
		return zero, err
	}
	return result, nil
}

// Lock takes the lock named key. It holds within this process only, and is not reentrant.
// Calling unlock again does nothing.
func (h *Host) Lock(ctx context.Context, key string) (unlock func(), err error) {
	entry, _ := h.locks.LoadOrStore(key, make(chan struct{}, 1))
	held, _ := entry.(chan struct{})
	select {
	case held <- struct{}{}:
		return sync.OnceFunc(func() { <-held }), nil
	case <-ctx.Done():
		return nil, fmt.Errorf("wait for another operation on %s: %w", key, context.Cause(ctx))
	}
}
