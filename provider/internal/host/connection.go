package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket/dialers"
)

const dialTimeout = 30 * time.Second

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
	c := &connection{uri: h.endpoint.display, opened: make(chan struct{})}
	c.life, c.end = context.WithCancelCause(h.life)
	go func() {
		defer close(c.opened)
		if err := c.open(h.endpoint); err != nil {
			c.openErr = &ConnectionError{URI: c.uri, Err: err}
			c.close()
		}
	}()
	return c
}

func (c *connection) open(e endpoint) error {
	timer := time.AfterFunc(dialTimeout, func() { c.end(noAnswer(dialTimeout)) })
	defer timer.Stop()

	socket, err := e.transport.dial(c.life)
	if err != nil {
		return err
	}
	// go-libvirt's calls take no context: closing the socket is the only way to end one.
	context.AfterFunc(c.life, func() { _ = socket.Close() })

	c.client = libvirt.NewWithDialer(dialers.NewAlreadyConnected(watchedSocket{socket, c.socketFailed}))
	err = c.client.ConnectToURI(libvirt.ConnectURI(e.name))
	if _, refused := errors.AsType[libvirt.Error](err); refused {
		return fmt.Errorf("the daemon refused to open %s: %w; check that virsh can connect to this URI as this user",
			e.name, err)
	}
	if err != nil {
		return cmp.Or(context.Cause(c.life), err)
	}
	return nil
}

func (c *connection) socketFailed() {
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
	failed func()
}

func (s watchedSocket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if err != nil {
		s.failed()
	}
	return n, err
}

func (s watchedSocket) Write(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	if err != nil {
		s.failed()
	}
	return n, err
}
