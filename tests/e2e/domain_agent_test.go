package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestAnotherToolsAgentTimeoutStays(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.ReserveGuests(1)
	s.DeclareSite()
	s.DeclareGuest("vm", s.WithKernelArgs("deaf", props{"vcpus": 1, "maxVcpus": 2, "waitFor": props{"agent": true}}))
	s.Up()
	id, status := s.ID("vm"), "/run/libvirt/qemu/"+s.Output("vm", "name")+".xml"
	s.Lab.Virsh(t, "guest-agent-timeout", id, "--timeout", "3600")

	s.Patch("vm", props{"vcpus": 2})
	assert.Empty(t, s.Up().Warnings)
	assert.Equal(t, "0-1", s.Lab.Shell(t, id, "cat /sys/devices/system/cpu/online"))
	s.Refresh()
	assert.Equal(t, "agent", s.Output("vm", "interfaceStatus[0].source"))
	assert.Contains(t, s.Lab.Exec(t, "cat", status), "<agentTimeout>3600</agentTimeout>")

	// No request may time out before the refresh, because libvirt then bounds the next one by itself.
	_, err := s.Lab.TryVirsh("qemu-agent-command", id, `{"execute": "guest-exec", "arguments": {"path": "sh", "arg": ["-c",
		"sleep 1; killall -STOP qemu-ga; touch /www/stopped; echo | nc -l -p 81; killall -CONT qemu-ga"]}}`)
	require.NoError(t, err)
	lab.Soon(t, func() (string, error) { return s.Lab.TryGet("http://" + s.Output("vm", "ipAddress") + "/stopped") })
	assert.Empty(t, s.Refresh().Changes())
	assert.Contains(t, s.Lab.Exec(t, "cat", status), "<agentTimeout>3600</agentTimeout>")
	_, err = s.Lab.TryVirsh("qemu-agent-command", "--timeout", "1", id, `{"execute": "guest-ping"}`)
	assert.ErrorContains(t, err, "Guest agent is not responding", "no request of ours still holds the agent")

	// Connecting to the port wakes the agent. The guest ignores the power button, so only the agent can stop it.
	lab.Soon(t, func() (string, error) {
		_, _ = s.Lab.TryGet("http://" + s.Output("vm", "ipAddress") + ":81/")
		return s.Lab.TryVirsh("qemu-agent-command", "--timeout", "1", id, `{"execute": "guest-ping"}`)
	})
	s.Patch("vm", props{"running": false})
	assert.Empty(t, s.Up().Warnings, "it was not forced off")
	assert.Equal(t, "shut off", s.Power("vm"))
}
