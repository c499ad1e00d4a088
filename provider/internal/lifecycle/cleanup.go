package lifecycle

import (
	"context"
	"time"
)

const cleanupTimeout = 30 * time.Second

// CleanupContext returns a context that lasts for a short while even if ctx has ended, so that a failed operation can
// undo its work after a timeout or Ctrl-C.
func CleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
}
