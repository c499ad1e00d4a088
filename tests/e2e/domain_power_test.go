package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
)

func TestRunningTransitions(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.ReserveGuests(1)
	s.DeclareSite()
	s.DeclareGuest("vm", props{"running": false})
	s.Up()
	s.Patch("vm", props{"memory": "272MiB", "description": "still off"})
	assert.Empty(t, s.Up().Warnings)
	require.Equal(t, "shut off", s.Power("vm"))
	require.Zero(t, s.Starts("vm"))
	assert.Empty(t, s.Output("vm", "ipAddress"))

	s.Patch("vm", props{"running": true, "vcpus": 2})
	assert.Empty(t, s.Up().Warnings)
	firstBoot := s.Page("vm")
	assert.Equal(t, firstBoot, s.Lab.BootID(t, s.ID("vm")))
	assert.Equal(t, 1, s.Starts("vm"))

	id, before := s.ID("vm"), s.Lab.SavedDomain(t, s.ID("vm"))
	s.Lab.Shell(t, id, "echo marker | dd bs=1M seek=60 conv=sync,fsync of=/dev/"+s.GuestDisk(t, "vm", "root"))
	s.Patch("vm", props{"memory": "320MiB"})
	harness.AssertWarns(t, s.Up(), "restart required: ", "memory")
	after := s.Lab.LiveDomain(t, id)
	assert.EqualValues(t, 320<<10, after.Memory.Value)
	assert.Equal(t, before.Devices.Interfaces[0].MAC, after.Devices.Interfaces[0].MAC)
	assert.NotEqual(t, firstBoot, s.Page("vm"))
	assert.Equal(t, "marker", s.Lab.Shell(t, id, "dd if=/dev/"+s.GuestDisk(t, "vm", "root")+" bs=1M skip=60 count=1 2>/dev/null | head -c 6"))
	assert.Equal(t, 2, s.Starts("vm"))

	s.Patch("vm", props{"running": false})
	assert.Empty(t, s.Up().Warnings)
	assert.Equal(t, "shut off (shutdown)", s.Lab.Virsh(t, "domstate", "--reason", id))
	assert.Empty(t, s.Output("vm", "ipAddress"), "the lease is still there, but stale")
	assert.Empty(t, s.Refresh().Changes())
	s.RequireNoDiff()
}

func TestGuestThatIgnoresThePowerButton(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.ReserveGuests(1)
	s.DeclareSite()
	s.DeclareGuest("vm", s.WithKernelArgs("deaf noagent", props{"shutdownTimeout": "2s"}))
	s.Up()
	firstBoot := s.Page("vm")

	s.Patch("vm", props{"memory": "272MiB"})
	s.UpFails("did not shut down within 2s")
	assert.Equal(t, firstBoot, s.Page("vm"))
	assert.Equal(t, list{"memory"}, s.Value("vm", "pendingRestart"))

	s.Patch("vm", props{"forceStop": true})
	harness.AssertWarns(t, s.Up(), "restart required: ", "forced off")
	assert.NotEqual(t, firstBoot, s.Page("vm"))
	assert.EqualValues(t, 272<<10, s.Lab.LiveDomain(t, s.ID("vm")).Memory.Value)
	assert.Empty(t, s.Value("vm", "pendingRestart"))

	s.Patch("vm", props{"forceStop": nil, "running": false})
	harness.AssertWarns(t, s.Up(), "forced off")
	assert.Equal(t, "shut off (destroyed)", s.Lab.Virsh(t, "domstate", "--reason", s.ID("vm")))
}

// The guest's earlier lease outlives it, and must not pass for a new one.
func TestGuestThatTakesNoLease(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.ReserveGuests(1)
	subnet := s.DeclareSite()
	s.DeclareGuest("vm", s.WithKernelArgs("nodhcp", props{"waitFor": props{"timeout": "3s"}}))
	failed := s.UpFails("has no IPv4 address; DHCP has given it no new lease")
	require.True(t, s.Has("vm"))
	id, mac := s.ID("vm"), s.Output("vm", "interfaceStatus[0].mac")
	harness.AssertErrors(t, failed, mac)
	assert.Equal(t, "running", s.Power("vm"))
	log := s.ConsoleLogShows(failed, "vm", "first boot")

	s.Refresh()
	assert.Equal(t, map[string]string{"vm": "update"}, s.Preview().Changes(), "a refresh must not forget the unfinished wait")

	// The agent is up long before DHCP, and reports addresses that nobody else can use.
	nic := s.GuestNIC(t, "vm", mac)
	s.Lab.Shell(t, id, fmt.Sprintf("ip link set %s up && ip addr add 169.254.0.9/16 dev %[1]s && ip addr add fe80::9/64 dev %[1]s", nic))
	s.Patch("vm", props{"waitFor": props{"addressFamily": "any", "timeout": "3s"}})
	s.UpFails("has no IPv4 address")
	assert.Empty(t, s.Output("vm", "ipAddress"))

	s.Lab.Shell(t, id, "ip addr add "+subnet.Host6(9)+"/64 dev "+nic+"; (sleep 5; udhcpc -i "+nic+" -q -s /etc/dhcp) >/dev/null 2>&1 &")
	s.Patch("vm", props{"waitFor": props{"addressFamily": "both"}})
	s.Up()
	assert.Contains(t, s.Lab.Virsh(t, "net-dhcp-leases", s.ID("net")), " "+s.Output("vm", "ipAddress")+"/24")
	assert.Equal(t, list{s.Output("vm", "ipAddress"), subnet.Host6(9)}, s.Value("vm", "ipAddresses"))
	assert.Equal(t, s.Lab.BootID(t, id), s.Page("vm"))
	assert.Equal(t, 1, s.Starts("vm"))

	s.Patch("vm", props{"waitFor": props{"cloudInit": true}})
	s.UpFails("cloud-init is not installed")
	assert.NotEmpty(t, s.Output("vm", "ipAddress"))

	s.Patch("vm", s.WithKernelArgs("nodhcp noagent", props{"waitFor": props{"timeout": "3s"}}))
	harness.AssertErrors(t, s.UpFails("no new lease"), log)
	assert.NotContains(t, s.Lab.Exec(t, "cat", log), "first boot")
	assert.Contains(t, s.Lab.Virsh(t, "net-dhcp-leases", s.ID("net")), mac)
	assert.Empty(t, s.Output("vm", "ipAddress"))
}
