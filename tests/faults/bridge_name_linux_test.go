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

// libvirt gives the same virbrN to networks that two processes define at the same moment.
func TestANetworkGetsAnotherBridgeIfItsNameIsTaken(t *testing.T) {
	t.Parallel()
	s := newFaultyStack(t, lab.Start(t))
	upWithBridgeTaken := func(name string) {
		t.Helper()
		taken := make(chan string, 1)
		take := sync.OnceFunc(func() {
			var def libvirtxml.Network
			doc, err := s.Lab.TryVirsh("net-dumpxml", "--inactive", name)
			if assert.NoError(t, err) && assert.NoError(t, xml.Unmarshal([]byte(doc), &def)) {
				_, err = s.Lab.TryExec("ip", "link", "add", def.Bridge.Name, "type", "bridge")
				assert.NoError(t, err)
				taken <- def.Bridge.Name
			}
		})
		s.proxies[0].Intercept(func(call lab.Call) {
			if call.Procedure == lab.ProcNetworkCreate {
				take()
			}
			call.Forward()
		})
		defer s.proxies[0].Intercept(nil)
		s.Up()
		require.Len(t, taken, 1)
		bridge := s.Lab.SavedNetwork(t, name).Bridge.Name
		assert.NotEqual(t, <-taken, bridge)
		assert.Regexp(t, `Active: +yes`, s.Lab.Virsh(t, "net-info", name))
		s.Lab.Exec(t, "ip", "link", "show", bridge)
		s.RequireNoDiff()
	}

	s.Set("new", "Network", props{"name": "new", "mode": "isolated"})
	upWithBridgeTaken("new")

	s.Lab.Exec(t, "ip", "link", "add", "br0", "type", "bridge")
	s.Set("edited", "Network", props{"name": "edited", "mode": "bridge", "bridge": "br0"})
	s.Up()
	s.Patch("edited", props{"mode": "isolated", "bridge": nil})
	upWithBridgeTaken("edited")
}
