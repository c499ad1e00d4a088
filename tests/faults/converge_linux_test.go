package faults

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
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

// wholeStack is a stack with every kind of object that a creation can leave behind, alone on a lab.
type wholeStack struct {
	*faultyStack
	parallel int
}

func newWholeStack(t *testing.T, parallel int) *wholeStack {
	t.Helper()
	s := &wholeStack{faultyStack: newFaultyStack(t, lab.Start(t)), parallel: parallel}
	image := filepath.Join(t.TempDir(), "image.raw")
	require.NoError(t, os.WriteFile(image, slices.Repeat([]byte("data"), 1024), 0o600))
	subnet := s.Lab.Subnet(t)
	s.Set("pool", "Pool", props{})
	s.Set("base", "Volume", props{"pool": "${pool.name}", "name": "fixed", "source": image, "size": "1MiB"})
	s.Set("disk", "Volume", props{"pool": "${pool.name}", "backingVolumeId": "${base.id}"})
	s.Set("data", "Volume", props{"pool": "${pool.name}", "name": "data", "size": "1MiB"})
	s.Set("seed", "CloudInitDisk", props{"pool": "${pool.name}"})
	s.Set("key", "Secret", props{"usage": "ceph", "name": "key", "value": "example", "private": false})
	s.Set("net", "Network", props{"mode": "open", "addresses": list{subnet.CIDR()}})
	// The disk holds no system, so the VM costs nothing to run and never obeys the power button.
	s.Set("vm", "Domain", props{
		"type": "qemu", "machine": "pc", "shutdownTimeout": "100ms", "forceStop": true,
		"disks": list{harness.Disk("disk")}, "cloudInit": "${seed.id}",
		"interfaces": list{props{"network": "${net.name}", "addresses": list{subnet.Host(10)}}},
	})
	// Nor could it release a disk, so the attachment is on one that is off.
	s.Set("off", "Domain", props{"name": "off", "type": "qemu", "machine": "pc", "running": false})
	s.Set("attachment", "VolumeAttachment", props{"domainId": "${off.id}", "volumeId": "${data.id}"})
	s.Set("snapshot", "Snapshot", props{"domainId": "${off.id}"}, harness.DependsOn("attachment"))
	return s
}

// readsPerTarget is how many calls that only read count as one target for a fault. After any of a run of them, the host
// is left the same.
const readsPerTarget = 8

// targets numbers the calls that a fault can strike: each one that changes something, and a share of the others.
type targets struct{ reads, count atomic.Int64 }

// next returns the call's number, from 1, or 0 if it is no target.
func (t *targets) next(call lab.Call) int {
	if call.OnlyReads() && t.reads.Add(1)%readsPerTarget != 0 {
		return 0
	}
	return int(t.count.Add(1))
}

// converge breaks an operation at its nth target, and then runs it again. For zero it only runs it, and counts its
// targets.
func (s *wholeStack) converge(f fault, n int, operate harness.Operation) int {
	s.T.Helper()
	var seen targets
	first, _ := s.breakAt(f, func(call lab.Call) bool { return seen.next(call) == n && n > 0 }, operate)
	if n == 0 {
		require.NoError(s.T, first.Err)
	} else {
		s.T.Logf("%s at target %d: %q", f.name, n, first.Errors)
		s.Succeeds(operate)
	}
	return int(seen.count.Load())
}

// round takes the stack through its life, with a fault at the given target of each of the three operations.
func (s *wholeStack) round(f fault, at [3]int) (counts [3]int) {
	s.T.Helper()
	for i, memoryMiB := range []int{32, 48} {
		s.Patch("vm", props{"memory": fmt.Sprintf("%dMiB", memoryMiB)})
		s.Patch("seed", props{"hostname": fmt.Sprintf("vm%d", memoryMiB)})
		counts[i] = s.converge(f, at[i], s.UpOperation(optup.Parallel(s.parallel)))
		s.requireOnlyTheStack(memoryMiB)
	}
	s.RequireNoDiff()
	counts[2] = s.converge(f, at[2], s.DestroyOperation(optdestroy.Parallel(s.parallel)))
	harness.RequireEmptyHost(s.T, s.Lab)
	return counts
}

func (s *wholeStack) requireOnlyTheStack(memoryMiB int) {
	t := s.T
	t.Helper()
	listed := s.Lab.Virsh(t, fmt.Sprintf("list --all --uuid; net-list --all --uuid; pool-list --all --uuid; snapshot-list --name off; "+
		"secret-get-value --plain %s", s.ID("key")))
	require.ElementsMatch(t, []string{s.ID("vm"), s.ID("off"), s.ID("net"), s.ID("pool"), s.Output("snapshot", "name"), "example"},
		strings.Fields(listed))
	files := s.Lab.Exec(t, "find", "/var/lib/libvirt/images", "-type", "f")
	require.ElementsMatch(t, []string{s.ID("base"), s.ID("disk"), s.ID("data"), s.ID("seed")}, strings.Fields(files))
	require.Equal(t, "datadata", s.Lab.Exec(t, "head", "-c8", s.ID("base")))
	require.Equal(t, map[string]string{"vda": s.ID("data")}, harness.SourcesByTarget(s.Lab.SavedDomain(t, "off")))

	running := s.Lab.LiveDomain(t, s.ID("vm"))
	require.Positive(t, *running.ID, "the VM should be running")
	require.EqualValues(t, memoryMiB<<10, running.Memory.Value)
	require.Equal(t, map[string]string{"vda": s.ID("disk"), "vdz": s.ID("seed")}, harness.SourcesByTarget(running))
	reserved := s.Lab.LiveNetwork(t, s.ID("net")).IPs[0].DHCP.Hosts
	require.Len(t, reserved, 1)
	require.Equal(t, running.Devices.Interfaces[0].MAC.Address, reserved[0].MAC)
}

func TestTheNextRunConvergesAfterAFault(t *testing.T) {
	t.Parallel()
	if os.Getenv("LIBVIRT_FAULTS") == "all" {
		for _, f := range faults {
			for _, parallel := range []int{1, 8} {
				t.Run(fmt.Sprintf("%s, parallel %d", f.name, parallel), func(t *testing.T) { t.Parallel(); breakEveryTarget(t, f, parallel) })
			}
		}
		return
	}
	s := newWholeStack(t, 1)
	counts, random := s.round(fault{}, [3]int{}), rand.New(rand.NewPCG(1, 2))
	for i, f := range faults {
		s.parallel = []int{8, 1}[i%2]
		s.round(f, [3]int{1 + random.IntN(counts[0]), 1 + random.IntN(counts[1]), 1 + random.IntN(counts[2])})
	}
	assert.Greater(t, s.struck, len(faults)*2, "most faults should have struck")
}

func breakEveryTarget(t *testing.T, f fault, parallel int) {
	s := newWholeStack(t, parallel)
	counts := s.round(f, [3]int{})
	first, _ := strconv.Atoi(os.Getenv("LIBVIRT_FAULTS_FROM"))
	for n := max(first, 1); n <= slices.Max(counts[:]); n++ {
		var at [3]int
		for i, count := range counts {
			if n <= count {
				at[i] = n
			}
		}
		s.round(f, at)
	}
	t.Logf("%s, parallel %d: targets in create, update and destroy: %v; faults struck: %d", f.name, parallel, counts, s.struck)
	assert.Positive(t, s.struck)
}
