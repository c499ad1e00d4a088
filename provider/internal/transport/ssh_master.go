package transport

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
)

// This file lets the connections to one host share a login, through ssh's ControlMaster. A firewall may allow only a few
// logins a minute, and each costs a key exchange. Sharing is never needed: an ssh that a master turns away logs in by itself.

const (
	// sessionsPerMaster keeps a master under sshd's default MaxSessions of 10. The master takes one session itself, and
	// sshd may count a closed one for a moment.
	sessionsPerMaster = 8
	// masterCommand lasts as long as its input, so the master ends with the plugin even where no signal says so.
	masterCommand = "cat"
	// sshFailure is ssh's exit status for a failure of its own, as opposed to its command's.
	sshFailure = 255
	masterPoll = 5 * time.Millisecond
)

// sshMasters are the logins to one host.
type sshMasters struct {
	login concurrent.Mutex // held while one is chosen or made

	mu       sync.Mutex
	open     []*sshMaster
	unshared bool // set once it is known that every connection must log in by itself
}

// sshMaster is an ssh process that others join through its control socket.
type sshMaster struct {
	process  *processConn
	socket   string
	sessions int
}

// join returns a master with room for one more session, or nil if there can be none. It logs in if it must. args are
// ssh's, up to the remote command.
func (s *sshMasters) join(ctx context.Context, program string, args []string) (*sshMaster, error) {
	unlock, err := s.login.Lock(ctx, "the ssh login")
	if err != nil {
		return nil, err
	}
	defer unlock()
	if master, settled := s.joinOpen(); settled {
		return master, nil
	}
	master, err := startMaster(ctx, program, args)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unshared = master == nil
	if master != nil {
		s.open = append(s.open, master)
	}
	return master, nil
}

func (s *sshMasters) joinOpen() (master *sshMaster, settled bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open = slices.DeleteFunc(s.open, func(m *sshMaster) bool {
		select {
		case <-m.process.exited:
			s.unshared = s.unshared || m.cannotShare()
			return true
		default:
			return false
		}
	})
	for _, master := range s.open {
		if master.sessions < sessionsPerMaster {
			master.sessions++
			return master, true
		}
	}
	return nil, s.unshared
}

// leave gives a session back, and ends the master with its last one. After a failure the master gets no new sessions,
// since its link may be dead.
func (s *sshMasters) leave(master *sshMaster, failed bool) {
	s.mu.Lock()
	master.sessions--
	last := master.sessions == 0
	if last || failed {
		s.open = slices.DeleteFunc(s.open, func(m *sshMaster) bool { return m == master })
	}
	s.mu.Unlock()
	if last {
		master.close()
	}
}

// startMaster logs in, and returns the master with one session taken. It returns nil where ours would not work, and where
// the user has one running, who may have given it a password or a second factor.
func startMaster(ctx context.Context, program string, args []string) (*sshMaster, error) {
	socket := newControlSocket()
	if socket == "" || exec.CommandContext(ctx, program, slices.Concat([]string{"-O", "check"}, args)...).Run() == nil {
		return nil, nil
	}
	master := &sshMaster{socket: socket, sessions: 1}
	options := []string{"-o", "ControlMaster=yes", "-o", "ControlPersist=no"}
	var err error
	if master.process, err = startProcess(program, slices.Concat(options, master.option(), args, []string{masterCommand})); err != nil {
		return nil, err
	}
	for {
		select {
		case <-time.After(masterPoll):
			if _, err := os.Stat(socket); err == nil { // ssh makes it once it has logged in.
				return master, nil
			}
		case <-master.process.exited:
			master.close()
			if master.cannotShare() {
				return nil, nil
			}
			return nil, master.process.exit
		case <-ctx.Done():
			master.close()
			return nil, fmt.Errorf("%w (%w)", context.Cause(ctx), master.process.exit)
		}
	}
}

// newControlSocket returns a path in a directory that only this user can enter, or nothing if there is none.
func newControlSocket() string {
	cache, err := os.UserCacheDir()
	dir := filepath.Join(cache, "pulumi-libvirt-native", "ssh")
	if err != nil || runtime.GOOS == "windows" || strings.ContainsAny(dir, `"\$`) || os.MkdirAll(dir, 0o700) != nil {
		return ""
	}
	const randomCharacters = 12 // A socket's path is limited to about 100 bytes.
	return filepath.Join(dir, rand.Text()[:randomCharacters])
}

func (m *sshMaster) option() []string { return []string{"-o", "ControlPath=" + quoteSSHPath(m.socket)} }

// cannotShare reports whether a master that has ended did so for a reason that a plain login does not have: the server
// allows only certain commands, or ssh cannot make the socket.
func (m *sshMaster) cannotShare() bool {
	exit := m.process.exit
	return (exit.code >= 0 && exit.code != sshFailure) || strings.Contains(exit.stderr, filepath.Base(m.socket))
}

func (m *sshMaster) close() {
	_ = m.process.Close()
	_ = os.Remove(m.socket)
}

// sharedConn is a connection through a master.
type sharedConn struct {
	net.Conn
	leave func()
}

func (c sharedConn) Close() error {
	defer c.leave()
	return c.Conn.Close()
}
