// Package concurrent lets the requests that the engine sends at the same time share work. Every wait in it ends with
// its context, so that Ctrl-C and timeouts reach a request that is waiting for another.
package concurrent

import (
	"context"
	"fmt"
	"sync"
)

// Mutex is a lock whose wait can be cancelled. The zero value is unlocked. It is not reentrant.
type Mutex struct {
	init sync.Once
	held chan struct{} // full while the lock is held
}

// Lock waits for the lock. what names the thing that it guards, for the error. Calling unlock again does nothing.
func (m *Mutex) Lock(ctx context.Context, what string) (unlock func(), err error) {
	m.init.Do(func() { m.held = make(chan struct{}, 1) })
	select {
	case m.held <- struct{}{}:
		return sync.OnceFunc(func() { <-m.held }), nil
	case <-ctx.Done():
		return nil, fmt.Errorf("wait for another operation on %s: %w", what, context.Cause(ctx))
	}
}

// PerKey holds one zero-initialised V for each key, such as a Mutex for each domain. The zero value is ready to use.
type PerKey[K comparable, V any] struct{ values sync.Map }

// Get returns the same pointer for every call with the key.
func (p *PerKey[K, V]) Get(key K) *V {
	value, _ := p.values.LoadOrStore(key, new(V))
	return value.(*V)
}
