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
	maxAgentCalls      = 6
	maxCopies          = 4

	// By default sshd starts to drop connections when ten have yet to log in, and other stacks share those ten.
	maxHandshakes = 4

	quickTimeout = 2 * time.Minute
	slowTimeout  = 10 * time.Minute
)

// Config says which daemon to use.
type Config struct {
	// URI is a libvirt URI. Empty means LIBVIRT_DEFAULT_URI, else qemu:///system.
	URI string
	SSH SSHCredentials
	TLS TLSCredentials
}

// Host is one libvirt daemon. It is safe for concurrent use, and connects on the first call.
type Host struct {
	endpoint endpoint
	life     context.Context // the parent of every connection's life
	end      context.CancelCauseFunc

	connected  sync.RWMutex  // each connection holds the read lock until its socket is closed
	handshakes chan struct{} // one entry for each connection that is being opened

	quick, slow  *connectionPool
	agents       *connectionPool // apart from slow, so that hung agents hold up only each other
	copies       chan struct{}   // one entry for each clone under way
	locks        sync.Map        // key -> chan struct{}, full while the lock is held
	events       domainEvents
	usage        storageUsage
	capabilities atomic.Pointer[libvirtxml.Caps]
	leasePolls   sync.Map // network name -> *leasePoll
}

// New checks the URI. It does not connect, so a preview needs no route to the daemon.
func New(config Config) (*Host, error) {
	e, err := parseURI(config, os.Getenv)
	if err != nil {
		return nil, err
	}
	h := &Host{endpoint: e, handshakes: make(chan struct{}, maxHandshakes)}
	h.life, h.end = context.WithCancelCause(context.Background())
	h.quick = newConnectionPool(h, maxQuickCalls, callsPerConnection, quickTimeout)
	h.slow = newConnectionPool(h, maxSlowCalls, 1, slowTimeout)
	h.agents = newConnectionPool(h, maxAgentCalls, 1, slowTimeout)
	h.copies = make(chan struct{}, maxCopies)
	return h, nil
}

// URI returns the daemon's URI for messages, without any password.
func (h *Host) URI() string { return h.endpoint.display }

// Close ends every connection and its ssh process. Calls in flight, and later ones, fail with a ConnectionError.
func (h *Host) Close() error {
	h.end(errors.New("the provider is shutting down"))
	h.connected.Lock()
	defer h.connected.Unlock()
	return nil
}

// Do runs calls that the daemon answers promptly, on a shared connection and with a deadline.
//
// When ctx ends, Do returns while fn may still be running, so read what fn wrote only if Do succeeded.
// fn must not call back into the Host: it holds one of a limited number of slots.
func (h *Host) Do(ctx context.Context, fn func(*libvirt.Libvirt) error) error {
	return h.quick.do(ctx, fn)
}

// DoSlow is Do for calls that wait on a disk or on QEMU: create, start, detach.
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

// streamCopy is Stream for a clone. Unlike an upload, a clone keeps one of the daemon's workers until it is done.
func (h *Host) streamCopy(ctx context.Context, fn func(*libvirt.Libvirt) error) error {
	select {
	case h.copies <- struct{}{}:
		defer func() { <-h.copies }()
		return h.Stream(ctx, fn)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Call is Do for calls that have a result.
func Call[T any](ctx context.Context, h *Host, fn func(*libvirt.Libvirt) (T, error)) (T, error) {
	return callWith(ctx, h.Do, fn)
}

// callSlow is DoSlow for calls that have a result.
func callSlow[T any](ctx context.Context, h *Host, fn func(*libvirt.Libvirt) (T, error)) (T, error) {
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

// flagOf is a boolean as libvirt's protocol takes it.
func flagOf(on bool) int32 {
	if on {
		return 1
	}
	return 0
}
