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
	host           *Host
	maxConnections int
	// perConnection is how many calls a connection takes before another is opened.
	perConnection int
	timeout       time.Duration // for one call
	slots         chan struct{} // one entry for each call under way

	mu     sync.Mutex
	usable []*pooledConnection
}

type pooledConnection struct {
	*connection
	calls   int
	retired bool // it takes no new calls, and is closed after its last
}

func newConnectionPool(h *Host, maxCalls, maxConnections, perConnection int, timeout time.Duration) *connectionPool {
	return &connectionPool{
		host: h, maxConnections: maxConnections, perConnection: perConnection, timeout: timeout, slots: make(chan struct{}, maxCalls),
	}
}

// do waits for a free slot, and runs fn on one of the connections. The timeout does not count that wait.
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

// acquire returns the first connection that has room, else a new one, and once there are enough, the least busy.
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
	if len(p.usable) < p.maxConnections {
		p.usable = append(p.usable, &pooledConnection{connection: p.host.connect()})
	}
	c := slices.MinFunc(p.usable, func(a, b *pooledConnection) int { return a.calls - b.calls })
	c.calls++
	return c
}

// release ends a call. An abandoned one retires its connection, which is closed once its other calls have finished.
func (p *connectionPool) release(c *pooledConnection, abandoned bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.calls--
	c.retired = c.retired || abandoned
	if c.retired && c.calls == 0 {
		c.close()
	}
}
