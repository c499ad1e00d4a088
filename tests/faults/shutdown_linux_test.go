package faults

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// interruptShutdown presses Ctrl-C as an operation asks the guest to shut down. An idle VM never does that by itself.
func (s *faultyStack) interruptShutdown(operate harness.Operation) {
	s.T.Helper()
	_, struck := s.breakAt(ctrlC, func(call lab.Call) bool { return call.Procedure == lab.ProcDomainShutdown }, operate)
	require.True(s.T, struck)
	require.Equal(s.T, "running", s.Power("vm"))
}

// upWhileTheGuestShutsDown stops the VM once an update has looked at it so often that it must be waiting.
func (s *faultyStack) upWhileTheGuestShutsDown() {
	s.T.Helper()
	id, starts := s.ID("vm"), s.Starts("vm")
	goesOff := fault{name: "guest that goes off", strike: func(t *testing.T, _ *lab.Proxy, call lab.Call) {
		_, err := s.Lab.TryVirsh("destroy", id)
		assert.NoError(t, err)
		call.Forward()
	}}
	var looks atomic.Int64
	update, struck := s.breakAt(goesOff, func(call lab.Call) bool {
		return call.Procedure == lab.ProcDomainGetState && looks.Add(1) == 12
	}, s.UpOperation())
	require.NoError(s.T, update.Err)
	require.True(s.T, struck, "the update did not wait for the shutdown")
	assert.Equal(s.T, "running", s.Power("vm"))
	assert.Equal(s.T, starts+1, s.Starts("vm"))
	s.RequireNoDiff()
}

func TestAVMRunsAfterItsShutdownIsInterruptedAndUndone(t *testing.T) {
	t.Parallel()
	s := newFaultyStack(t, lab.Start(t))
	original := props{"memory": "32MiB", "running": true, "shutdownTimeout": "1m"}
	s.Set("vm", "Domain", harness.IdleVM(original))
	s.Up()

	for _, edit := range []props{{"memory": "48MiB"}, {"running": false}} {
		s.Patch("vm", edit)
		s.interruptShutdown(s.UpOperation())
		s.Patch("vm", original)
		s.upWhileTheGuestShutsDown()
	}

	s.interruptShutdown(s.DestroyOperation())
	s.Refresh()
	s.upWhileTheGuestShutsDown()

	// The guest is off before the next update.
	s.Patch("vm", props{"running": false})
	s.interruptShutdown(s.UpOperation())
	s.Lab.Virsh(t, "destroy", s.ID("vm"))
	s.Patch("vm", original)
	assert.Empty(t, s.Up().WarningsWith("outside Pulumi"))
	require.Equal(t, "running", s.Power("vm"))

	// The guest has missed the request, and even forceStop does not stop it now.
	starts := s.Starts("vm")
	s.Patch("vm", props{"memory": "48MiB"})
	s.interruptShutdown(s.UpOperation())
	s.Patch("vm", props{"memory": "32MiB", "shutdownTimeout": "100ms"})
	harness.AssertWarns(t, s.Up(), "restart required: ", "is not restarted: an earlier run asked it to shut down")
	assert.Equal(t, "running", s.Power("vm"))
	assert.Equal(t, starts, s.Starts("vm"))
	s.Refresh()
	s.RequireNoDiff()
}
