package waiter

import "context"

type statusKey struct{}

// WithStatus returns a context that carries a request's status line, for the packages that do not know its logger.
func WithStatus(ctx context.Context, status func(string)) context.Context {
	return context.WithValue(ctx, statusKey{}, status)
}

// StatusOf returns the status line that a context carries, or nil.
func StatusOf(ctx context.Context) func(string) {
	status, _ := ctx.Value(statusKey{}).(func(string))
	return status
}
