package concurrent

import (
	"context"
	"time"
)

// Once holds a value that is loaded on first use. Unlike sync.OnceValues, it loads again after an error.
type Once[T any] struct {
	mu     Mutex
	value  T
	loaded bool
}

// Get returns the value, and calls load if there is none yet. what names the value, for the error of a cancelled wait.
func (o *Once[T]) Get(ctx context.Context, what string, load func(context.Context) (T, error)) (none T, _ error) {
	unlock, err := o.mu.Lock(ctx, what)
	if err != nil {
		return none, err
	}
	defer unlock()
	if !o.loaded {
		value, err := load(ctx)
		if err != nil {
			return none, err
		}
		o.value, o.loaded = value, true
	}
	return o.value, nil
}

// Fresh shares a costly read, such as that of every domain, between callers that each need an up-to-date answer.
// One read runs at a time, and all who arrive during it share the next. Callers must not change the value.
type Fresh[T any] struct {
	mu      Mutex
	started time.Time // of the read that gave value and err
	value   T
	err     error
}

// Get returns the result of a read that began at most maxAge before this call did, and makes one if there is none.
// A failure counts only if its read began after this call. what names the value, for the error of a cancelled wait.
func (f *Fresh[T]) Get(
	ctx context.Context, what string, maxAge time.Duration, read func(context.Context) (T, error),
) (none T, _ error) {
	called := time.Now()
	unlock, err := f.mu.Lock(ctx, what)
	if err != nil {
		return none, err
	}
	defer unlock()
	if f.started.After(called) || (f.err == nil && f.started.After(called.Add(-maxAge))) {
		return f.value, f.err
	}
	started := time.Now()
	value, err := read(ctx)
	// A read that its own caller cut short says nothing to the others.
	if err == nil || ctx.Err() == nil {
		f.started, f.value, f.err = started, value, err
	}
	return value, err
}
