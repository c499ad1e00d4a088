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

// unreadyPatience is how long a group stands idle for a domain that an earlier run left unready. The engine may never
// get to that one: it may have left the program, or be waiting for the very domain that makes way.
const unreadyPatience = 30 * time.Second

// groupMember is a domain that asks for a turn.
type groupMember struct {
	name     string
	restarts bool
	unready  bool // an earlier update did not see it ready
}

// restartTurn is one domain's turn to restart within its group. Each provider is a process of its own, so turns are
// taken through a file lock, which also ends with a process that is killed.
type restartTurn struct {
	groupMember
	lock        *flock.Flock
	failureFile string
	unreadyFile string // names the domain that must be ready before another stops
	idleSince   time.Time
}

const (
	turnOurs  = "ours"
	turnTaken = "another domain is restarting"
)

func awaitTurn(ctx context.Context, group string, member groupMember) (*restartTurn, error) {
	turn, err := newTurn(group, member)
	if err != nil {
		return nil, fmt.Errorf("restartGroup: prepare its lock: %w", err)
	}
	_, err = waiter.Wait(ctx, waiter.Spec[struct{}]{
		What: fmt.Sprintf("a turn in restart group %q", group), Pending: []string{turnTaken}, Target: []string{turnOurs}, Look: turn.try,
		// Each turn has limits of its own, and a long queue is no fault.
		Timeout: 24 * time.Hour, Status: infer.GetLogger(ctx).InfoStatus,
	})
	if err == nil && member.restarts {
		err = turn.earlierFailure(group)
	}
	if err != nil {
		_ = turn.lock.Close()
		return nil, err
	}
	return turn, nil
}

func newTurn(group string, member groupMember) (*restartTurn, error) {
	base, err := restartGroupPath(group)
	return &restartTurn{
		groupMember: member, lock: flock.New(base + ".lock"),
		failureFile: base + ".failed", unreadyFile: base + ".unready", idleSince: time.Now(),
	}, err
}

// try takes the lock, but gives it back for a domain that is still down, so that a second run does not stop another.
func (t *restartTurn) try(ctx context.Context) (waiter.Observation[struct{}], error) {
	if locked, err := t.lock.TryLock(); !locked {
		t.idleSince = time.Now()
		return waiter.Observation[struct{}]{State: turnTaken}, err
	}
	other, _ := os.ReadFile(t.unreadyFile) // Without the file, nobody is unready.
	switch {
	case len(other) == 0 || t.unready || t.failedInThisRun():
	case time.Since(t.idleSince) < unreadyPatience:
		return waiter.Observation[struct{}]{State: turnTaken, Detail: fmt.Sprintf("domain %q is not ready yet", other)}, t.lock.Unlock()
	default:
		infer.GetLogger(ctx).Warningf("restartGroup: an earlier update left domain %q unready, and this one has not "+
			"taken it up, so the group goes on without it", other)
		_ = os.Remove(t.unreadyFile) // If it stays, the next turn waits once more.
	}
	return waiter.Observation[struct{}]{State: turnOurs}, nil
}

func restartGroupPath(group string) (string, error) {
	dir := lockDir("restart-groups")
	return filepath.Join(dir, fmt.Sprintf("%x", sha256.Sum256([]byte(group)))), os.MkdirAll(dir, 0o700)
}

func (t *restartTurn) failedInThisRun() bool {
	info, err := os.Stat(t.failureFile)
	return err == nil && !info.ModTime().Before(processStart)
}

func (t *restartTurn) earlierFailure(group string) error {
	if !t.failedInThisRun() {
		return nil
	}
	failed, _ := os.ReadFile(t.failureFile)
	return fmt.Errorf("restartGroup: not restarted, because domain %q of group %q failed to; mend that one and update again", failed, group)
}

// end hands the turn on, and stops the roll if the domain failed.
func (t *restartTurn) end(failure error, leftUnready bool) {
	// The note only orders the next run, so failing to keep it is no reason to fail this one.
	if leftUnready {
		_ = os.WriteFile(t.unreadyFile, []byte(t.name), 0o600)
	} else if noted, _ := os.ReadFile(t.unreadyFile); failure == nil && string(noted) == t.name {
		_ = os.Remove(t.unreadyFile)
	}
	if failure != nil {
		if err := os.WriteFile(t.failureFile, []byte(t.name), 0o600); err != nil {
			return // Keeping the lock is then the only way to stop the others.
		}
	}
	_ = t.lock.Close()
}
