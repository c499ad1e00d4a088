package resources

import (
	"context"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
)

const cleanupTimeout = 30 * time.Second

// cleanupContext lets a failed operation undo its work even after a timeout or Ctrl-C.
func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
}

// unlessGone drops the error that says an object does not exist.
func unlessGone(err error) error {
	if host.IsNotFound(err) {
		return nil
	}
	return err
}
