package faults

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optdestroy"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// This file tests whose a leftover is, at the moments that leave the most doubt.

// interruptUp breaks an update at the first call that due picks.
func (s *faultyStack) interruptUp(f fault, due func(lab.Call) bool) {
	s.T.Helper()
	_, struck := s.breakAt(f, due, s.UpOperation())
	require.True(s.T, struck)
}

func createsVolume(call lab.Call) bool { return call.Procedure == lab.ProcStorageVolCreate }

func (s *faultyStack) writeMarker(file string) {
	s.Lab.Exec(s.T, "qemu-io", "-fqcow2", "-c", "write -P 7 0 4k", file)
}

func (s *faultyStack) requireMarker(file string) {
	s.T.Helper()
	require.NotContains(s.T, s.Lab.Exec(s.T, "qemu-io", "-r", "-fqcow2", "-c", "read -P 7 0 4k", file), "failed")
}

func TestRecoveryDeletesNoVolumeThatHoldsData(t *testing.T) {
	t.Parallel()
	host := lab.Start(t) // On a shared one, any test's deletion would find the leftovers.
	s, other := newFaultyStack(t, host), harness.NewStackOn(t, host)
	pool, dir := harness.HandMadePool(t, s.Stack)
	t.Cleanup(other.CleanUp)
	declare := func(stack *harness.Stack, name string) string {
		stack.Set(name, "Volume", props{"pool": pool, "name": name, "size": "1MiB"})
		return dir + "/" + name
	}

	harness.RunStages(t, s.Stack, s, []harness.Stage[*faultyStack]{
		{Name: "another stack has made one of that name and size", Run: func(*faultyStack, *testing.T) {
			file := declare(s.Stack, "theirs")
			s.interruptUp(dropped(killedPlugin), createsVolume)
			other.Set("theirs", "Volume", props{"pool": pool, "name": "theirs", "size": "1MiB"})
			other.Up()
			s.writeMarker(file)
			s.UpFails("already exists")
			s.requireMarker(file)
			s.Remove("theirs")
		}},
		{Name: "so has someone with virsh", Run: func(_ *faultyStack, t *testing.T) {
			file := declare(s.Stack, "virsh")
			s.interruptUp(dropped(killedPlugin), createsVolume)
			s.Lab.Virsh(t, "vol-create-as", pool, "virsh", "1MiB", "--format", "qcow2")
			s.writeMarker(file)
			harness.AssertWarns(t, s.UpFails("already exists"), "is left alone")
			s.requireMarker(file)
			s.Remove("virsh")
		}},
		{Name: "its own is adopted with what was written since", Run: func(_ *faultyStack, t *testing.T) {
			file := declare(s.Stack, "adopted")
			s.interruptUp(killedEngine, marksAsFinished)
			s.writeMarker(file)
			assert.Equal(t, map[string]string{"adopted": "create"}, s.Up().Changes())
			s.requireMarker(file)
		}},
		{Name: "an entry that was not erased lets nothing delete a recorded volume", Run: func(_ *faultyStack, t *testing.T) {
			file := declare(s.Stack, "recorded")
			s.interruptUp(dropped(faults[0]), func(call lab.Call) bool { return call.Procedure == lab.ProcSecretUndefine })
			s.writeMarker(file)
			s.Succeeds(s.DestroyOperation(optdestroy.Target([]string{s.URN("adopted")})))
			assert.Equal(t, "recorded\ntheirs\nvirsh", s.Lab.Exec(t, "ls", dir))
			s.Remove("adopted")

			// The replacement cannot tell that entry from one of a volume that was never recorded.
			harness.AssertWarns(t, s.Up(optup.Replace([]string{s.URN("recorded")})), "its replacement has taken it over")
			s.requireMarker(file)
			s.Destroy()
			assert.Equal(t, "theirs\nvirsh", s.Lab.Exec(t, "ls", dir))
		}},
	})
}

func TestUpFinishesWhatAKilledEngineBegan(t *testing.T) {
	t.Parallel()
	const volumes = 20
	s := newFaultyStack(t, lab.Start(t))
	pool, dir := harness.HandMadePool(t, s.Stack)
	for i := range volumes {
		s.Set(fmt.Sprint("disk", i), "Volume", props{"pool": pool, "name": fmt.Sprint("disk", i), "size": "1MiB"})
	}
	for _, due := range []func(lab.Call) bool{createsVolume, marksAsFinished, marksAsFinished} {
		var seen atomic.Int32
		_, struck := s.breakAt(killedEngine, func(call lab.Call) bool { return due(call) && seen.Add(1) == 4 }, s.UpOperation(optup.Parallel(8)))
		require.True(t, struck)
	}
	s.Up(optup.Parallel(8))
	assert.Len(t, strings.Fields(s.Lab.Exec(t, "ls", dir)), volumes)
	s.RequireNoDiff()
	s.Destroy()
	assert.Empty(t, s.Lab.Exec(t, "ls", dir))
}

// With a second entry in the journal, the third run could adopt the volume by one and delete it by the other.
func TestAnInterruptedAdoptionLeavesOneEntry(t *testing.T) {
	t.Parallel()
	s := newFaultyStack(t, lab.Start(t))
	pool, dir := harness.HandMadePool(t, s.Stack)
	s.Set("disk", "Volume", props{"pool": pool, "name": "disk", "size": "1MiB"})
	s.interruptUp(dropped(killedPlugin), marksAsFinished)
	notes := strings.Split(s.Lab.Virsh(t, "secret-list"), "\n")

	s.interruptUp(killedEngine, marksAsFinished)
	assert.ElementsMatch(t, notes, strings.Split(s.Lab.Virsh(t, "secret-list"), "\n"))
	s.Up()
	assert.Equal(t, "disk", s.Lab.Exec(t, "ls", dir))
	s.Destroy()
	assert.Empty(t, s.Lab.Exec(t, "ls", dir))
}

func TestLeftoversThatStandInTheWay(t *testing.T) {
	t.Parallel()
	s := newFaultyStack(t, lab.Start(t))
	idle := func(running bool) props {
		return props{
			"type": "qemu", "machine": "pc", "memory": "32MiB", "shutdownTimeout": "100ms", "running": running, "disks": list{harness.Disk("disk")},
		}
	}
	s.Set("pool", "Pool", props{})
	s.Set("disk", "Volume", props{"pool": "${pool.name}", "size": "1MiB"})
	s.Set("net", "Network", props{"mode": "open", "addresses": list{s.Lab.Subnet(t).CIDR()}})
	s.Set("vm", "Domain", idle(true))
	s.Up()

	// A record's names would look like another owner's.
	s.Set("new", "DnsRecord", props{"network": "${net.name}", "ip": "10.9.9.9", "hostnames": list{"leftover"}})
	s.interruptUp(dropped(killedPlugin), marksAsFinished)
	s.interruptUp(killedEngine, marksAsFinished)
	s.Up()
	harness.AssertNetworkXML(t, s.Lab, s.ID("net"), "leftover")

	s.Set("second", "Domain", idle(true), harness.DependsOn("vm"))
	s.UpFails("deleteBeforeReplace")

	// A destroy from another machine removes a domain that holds the stack's volume.
	s.Set("second", "Domain", idle(false))
	s.interruptUp(dropped(killedPlugin), marksAsFinished)
	s.SetEnv("XDG_CACHE_HOME", t.TempDir())
	s.Destroy()
	harness.RequireEmptyHost(t, s.Lab)
}
