// Package host talks to one libvirt daemon: its connections, deadlines, events and errors, and a handle for each
// of its objects. No package above it uses go-libvirt.
package host

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"time"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/transport"
)

// By default libvirtd stalls a connection at its fifth call in flight, and has 20 workers for all its clients.
const (
	callsPerConnection = 4
	quickConnections   = 3
	// maxQuickCalls is more than the daemon works on at once. The rest are on their way, which hides a slow link.
	maxQuickCalls = 3 * quickConnections * callsPerConnection
	maxSlowCalls  = 8
	maxAgentCalls = 6
	maxCopies     = 4

	// SurveyWidth is how many objects to read at once when reading all of a kind. It leaves a connection's worth of
	// calls to other work.
	SurveyWidth = (quickConnections - 1) * callsPerConnection
	// BurstWidth is how many calls to send at once when none of them can hang, as those on secret objects cannot.
	BurstWidth = maxQuickCalls - quickConnections*callsPerConnection

	// By default sshd starts to drop connections when ten have yet to log in, and other stacks share those ten.
	maxHandshakes = 4

	quickTimeout = 2 * time.Minute
	slowTimeout  = 10 * time.Minute
)

// Host is one libvirt daemon. It is safe for concurrent use, and connects on the first call.
type Host struct {
	// ShowStatus, if set before the first call, tells the user of a request what it is waiting for.
	ShowStatus func(ctx context.Context, line string)

	endpoint transport.Endpoint
	life     context.Context // the parent of every connection's life
	end      context.CancelCauseFunc

	connected  sync.RWMutex  // each connection holds the read lock until its socket is closed
	handshakes chan struct{} // one entry for each connection that is being opened

	quick, slow *connectionPool
	agents      *connectionPool // apart from slow, so that hung agents hold up only each other
	copies      chan struct{}   // one entry for each clone under way
	events      domainEvents

	locks           locks
	agentLocks      concurrent.PerKey[UUID, concurrent.Mutex]
	definingNetwork concurrent.Mutex

	capabilities concurrent.Once[*libvirtxml.Caps]
	hostname     concurrent.Once[string]
	leases       concurrent.PerKey[string, concurrent.Fresh[[]Lease]] // by the network's name
	locals       sync.Map                                             // reflect.Type -> a pointer to that type
}

// New checks the URI. It does not connect, so a preview needs no route to the daemon.
func New(config transport.Config) (*Host, error) {
	e, err := transport.Parse(config)
	if err != nil {
		return nil, err
	}
	h := &Host{endpoint: e, handshakes: make(chan struct{}, maxHandshakes)}
	h.life, h.end = context.WithCancelCause(context.Background())
	h.quick = newConnectionPool(h, maxQuickCalls, quickConnections, callsPerConnection, quickTimeout)
	h.slow = newConnectionPool(h, maxSlowCalls, maxSlowCalls, 1, slowTimeout)
	h.agents = newConnectionPool(h, maxAgentCalls, maxAgentCalls, 1, slowTimeout)
	h.copies = make(chan struct{}, maxCopies)
	return h, nil
}

// URI returns the daemon's URI for messages, without any password.
func (h *Host) URI() string { return h.endpoint.URI }

// Daemon returns the URI without its transport and host name, such as qemu:///system.
func (h *Host) Daemon() string { return h.endpoint.Daemon }

// IsSession reports whether the daemon is one user's own, without root.
func (h *Host) IsSession() bool { return h.endpoint.IsSession() }

// Local returns the host's one value of type T, which starts as zero. It lets a package above this one keep a cache or a
// queue for each host, under a private type of its own. T must be safe for concurrent use.
func Local[T any](h *Host) *T {
	value, _ := h.locals.LoadOrStore(reflect.TypeFor[T](), new(T))
	return value.(*T)
}

// Closed is closed when the host is, so that a goroutine which serves the host can end with it.
func (h *Host) Closed() <-chan struct{} { return h.life.Done() }

// Close ends every connection and its ssh process. Calls in flight, and later ones, fail with a ConnectionError.
func (h *Host) Close() error {
	h.locks.awaitReleases()
	h.end(errors.New("the provider is shutting down"))
	h.connected.Lock()
	defer h.connected.Unlock()
	return nil
}

// do runs calls that the daemon answers promptly, on a shared connection and with a deadline.
//
// When ctx ends, do returns while fn may still be running, so read what fn wrote only if do succeeded.
// fn must not call back into the Host: it holds one of a limited number of slots.
func (h *Host) do(ctx context.Context, fn func(*libvirt.Libvirt) error) error {
	return h.quick.do(ctx, fn)
}

// doSlow is do for calls that wait on a disk or on QEMU: create, start, detach.
// Each has a connection to itself, and only a few run at once, so that the daemon keeps workers for the rest.
func (h *Host) doSlow(ctx context.Context, fn func(*libvirt.Libvirt) error) error {
	return h.slow.do(ctx, fn)
}

// stream is do for uploads and clones: it opens a connection for fn alone, and sets no deadline.
func (h *Host) stream(ctx context.Context, fn func(*libvirt.Libvirt) error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	c := h.connect()
	defer c.close()
	_, err := c.run(ctx, fn)
	return err
}

// streamCopy is stream for a clone. Unlike an upload, a clone keeps one of the daemon's workers until it is done.
func (h *Host) streamCopy(ctx context.Context, fn func(*libvirt.Libvirt) error) error {
	select {
	case h.copies <- struct{}{}:
		defer func() { <-h.copies }()
		return h.stream(ctx, fn)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// call is do for calls that have a result.
func call[T any](ctx context.Context, h *Host, fn func(*libvirt.Libvirt) (T, error)) (T, error) {
	return callWith(ctx, h.do, fn)
}

// callSlow is doSlow for calls that have a result.
func callSlow[T any](ctx context.Context, h *Host, fn func(*libvirt.Libvirt) (T, error)) (T, error) {
	return callWith(ctx, h.doSlow, fn)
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

// flagOf is a boolean as libvirt's protocol takes it.
func flagOf(on bool) int32 {
	if on {
		return 1
	}
	return 0
}

// Scope picks one of the two definitions that a running domain or network has. The values are those of libvirt's flags.
type Scope uint32

// The definitions that a call can act on.
const (
	InLive  Scope = 1 // the one that it runs with
	InSaved Scope = 2 // the one that its next start uses
)
