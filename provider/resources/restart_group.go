package resources

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

// processStart tells a failure in this run from one that an earlier run left on record.
var processStart = time.Now()

// restartTurn is one domain's turn to restart within its group. Each provider is a process of its own, so turns are
// taken through a file lock, which also ends with a process that is killed.
type restartTurn struct {
	lock        *flock.Flock
	failureFile string
}

func awaitTurn(ctx context.Context, group string) (*restartTurn, error) {
	base, err := restartGroupPath(group)
	if err != nil {
		return nil, fmt.Errorf("restartGroup: prepare its lock: %w", err)
	}
	turn := &restartTurn{lock: flock.New(base + ".lock"), failureFile: base + ".failed"}
	_, err = waiter.Wait(ctx, waiter.Spec[struct{}]{
		What: fmt.Sprintf("a turn in restart group %q", group), Pending: []string{"another domain is restarting"}, Target: []string{"ours"},
		Look: func(context.Context) (waiter.Observation[struct{}], error) {
			locked, err := turn.lock.TryLock()
			if locked {
				return waiter.Observation[struct{}]{State: "ours"}, nil
			}
			return waiter.Observation[struct{}]{State: "another domain is restarting"}, err
		},
		// Each turn has limits of its own, and a long queue is no fault.
		Timeout: 24 * time.Hour, Status: infer.GetLogger(ctx).InfoStatus,
	})
	if err == nil {
		err = turn.earlierFailure(group)
	}
	if err != nil {
		_ = turn.lock.Close()
		return nil, err
	}
	return turn, nil
}

func restartGroupPath(group string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	dir := filepath.Join(cache, "pulumi-libvirt-native", "restart-groups")
	return filepath.Join(dir, fmt.Sprintf("%x", sha256.Sum256([]byte(group)))), os.MkdirAll(dir, 0o700)
}

func (t *restartTurn) earlierFailure(group string) error {
	if info, err := os.Stat(t.failureFile); err != nil || info.ModTime().Before(processStart) {
		return nil //nolint:nilerr // Without the file, nothing has failed.
	}
	failed, _ := os.ReadFile(t.failureFile)
	return fmt.Errorf("restartGroup: not restarted, because domain %q of group %q failed to; mend that one and update again", failed, group)
}

// end hands the turn on, and stops the roll if the domain failed.
func (t *restartTurn) end(domain string, failure error) {
	if failure != nil {
		if err := os.WriteFile(t.failureFile, []byte(domain), 0o600); err != nil {
			return // Keeping the lock is then the only way to stop the others.
		}
	}
	_ = t.lock.Close()
}
