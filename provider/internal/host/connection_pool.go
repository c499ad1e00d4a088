package host

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/digitalocean/go-libvirt"
)

// connectionPool shares a bounded number of connections between calls.
type connectionPool struct {
	host          *Host
	perConnection int
	timeout       time.Duration
	slots         chan struct{}

	mu     sync.Mutex
	usable []*pooledConnection
}

type pooledConnection struct {
	*connection
	calls   int
	retired bool
}

func newConnectionPool(h *Host, calls, perConnection int, timeout time.Duration) *connectionPool {
	return &connectionPool{host: h, perConnection: perConnection, timeout: timeout, slots: make(chan struct{}, calls)}
}

func (p *connectionPool) do(ctx context.Context, fn func(*libvirt.Libvirt) error) error {
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}

	c := p.acquire()
	ctx, cancel := context.WithTimeoutCause(ctx, p.timeout, &ConnectionError{URI: c.uri, Err: noAnswer(p.timeout)})
	defer cancel()
	abandoned, err := c.run(ctx, fn)
	p.release(c, abandoned)
	return err
}

func (p *connectionPool) acquire() *pooledConnection {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.usable = slices.DeleteFunc(p.usable, func(c *pooledConnection) bool { return c.retired || !c.alive() })
	for _, c := range p.usable {
		if c.calls < p.perConnection {
			c.calls++
			return c
		}
	}
	c := &pooledConnection{connection: p.host.connect(), calls: 1}
	p.usable = append(p.usable, c)
	return c
}

// release retires a connection that holds an abandoned call, but lets its other calls finish first.
func (p *connectionPool) release(c *pooledConnection, abandoned bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.calls--
	c.retired = c.retired || abandoned
	if c.retired && c.calls == 0 {
		c.close()
	}
}
