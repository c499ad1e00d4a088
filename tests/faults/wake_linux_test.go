package faults

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// A start that a cancelled run has left to libvirt shows as a pause, and ends by itself.
func TestAPausedGuestMayGoOnBeforeItIsWoken(t *testing.T) {
	t.Parallel()
	s := newFaultyStack(t, lab.Start(t))
	s.Set("vm", "Domain", harness.IdleVM(props{"running": true}))
	s.Up()
	id := s.ID("vm")
	s.Lab.Virsh(t, "suspend", id)
	s.Refresh()

	goesOn := fault{name: "resumed guest", strike: func(t *testing.T, _ *lab.Proxy, call lab.Call) {
		_, err := s.Lab.TryVirsh("resume", id)
		assert.NoError(t, err)
		call.Forward()
	}}
	update, struck := s.breakAt(goesOn, func(call lab.Call) bool { return call.Procedure == lab.ProcDomainResume }, s.UpOperation())
	require.True(t, struck)
	require.NoError(t, update.Err)
	assert.Equal(t, "running", s.Lab.Virsh(t, "domstate", id))
	s.RequireNoDiff()
}
