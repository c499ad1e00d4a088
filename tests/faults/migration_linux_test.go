package faults

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// travellingStack is a VM that goes to and fro between two labs, each behind a proxy.
type travellingStack struct {
	*harness.Cluster
	faulty *faultyStack
	marks  *harness.Markers
	live   bool
}

var otherHost = map[string]string{"a": "b", "b": "a"}

func newTravellingStack(t *testing.T, live bool) *travellingStack {
	t.Helper()
	c := harness.NewCluster(t, 2)
	s := &travellingStack{Cluster: c, faulty: &faultyStack{Stack: c.Stack}, live: live}
	for name, l := range c.Hosts {
		proxy := l.StartProxy(t)
		s.faulty.proxies = append(s.faulty.proxies, proxy)
		c.Configure(name, props{"uri": proxy.URI})
	}
	c.Set("disk", "Volume", harness.On("a", props{"size": "2MiB"}))
	c.Set("vm", "Domain", harness.IdleVM(props{
		"host": "a", "running": live, "autostart": live, "disks": list{props{"volumeId": "${disk.id}", "serial": "disk"}},
	}))
	c.Up()
	s.marks = &harness.Markers{Lab: c.Lab, Domain: c.ID("vm")}
	return s
}

// round moves the VM with a fault at its nth target, on whichever host that is, and returns how many targets there were. The next
// update then finishes the move, or with revert asks for the old host again.
func (s *travellingStack) round(f fault, n int, revert bool) int {
	t := s.T
	t.Helper()
	from := s.HostOf("vm")
	to := otherHost[from]
	s.marks.Write(t)
	s.Send(to, "disk", "vm")
	var seen targets
	first, _ := s.faulty.breakAt(f, func(call lab.Call) bool { return seen.next(call) == n && n > 0 }, s.UpOperation(optup.Parallel(1)))
	if n == 0 {
		require.NoError(t, first.Err)
	} else {
		t.Logf("%s at target %d: %q", f.name, n, first.Errors)
		s.endResumedSource(from, to)
		s.writeToTheRunningCopy()
		if revert {
			from, to = to, from
			s.Send(to, "disk", "vm")
		}
		s.Up()
	}
	require.Equal(t, to, s.HostOf("vm"))
	s.marks.Lab = s.Lab
	s.marks.Require(t, "disk")
	s.RequireVacated(from)
	require.Equal(t, []string{s.Output("disk", "path")}, s.Files(to))
	require.Equal(t, s.ID("vm"), s.Lab.Virsh(t, "list", "--all", "--uuid"))
	if s.live {
		require.Equal(t, s.ID("vm"), s.Lab.Virsh(t, "list", "--state-running", "--autostart", "--uuid"))
		require.NotContains(t, s.Lab.Virsh(t, "domstate", "--reason", s.ID("vm")), "booted", "the guest has been started anew")
	}
	return int(seen.count.Load())
}

// endResumedSource follows the manual if libvirt itself has resumed the source beside a running destination, and reports whether it
// had. Until then an update must refuse to choose between the two.
func (s *travellingStack) endResumedSource(from, to string) bool {
	t := s.T
	t.Helper()
	source, destination, id := s.Hosts[from], s.Hosts[to], s.marks.Domain
	_, _ = source.TryVirsh("domjobinfo", id) // This waits for a restarted daemon to take up the domain again.
	here, _ := source.TryVirsh("domstate", "--reason", id)
	there, _ := destination.TryVirsh("domstate", id)
	if here != "running (migration canceled)" || there != "running" {
		return false
	}
	t.Log("libvirt has resumed the source")
	files := [][]string{s.Files(from), s.Files(to)}
	s.UpFails("force off and undefine the copy that is to go")
	require.Equal(t, files, [][]string{s.Files(from), s.Files(to)})
	require.Equal(t, "running", destination.Virsh(t, "domstate", id))
	source.Virsh(t, "destroy", id)
	source.Virsh(t, "undefine", id)
	return true
}

// writeToTheRunningCopy checks that some host has the VM and that at most one runs it. That one's guest goes on writing.
func (s *travellingStack) writeToTheRunningCopy() {
	t := s.T
	t.Helper()
	var defined, running []*lab.Lab
	for _, l := range s.Hosts {
		state, err := l.TryVirsh("domstate", s.marks.Domain)
		if err == nil {
			defined = append(defined, l)
		}
		if strings.HasPrefix(state, "running") {
			running = append(running, l)
		}
	}
	require.NotEmpty(t, defined)
	require.LessOrEqual(t, len(running), 1)
	for _, l := range running {
		// A guest whose migration is still under way may be paused at any moment, and its monitor is taken.
		if job, _ := l.TryVirsh("domjobinfo", s.marks.Domain); strings.Contains(job, "None") {
			s.marks.Lab = l
			s.marks.Write(t)
		}
	}
}

func TestAMoveToAnotherHostConvergesAfterAFault(t *testing.T) {
	t.Parallel()
	for i, mode := range []string{"live", "cold"} {
		if os.Getenv("LIBVIRT_FAULTS") != "all" {
			t.Run(mode, func(t *testing.T) {
				s := newTravellingStack(t, mode == "live")
				count := s.round(fault{}, 0, false)
				random := rand.New(rand.NewPCG(uint64(i), 3))
				s.round(killedPlugin, count/2+random.IntN(count/2), false)
				s.round(faults[0], count/2+random.IntN(count/2), true)
				assert.Equal(t, 2, s.faulty.struck)
				s.RequireNoDiff()
				s.DestroyAndRequireEmpty()
			})
			continue
		}
		for j, f := range faults {
			t.Run(fmt.Sprintf("%s, %s migration", f.name, mode), func(t *testing.T) {
				t.Parallel()
				s := newTravellingStack(t, mode == "live")
				s.round(f, 0, false)
				count := s.round(f, 0, false)
				first, _ := strconv.Atoi(os.Getenv("LIBVIRT_FAULTS_FROM"))
				for n := max(first, 1); n <= count; n++ {
					s.round(f, n, (n+j)%3 == 0)
				}
				t.Logf("%s, %s migration: targets: %d; faults struck: %d", f.name, mode, count, s.faulty.struck)
				assert.Positive(t, s.faulty.struck)
				s.RequireNoDiff()
				s.DestroyAndRequireEmpty()
			})
		}
	}
}

// When a migration's client goes, the source's libvirtd notes the migration as cancelled, asks QEMU something, and drops the note.
// If it dies in between, its successor finds the note and resumes the guest, though the destination runs it.
func TestAMoveKeepsBothCopiesIfLibvirtResumesTheSource(t *testing.T) {
	t.Parallel()
	s := newTravellingStack(t, true)
	source := s.Hosts["a"]
	name := s.Output("vm", "name")
	pidFile, statusFile := "/run/libvirt/qemu/"+name+".pid", "/run/libvirt/qemu/"+name+".xml"
	dieWhileCancelling := fault{name: "killed daemon", strike: func(t *testing.T, _ *lab.Proxy, call lab.Call) {
		daemon := peerOf(t, call.Daemon)
		_, err := source.TryExec("pkill", "-STOP", "--pidfile", pidFile)
		// The plugin goes too, or it might end the source before the new daemon has resumed it.
		assert.NoError(t, errors.Join(err, syscall.Kill(peerOf(t, call.Client), syscall.SIGKILL), call.Daemon.Close()))
		assert.Eventually(t, func() bool {
			_, err := source.TryExec("grep", "-q", "confirm3_cancelled", statusFile)
			return err == nil
		}, time.Minute, 10*time.Millisecond)
		assert.NoError(t, syscall.Kill(daemon, syscall.SIGKILL))
		assert.Eventually(t, func() bool { return syscall.Kill(daemon, 0) != nil }, time.Minute, 10*time.Millisecond)
		_, err = source.TryExec("pkill", "-CONT", "--pidfile", pidFile)
		assert.NoError(t, err)
	}}
	s.marks.Write(t)
	s.Send("b", "disk", "vm")
	confirms := func(call lab.Call) bool {
		return call.Procedure == lab.ProcDomainMigrateConfirm && bytes.Contains(call.Packet, []byte(name))
	}
	first, _ := s.faulty.breakAt(dieWhileCancelling, confirms, s.UpOperation())
	require.Error(t, first.Err)
	require.True(t, s.endResumedSource("a", "b"))
	s.writeToTheRunningCopy()

	s.Up()
	require.Equal(t, "b", s.HostOf("vm"))
	s.marks.Require(t, "disk")
	s.RequireVacated("a")
	s.DestroyAndRequireEmpty()
}
