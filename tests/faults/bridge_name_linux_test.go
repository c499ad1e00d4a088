package faults

import (
	"encoding/xml"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// interfaceFact reads a file of a network interface in sysfs. Its ifindex changes if it is deleted and made again.
func interfaceFact(t *testing.T, host *lab.Lab, name, fact string) string {
	t.Helper()
	return host.Exec(t, "cat", "/sys/class/net/"+name+"/"+fact)
}

// upWithBridgeTaken gives an interface the name that libvirt chose for a network's bridge, just before a call. It checks that the
// network runs on a bridge of its own all the same, and returns the name that was taken.
func (s *faultyStack) upWithBridgeTaken(t *testing.T, network string, before uint32) string {
	t.Helper()
	taken := make(chan string, 1)
	take := sync.OnceFunc(func() {
		var def libvirtxml.Network
		doc, err := s.Lab.TryVirsh("net-dumpxml", "--inactive", network)
		if assert.NoError(t, err) && assert.NoError(t, xml.Unmarshal([]byte(doc), &def)) {
			_, err = s.Lab.TryExec("ip", "link", "add", def.Bridge.Name, "address", strangersMAC, "type", "bridge")
			assert.NoError(t, err)
			taken <- def.Bridge.Name
		}
	})
	s.proxies[0].Intercept(func(call lab.Call) {
		if call.Procedure == before {
			take()
		}
		call.Forward()
	})
	defer s.proxies[0].Intercept(nil)
	s.Up()
	require.Len(t, taken, 1)
	live := s.Lab.LiveNetwork(t, network)
	assert.Equal(t, live.MAC.Address, interfaceFact(t, s.Lab, live.Bridge.Name, "address"))
	s.RequireNoDiff()
	return <-taken
}

const strangersMAC = "02:00:00:00:00:01"

// libvirt gives the same virbrN to networks that two processes define at the same moment.
func TestANetworkGetsAnotherBridgeIfItsNameIsTaken(t *testing.T) {
	t.Parallel()
	s := newFaultyStack(t, lab.Start(t))
	s.Set("new", "Network", props{"name": "new", "mode": "isolated"})
	taken := s.upWithBridgeTaken(t, "new", lab.ProcSaveImageGetXMLDesc)
	assert.Equal(t, strangersMAC, interfaceFact(t, s.Lab, taken, "address"))

	s.Lab.Exec(t, "ip", "link", "add", "br0", "type", "bridge")
	s.Set("edited", "Network", props{"name": "edited", "mode": "bridge", "bridge": "br0"})
	s.Up()
	s.Patch("edited", props{"mode": "isolated", "bridge": nil})
	taken = s.upWithBridgeTaken(t, "edited", lab.ProcSaveImageGetXMLDesc)
	assert.Equal(t, strangersMAC, interfaceFact(t, s.Lab, taken, "address"))

	// Nothing can save an interface that appears after the check, but the network still starts.
	s.Set("late", "Network", props{"name": "late", "mode": "isolated"})
	s.upWithBridgeTaken(t, "late", lab.ProcNetworkCreate)

	s.Patch("edited", props{"mode": "bridge", "bridge": "br0"})
	s.Up()
	s.Patch("edited", props{"mode": "isolated", "bridge": nil})
	s.upWithBridgeTaken(t, "edited", lab.ProcNetworkCreate)
}

// libvirt 11 deletes the interface that keeps a network from starting.
func TestANetworkLeavesAnInterfaceThatHasItsBridgesName(t *testing.T) {
	t.Parallel()
	s := newFaultyStack(t, lab.Start(t))
	s.Lab.Exec(t, "ip", "link", "add", "br0", "type", "bridge")
	uplink := interfaceFact(t, s.Lab, "br0", "ifindex")
	refused := func() {
		t.Helper()
		s.UpFails(`the host already has an interface "br0"; set mode to "bridge"`)
		assert.Equal(t, uplink, interfaceFact(t, s.Lab, "br0", "ifindex"))
	}

	s.Set("lan", "Network", props{"name": "lan", "mode": "isolated", "bridge": "br0"})
	refused()
	assert.NotContains(t, s.Lab.Virsh(t, "net-list", "--all", "--name"), "lan")

	s.Patch("lan", props{"mode": "bridge"})
	s.Up()
	s.Patch("lan", props{"mode": "isolated"})
	refused()
	assert.Equal(t, "bridge", s.Lab.SavedNetwork(t, "lan").Forward.Mode)

	s.Patch("lan", props{"bridge": "own0"})
	s.Up()
	own := interfaceFact(t, s.Lab, "own0", "ifindex")
	s.Patch("lan", props{"bridge": "br0"})
	refused()
	assert.Equal(t, own, interfaceFact(t, s.Lab, "own0", "ifindex"), "the refused edit restarted the network")

	// Only a race makes libvirt accept two networks with one bridge, so the rival is written where the daemon loads it from.
	s.Lab.Virsh(t, "net-autostart", "--disable", "lan")
	s.Lab.Exec(t, "sh", "-ec", `echo '<network><name>rival</name><bridge name="own0"/></network>' >/etc/libvirt/qemu/networks/rival.xml
		pkill -HUP --pidfile /run/libvirtd.pid`)
	lab.Soon(t, func() (string, error) { return s.Lab.TryVirsh("net-info", "rival") })
	s.Lab.Virsh(t, "net-destroy", "lan")
	s.Patch("lan", props{"bridge": "own0"})
	s.Refresh()
	s.UpFails(`network "rival" has "own0" too`)
}
