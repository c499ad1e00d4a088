package faults

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestAnInterruptedCommandNeverRunsTwiceInSilence(t *testing.T) {
	t.Parallel()
	s := newFaultyStack(t, lab.Start(t))
	s.ReserveGuests(1)
	s.DeclareSite()
	s.DeclareGuest("vm", props{"interfaces": nil, "waitFor": props{"agent": true}})
	s.Up()
	inGuest := func(command string) string { return s.Lab.Shell(t, s.ID("vm"), command) }
	// It goes on only when the test lets it.
	command := func(word string) string {
		return "echo " + word + " >>/tmp/log; until [ -e /tmp/go ]; do sleep 0.2; done; rm /tmp/go; echo " + word
	}
	breakWhileRunning := func(f fault, lines string) {
		s.breakAt(f, func(call lab.Call) bool {
			if !bytes.Contains(call.Packet, []byte("guest-exec-status")) {
				return false
			}
			logged, _ := s.Lab.TryShell(s.ID("vm"), "xargs </tmp/log")
			return logged == lines
		}, s.UpOperation())
		inGuest("touch /tmp/go")
	}

	s.Set("cmd", "guest:Command", props{"domainId": "${vm.id}", "create": command("create")})
	breakWhileRunning(killedPlugin, "create")
	assert.Empty(t, s.Up().WarningsWith("may have run"))
	assert.Equal(t, "create", s.Output("cmd", "stdout"), "it has the result of the run that was cut off")

	s.Patch("cmd", props{"update": command("update")})
	breakWhileRunning(killedEngine, "create update")
	assert.Empty(t, s.Up().WarningsWith("may have run"))
	assert.Equal(t, "update", s.Output("cmd", "stdout"))

	s.Patch("cmd", props{"update": command("stopped")})
	breakWhileRunning(fault{strike: pressCtrlC}, "create update stopped")
	assert.Equal(t, "/tmp/go", inGuest("sleep 1; ls /tmp/go"), "Ctrl-C has stopped the command")
	harness.AssertWarns(t, s.Up(), "may have run in part or in full")
	assert.Equal(t, "create update stopped stopped", inGuest("xargs </tmp/log"))
}
