package tests

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// fault breaks a run at one call. It reports false for a call that it has to let pass.
type fault struct {
	name    string
	sampled int // how many rounds run without LIBVIRT_FAULTS=all
	strike  func(*testing.T, *lab.Proxy, lab.Call) bool
}

var faults = []fault{
	{"cut connection", 2, cutConnection},
	{"killed plugin", 1, killPlugin},
	{"restarted daemon", 1, restartDaemon},
	{"Ctrl-C", 1, pressCtrlC},
}

// cutConnection loses the reply, so the provider cannot know whether the call took effect. The outage outlasts its
// attempts to clean up, but not its waits.
func cutConnection(_ *testing.T, proxy *lab.Proxy, call lab.Call) bool {
	proxy.Cut(500 * time.Millisecond)
	call.Forward()
	time.Sleep(20 * time.Millisecond) // The daemon drops a call that it has not read when its client goes.
	return true
}

// killPlugin stays out of the documented window: from erasing a creation's journal entry to the engine's record of it.
func killPlugin(t *testing.T, _ *lab.Proxy, call lab.Call) bool {
	if call.Procedure == lab.ProcRegisterEvents {
		return false // These run in the background, and so at any time.
	}
	assert.NoError(t, syscall.Kill(peerOf(t, call.Client), syscall.SIGKILL))
	if call.Procedure != lab.ProcSecretUndefine {
		call.Forward()
		time.Sleep(20 * time.Millisecond)
	}
	return true
}

// restartDaemon ends it as a service manager does, and the lab starts it again.
func restartDaemon(t *testing.T, _ *lab.Proxy, call lab.Call) bool {
	daemon := peerOf(t, call.Daemon)
	call.Forward()
	assert.NoError(t, syscall.Kill(daemon, syscall.SIGTERM))
	for syscall.Kill(daemon, 0) == nil {
		time.Sleep(10 * time.Millisecond)
	}
	return true
}

func pressCtrlC(t *testing.T, _ *lab.Proxy, call lab.Call) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", peerOf(t, call.Client)))
	_, parent, _ := strings.Cut(string(status), "PPid:")
	if assert.NoError(t, err) {
		engine, err := strconv.Atoi(strings.Fields(parent)[0])
		assert.NoError(t, cmp.Or(err, syscall.Kill(engine, syscall.SIGINT)))
	}
	time.Sleep(100 * time.Millisecond) // for the cancellation to arrive while the call is in flight
	call.Forward()
	return true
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

// faultyStack is a stack alone on a lab, which it reaches through a proxy.
type faultyStack struct {
	*stack
	proxy  *lab.Proxy
	struck int
}

func newFaultyStack(t *testing.T, host *lab.Lab) *faultyStack {
	t.Helper()
	proxy := host.StartProxy(t)
	s := &faultyStack{stack: newStackOn(t, host), proxy: proxy}
	s.SetEnv("LIBVIRT_DEFAULT_URI", proxy.URI)
	image := filepath.Join(t.TempDir(), "image.raw")
	require.NoError(t, os.WriteFile(image, slices.Repeat([]byte("data"), 1024), 0o600))
	subnet := host.Subnet(t)
	s.Set("pool", "Pool", props{})
	s.Set("base", "Volume", props{"pool": "${pool.name}", "name": "fixed", "source": image, "size": "1MiB"})
	s.Set("disk", "Volume", props{"pool": "${pool.name}", "backingVolumeId": "${base.id}"})
	s.Set("net", "Network", props{"mode": "open", "addresses": list{subnet.CIDR()}})
	// The disk holds no system, so the VM costs nothing to run and never obeys the power button.
	s.Set("vm", "Domain", props{
		"type": "qemu", "machine": "pc", "memory": "32MiB", "shutdownTimeout": "100ms", "forceStop": true, "disks": list{disk("disk")},
		"interfaces": list{props{"network": "${net.name}", "addresses": list{subnet.Host(10)}}},
	})
	return s
}

// upInOrder runs one step at a time, so that a call's number always means the same call.
func (s *faultyStack) upInOrder() operation { return s.up([]optup.Option{optup.Parallel(1)}) }

// breakAt runs an operation with a fault at the first call that due picks, and reports whether there was one.
func (s *faultyStack) breakAt(f fault, due func(lab.Call) bool, operate operation) (*result, bool) {
	var struck atomic.Bool
	var striking sync.RWMutex
	s.proxy.Intercept(func(call lab.Call) {
		striking.RLock()
		defer striking.RUnlock()
		if !due(call) || !struck.CompareAndSwap(false, true) {
			call.Forward()
		} else if !f.strike(s.t, s.proxy, call) {
			struck.Store(false)
			call.Forward()
		}
	})
	r := s.run(operate)
	striking.Lock() // The run may end before the fault does.
	defer striking.Unlock()
	s.proxy.Intercept(nil)
	lab.Eventually(s.t, func() (string, error) { return s.Lab.TryVirsh("uri") })
	return r, struck.Load()
}

// converge breaks an operation at its nth call, and then runs it again. For zero it only runs it, and counts its calls.
func (s *faultyStack) converge(f fault, n int, operate operation) (calls int) {
	s.t.Helper()
	if n > 0 {
		broken, struck := s.breakAt(f, func(call lab.Call) bool { return call.Number >= n }, operate)
		if struck {
			s.struck++
		}
		s.t.Logf("%s at call %d: %q", f.name, n, broken.Errors)
	}
	s.succeeds(operate)
	return s.proxy.Intercept(nil)
}

// round takes the stack through its life, with a fault at the given call of each of the three operations.
func (s *faultyStack) round(f fault, at [3]int) (calls [3]int) {
	s.t.Helper()
	s.Patch("vm", props{"memory": "32MiB"})
	calls[0] = s.converge(f, at[0], s.upInOrder())
	s.requireOnlyTheStack(32)
	s.Patch("vm", props{"memory": "48MiB"})
	calls[1] = s.converge(f, at[1], s.upInOrder())
	s.requireOnlyTheStack(48)
	s.RequireNoDiff()
	calls[2] = s.converge(f, at[2], s.destroy)
	requireEmptyHost(s.t, s.Lab)
	return calls
}

func (s *faultyStack) requireOnlyTheStack(memoryMiB int) {
	s.t.Helper()
	pool := s.Output("pool", "name")
	listed := s.Lab.Virsh(s.t, "list --all --uuid; net-list --all --uuid; pool-list --all --uuid; secret-list")
	require.Equal(s.t, []string{s.ID("vm"), s.ID("net"), s.ID("pool")}, strings.Fields(listed))
	files := s.Lab.Exec(s.t, "find", "/var/lib/libvirt/images", "-mindepth", "1", "-printf", "%f ")
	require.ElementsMatch(s.t, []string{pool, "fixed", s.Output("disk", "name")}, strings.Fields(files))
	require.Equal(s.t, "datadata", s.Lab.Exec(s.t, "head", "-c8", s.Output("base", "path")))

	running := s.Lab.LiveDomain(s.t, s.ID("vm"))
	require.Positive(s.t, *running.ID, "the VM should be running")
	require.EqualValues(s.t, memoryMiB<<10, running.Memory.Value)
	reserved := s.Lab.LiveNetwork(s.t, s.ID("net")).IPs[0].DHCP.Hosts
	require.Len(s.t, reserved, 1)
	require.Equal(s.t, running.Devices.Interfaces[0].MAC.Address, reserved[0].MAC)
}

func TestTheNextRunConvergesAfterAFault(t *testing.T) {
	t.Parallel()
	if os.Getenv("LIBVIRT_FAULTS") == "all" {
		for _, f := range faults {
			t.Run(f.name, func(t *testing.T) { t.Parallel(); breakEveryCall(t, f) })
		}
		return
	}
	s := newFaultyStack(t, lab.Start(t))
	calls, random, rounds := s.round(fault{}, [3]int{}), rand.New(rand.NewPCG(1, 2)), 0
	for _, f := range faults {
		for range f.sampled {
			s.round(f, [3]int{1 + random.IntN(calls[0]), 1 + random.IntN(calls[1]), 1 + random.IntN(calls[2])})
			rounds++
		}
	}
	assert.Greater(t, s.struck, rounds*2, "most faults should have struck")
}

func breakEveryCall(t *testing.T, f fault) {
	s := newFaultyStack(t, lab.Start(t))
	calls := s.round(f, [3]int{})
	first, _ := strconv.Atoi(os.Getenv("LIBVIRT_FAULTS_FROM"))
	for n := max(first, 1); n <= slices.Max(calls[:]); n++ {
		var at [3]int
		for i, count := range calls {
			if n <= count {
				at[i] = n
			}
		}
		s.round(f, at)
	}
	t.Logf("%s: calls in create, restart and destroy: %v; faults struck: %d", f.name, calls, s.struck)
	assert.Positive(t, s.struck)
}

// killAfterCreation runs an update until a resource is whole, and kills the plugin before it can say so.
func (s *faultyStack) killAfterCreation() {
	s.t.Helper()
	var noted atomic.Bool
	_, struck := s.breakAt(faults[1], func(call lab.Call) bool {
		noted.CompareAndSwap(false, call.Procedure == lab.ProcSecretDefine)
		return noted.Load() && call.Procedure == lab.ProcSecretUndefine
	}, s.upInOrder())
	require.True(s.t, struck)
}

func TestLeftoversOfAKilledPlugin(t *testing.T) {
	t.Parallel()
	s := newFaultyStack(t, lab.Start(t))
	s.Set("data", "Volume", props{"pool": "${pool.name}", "size": "1MiB"})
	s.Up()
	before := s.hostContents()

	for kind, inputs := range map[string]props{
		"CloudInitDisk":    {"pool": "${pool.name}", "hostname": "a"},
		"VolumeAttachment": {"domainId": "${vm.id}", "volumeId": "${data.id}"},
		"DnsRecord":        {"network": "${net.name}", "ip": "10.9.9.9", "hostnames": list{"a"}},
	} {
		if kind == "VolumeAttachment" {
			s.Patch("vm", props{"running": false}) // With no system, it could not release the disk.
			s.Up()
		}
		s.Set("new", kind, inputs)
		s.killAfterCreation()
		s.Up()
		s.Remove("new")
		s.Up()
		require.Equal(t, before, s.hostContents(), kind)
	}

	t.Run("a volume that someone else has put in its place is left alone", func(t *testing.T) {
		s.Set("new", "Volume", props{"pool": "${pool.name}", "name": "contested", "size": "1MiB"})
		s.killAfterCreation()
		s.Lab.Virsh(t, "vol-delete", "contested", s.ID("pool"))
		s.Lab.Virsh(t, "vol-create-as", s.ID("pool"), "contested", "2MiB")
		failed := s.UpFails()
		assertWarns(t, failed, "is left alone")
		assertErrors(t, failed, "pulumi import")
		s.Lab.Virsh(t, "vol-delete", "contested", s.ID("pool"))
		s.Remove("new")
	})
	t.Run("a second VM on a running one's disk is explained", func(t *testing.T) {
		s.Patch("vm", props{"running": true})
		s.Set("new", "Domain", props{"type": "qemu", "memory": "32MiB", "disks": list{disk("disk")}}, dependsOn("vm"))
		assertErrors(t, s.UpFails(), "deleteBeforeReplace")
	})
	t.Run("a destroy from another machine removes a domain that holds the stack's volume", func(t *testing.T) {
		s.Set("new", "Domain", props{"running": false, "type": "qemu", "disks": list{disk("data")}})
		s.killAfterCreation()
		s.SetEnv("XDG_CACHE_HOME", t.TempDir())
		s.Destroy()
		requireEmptyHost(t, s.Lab)
	})
}

func (s *faultyStack) hostContents() []string {
	s.t.Helper()
	return strings.Fields(s.Lab.Virsh(s.t, fmt.Sprintf("secret-list; vol-list %s; domblklist %s; net-dumpxml --inactive %s",
		s.ID("pool"), s.ID("vm"), s.ID("net"))))
}
