package e2e

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// travellingGuest is a booted guest with an overlay, a raw disk, an attachment, a seed and a reservation. It writes numbered
// blocks, and holds a TCP connection.
type travellingGuest struct {
	*harness.Cluster
	writes harness.NumberedWrites
	talk   *lab.Conversation
	bootID string
}

func startTravellingGuest(t *testing.T, c *harness.Cluster, migration props) *travellingGuest {
	t.Helper()
	c.ReserveGuests(1)
	for name := range c.Hosts {
		c.Set("base-"+name, "Volume", harness.On(name, props{"source": c.Lab.GuestImage}))
		c.Set("net-"+name, "Network", props{"host": name, "addresses": list{"10.97.0.0/24"}})
	}
	c.Set("root", "Volume", harness.On("a", props{"backingVolumeId": "${base-a.id}"}))
	c.Set("raw", "Volume", harness.On("a", props{"size": "256MiB", "format": "raw"}))
	c.Set("extra", "Volume", harness.On("a", props{"size": "64MiB"}))
	c.Set("seed", "CloudInitDisk", harness.On("a", props{"hostname": "traveller"}))
	c.Set("vm", "Domain", props{
		"host": "a", "type": "qemu", "memory": "256MiB", "autostart": true, "tags": props{"role": "traveller"}, "migration": migration,
		"disks":      list{harness.Disk("root"), props{"volumeId": "${raw.id}", "serial": "raw", "discard": true}},
		"cloudInit":  "${seed.id}",
		"interfaces": travellerInterfaces("a"),
	})
	c.Set("attachment", "VolumeAttachment", props{"domainId": "${vm.id}", "volumeId": "${extra.id}", "serial": "extra"})
	c.Set("file", "guest:File", props{"domainId": "${vm.id}", "path": "/home/cloud/where", "content": "a"})
	c.Up()

	g := &travellingGuest{Cluster: c, writes: harness.NumberedWrites{Stack: c.Stack, Guest: "vm", Serials: []string{"raw", "extra"}}}
	g.bootID = c.Lab.BootID(t, c.ID("vm"))
	c.Lab.Shell(t, c.ID("vm"), fmt.Sprintf("ip link set %s up; ip address add %s/24 dev %[1]s; nc -l -p 7 -e cat </dev/null >/dev/null 2>&1 &",
		c.GuestNIC(t, "vm", c.Output("vm", "interfaceStatus[1].mac")), lab.LANAddress(100)))
	g.talk = c.Lab.Converse(t, lab.LANAddress(100), 7)
	g.talk.RequireEcho(t, "before")
	g.writes.Start(t)
	return g
}

func travellerInterfaces(host string) list {
	return list{
		props{"network": "${net-" + host + ".name}", "addresses": list{"10.97.0.50"}, "hostname": "traveller", "waitForLease": true},
		props{"bridge": lab.LANBridge},
	}
}

// moveTo moves the guest, and checks that it has noticed nothing, and that its old host has nothing of it.
func (g *travellingGuest) moveTo(t *testing.T, to string) (previewed *harness.Result) {
	t.Helper()
	from := g.HostOf("vm")
	g.Send(to, "root", "raw", "extra", "seed", "vm")
	g.Patch("root", props{"backingVolumeId": "${base-" + to + ".id}"})
	g.Patch("vm", props{"interfaces": travellerInterfaces(to)})
	previewed = g.Preview()
	assert.Equal(t, map[string]string{"root": "update", "raw": "update", "extra": "update", "seed": "update", "vm": "update"},
		previewed.Changes())
	harness.AssertWarns(t, previewed, "will move live", "may change")
	assert.Empty(t, previewed.WarningsWith("restart required"))
	g.Up()

	require.Equal(t, to, g.HostOf("vm"))
	id := g.ID("vm")
	require.Equal(t, g.bootID, g.Lab.BootID(t, id))
	g.talk.RequireEcho(t, "on "+to)
	g.writes.AwaitMore(t)
	g.RequireVacated(from, g.Output("base-"+from, "path"))
	harness.AssertNetworkXML(t, g.Hosts[from], g.ID("net-"+from), "!10.97.0.50")
	harness.AssertNetworkXML(t, g.Lab, g.ID("net-"+to), "10.97.0.50", "traveller")
	assert.Equal(t, id, g.Lab.Virsh(t, "list", "--autostart", "--persistent", "--uuid"))
	assert.Contains(t, g.Lab.SavedDomain(t, id).Metadata.XML, `value="traveller"`)
	assert.Equal(t, g.Output("base-"+to, "path"), g.Lab.Volume(t, g.Output("root", "path")).BackingStore.Path)
	assert.Less(t, allocatedMiB(t, g.Lab, g.Output("raw", "path")), 128, "the raw disk is no longer sparse")
	assert.Equal(t, "10.97.0.50", g.Output("vm", "ipAddress"))

	g.Patch("file", props{"content": to})
	g.Up()
	assert.Equal(t, to, g.Lab.Shell(t, id, "cat /home/cloud/where"))
	g.RequireSettled()
	return previewed
}

func allocatedMiB(t *testing.T, l *lab.Lab, file string) int {
	t.Helper()
	mib, err := strconv.Atoi(strings.Fields(l.Exec(t, "du", "-m", file))[0])
	require.NoError(t, err)
	return mib
}

func (g *travellingGuest) end(t *testing.T) {
	t.Helper()
	g.writes.StopAndRequireAll(t)
	g.DestroyAndRequireEmpty()
}

func TestAGuestMovesLiveThereAndBack(t *testing.T) {
	t.Parallel()
	g := startTravellingGuest(t, harness.NewCluster(t, 2), nil)
	harness.AssertWarns(t, g.moveTo(t, "b"), "in the clear")
	g.Patch("vm", props{"migration": props{"tls": false, "maxDowntime": "500ms", "bandwidth": "500MiB"}})
	assert.Empty(t, g.moveTo(t, "a").WarningsWith("in the clear"))
	g.end(t)
}

// Before version 9, QEMU loses an emulated guest's writes to memory that it has sent again while the guest ran.
func TestAnOldEmulatorIsNotHeldToAShortDowntime(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 2)
	c.Set("vm", "Domain", harness.IdleVM(props{"host": "a", "migration": props{"maxDowntime": "100ms"}}))
	c.Up()
	source := c.Hosts["a"]
	log := filepath.Join(lab.SharedTempDir(t), "qemu.log")
	source.Exec(t, "install", "-m666", "/dev/null", log)
	source.Virsh(t, "qemu-monitor-command", "--hmp", c.ID("vm"), "logfile "+log)
	source.Virsh(t, "qemu-monitor-command", "--hmp", c.ID("vm"), "log trace:handle_qmp_command")

	c.Send("b", "vm")
	warnings := c.Up().WarningsWith("migration.maxDowntime is not used")
	require.Equal(t, "b", c.HostOf("vm"))
	if source.IsModern() {
		assert.Empty(t, warnings)
		assert.Contains(t, lab.Read(t, log), `"downtime-limit": 100}`)
	} else {
		assert.NotEmpty(t, warnings)
		assert.Contains(t, lab.Read(t, log), `"downtime-limit": 2000000}`)
	}
}

func TestAGuestMovesLiveOverSSHWithTLS(t *testing.T) {
	t.Parallel()
	lab.RequireSlow(t)
	a, b := lab.Start(t), lab.Start(t)
	sshA, sshB := a.StartSSH(t), b.StartSSH(t)
	c := harness.NewClusterOn(t, a, b)
	lab.ServeMigrationTLS(t, a, b)
	for name, sshd := range map[string]*lab.SSH{"a": sshA, "b": sshB} {
		c.Configure(name, props{
			"uri": sshd.URI(sshd.Address()), "sshPrivateKey": lab.Read(t, sshd.KeyFile), "sshKnownHosts": lab.Read(t, sshd.KnownHostsFile),
		})
	}
	g := startTravellingGuest(t, c, props{"tls": true})
	assert.Empty(t, g.moveTo(t, "b").WarningsWith("in the clear"))
	g.moveTo(t, "a")
	assert.NotContains(t, c.StateFile(), "PRIVATE KEY")
	g.end(t)
}

func TestAGuestMovesLiveBetweenVersionsOfLibvirt(t *testing.T) {
	t.Parallel()
	lab.RequireSlow(t)
	older, newer := lab.StartOlder(t), lab.Start(t)
	require.NotEqual(t, older.Virsh(t, "version", "--daemon"), newer.Virsh(t, "version", "--daemon"))
	g := startTravellingGuest(t, harness.NewClusterOn(t, older, newer), props{"tls": false})
	g.moveTo(t, "b")
	g.moveTo(t, "a")

	g.Set("young-disk", "Volume", harness.On("b", props{"size": "1MiB"}))
	g.Set("young-seed", "CloudInitDisk", harness.On("b", props{"hostname": "young"}))
	g.Set("young", "Domain", harness.IdleVM(props{"host": "b", "disks": list{harness.Disk("young-disk")}, "cloudInit": "${young-seed.id}"}))
	g.Up()
	before := g.Files("a")
	g.Send("a", "young-disk", "young-seed", "young")
	g.UpFails(`has no machine type "pc-i440fx-`)
	assert.Equal(t, before, g.Files("a"))
	assert.Equal(t, "b", g.HostOf("young"))
	g.HostOf("vm")
	g.end(t)
}
