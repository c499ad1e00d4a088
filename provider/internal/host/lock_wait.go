package host

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/gofrs/flock"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

// lockTimeout is how long a holder on another machine must go without a heartbeat to count as dead.
const lockTimeout = 5 * lockHeartbeat

// The results of one try for a lock.
const (
	lockTaken   = "taken"
	lockBusy    = "held by another update"
	lockRefused = "refused"
)

// takeLock waits for an object's lock. It returns no holder if the daemon lets this user define no secrets.
func (h *Host) takeLock(ctx context.Context, object lockable, what string) (*holder, error) {
	if err := h.RemoveDeadLocks(ctx); err != nil {
		return nil, err
	}
	w := lockWait{holder: newHolder(h, object, what)}
	state, err := w.wait(ctx)
	switch {
	case err == nil && state == lockTaken:
		w.startHeartbeats()
		return w.holder, nil
	case w.inDoubt:
		w.removeLater()
	default:
		w.removeFile()
	}
	if state == lockRefused {
		h.locks.refused.Store(true)
	}
	return nil, err
}

// lockWait is one request's wait for a lock.
type lockWait struct {
	*holder
	// last is the other holder's lock as it was last seen, and since is when it began to read so.
	last  otherLock
	since time.Time
}

// otherLock is another holder's lock.
type otherLock struct {
	id   UUID
	note lockNote
}

func (w *lockWait) wait(ctx context.Context) (state string, _ error) {
	// The first try is outside the wait, so that a failure to reach the daemon reads as it does for any call.
	if first, err := w.try(ctx); err != nil || first.State != lockBusy {
		return first.State, err
	}
	status := func(line string) {
		if w.host.ShowStatus != nil {
			w.host.ShowStatus(ctx, line)
		}
	}
	defer status("")
	return waiter.Wait(ctx, waiter.Spec[string]{
		What: "the lock of " + w.what, Look: w.try, Status: status,
		Pending: []string{lockBusy}, Target: []string{lockTaken, lockRefused},
		Hint: "let that update finish, or give this resource more time with customTimeouts",
	})
}

// try takes the lock if it is free, and otherwise removes it if its holder is dead.
func (w *lockWait) try(ctx context.Context) (waiter.Observation[string], error) {
	observed := func(state string) waiter.Observation[string] {
		return waiter.Observation[string]{Value: state, State: state}
	}
	switch err := w.write(ctx); {
	case err == nil:
		return observed(lockTaken), nil
	case !IsRefusal(err):
		return observed(lockBusy), err
	case !HasCode(err, CodeInternalError): // libvirt has no better code for a usage name that is taken.
		return observed(lockRefused), nil
	}
	other, err := w.readOtherLock(ctx)
	switch {
	case IsNotFound(err):
		return observed(lockBusy), nil // It was released just now.
	case IsRefusal(err):
		return observed(lockRefused), nil
	case err != nil:
		return observed(lockBusy), err
	}
	if other != w.last {
		w.last, w.since = other, time.Now()
	}
	if holderIsDead(stateOfFile(other.id), time.Since(w.since)) {
		return observed(lockBusy), w.host.removeLock(ctx, other.id)
	}
	busy := observed(lockBusy)
	busy.Detail = "held by " + cmp.Or(other.note.Holder, "secret "+FormatUUID(other.id))
	return busy, nil
}

func (w *lockWait) readOtherLock(ctx context.Context) (otherLock, error) {
	secret, err := w.host.SecretFor(ctx, "tls", w.object.usageName())
	if err != nil {
		return otherLock{}, err
	}
	def, err := secret.Definition(ctx)
	other := otherLock{id: secret.UUID}
	_ = json.Unmarshal([]byte(def.Description), &other.note) // One that cannot be read shows no heartbeat.
	return other, err
}

// fileState is what a holder's file says of it.
type fileState int

const (
	noFile fileState = iota // It is on another machine, or another user's.
	fileLocked
	fileFree
)

func stateOfFile(id UUID) fileState {
	file := flock.New(holderFile(id), flock.SetFlag(os.O_RDONLY))
	defer file.Close()
	switch free, err := file.TryRLock(); {
	case err != nil:
		return noFile
	case free:
		return fileFree
	default:
		return fileLocked
	}
}

// holderIsDead decides whether a lock may be removed. silentFor is measured by the waiter, so no two clocks need agree.
func holderIsDead(file fileState, silentFor time.Duration) bool {
	return file == fileFree || (file == noFile && silentFor > lockTimeout)
}

func (h *Host) removeLock(ctx context.Context, id UUID) error {
	err := h.KnownSecret(id).Undefine(ctx)
	if err == nil {
		_ = os.Remove(holderFile(id)) // It may be on another machine.
	}
	return err
}

// RemoveDeadLocks removes the locks that nobody may ever wait for: those of this machine's dead runs, and those of
// objects that are gone. It asks the daemon once, and the first lock that a run takes calls it.
func (h *Host) RemoveDeadLocks(ctx context.Context) error {
	_, err := h.locks.swept.Get(ctx, "the host's locks", func(ctx context.Context) (struct{}, error) {
		if err := h.removeDeadLocks(ctx); !IsRefusal(err) {
			return struct{}{}, err
		}
		return struct{}{}, nil
	})
	return err
}

func (h *Host) removeDeadLocks(ctx context.Context) error {
	dead, err := call(ctx, h, func(l *libvirt.Libvirt) (dead []UUID, _ error) {
		secrets, _, err := l.ConnectListAllSecrets(1, libvirt.ConnectListSecretsEphemeral)
		for _, secret := range secrets {
			object, isLock := lockableOf(secret)
			if !isLock {
				continue
			}
			if file := stateOfFile(secret.UUID); file == fileFree || (file == noFile && object.isGone(l)) {
				dead = append(dead, secret.UUID)
			}
		}
		return dead, err
	})
	for _, id := range dead {
		err = cmp.Or(err, h.removeLock(ctx, id))
	}
	return err
}

func (o lockable) isGone(l *libvirt.Libvirt) bool {
	var err error
	switch o.kind {
	case domainKind:
		_, err = l.DomainLookupByUUID(o.id)
	case networkKind:
		_, err = l.NetworkLookupByUUID(o.id)
	case filterKind:
		_, err = l.NwfilterLookupByUUID(o.id)
	}
	return IsNotFound(err)
}
