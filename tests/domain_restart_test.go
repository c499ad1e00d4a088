package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestRestartPolicies(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.ReserveGuests(1)
	s.declareSite()
	s.declareGuest("vm", props{"maxVcpus": 2, "cpu": props{"mode": "host-model"}})
	s.Up()
	id, boot := s.ID("vm"), s.page("vm")

	t.Run("a preview announces a restart without a daemon", func(t *testing.T) {
		s.Patch("vm", props{"memory": "288MiB"})
		s.SetEnv("LIBVIRT_DEFAULT_URI", "qemu+unix:///system?socket="+s.Dir+"/absent")
		defer s.SetEnv("LIBVIRT_DEFAULT_URI", s.Lab.URI)
		previewed := s.Preview()
		assert.Equal(t, map[string]string{"memory": "update"}, previewed.Diffs["vm"])
		require.Len(t, previewed.Warnings, 1)
		assert.Regexp(t, `restart required: .*memory \(set maxMemory higher`, previewed.Warnings[0])
	})
	t.Run("never", func(t *testing.T) {
		s.SetConfig("libvirt-native:restartPolicy", "never")
		assertErrors(t, s.PreviewFails(), `restartPolicy is "never"`)
		s.UpFails()
		assert.EqualValues(t, 256<<10, s.Lab.SavedDomain(t, id).Memory.Value)
	})
	t.Run("defer makes what is live, and saves the rest", func(t *testing.T) {
		s.Patch("vm", s.withManners("", props{"restartPolicy": "defer", "vcpus": 2}))
		assert.Empty(t, s.Up().warningsWith("restart required:"))
		s.guestSays(t, "vm", "nproc", "2")
		assert.Equal(t, list{"cmdline", "initrd", "kernel", "memory"}, s.Value("vm", "pendingRestart"))
		assert.EqualValues(t, 288<<10, s.Lab.SavedDomain(t, id).Memory.Value)
		assert.Empty(t, s.Refresh().Warnings)
		s.RequireNoDiff()
	})
	t.Run("undoing an edit undoes its pending restart", func(t *testing.T) {
		s.Patch("vm", props{"kernel": nil, "initrd": nil, "cmdline": nil})
		s.Up()
		assert.Equal(t, list{"memory"}, s.Value("vm", "pendingRestart"))
		require.Equal(t, boot, s.page("vm"))
	})
	t.Run("going back to ifNeeded carries it out", func(t *testing.T) {
		s.Patch("vm", props{"restartPolicy": "ifNeeded"})
		assertWarns(t, s.Up(), "memory (pending from an earlier update)")
		assert.EqualValues(t, 288<<10, s.Lab.LiveDomain(t, id).Memory.Value)
		assert.Equal(t, 2, s.starts("vm"))
		assert.Empty(t, s.Refresh().Changes(), "the CPU that host-model became is no drift")
		assert.Equal(t, "custom", s.Lab.LiveDomain(t, id).CPU.Mode)
		s.RequireNoDiff()
	})
	t.Run("a change that cannot boot is rolled back", func(t *testing.T) {
		s.Lab.Virsh(t, "suspend", id)
		s.Patch("vm", props{"kernel": "/absent", "description": "never took"})
		failed := s.UpFails()
		assertErrors(t, failed, "runs again with its old definition")
		assert.Contains(t, failed.Text, "/absent")
		assert.Empty(t, s.Lab.SavedDomain(t, id).OS.Kernel)
		assert.Equal(t, s.Lab.BootID(t, id), s.page("vm"))
	})
	t.Run("a change that libvirt refuses stops nothing", func(t *testing.T) {
		boot = s.page("vm")
		s.Patch("vm", props{"kernel": nil, "machine": "absent"})
		assertErrors(t, s.UpFails(), `machine: the host's QEMU has no "absent"`)
		s.Patch("vm", props{"machine": "isapc"})
		assertErrors(t, s.UpFails(), "define domain")
		assert.Equal(t, boot, s.page("vm"))
		assert.Empty(t, s.Value("vm", "pendingRestart"))
	})
	t.Run("a restart by other means clears what is pending", func(t *testing.T) {
		s.Patch("vm", props{"machine": nil, "restartPolicy": "defer", "vcpus": 1})
		s.Up()
		require.Equal(t, list{"vcpus"}, s.Value("vm", "pendingRestart"))
		s.Lab.Virsh(t, "destroy", id)
		s.Lab.Virsh(t, "start", id)
		s.Refresh()
		assert.Empty(t, s.Value("vm", "pendingRestart"))
	})
}

func TestDomainsThatOthersStopped(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.ReserveGuests(1)
	s.declareSite()
	// On q35, the small guest can no longer power off once it has been suspended.
	s.declareGuest("vm", props{"machine": "pc"})
	s.Up()
	id, boot := s.ID("vm"), s.page("vm")

	t.Run("a managed save is kept, and resumed", func(t *testing.T) {
		s.Lab.Virsh(t, "managedsave", id)
		s.Patch("vm", props{"memory": "272MiB", "restartPolicy": "defer"})
		assertWarns(t, s.Up(), "does not start it")
		assert.Contains(t, s.Lab.Virsh(t, "list", "--all", "--with-managed-save", "--uuid"), id)
		s.Up()
		assert.Equal(t, boot, s.page("vm"))
		assert.Equal(t, list{"memory"}, s.Value("vm", "pendingRestart"))
	})
	t.Run("refresh shows a power cut, and up mends it", func(t *testing.T) {
		s.Lab.Virsh(t, "destroy", id)
		assert.Equal(t, map[string]string{"running": "update"}, s.Refresh().Diffs["vm"])
		s.preserveCrashes("vm")
		s.Up()
		assert.Equal(t, id, s.ID("vm"))
		assert.Equal(t, s.Lab.BootID(t, id), s.page("vm"))
	})
	t.Run("refresh shows a suspended guest, and up wakes it", func(t *testing.T) {
		asleep := s.page("vm")
		s.suspendToRAM(t, "vm")
		assert.Equal(t, map[string]string{"vm": "update"}, s.Refresh().Changes())
		assert.Empty(t, s.Up().Warnings)
		assert.Equal(t, asleep, s.page("vm"))
	})
	t.Run("a crashed guest is started afresh", func(t *testing.T) {
		crashed := s.page("vm")
		// The small guest has no pvpanic driver, so the monitor writes to the device's port for it.
		s.Lab.Virsh(t, "qemu-monitor-command", id, "--hmp", "o /b 0x505 1")
		s.awaitPower(t, "vm", "crashed")
		assert.Equal(t, map[string]string{"running": "update"}, s.Refresh().Diffs["vm"])
		assert.Equal(t, "crashed", s.Output("vm", "state"))
		assert.Empty(t, s.Up().Warnings)
		assert.NotEqual(t, crashed, s.page("vm"))
	})
	t.Run("a suspended guest is woken to shut down", func(t *testing.T) {
		s.suspendToRAM(t, "vm")
		s.Patch("vm", props{"running": false})
		assert.Empty(t, s.Up().Warnings)
		assert.Equal(t, "shut off (shutdown)", s.Lab.Virsh(t, "domstate", "--reason", id))
	})
	t.Run("a deleted domain is made again", func(t *testing.T) {
		s.Lab.Virsh(t, "undefine", id)
		assert.Equal(t, map[string]string{"vm": "delete"}, s.Refresh().Changes())
		s.Up()
		assert.Equal(t, "shut off", s.power("vm"))
	})
}

// preserveCrashes lets libvirt hear of a panic after the next start, and leave the guest in the crashed state.
func (s *stack) preserveCrashes(name string) {
	s.t.Helper()
	def := s.Lab.SavedDomain(s.t, s.ID(name))
	def.OnCrash, def.Devices.Panics = "preserve", []libvirtxml.DomainPanic{{Model: "isa"}}
	xml, err := def.Marshal()
	require.NoError(s.t, err)
	file := filepath.Join(s.Dir, "domain.xml")
	require.NoError(s.t, os.WriteFile(file, []byte(xml), 0o600))
	s.Lab.Virsh(s.t, "define", file)
}

func (s *stack) suspendToRAM(t *testing.T, name string) {
	t.Helper()
	s.Lab.BootID(t, s.ID(name)) // The request goes through the agent, which this waits for.
	s.Lab.Virsh(t, "dompmsuspend", s.ID(name), "mem")
	s.awaitPower(t, name, "pmsuspended")
}

func (s *stack) awaitPower(t *testing.T, name, want string) {
	t.Helper()
	lab.Eventually(t, func() (string, error) {
		if got := s.power(name); got != want {
			return got, fmt.Errorf("%s is %s, not %s", name, got, want)
		}
		return want, nil
	})
}

// A domain with nothing to boot has no guest that could release a device.
func TestRefusedLiveChangeIsSavedNotForced(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.ReserveGuests(1)
	s.Set("net", "Network", props{"mode": "isolated"})
	s.Set("vm", "Domain", props{
		"type": "qemu", "memory": "32MiB", "shutdownTimeout": "1s", "waitFor": props{"timeout": "1s"},
		"interfaces": list{props{"bridge": "${net.bridgeName}", "waitForLease": true}},
	})
	assert.Regexp(t, "no DHCP leases there.*ARP table.*agent is not connected", s.UpFails().Text, "each source of addresses is named")

	s.Patch("vm", props{"interfaces": nil})
	assertWarns(t, s.Up(), "could not be changed in the running VM", "saved for the next boot")
	assert.Equal(t, 1, s.starts("vm"))
	assert.Empty(t, s.Lab.SavedDomain(t, s.ID("vm")).Devices.Interfaces)
	assert.Equal(t, list{"interfaces"}, s.Value("vm", "pendingRestart"))
	assertWarns(t, s.Preview(), "restart required: ")
}

func TestRestartGroupAcrossTwoProviders(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.ReserveGuests(3)
	s.declareSite()
	s.Set("second", "Provider", props{"uri": s.Lab.URI})
	names, group := []string{"one", "two", "three"}, lab.UniqueName("group")
	s.declareGuest("one", props{"restartGroup": group})
	s.declareGuest("two", props{"restartGroup": group})
	s.declareGuest("three", props{"restartGroup": group}, withProvider("second"))
	s.Up()

	for _, name := range names {
		s.Patch(name, props{"memory": "272MiB"})
	}
	s.Up()
	var outages []outage
	for _, name := range names {
		require.Equal(t, 2, s.starts(name))
		outages = append(outages, s.lastOutage(name))
	}
	slices.SortFunc(outages, func(a, b outage) int { return a.stopped.Compare(b.stopped) })
	for i := 1; i < len(outages); i++ {
		assert.False(t, outages[i].stopped.Before(outages[i-1].back), "two guests were down together: %v", outages)
	}

	for _, name := range names {
		s.Patch(name, props{"kernel": "/absent"})
	}
	before := s.instanceIDs(names)
	assert.Contains(t, s.UpFails().Text, "not restarted, because domain")
	after := s.instanceIDs(names)
	assert.Len(t, slices.DeleteFunc(after, func(id string) bool { return slices.Contains(before, id) }), 1, "a failure stops the roll")
}

func (s *stack) instanceIDs(names []string) []string {
	var ids []string
	for _, name := range names {
		ids = append(ids, s.Lab.Virsh(s.t, "domid", s.ID(name)))
	}
	return ids
}

type outage struct{ stopped, back time.Time }

// lastOutage runs from the shutdown in QEMU's log to the guest's next lease, which dnsmasq grants for an hour.
func (s *stack) lastOutage(name string) outage {
	log := s.Lab.Exec(s.t, "cat", "/var/log/libvirt/qemu/"+s.Output(name, "name")+".log")
	stopped, err := time.Parse("2006-01-02 15:04:05.000-0700", regexp.MustCompile(`(?m)^(.*): shutting down`).FindStringSubmatch(log)[1])
	require.NoError(s.t, err)
	lease := s.Lab.Virsh(s.t, "-q", "net-dhcp-leases", s.ID("net"), "--mac", s.Output(name, "interfaceStatus[0].mac"))
	expiry, err := time.ParseInLocation(time.DateTime, strings.Join(strings.Fields(lease)[:2], " "), time.Local)
	require.NoError(s.t, err)
	require.True(s.t, stopped.Before(expiry.Add(-time.Hour)))
	return outage{stopped, expiry.Add(-time.Hour)}
}
