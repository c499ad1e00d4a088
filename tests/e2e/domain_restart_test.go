package e2e

import (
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

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestRestartPolicies(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.ReserveGuests(1)
	s.DeclareSite()
	s.DeclareGuest("vm", props{"maxVcpus": 2, "cpu": props{"mode": "host-model"}})
	s.Up()
	id, boot := s.ID("vm"), s.Page("vm")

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
		s.PreviewFails(`restartPolicy is "never"`)
		s.UpFails(`restartPolicy is "never"`)
		assert.EqualValues(t, 256<<10, s.Lab.SavedDomain(t, id).Memory.Value)
	})
	t.Run("defer makes what is live, and saves the rest", func(t *testing.T) {
		s.Patch("vm", s.WithKernelArgs("", props{"restartPolicy": "defer", "vcpus": 2}))
		assert.Empty(t, s.Up().WarningsWith("restart required:"))
		s.GuestSays(t, "vm", "nproc", "2")
		assert.Equal(t, list{"cmdline", "initrd", "kernel", "memory"}, s.Value("vm", "pendingRestart"))
		assert.EqualValues(t, 288<<10, s.Lab.SavedDomain(t, id).Memory.Value)
		assert.Empty(t, s.Refresh().Warnings)
		s.RequireNoDiff()
	})
	t.Run("undoing an edit undoes its pending restart", func(t *testing.T) {
		s.Patch("vm", props{"kernel": nil, "initrd": nil, "cmdline": nil})
		s.Up()
		assert.Equal(t, list{"memory"}, s.Value("vm", "pendingRestart"))
		require.Equal(t, boot, s.Page("vm"))
	})
	t.Run("going back to ifNeeded carries it out", func(t *testing.T) {
		s.Patch("vm", props{"restartPolicy": "ifNeeded"})
		harness.AssertWarns(t, s.Up(), "memory (pending from an earlier update)")
		assert.EqualValues(t, 288<<10, s.Lab.LiveDomain(t, id).Memory.Value)
		assert.Equal(t, 2, s.Starts("vm"))
		assert.Empty(t, s.Refresh().Changes(), "the CPU that host-model became is no drift")
		assert.Equal(t, "custom", s.Lab.LiveDomain(t, id).CPU.Mode)
		s.RequireNoDiff()
	})
	t.Run("a change that cannot boot is rolled back", func(t *testing.T) {
		s.Lab.Virsh(t, "suspend", id)
		s.Patch("vm", props{"kernel": "/absent", "description": "never took"})
		failed := s.UpFails("runs again with its old definition")
		assert.Contains(t, failed.Text, "/absent")
		assert.Empty(t, s.Lab.SavedDomain(t, id).OS.Kernel)
		assert.Equal(t, s.Lab.BootID(t, id), s.Page("vm"))
	})
	t.Run("a change that libvirt refuses stops nothing", func(t *testing.T) {
		boot = s.Page("vm")
		s.Patch("vm", props{"kernel": nil, "machine": "absent"})
		s.UpFails(`machine: the host's QEMU has no "absent"`)
		s.Patch("vm", props{"machine": "isapc"})
		s.UpFails("define domain")
		assert.Equal(t, boot, s.Page("vm"))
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
	s := harness.NewStack(t)
	s.ReserveGuests(1)
	s.DeclareSite()
	// On q35, the small guest can no longer power off once it has been suspended.
	s.DeclareGuest("vm", props{"machine": "pc"})
	s.Up()
	id, boot := s.ID("vm"), s.Page("vm")

	t.Run("a managed save is kept, and resumed", func(t *testing.T) {
		s.Lab.Virsh(t, "managedsave", id)
		s.Patch("vm", props{"memory": "272MiB", "restartPolicy": "defer"})
		harness.AssertWarns(t, s.Up(), "does not start it")
		assert.Contains(t, s.Lab.Virsh(t, "list", "--all", "--with-managed-save", "--uuid"), id)
		s.Up()
		assert.Equal(t, boot, s.Page("vm"))
		assert.Equal(t, list{"memory"}, s.Value("vm", "pendingRestart"))
	})
	t.Run("refresh shows a power cut, and up mends it", func(t *testing.T) {
		s.Lab.Virsh(t, "destroy", id)
		assert.Equal(t, map[string]string{"running": "update"}, s.Refresh().Diffs["vm"])
		preserveCrashes(s, "vm")
		s.Up()
		assert.Equal(t, id, s.ID("vm"))
		assert.Equal(t, s.Lab.BootID(t, id), s.Page("vm"))
	})
	t.Run("refresh shows a suspended guest, and up wakes it", func(t *testing.T) {
		asleep := s.Page("vm")
		suspendToRAM(t, s, "vm")
		assert.Equal(t, map[string]string{"vm": "update"}, s.Refresh().Changes())
		assert.Empty(t, s.Up().Warnings)
		assert.Equal(t, asleep, s.Page("vm"))
	})
	t.Run("a crashed guest is started afresh", func(t *testing.T) {
		crashed := s.Page("vm")
		// The small guest has no pvpanic driver, so the monitor writes to the device's port for it.
		s.Lab.Virsh(t, "qemu-monitor-command", id, "--hmp", "o /b 0x505 1")
		s.AwaitPower(t, "vm", "crashed")
		assert.Equal(t, map[string]string{"running": "update"}, s.Refresh().Diffs["vm"])
		assert.Equal(t, "crashed", s.Output("vm", "state"))
		assert.Empty(t, s.Up().Warnings)
		assert.NotEqual(t, crashed, s.Page("vm"))
	})
	t.Run("a suspended guest is woken to shut down", func(t *testing.T) {
		suspendToRAM(t, s, "vm")
		s.Patch("vm", props{"running": false})
		assert.Empty(t, s.Up().Warnings)
		assert.Equal(t, "shut off (shutdown)", s.Lab.Virsh(t, "domstate", "--reason", id))
	})
	t.Run("a deleted domain is made again", func(t *testing.T) {
		s.Lab.Virsh(t, "undefine", id)
		assert.Equal(t, map[string]string{"vm": "delete"}, s.Refresh().Changes())
		s.Up()
		assert.Equal(t, "shut off", s.Power("vm"))
	})
}

// preserveCrashes lets libvirt hear of a panic after the next start, and leave the guest in the crashed state.
func preserveCrashes(s *harness.Stack, name string) {
	s.T.Helper()
	def := s.Lab.SavedDomain(s.T, s.ID(name))
	def.OnCrash, def.Devices.Panics = "preserve", []libvirtxml.DomainPanic{{Model: "isa"}}
	xml, err := def.Marshal()
	require.NoError(s.T, err)
	file := filepath.Join(s.Dir, "domain.xml")
	require.NoError(s.T, os.WriteFile(file, []byte(xml), 0o600))
	s.Lab.Virsh(s.T, "define", file)
}

func suspendToRAM(t *testing.T, s *harness.Stack, name string) {
	t.Helper()
	s.Lab.AwaitAgent(t, s.ID(name)) // The request goes through the agent.
	s.Lab.Virsh(t, "dompmsuspend", s.ID(name), "mem")
	s.AwaitPower(t, name, "pmsuspended")
}

// A domain with nothing to boot has no guest that could release a device.
func TestRefusedLiveChangeIsSavedNotForced(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.ReserveGuests(1)
	s.Set("net", "Network", props{"mode": "isolated"})
	s.Set("vm", "Domain", props{
		"type": "qemu", "memory": "32MiB", "shutdownTimeout": "1s", "waitFor": props{"timeout": "1s"},
		"interfaces": list{props{"bridge": "${net.bridgeName}", "waitForLease": true}},
	}, harness.DependsOn("net")) // The running VM keeps its interface after the program has dropped it.
	failed := s.UpFails("no DHCP leases there")
	assert.Regexp(t, "no DHCP leases there.*ARP table.*agent is not connected", failed.Text, "each source of addresses is named")

	s.Patch("vm", props{"interfaces": nil})
	harness.AssertWarns(t, s.Up(), "could not be changed in the running VM", "saved for the next boot")
	assert.Equal(t, 1, s.Starts("vm"))
	assert.Empty(t, s.Lab.SavedDomain(t, s.ID("vm")).Devices.Interfaces)
	assert.Equal(t, list{"interfaces"}, s.Value("vm", "pendingRestart"))
	harness.AssertWarns(t, s.Preview(), "restart required: ")
}

// A SCSI disk needs no guest to release it.
func TestAShortShutdownTimeoutLeavesTimeToUnplug(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.Set("pool", "Pool", props{"path": lab.PoolPath()})
	s.Set("root", "Volume", props{"pool": "${pool.name}", "size": "1MiB"})
	s.Set("data", "Volume", props{"pool": "${pool.name}", "size": "1MiB"})
	disks := list{harness.Disk("root"), props{"volumeId": "${data.id}", "bus": "scsi"}}
	s.Set("vm", "Domain", harness.IdleVM(props{"shutdownTimeout": "1ms", "disks": disks}))
	s.Up()
	s.Patch("vm", props{"disks": disks[:1]})
	assert.Empty(t, s.Up().Warnings)
	assert.Equal(t, map[string]string{"vda": s.ID("root")}, harness.SourcesByTarget(s.Lab.LiveDomain(t, s.ID("vm"))))
}

func TestRestartGroupAcrossTwoProviders(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.DetectRaces()
	s.ReserveGuests(3)
	s.DeclareSite()
	s.Set("second", "Provider", props{"uri": s.Lab.URI})
	names, group := []string{"one", "two", "three"}, lab.UniqueName("group")
	s.DeclareGuest("one", props{"restartGroup": group})
	s.DeclareGuest("two", props{"restartGroup": group})
	s.DeclareGuest("three", props{"restartGroup": group}, harness.WithProvider("second"))
	s.Up()

	for _, name := range names {
		s.Patch(name, props{"memory": "272MiB"})
	}
	s.Up()
	var outages []outage
	for _, name := range names {
		require.Equal(t, 2, s.Starts(name))
		outages = append(outages, lastOutage(s, name))
	}
	slices.SortFunc(outages, func(a, b outage) int { return a.stopped.Compare(b.stopped) })
	for i := 1; i < len(outages); i++ {
		assert.False(t, outages[i].stopped.Before(outages[i-1].back), "two guests were down together: %v", outages)
	}

	for _, name := range names {
		s.Patch(name, props{"kernel": "/absent"})
	}
	before := instanceIDs(s, names)
	s.UpFails("not restarted, because domain")
	after := instanceIDs(s, names)
	assert.Len(t, slices.DeleteFunc(after, func(id string) bool { return slices.Contains(before, id) }), 1, "a failure stops the roll")
}

func instanceIDs(s *harness.Stack, names []string) []string {
	var ids []string
	for _, name := range names {
		ids = append(ids, s.Lab.Virsh(s.T, "domid", s.ID(name)))
	}
	return ids
}

type outage struct{ stopped, back time.Time }

// lastOutage returns the time from the shutdown in QEMU's log to the guest's next lease, which dnsmasq grants for an
// hour.
func lastOutage(s *harness.Stack, name string) outage {
	log := s.Lab.Exec(s.T, "cat", "/var/log/libvirt/qemu/"+s.Output(name, "name")+".log")
	stopped, err := time.Parse("2006-01-02 15:04:05.000-0700", regexp.MustCompile(`(?m)^(.*): shutting down`).FindStringSubmatch(log)[1])
	require.NoError(s.T, err)
	lease := s.Lab.Virsh(s.T, "-q", "net-dhcp-leases", s.ID("net"), "--mac", s.Output(name, "interfaceStatus[0].mac"))
	expiry, err := time.ParseInLocation(time.DateTime, strings.Join(strings.Fields(lease)[:2], " "), time.Local)
	require.NoError(s.T, err)
	require.True(s.T, stopped.Before(expiry.Add(-time.Hour)))
	return outage{stopped: stopped, back: expiry.Add(-time.Hour)}
}
