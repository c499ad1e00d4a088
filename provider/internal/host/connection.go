package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"sync"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket/dialers"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/transport"
)

var errDropped = errors.New("the connection was lost; check that the daemon is running, then try again")

// connection is one session with the daemon. It is never reopened, because go-libvirt races when it is.
type connection struct {
	uri string
	// life ends when the connection drops or is closed, or its host is closed.
	life context.Context
	end  context.CancelCauseFunc

	// opened is closed once client or openErr is set.
	opened  chan struct{}
	client  *libvirt.Libvirt
	openErr error
}

// connect starts to open a connection and returns at once; run waits for the outcome.
func (h *Host) connect() *connection {
	c := &connection{uri: h.endpoint.URI, opened: make(chan struct{})}
	c.life, c.end = context.WithCancelCause(h.life)
	// Close waits for the write lock, so that no ssh process or key file outlasts it.
	h.connected.RLock()
	go func() {
		defer h.connected.RUnlock()
		var closer sync.WaitGroup
		if err := c.open(h, &closer); err != nil {
			c.openErr = &ConnectionError{URI: c.uri, Err: err}
			c.close()
		}
		close(c.opened)
		closer.Wait()
	}()
	return c
}

func (c *connection) open(h *Host, closer *sync.WaitGroup) error {
	select {
	case h.handshakes <- struct{}{}:
		defer func() { <-h.handshakes }()
	case <-c.life.Done():
	}
	if !c.alive() {
		return context.Cause(c.life)
	}
	timer := time.AfterFunc(h.endpoint.Timeout, func() {
		c.end(fmt.Errorf("%w, or raise the provider's connectTimeout", noAnswer(h.endpoint.Timeout)))
	})
	defer timer.Stop()

	socket, err := h.endpoint.Dial(c.life)
	if err != nil {
		return err
	}
	// go-libvirt's calls take no context: closing the socket is the only way to end one.
	closer.Go(func() {
		<-c.life.Done()
		_ = socket.Close()
	})

	c.client = libvirt.NewWithDialer(dialers.NewAlreadyConnected(watchedSocket{Conn: newReplyFirst(socket), failed: c.socketFailed}))
	err = c.client.ConnectToURI(libvirt.ConnectURI(h.endpoint.Daemon))
	if _, refused := errors.AsType[libvirt.Error](err); refused {
		return explainRefusal(h.life, h.endpoint, err)
	}
	if err != nil {
		return cmp.Or(context.Cause(c.life), err)
	}
	return nil
}

// socketFailed ends the connection, with the error output of the program that carried it if there was one.
func (c *connection) socketFailed(err error) {
	if exit, ok := errors.AsType[*transport.ExitError](err); ok {
		c.end(fmt.Errorf("%w (%w)", errDropped, exit))
	}
	c.close()
	// go-libvirt's teardown reads, without a lock, a field that it set while opening. This receive orders the two.
	select {
	case <-c.opened:
	default:
	}
}

func (c *connection) close() { c.end(errDropped) }

func (c *connection) alive() bool { return c.life.Err() == nil }

// run calls fn, and gives up on it when ctx ends. An abandoned fn goes on until the connection is closed.
func (c *connection) run(ctx context.Context, fn func(*libvirt.Libvirt) error) (abandoned bool, err error) {
	select {
	case <-c.opened:
	case <-ctx.Done():
		return true, context.Cause(ctx)
	}
	if c.openErr != nil {
		return false, c.openErr
	}

	done := make(chan error, 1)
	go func() {
		// No caller can recover a panic of this goroutine, and it would take every other resource down with it.
		defer func() {
			if p := recover(); p != nil {
				done <- fmt.Errorf("panic in a libvirt call: %v\n%s", p, debug.Stack())
			}
		}()
		done <- fn(c.client)
	}()

	select {
	case err = <-done:
	case <-ctx.Done():
		return true, context.Cause(ctx)
	}
	if err != nil && !c.alive() {
		return false, &ConnectionError{URI: c.uri, Err: context.Cause(c.life)}
	}
	return false, err
}

func noAnswer(limit time.Duration) error {
	return fmt.Errorf("no answer within %s; check the daemon's load and its log", limit)
}

// watchedSocket reports a failure before go-libvirt sees it. That tells a lost connection apart
// from a network error of the caller's own, such as a download that feeds an upload.
type watchedSocket struct {
	net.Conn
	failed func(error)
}

func (s watchedSocket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if err != nil {
		s.failed(err)
	}
	return n, err
}

func (s watchedSocket) Write(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	if err != nil {
		s.failed(err)
	}
	return n, err
}

// explainRefusal adds advice to the daemon's refusal of a new connection.
func explainRefusal(ctx context.Context, endpoint transport.Endpoint, err error) error {
	// go-libvirt skips a login that it does not know, and the daemon's answer to that has no code of its own.
	if HasCode(err, libvirt.ErrRPC, libvirt.ErrAuthFailed) && endpoint.DemandsSASL(ctx) {
		return fmt.Errorf("the daemon demands a SASL login: %w", transport.ErrSASL)
	}
	if HasCode(err, libvirt.ErrAuthUnavailable) {
		return fmt.Errorf("the daemon refused to open %s: %w; polkit wants a password, which the provider cannot give; on the host, "+
			"run `sudo usermod -aG libvirt $USER` as that user, and log in again", endpoint.Daemon, err)
	}
	return fmt.Errorf("the daemon refused to open %s: %w; check that virsh can connect to this URI as this user", endpoint.Daemon, err)
}
