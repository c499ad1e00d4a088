package host

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/gofrs/flock"
	"github.com/google/uuid"
	"libvirt.org/go/libvirtxml"
)

const (
	lockPurpose = "pulumi-libvirt-native is editing this object; other updates wait for it, or remove this if it has died"
	// lockHeartbeat is how often a holder shows other machines that it is alive.
	lockHeartbeat = 3 * time.Second
	// lockCallTimeout limits a heartbeat and a release, which have no request to end them.
	lockCallTimeout = 2 * lockHeartbeat
	releasePause    = 100 * time.Millisecond
)

// lockNote is the description of a lock's secret object, as JSON.
type lockNote struct {
	Purpose string `json:"purpose"`
	// Holder tells people where the run is.
	Holder string `json:"holder"`
	// Beat changes for as long as the holder is alive.
	Beat int `json:"beat"`
}

// holder is this process's hold on one lock, or its attempt at that.
type holder struct {
	host   *Host
	object lockable
	what   string // the object, for messages
	id     UUID
	file   *flock.Flock

	mu       sync.Mutex // held while writing, so that no heartbeat brings back a released lock
	note     lockNote
	beat     *time.Timer
	released bool
	// written and writtenOn are the time and the connection of the last write that succeeded.
	written   time.Time
	writtenOn *libvirt.Libvirt
	// inDoubt is set once a write has gone unanswered. The daemon may still carry it out, even after the release.
	inDoubt bool
}

// holderFile returns the path of the file that a holder on this machine keeps locked while it is alive.
func holderFile(id UUID) string {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	return filepath.Join(cache, "pulumi-libvirt-native", "locks", FormatUUID(id))
}

// newHolder returns a holder with a new UUID, and locks its file. If that fails, runs on this machine go by the heartbeats too.
func newHolder(h *Host, object lockable, what string) *holder {
	machine, _ := os.Hostname()
	id := UUID(uuid.New())
	held := &holder{
		host: h, object: object, what: what, id: id, file: flock.New(holderFile(id)),
		note: lockNote{Purpose: lockPurpose, Holder: fmt.Sprintf("process %d on %s", os.Getpid(), machine)},
	}
	_ = os.MkdirAll(filepath.Dir(held.file.Path()), 0o700)
	if locked, _ := held.file.TryLock(); !locked {
		_ = os.Remove(held.file.Path())
	}
	return held
}

// write takes the lock or renews it. The daemon refuses while another holder has it.
func (held *holder) write(ctx context.Context) error {
	held.note.Beat++
	text, _ := json.Marshal(held.note) // Strings and numbers always encode.
	doc, err := (&libvirtxml.Secret{
		Ephemeral: "yes", Private: "yes", UUID: FormatUUID(held.id), Description: string(text),
		Usage: &libvirtxml.SecretUsage{Type: "tls", Name: held.object.usageName()},
	}).Marshal()
	if err != nil {
		return objectError("lock", held.what, err)
	}
	began := time.Now()
	connection, err := call(ctx, held.host, func(l *libvirt.Libvirt) (*libvirt.Libvirt, error) {
		_, err := l.SecretDefineXML(doc, 0)
		return l, err
	})
	if err == nil {
		held.written = began
	}
	held.writtenOn, held.inDoubt = connection, held.inDoubt || (err != nil && !IsRefusal(err))
	return objectError("lock", held.what, err)
}

func (held *holder) startHeartbeats() {
	held.mu.Lock()
	defer held.mu.Unlock()
	held.beat = time.AfterFunc(lockHeartbeat, held.heartbeat)
}

// heartbeat renews the lock, which also takes it again after the daemon has restarted.
func (held *holder) heartbeat() {
	held.mu.Lock()
	defer held.mu.Unlock()
	if held.released || held.host.life.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(held.host.life, lockCallTimeout)
	defer cancel()
	_ = held.write(ctx) // confirm meets any lasting failure.
	held.beat.Reset(lockHeartbeat)
}

// confirm renews the lock if the daemon may have restarted, or the holder has been silent for long enough to be taken
// for dead.
func (held *holder) confirm(ctx context.Context) error {
	held.mu.Lock()
	defer held.mu.Unlock()
	if held.writtenOn != nil && held.writtenOn.IsConnected() && time.Since(held.written) < lockTimeout-lockHeartbeat {
		return nil
	}
	err := held.write(ctx)
	if IsRefusal(err) {
		return fmt.Errorf("another update took the lock of %s while this one could not reach libvirt; run this one again", held.what)
	}
	return err
}

// release removes the lock. While the daemon cannot be reached it goes on trying in the background.
func (held *holder) release() {
	held.mu.Lock()
	held.released = true
	held.beat.Stop()
	held.mu.Unlock()
	if !held.tryToRemove() {
		held.removeLater()
	}
}

// tryToRemove asks the daemon to remove the lock, and reports whether it has answered.
func (held *holder) tryToRemove() bool {
	ctx, cancel := context.WithTimeout(held.host.life, lockCallTimeout)
	defer cancel()
	err := held.host.KnownSecret(held.id).Undefine(ctx)
	if err == nil && !held.inDoubt {
		held.removeFile()
	}
	// A file that stays unlocked tells this machine's other runs that they may remove the lock.
	_ = held.file.Close()
	return err == nil || IsRefusal(err)
}

func (held *holder) removeFile() {
	_ = held.file.Close() // Windows keeps a file for as long as it is open.
	_ = os.Remove(held.file.Path())
}

func (held *holder) removeLater() {
	done := make(chan struct{})
	held.host.locks.releasing.Store(done, nil)
	go func() {
		defer held.host.locks.releasing.Delete(done)
		defer close(done)
		for pause := releasePause; !held.tryToRemove(); pause = min(pause+releasePause, lockTimeout) {
			select {
			case <-time.After(pause):
			case <-held.host.life.Done():
				return
			}
		}
	}()
}
