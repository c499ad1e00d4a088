package concurrent

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"

	"golang.org/x/sync/errgroup"
)

// Map calls fn for up to limit items at once, and returns the results in the items' order. After an error it starts
// no more calls. Those under way are left to finish, because cancelling a libvirt call costs its connection.
func Map[T, R any](items []T, limit int, fn func(T) (R, error)) ([]R, error) {
	results := make([]R, len(items))
	group, untilError := errgroup.WithContext(context.Background())
	group.SetLimit(limit)
	for i := 0; i < len(items) && untilError.Err() == nil; i++ {
		group.Go(func() (err error) {
			// No caller can recover a panic of this goroutine, and it would take every other request down with it.
			defer func() {
				if cause := recover(); cause != nil {
					err = fmt.Errorf("a bug in the provider, please report it: %v\n%s", cause, debug.Stack())
				}
			}()
			results[i], err = fn(items[i])
			return err
		})
	}
	return results, group.Wait()
}

// All calls the functions at once, so that their round trips overlap, and waits for all of them. It returns the error of the
// first in the list that has failed.
func All(fns ...func() error) error {
	errs, panicked := Map(fns, len(fns), func(fn func() error) (error, error) { return fn(), nil })
	return cmp.Or(panicked, cmp.Or(errs...))
}
