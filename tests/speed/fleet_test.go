package speed

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// This file holds the rows of TestSpeed for many VMs in one stack.

// fleetTimes are the times of one command.
type fleetTimes struct {
	ours, virsh, engine samples
	// sameState is the engine's time with the idle provider, on a copy of our state.
	sameState samples
}

func (b *bench) fleetLifecycle(t *testing.T) {
	var create, refresh, destroy fleetTimes
	for round := range repetitions {
		s := newTwins(t, lab.Start(t))
		s.Up()
		s.idle.Up()
		for i := range b.fleet {
			s.DeclareGuest(fmt.Sprint("vm", i), props{"running": false, "interfaces": list{props{"network": "${net.name}"}}})
		}
		s.timeUp(&create.ours, &create.engine, 2*b.fleet)
		copied := idleCopyOf(s.Stack)
		for range repetitions {
			refresh.time(s, copied, func(timed auto.Stack) error { _, err := timed.Refresh(t.Context()); return err })
		}
		if round == 0 {
			b.addStateSize(s)
		}
		timeFleetByVirsh(s.Stack, &create.virsh, &destroy.virsh, b.fleet)
		destroy.time(s, copied, func(timed auto.Stack) error { _, err := timed.Destroy(t.Context()); return err })
		require.Empty(t, s.Lab.Virsh(t, "list --all --name; pool-list --all --name"))
	}
	b.addRatio(fmt.Sprintf("Create %d stopped VMs, each with an overlay", b.fleet), create.ours, create.virsh, create.engine, 1.25)
	b.addRatio("Refresh them", refresh.ours, nil, refresh.engine, 1.3)
	b.addRatio("  against the engine on the same state", refresh.ours, nil, refresh.sameState, 0)
	b.addRatio("Destroy them", destroy.ours, destroy.virsh, destroy.engine, 1.15)
	b.addRatio("  against the engine on the same state", destroy.ours, destroy.virsh, destroy.sameState, 0)
}

func (f *fleetTimes) time(s twins, copied *harness.Stack, run func(auto.Stack) error) {
	s.T.Helper()
	f.ours.time(func() { require.NoError(s.T, run(s.Engine)) })
	f.engine.time(func() { require.NoError(s.T, run(s.idle.Engine)) })
	f.sameState.time(func() { require.NoError(s.T, run(copied.Engine)) })
}

// idleCopyOf returns a stack with the same state, whose provider does nothing.
func idleCopyOf(s *harness.Stack) *harness.Stack {
	copied := harness.NewStackOn(s.T, s.Lab)
	copied.UsePlugin("bin/idle")
	state, err := s.Engine.Export(s.T.Context())
	require.NoError(s.T, err)
	require.NoError(s.T, copied.Engine.Import(s.T.Context(), state))
	return copied
}

// addStateSize measures a VM and its overlay in the state file. Their floor is the same without the provider's own
// properties, which leaves the engine's fields, the inputs and the outputs.
func (b *bench) addStateSize(s twins) {
	size := func(of *harness.Stack, keepOwn bool) float64 {
		pair := []*apitype.ResourceV3{of.Resource("vm0"), of.Resource("vm0-disk")}
		for _, resource := range pair {
			for _, properties := range []props{resource.Inputs, resource.Outputs} {
				maps.DeleteFunc(properties, func(name string, _ any) bool { return !keepOwn && strings.HasPrefix(name, "__") })
			}
		}
		text, err := json.Marshal(pair)
		require.NoError(s.T, err)
		return float64(len(text)) / 1024
	}
	ours, floor := size(s.Stack, true), size(s.Stack, false)
	b.add(row{
		work: "State for a VM and its overlay", runs: 1, median: fmt.Sprintf("%.1f KiB", ours), result: times(ours / floor),
		baseline: fmt.Sprintf("floor %.1f KiB, of which engine %.1f KiB", floor, size(s.idle, true)),
	})
}

// timeFleetByVirsh makes as many copies of the stack's first VM, and deletes them.
func timeFleetByVirsh(s *harness.Stack, creating, deleting *samples, count int) {
	t, host, pool := s.T, s.Lab, s.Output("pool", "name")
	domain, base := host.SavedDomain(t, s.ID("vm0")), host.Volume(t, s.ID("base"))
	domain.UUID, domain.Devices.Interfaces[0].MAC = "", nil
	create, remove := virshScript{t: t}, virshScript{t: t}
	for i := range count {
		domain.Name = fmt.Sprint("by-virsh-", i)
		domain.Devices.Disks[0].Source.File.File = filepath.Join(filepath.Dir(base.Key), domain.Name)
		create.addOverlay(pool, domain.Name, base)
		create.define("define", domain)
		remove.add("undefine %s; vol-delete %[1]s %s", domain.Name, pool)
	}
	requireVMs := func(want int) {
		require.Len(t, strings.Fields(host.Virsh(t, "list", "--all", "--name")), want)
		require.Len(t, strings.Split(host.Virsh(t, "vol-list", pool), "\n"), 1+want)
	}
	creating.time(func() { create.run(host) })
	requireVMs(2 * count)
	deleting.time(func() { remove.run(host) })
	requireVMs(count)
}
