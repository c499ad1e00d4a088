package domain

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

const firstMAC, secondMAC = "52:54:00:00:00:01", "52:54:00:00:00:02"

// runningVM is the state of a VM that runs with an address on each of two networks.
func runningVM() DomainState {
	state := DomainState{DomainArgs: field.Defaults[spec.DomainArgs](), State: spec.Running, Instance: 7}
	state.Name, state.VCPUs, state.MaxVCPUs, state.Memory = "web", 1, 2, "1GiB"
	state.Interfaces = []spec.DomainInterface{
		{Network: "front", MAC: firstMAC, Model: "virtio", LinkUp: true},
		{Network: "back", MAC: secondMAC, Model: "virtio", LinkUp: true},
	}
	state.setAddresses([]DomainInterfaceStatus{
		{MAC: firstMAC, Addresses: []string{"10.0.1.5"}, Source: fromAgent},
		{MAC: secondMAC, Addresses: []string{"10.0.2.5"}, Source: fromLease},
	})
	return state
}

// updateCase is an edit of runningVM. Its functions may be nil.
type updateCase struct {
	state    func(*DomainState)
	edit     func(*spec.DomainArgs)
	unknown  field.Paths
	defaults fleet.Defaults
}

func (c updateCase) plan() updatePlan {
	state, inputs := runningVM(), runningVM().DomainArgs
	if c.state != nil {
		c.state(&state)
	}
	if c.edit != nil {
		c.edit(&inputs)
	}
	return planUpdate(c.defaults, state, inputs, c.unknown)
}

func stopped(s *DomainState) { s.Running, s.State = false, spec.ShutOff }

func newKernel(a *spec.DomainArgs) { a.Kernel = "/boot/new" }

func newKernelUnder(policy spec.RestartPolicy) func(*spec.DomainArgs) {
	return func(a *spec.DomainArgs) { a.Kernel, a.RestartPolicy = "/boot/new", policy }
}

func TestWhenAnUpdateRestartsOrStarts(t *testing.T) {
	const restart, deferred = `restart required: domain "web" will be shut down and started again to change `, "restart deferred: "
	never := fleet.Defaults{RestartPolicy: spec.RestartNever}
	pending := func(s *DomainState) { s.PendingRestart = []string{"cpu"} }
	for name, c := range map[string]struct {
		given            updateCase
		warning, refusal string
		starts           bool
	}{
		"no change":     {},
		"a live change": {given: updateCase{edit: func(a *spec.DomainArgs) { a.VCPUs = 2 }, defaults: never}},
		"a cold change": {given: updateCase{edit: newKernel}, warning: restart + "kernel"},
		"growth past a limit": {
			given: updateCase{edit: func(a *spec.DomainArgs) { a.Memory = "2GiB" }}, warning: restart + "memory (set maxMemory",
		},
		"deferred":             {given: updateCase{edit: newKernelUnder("defer")}, warning: deferred},
		"forbidden":            {given: updateCase{edit: newKernelUnder(spec.RestartNever)}, refusal: "must restart to change kernel"},
		"forbidden by default": {given: updateCase{edit: newKernel, defaults: never}, refusal: "must restart to change kernel"},
		"allowed over that":    {given: updateCase{edit: newKernelUnder(spec.RestartIfNeeded), defaults: never}, warning: restart + "kernel"},
		"an unknown policy": {
			given: updateCase{edit: newKernelUnder(field.UnknownString), unknown: field.Paths{"restartPolicy"}, defaults: never}, warning: restart,
		},
		"an unknown size":       {given: updateCase{unknown: field.Paths{"vcpus"}}, warning: restart + "vcpus"},
		"pending":               {given: updateCase{state: pending}, warning: restart + "cpu (pending from an earlier update)"},
		"pending, and deferred": {given: updateCase{state: pending, edit: func(a *spec.DomainArgs) { a.RestartPolicy = "defer" }}},
		"while it is stopped":   {given: updateCase{state: stopped, edit: func(a *spec.DomainArgs) { a.Kernel, a.Running = "/new", false }}},
		"as it is stopped":      {given: updateCase{edit: func(a *spec.DomainArgs) { a.Kernel, a.Running = "/new", false }, defaults: never}},
		"as it is started":      {given: updateCase{state: stopped, edit: newKernel, defaults: never}, starts: true},
		"as it is resumed": {
			given:   updateCase{state: func(s *DomainState) { s.Running, s.State, s.ManagedSave = false, spec.ShutOff, true }, edit: newKernel},
			warning: restart + "kernel", starts: true,
		},
		"it may go on running": {
			given:   updateCase{edit: func(a *spec.DomainArgs) { a.Kernel, a.Running = "/new", false }, unknown: field.Paths{"running"}},
			warning: restart + "kernel", starts: true,
		},
		"paused":     {given: updateCase{state: func(s *DomainState) { s.State = spec.Paused }}, starts: true},
		"unfinished": {given: updateCase{state: func(s *DomainState) { s.Unfinished = true }}, starts: true},
	} {
		t.Run(name, func(t *testing.T) {
			plan := c.given.plan()
			warning, err := plan.restartNotice()
			if c.refusal == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, c.refusal)
			}
			assert.Contains(t, warning, c.warning)
			assert.Equal(t, c.warning == "", warning == "", warning)
			assert.Equal(t, strings.HasPrefix(c.warning, restart), plan.restarts(), "it restarts exactly when it says so")
			assert.Equal(t, c.starts, plan.starts())
		})
	}
}

func TestWhichAddressesAPreviewKeepsKnown(t *testing.T) {
	const first, second = "interfaceStatus[0].addresses", "interfaceStatus[1].addresses"
	all := []string{"ipAddress", "ipAddresses", first, second}
	for name, c := range map[string]struct {
		given   updateCase
		unknown []string
	}{
		"a restart": {given: updateCase{edit: newKernel}},
		"the second NIC's link": {
			given: updateCase{edit: func(a *spec.DomainArgs) { a.Interfaces[1].LinkUp = false }}, unknown: []string{"ipAddresses", second},
		},
		"the first's network":  {given: updateCase{edit: func(a *spec.DomainArgs) { a.Interfaces[0].Network = "other" }}, unknown: all[:3]},
		"a start":              {given: updateCase{state: stopped}, unknown: all},
		"an unfinished update": {given: updateCase{state: func(s *DomainState) { s.Unfinished = true }}, unknown: all},
		"unknown interfaces":   {given: updateCase{unknown: field.Paths{"interfaces"}}, unknown: all},
		"another awaited family": {
			given: updateCase{edit: func(a *spec.DomainArgs) { a.WaitFor = &spec.DomainWaitFor{AddressFamily: spec.FamilyIPv6} }}, unknown: all,
		},
	} {
		preview := c.given.plan().preview(c.given.unknown)
		for _, output := range all {
			assert.Equal(t, slices.Contains(c.unknown, output), preview.Unknown.Covers(output), "%s: is %s unknown?", name, output)
		}
		assert.Equal(t, "10.0.1.5", preview.Output.IPAddress, name)
	}
}

func TestAVolumeTakesARunningVMWithItOnlyIfThatMayRestart(t *testing.T) {
	for _, c := range []struct {
		policy            spec.RestartPolicy
		running, replaced bool
	}{
		{running: true, replaced: true},
		{policy: spec.RestartNever, running: true},
		{policy: "defer", running: true},
		{policy: spec.RestartNever, replaced: true},
	} {
		state := runningVM()
		state.Running = c.running
		diff, err := diffForDeletedVolume(fleet.Defaults{RestartPolicy: c.policy}, state)
		assert.Equal(t, c.replaced, diff.DetailedDiff["disks"].Replace, "%+v", c)
		if !c.replaced {
			require.ErrorContains(t, err, "takes the VM with it")
		}
	}
}
