package faults

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// This file holds the ways to break a run at one of its calls to libvirt.

// fault breaks a run at one call.
type fault struct {
	name   string
	strike func(*testing.T, *lab.Proxy, lab.Call)
	// killsEngine says that the engine leaves its stack locked.
	killsEngine bool
}

var (
	killedPlugin = fault{name: "killed plugin", strike: killPlugin}
	killedEngine = fault{name: "killed engine", strike: killEngine, killsEngine: true}
	ctrlC        = fault{name: "Ctrl-C", strike: pressCtrlC}
	faults       = []fault{
		{name: "cut connection", strike: cutConnection},
		killedPlugin, killedEngine,
		{name: "restarted daemon", strike: restartDaemon},
		ctrlC,
	}
)

func killPlugin(t *testing.T, _ *lab.Proxy, call lab.Call) {
	assert.NoError(t, syscall.Kill(peerOf(t, call.Client), syscall.SIGKILL))
	call.Forward()
	time.Sleep(20 * time.Millisecond)
}

// killEngine kills the engine and its plugin, as the end of a CI job does.
func killEngine(t *testing.T, proxy *lab.Proxy, call lab.Call) {
	signalEngine(t, call, syscall.SIGKILL)
	killPlugin(t, proxy, call)
}

func pressCtrlC(t *testing.T, _ *lab.Proxy, call lab.Call) {
	signalEngine(t, call, syscall.SIGINT)
	time.Sleep(100 * time.Millisecond) // for the cancellation to arrive while the call is in flight
	call.Forward()
}

// signalEngine signals the parent of the plugin that makes a call.
func signalEngine(t *testing.T, call lab.Call, signal syscall.Signal) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", peerOf(t, call.Client)))
	_, parent, _ := strings.Cut(string(status), "PPid:")
	if !assert.NoError(t, err) {
		return
	}
	engine, err := strconv.Atoi(strings.Fields(parent)[0])
	if assert.NoError(t, err) && assert.Greater(t, engine, 1) {
		assert.NoError(t, syscall.Kill(engine, signal))
	}
}

// cutConnection closes the connection and loses the reply, so the provider cannot know whether the call took effect.
// The outage outlasts its attempts to clean up, but not its waits.
func cutConnection(_ *testing.T, proxy *lab.Proxy, call lab.Call) {
	proxy.Cut(500 * time.Millisecond)
	call.Forward()
	time.Sleep(20 * time.Millisecond) // The daemon drops a call that it has not read when its client goes.
}

// restartDaemon ends the daemon as a service manager does, and the lab starts it again. libvirt 9.0 can hang on its way
// out while it ends a helper domain, and is then killed.
func restartDaemon(t *testing.T, _ *lab.Proxy, call lab.Call) {
	daemon := peerOf(t, call.Daemon)
	call.Forward()
	assert.NoError(t, syscall.Kill(daemon, syscall.SIGTERM))
	defer time.AfterFunc(time.Minute, func() { _ = syscall.Kill(daemon, syscall.SIGKILL) }).Stop()
	for syscall.Kill(daemon, 0) == nil {
		time.Sleep(10 * time.Millisecond)
	}
}

// peerOf is the process at the other end: the plugin of this test's engine, or the daemon of this test's own lab.
func peerOf(t *testing.T, connection *net.UnixConn) int {
	raw, err := connection.SyscallConn()
	var peer *syscall.Ucred
	if err == nil {
		_ = raw.Control(func(fd uintptr) {
			peer, err = syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
		})
	}
	if err != nil || peer == nil || peer.Pid <= 1 {
		panic(fmt.Sprintf("%s: no peer to signal: %v", t.Name(), err))
	}
	return int(peer.Pid)
}

// faultyStack is a stack that reaches each of its labs through a proxy.
type faultyStack struct {
	*harness.Stack
	proxies []*lab.Proxy
	struck  int
}

func newFaultyStack(t *testing.T, host *lab.Lab) *faultyStack {
	t.Helper()
	proxy := host.StartProxy(t)
	s := &faultyStack{Stack: harness.NewStackOn(t, host), proxies: []*lab.Proxy{proxy}}
	s.SetEnv("LIBVIRT_DEFAULT_URI", proxy.URI)
	return s
}

// breakAt runs an operation with a fault at the first call that due picks, and reports whether there was one.
func (s *faultyStack) breakAt(f fault, due func(lab.Call) bool, operate harness.Operation) (*harness.Result, bool) {
	var struck atomic.Bool
	var striking sync.RWMutex
	for _, proxy := range s.proxies {
		proxy.Intercept(func(call lab.Call) {
			striking.RLock()
			defer striking.RUnlock()
			if due(call) && struck.CompareAndSwap(false, true) {
				f.strike(s.T, proxy, call)
			} else {
				call.Forward()
			}
		})
	}
	r := s.Run(operate)
	striking.Lock() // The run may end before the fault does.
	defer striking.Unlock()
	for _, proxy := range s.proxies {
		proxy.Intercept(nil)
		lab.Soon(s.T, func() (string, error) { return proxy.Lab.TryVirsh("uri") })
	}
	if struck.Load() {
		s.struck++
		if f.killsEngine {
			require.NoError(s.T, s.Engine.Cancel(s.T.Context()))
		}
	}
	return r, struck.Load()
}

// marksAsFinished reports whether a call marks a creation's journal entry as finished.
func marksAsFinished(call lab.Call) bool {
	return call.Procedure == lab.ProcSecretDefine && bytes.Contains(call.Packet, []byte("has created this"))
}

// dropped is a fault whose call never reaches the daemon.
func dropped(f fault) fault {
	strike := f.strike
	f.strike = func(t *testing.T, proxy *lab.Proxy, call lab.Call) {
		call.Forward = func() {}
		strike(t, proxy, call)
	}
	return f
}
