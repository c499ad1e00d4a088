package domain

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

// unreadyTimeout is how long a group waits for a domain that an earlier run left unready to take its turn. It may never
// do so: it may have left the program, or depend on the domain that is waiting.
const unreadyTimeout = 30 * time.Second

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
	groupFiles
	lock      *flock.Flock
	idleSince time.Time
	// runEnds is closed when the provider shuts down.
	runEnds <-chan struct{}
}

// groupFiles are the files that the providers of one stack share for one group.
type groupFiles struct {
	lockFile    string
	unreadyFile string // names the domain that must be ready before another stops
	failureFile string // names the domain that has failed in this run
	// failureLock is held from a failure until that run ends, so what an earlier run left in failureFile does not count.
	failureLock string
}

// filesOfGroup names a group's files. A stack is known by its name, its project's, and the directory that the engine
// runs its providers in. Two that share all three take turns, but each run still has failures of its own.
func filesOfGroup(origin infer.Origin, projectDir, group string) groupFiles {
	var stack string
	if urn := resource.URN(origin.URN); urn.IsValid() {
		stack = fmt.Sprintf("%s/%s", urn.Project(), urn.Stack())
	}
	path := func(key ...string) string {
		return filepath.Join(fleet.LockDir("restart-groups"), fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", key))))
	}
	ofStack, ofRun := path(projectDir, stack, group), path(projectDir, stack, group, origin.Engine)
	return groupFiles{
		lockFile: ofStack + ".lock", unreadyFile: ofStack + ".unready", failureFile: ofRun + ".failed", failureLock: ofRun + ".failed.lock",
	}
}

const (
	turnOurs  = "ours"
	turnTaken = "another domain is restarting"
)

func awaitTurn(ctx context.Context, group string, member groupMember) (*restartTurn, error) {
	projectDir, _ := os.Getwd() // Without it, the names alone tell stacks apart.
	turn := newTurn(filesOfGroup(infer.GetOrigin(ctx), projectDir, group), member, fleet.From(ctx).Default().Closed())
	return turn, turn.await(ctx, group)
}

func newTurn(files groupFiles, member groupMember, runEnds <-chan struct{}) *restartTurn {
	return &restartTurn{groupMember: member, groupFiles: files, lock: flock.New(files.lockFile), idleSince: time.Now(), runEnds: runEnds}
}

// await returns once the turn is the member's, or with an error if the roll has stopped.
func (t *restartTurn) await(ctx context.Context, group string) error {
	if err := os.MkdirAll(filepath.Dir(t.lockFile), 0o700); err != nil {
		return fmt.Errorf("restartGroup: prepare its lock: %w", err)
	}
	_, err := waiter.Wait(ctx, waiter.Spec[struct{}]{
		What: fmt.Sprintf("a turn in restart group %q", group), Pending: []string{turnTaken}, Target: []string{turnOurs}, Look: t.try,
		// Each turn has limits of its own, and a long queue is no fault.
		Timeout: 24 * time.Hour, Status: infer.GetLogger(ctx).InfoStatus,
	})
	if err == nil && t.restarts {
		err = t.earlierFailure(group)
	}
	if err != nil {
		_ = t.lock.Close()
	}
	return err
}

// try takes the group's lock. It gives the lock back while another domain of the group is still down from an earlier
// run, so that two are never down at once.
func (t *restartTurn) try(ctx context.Context) (waiter.Observation[struct{}], error) {
	if locked, err := t.lock.TryLock(); !locked {
		t.idleSince = time.Now()
		return waiter.Observation[struct{}]{State: turnTaken}, err
	}
	other, _ := os.ReadFile(t.unreadyFile) // Without the file, nobody is unready.
	switch {
	case len(other) == 0 || t.unready || t.failedInThisRun():
	case time.Since(t.idleSince) < unreadyTimeout:
		return waiter.Observation[struct{}]{State: turnTaken, Detail: fmt.Sprintf("domain %q is not ready yet", other)}, t.lock.Unlock()
	default:
		infer.GetLogger(ctx).Warningf("restartGroup: an earlier update left domain %q unready, and this one has not "+
			"taken it up, so the group goes on without it", other)
		_ = os.Remove(t.unreadyFile) // If it stays, the next turn waits once more.
	}
	return waiter.Observation[struct{}]{State: turnOurs}, nil
}

// failedInThisRun reports whether a provider of this run holds the failure lock. Only the holder of the turn may ask.
func (t *restartTurn) failedInThisRun() bool {
	lock := flock.New(t.failureLock, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return !free && !errors.Is(err, fs.ErrNotExist)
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
	if failure == nil || t.failedInThisRun() {
		_ = t.lock.Close()
		return
	}
	_ = os.WriteFile(t.failureFile, []byte(t.name), 0o600) // It only names the domain in the others' errors.
	failed := flock.New(t.failureLock)
	// If that lock cannot be had, keeping the turn is the only way to stop the others.
	if locked, _ := failed.TryLock(); locked {
		_ = t.lock.Close()
	}
	go func() {
		<-t.runEnds
		_, _ = t.lock.Close(), failed.Close()
		_, _ = os.Remove(t.failureFile), os.Remove(t.failureLock)
	}()
}
