package tests

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRunningTransitions(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.ReserveGuests(1)
	s.declareSite()
	s.declareGuest("vm", props{"running": false})
	s.Up()
	s.Patch("vm", props{"memory": "272MiB", "description": "still off"})
	assert.Empty(t, s.Up().Warnings)
	require.Equal(t, "shut off", s.power("vm"))
	require.Zero(t, s.starts("vm"))
	assert.Empty(t, s.Output("vm", "ipAddress"))

	s.Patch("vm", props{"running": true, "vcpus": 2})
	assert.Empty(t, s.Up().Warnings)
	firstBoot := s.page("vm")
	assert.Equal(t, firstBoot, s.Lab.BootID(t, s.ID("vm")))
	assert.Equal(t, 1, s.starts("vm"))

	id, before := s.ID("vm"), s.Lab.SavedDomain(t, s.ID("vm"))
	s.Lab.Shell(t, id, "echo marker | dd of=/dev/vda bs=1M seek=60 conv=sync,fsync")
	s.Patch("vm", props{"memory": "320MiB"})
	assertWarns(t, s.Up(), "restart required: ", "memory")
	after := s.Lab.LiveDomain(t, id)
	assert.EqualValues(t, 320<<10, after.Memory.Value)
	assert.Equal(t, before.Devices.Interfaces[0].MAC, after.Devices.Interfaces[0].MAC)
	assert.NotEqual(t, firstBoot, s.page("vm"))
	assert.Equal(t, "marker", s.Lab.Shell(t, id, "dd if=/dev/vda bs=1M skip=60 count=1 2>/dev/null | head -c 6"))
	assert.Equal(t, 2, s.starts("vm"))

	s.Patch("vm", props{"running": false})
	assert.Empty(t, s.Up().Warnings)
	assert.Equal(t, "shut off (shutdown)", s.Lab.Virsh(t, "domstate", "--reason", id))
	assert.Empty(t, s.Output("vm", "ipAddress"), "the lease is still there, but stale")
	assert.Empty(t, s.Refresh().Changes())
	s.RequireNoDiff()
}

func TestGuestThatIgnoresThePowerButton(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.ReserveGuests(1)
	s.declareSite()
	s.declareGuest("vm", s.withManners("deaf noagent", props{"shutdownTimeout": "2s"}))
	s.Up()
	firstBoot := s.page("vm")

	s.Patch("vm", props{"memory": "272MiB"})
	assertErrors(t, s.UpFails(), "did not shut down within 2s")
	assert.Equal(t, firstBoot, s.page("vm"))
	assert.Equal(t, list{"memory"}, s.Value("vm", "pendingRestart"))

	s.Patch("vm", props{"forceStop": true})
	assertWarns(t, s.Up(), "restart required: ", "forced off")
	assert.NotEqual(t, firstBoot, s.page("vm"))
	assert.EqualValues(t, 272<<10, s.Lab.LiveDomain(t, s.ID("vm")).Memory.Value)
	assert.Empty(t, s.Value("vm", "pendingRestart"))

	s.Patch("vm", props{"forceStop": nil, "running": false})
	assertWarns(t, s.Up(), "forced off")
	assert.Equal(t, "shut off (destroyed)", s.Lab.Virsh(t, "domstate", "--reason", s.ID("vm")))
}

// The guest's earlier lease outlives it, and must not pass for a new one.
func TestGuestThatTakesNoLease(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.ReserveGuests(1)
	subnet := s.declareSite()
	s.declareGuest("vm", s.withManners("nodhcp", props{"waitFor": props{"timeout": "3s"}}))
	failed := s.UpFails()
	require.True(t, s.Has("vm"))
	id, mac := s.ID("vm"), s.Output("vm", "interfaceStatus[0].mac")
	assertErrors(t, failed, mac)
	assert.Contains(t, strings.Join(failed.Errors, "\n"), "has no IPv4 address; DHCP has given it no new lease")
	assert.Equal(t, "running", s.power("vm"))
	log := s.consoleLogShows(failed, "vm", "first boot")

	s.Refresh()
	assert.Equal(t, map[string]string{"vm": "update"}, s.Preview().Changes(), "a refresh must not forget the unfinished wait")

	// The agent is up long before DHCP, and reports addresses that nobody else can use.
	s.Lab.Shell(t, id, "ip link set eth0 up && ip addr add 169.254.0.9/16 dev eth0 && ip addr add fe80::9/64 dev eth0")
	s.Patch("vm", props{"waitFor": props{"addressFamily": "any", "timeout": "3s"}})
	assertErrors(t, s.UpFails(), "has no IPv4 address")
	assert.Empty(t, s.Output("vm", "ipAddress"))

	s.Lab.Shell(t, id, "ip addr add "+subnet.Host6(9)+"/64 dev eth0; (sleep 5; udhcpc -i eth0 -q -s /etc/dhcp) >/dev/null 2>&1 &")
	s.Patch("vm", props{"waitFor": props{"addressFamily": "both"}})
	s.Up()
	assert.Contains(t, s.Lab.Virsh(t, "net-dhcp-leases", s.ID("net")), " "+s.Output("vm", "ipAddress")+"/24")
	assert.Equal(t, list{s.Output("vm", "ipAddress"), subnet.Host6(9)}, s.Value("vm", "ipAddresses"))
	assert.Equal(t, s.Lab.BootID(t, id), s.page("vm"))
	assert.Equal(t, 1, s.starts("vm"))

	s.Patch("vm", props{"waitFor": props{"cloudInit": true}})
	assertErrors(t, s.UpFails(), "cloud-init is not installed")
	assert.NotEmpty(t, s.Output("vm", "ipAddress"))

	s.Patch("vm", s.withManners("nodhcp noagent", props{"waitFor": props{"timeout": "3s"}}))
	assertErrors(t, s.UpFails(), "no new lease", log)
	assert.NotContains(t, s.Lab.Exec(t, "cat", log), "first boot")
	assert.Contains(t, s.Lab.Virsh(t, "net-dhcp-leases", s.ID("net")), mac)
	assert.Empty(t, s.Output("vm", "ipAddress"))
}
