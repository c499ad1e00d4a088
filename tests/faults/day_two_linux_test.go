package faults

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"strconv"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// dayTwoStack is a VM that is moved, backed up or renamed over and over, alone on a lab.
type dayTwoStack struct {
	*wholeStack
	marks  *harness.Markers
	rounds int
}

// dayTwoEdit is an edit that can be made again and again.
type dayTwoEdit struct {
	name string
	// vm returns the Domain's inputs, but for its disk.
	vm func(*dayTwoStack) props
	// prepare, if there is one, follows the first update.
	prepare func(*dayTwoStack)
	// make edits the program, and check looks at the host once that is deployed.
	make, check func(*dayTwoStack)
}

func idle(more props) func(*dayTwoStack) props {
	return func(*dayTwoStack) props { return harness.IdleVM(more) }
}

func guestWithAgent(s *dayTwoStack) props {
	s.ReserveGuests(1)
	return s.WithKernelArgs("", props{"type": "qemu", "memory": "256MiB", "waitFor": props{"agent": true}})
}

var dayTwoEdits = []dayTwoEdit{
	{name: "live move", vm: idle(nil), make: (*dayTwoStack).move, check: (*dayTwoStack).checkMove},
	{name: "cold move", vm: idle(props{"running": false}), make: (*dayTwoStack).move, check: (*dayTwoStack).checkMove},
	{name: "backup", vm: guestWithAgent, prepare: (*dayTwoStack).mountDisk, make: (*dayTwoStack).backUp, check: (*dayTwoStack).checkBackup},
	{name: "rename", vm: idle(nil), make: (*dayTwoStack).rename, check: (*dayTwoStack).checkRename},
}

func newDayTwoStack(t *testing.T, edit dayTwoEdit) *dayTwoStack {
	t.Helper()
	s := &dayTwoStack{wholeStack: &wholeStack{faultyStack: newFaultyStack(t, lab.Start(t))}}
	s.Set("pool0", "Pool", props{})
	s.Set("pool1", "Pool", props{})
	s.Set("disk", "Volume", props{"pool": "${pool0.name}", "size": "2MiB"})
	s.Set("vm", "Domain", edit.vm(s))
	s.Patch("vm", props{"disks": list{props{"volumeId": "${disk.id}", "serial": "disk"}}})
	s.Up()
	s.marks = &harness.Markers{Lab: s.Lab, Domain: s.ID("vm")}
	if edit.prepare != nil {
		edit.prepare(s)
	}
	return s
}

// round makes the edit with a fault at its nth target, and returns how many targets there were. The disk is written to
// before the fault, and again before the run that ends what the fault has left.
func (s *dayTwoStack) round(edit dayTwoEdit, f fault, n int) int {
	t := s.T
	t.Helper()
	s.rounds++
	s.marks.Write(t)
	edit.make(s)
	var seen targets
	first, _ := s.breakAt(f, func(call lab.Call) bool { return seen.next(call) == n && n > 0 }, s.UpOperation(optup.Parallel(1)))
	if n == 0 {
		require.NoError(t, first.Err)
	} else {
		t.Logf("%s, %s at target %d: %q", edit.name, f.name, n, first.Errors)
		lab.Soon(t, s.helpersAreGone)
		if edit.name != "backup" { // Its copy is compared with the disk.
			s.marks.Write(t)
		}
		s.Up()
	}
	s.marks.Require(t, "disk")
	require.Equal(t, s.ID("vm"), s.Lab.Virsh(t, "list", "--all", "--uuid"))
	edit.check(s)
	return int(seen.count.Load())
}

// helpersAreGone waits for libvirt to notice that a killed plugin's helper has no client.
func (s *dayTwoStack) helpersAreGone() (string, error) {
	running, err := s.Lab.TryVirsh("list", "--name")
	if err == nil && strings.Contains(running, "pulumi-helper") {
		err = fmt.Errorf("a helper still runs: %s", running)
	}
	return running, err
}

func (s *dayTwoStack) requireFiles(files ...string) {
	require.ElementsMatch(s.T, files, strings.Fields(s.Lab.Exec(s.T, "find", "/var/lib/libvirt/images", "-type", "f")))
}

func (s *dayTwoStack) move() {
	s.Patch("disk", props{"pool": fmt.Sprintf("${pool%d.name}", s.rounds%2)})
}

func (s *dayTwoStack) checkMove() {
	t, file := s.T, s.Output("disk", "path")
	require.Equal(t, s.Output(fmt.Sprint("pool", s.rounds%2), "path"), path.Dir(file))
	s.requireFiles(file)
	live := s.Lab.LiveDomain(t, s.ID("vm"))
	require.Nil(t, live.Devices.Disks[0].Mirror)
	for _, def := range []*libvirtxml.Domain{live, s.Lab.SavedDomain(t, s.ID("vm"))} {
		require.Equal(t, map[string]string{"vda": file}, harness.SourcesByTarget(def))
		require.Contains(t, def.Metadata.XML, fmt.Sprintf("source=%q", file))
	}
}

// mountDisk gives the guest a file system on a second disk. An agent that finds none to freeze says that it is thawed.
func (s *dayTwoStack) mountDisk() {
	s.Set("mounted", "Volume", props{"pool": "${pool0.name}", "size": "16MiB"})
	s.Set("attachment", "VolumeAttachment", props{"domainId": "${vm.id}", "volumeId": "${mounted.id}"})
	s.Up()
	s.Lab.Shell(s.T, s.ID("vm"), "until [ -b /dev/vdb ]; do sleep 0.1; done; mkfs.ext4 -q /dev/vdb && mkdir /files && mount /dev/vdb /files")
}

func (s *dayTwoStack) backUp() {
	s.Set("backup", "Backup", props{
		"domainId": "${vm.id}", "pool": "${pool1.name}", "disks": list{"vda"}, "quiesce": true, "triggers": list{s.rounds},
	})
}

func (s *dayTwoStack) checkBackup() {
	copied := s.Output("backup", "volumes.vda")
	s.requireFiles(s.ID("disk"), s.ID("mounted"), copied)
	s.Lab.Exec(s.T, "qemu-img", "compare", "-U", copied, s.ID("disk"))
	require.Contains(s.T, s.freezeStatus(), "thawed")
	require.Regexp(s.T, "Job type: +None", s.Lab.Virsh(s.T, "domjobinfo", s.ID("vm")))
}

func (s *dayTwoStack) freezeStatus() string {
	return s.Lab.Virsh(s.T, "qemu-agent-command", s.ID("vm"), `{"execute":"guest-fsfreeze-status"}`)
}

func (s *dayTwoStack) rename() { s.Patch("vm", props{"name": fmt.Sprint("vm", s.rounds)}) }

func (s *dayTwoStack) checkRename() {
	require.Equal(s.T, fmt.Sprint("vm", s.rounds), s.Lab.Virsh(s.T, "list", "--name"))
	require.Empty(s.T, s.Value("vm", "pendingRestart"))
	s.requireFiles(s.ID("disk"))
}

func (s *dayTwoStack) end() {
	s.RequireNoDiff()
	s.Destroy()
	harness.RequireEmptyHost(s.T, s.Lab)
}

func TestADayTwoEditConvergesAfterAFault(t *testing.T) {
	t.Parallel()
	for i, edit := range dayTwoEdits {
		if os.Getenv("LIBVIRT_FAULTS") != "all" {
			t.Run(edit.name, func(t *testing.T) {
				s := newDayTwoStack(t, edit)
				count := s.round(edit, fault{}, 0)
				s.round(edit, faults[i], count/4+rand.New(rand.NewPCG(uint64(i), 2)).IntN(count/2))
				assert.Equal(t, 1, s.struck)
				s.end()
			})
			continue
		}
		for _, f := range faults {
			t.Run(f.name+", "+edit.name, func(t *testing.T) {
				t.Parallel()
				s := newDayTwoStack(t, edit)
				s.round(edit, f, 0)
				count := s.round(edit, f, 0)
				first, _ := strconv.Atoi(os.Getenv("LIBVIRT_FAULTS_FROM"))
				for n := max(first, 1); n <= count; n++ {
					s.round(edit, f, n)
				}
				t.Logf("%s, %s: targets: %d; faults struck: %d", f.name, edit.name, count, s.struck)
				assert.Positive(t, s.struck)
				s.end()
			})
		}
	}
}

func TestARefreshThawsTheGuestOfABackupThatWasKilled(t *testing.T) {
	t.Parallel()
	s := newDayTwoStack(t, dayTwoEdits[2])
	s.backUp()
	freezes := func(call lab.Call) bool { return bytes.Contains(call.Packet, []byte("guest-fsfreeze-freeze")) }
	_, struck := s.breakAt(killedPlugin, freezes, s.UpOperation())
	require.True(t, struck)
	require.Contains(t, s.freezeStatus(), "frozen")
	s.Lab.Virsh(t, "suspend", s.ID("vm"))
	harness.AssertWarns(t, s.UpFails("quiesce: "), "cannot be thawed while it is paused")
	s.Lab.Virsh(t, "resume", s.ID("vm"))
	s.Remove("backup")
	s.Refresh()
	assert.Contains(t, s.freezeStatus(), "thawed")
	s.requireFiles(s.ID("disk"), s.ID("mounted"))
}
