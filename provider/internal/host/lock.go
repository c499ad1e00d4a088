package host

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/digitalocean/go-libvirt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
)

// A lock keeps other edits of one object waiting, whichever process or machine they come from. It is an ephemeral
// secret object without a value. Its usage name says which object it guards, and libvirt refuses a second secret with
// that name. Its UUID is its holder's alone, so whoever removes a dead holder's lock cannot hit the next holder's.

// lockPrefix begins the usage name of every lock.
const lockPrefix = "pulumi-libvirt-native lock of "

// The kinds of object that have a lock.
const (
	domainKind  = "domain"
	networkKind = "network"
	filterKind  = "filter"
	moveKind    = "move"
)

// lockable is an object that has a lock.
type lockable struct {
	kind string
	id   UUID
}

func (o lockable) usageName() string { return lockPrefix + o.kind + " " + FormatUUID(o.id) }

// lockableOf returns the object that a secret locks, if it is a lock.
func lockableOf(secret libvirt.Secret) (lockable, bool) {
	rest, isLock := strings.CutPrefix(secret.UsageID, lockPrefix)
	kind, text, _ := strings.Cut(rest, " ")
	id, isUUID := ParseUUID(text)
	return lockable{kind: kind, id: id}, isLock && isUUID
}

// locks is what one process knows of a host's locks.
type locks struct {
	// turns queues the process's own requests, so that only one of them asks the daemon.
	turns   concurrent.PerKey[lockable, concurrent.Mutex]
	holders sync.Map // lockable -> *holder
	swept   concurrent.Once[struct{}]
	// refused is set once the daemon has refused a lock for another reason than that it is taken.
	refused atomic.Bool
	// releasing has a channel for each lock whose release is still being tried. It is closed when that ends.
	releasing sync.Map
}

// Lock keeps other edits of the domain waiting until unlock is called. A read needs no lock.
func (d Domain) Lock(ctx context.Context) (unlock func(), err error) {
	return d.host.lock(ctx, lockable{kind: domainKind, id: d.UUID}, d.Name)
}

// Lock keeps other edits of the network waiting until unlock is called. Whoever needs a domain's lock too takes that first.
func (n Network) Lock(ctx context.Context) (unlock func(), err error) {
	return n.host.lock(ctx, lockable{kind: networkKind, id: n.UUID}, n.Name)
}

// Lock keeps other edits of the filter waiting until unlock is called.
func (f Filter) Lock(ctx context.Context) (unlock func(), err error) {
	return f.host.lock(ctx, lockable{kind: filterKind, id: f.UUID}, f.Name)
}

// LockMove shows that the move with this UUID is under way, until unlock is called. Whoever needs a domain's lock too takes
// that second.
func (h *Host) LockMove(ctx context.Context, id UUID) (unlock func(), err error) {
	return h.lock(ctx, lockable{kind: moveKind, id: id}, FormatUUID(id))
}

// RefusesSecrets reports whether a lock has shown that the daemon lets this user define no secret objects. Locks then
// hold only within the process.
func (h *Host) RefusesSecrets() bool { return h.locks.refused.Load() }

func (h *Host) lock(ctx context.Context, object lockable, name string) (unlock func(), err error) {
	what := fmt.Sprintf("%s %q", object.kind, name)
	endTurn, err := h.locks.turns.Get(object).Lock(ctx, what)
	if err != nil {
		return nil, err
	}
	held, err := h.takeLock(ctx, object, what)
	if err != nil {
		endTurn()
		return nil, err
	}
	if held == nil {
		return endTurn, nil
	}
	h.locks.holders.Store(object, held)
	return sync.OnceFunc(func() {
		h.locks.holders.Delete(object)
		held.release()
		endTurn()
	}), nil
}

// confirmLock fails if this process took the object's lock and another has it now. Call it just before a write. It asks
// the daemon only after something that could have cost the lock.
func (h *Host) confirmLock(ctx context.Context, kind, id string) error {
	parsed, _ := ParseUUID(id)
	if held, locked := h.locks.holders.Load(lockable{kind: kind, id: parsed}); locked {
		return held.(*holder).confirm(ctx)
	}
	return nil
}

// releaseTimeout is how long a closing host waits for releases. The engine kills a plugin after five seconds.
const releaseTimeout = 2 * time.Second

func (l *locks) awaitReleases() {
	ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
	defer cancel()
	for done := range l.releasing.Range {
		select {
		case <-done.(chan struct{}):
		case <-ctx.Done():
		}
	}
}
