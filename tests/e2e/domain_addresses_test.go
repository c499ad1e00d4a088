package e2e

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestAddressesOfEveryKindOfInterface(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.ReserveGuests(1)
	subnet, named, bridged := s.DeclareSite(), s.Lab.Subnet(t), s.Lab.Subnet(t)
	s.Set("named", "Network", props{"mode": "isolated", "addresses": list{named.CIDR()}})
	s.Set("outside", "Network", props{"mode": "isolated", "addresses": list{bridged.CIDR()}})
	uplink := lab.UniqueName("up")
	s.Lab.Exec(t, "ip", "link", "add", uplink, "type", "veth", "peer", "name", uplink+"p")
	t.Cleanup(func() { _, _ = s.Lab.TryExec("ip", "link", "del", uplink) })
	s.DeclareGuest("vm", props{"interfaces": list{
		props{"network": "${net.id}", "addresses": list{subnet.Host(10)}, "hostname": "fixed", "waitForLease": true},
		props{"network": "${named.name}", "hostname": "leased", "waitForLease": true},
		props{"bridge": "${outside.bridgeName}", "mac": "52:54:00:AB:CD:01", "waitForLease": true},
		props{"direct": props{"device": uplink}},
	}})
	s.Up()

	boot := s.Lab.BootID(t, s.ID("vm"))
	assert.Equal(t, subnet.Host(10), s.Output("vm", "ipAddress"))
	for _, path := range []string{"interfaceStatus[0]", "interfaceStatus[1]", "interfaceStatus[2]"} {
		assert.Equal(t, boot, s.Lab.Get(t, "http://"+s.Output("vm", path+".addresses[0]")+"/"), path)
	}
	assert.Len(t, s.Value("vm", "ipAddresses"), 3, "no loopback or link-local address")
	assert.Equal(t, "52:54:00:ab:cd:01", s.Output("vm", "interfaceStatus[2].mac"))
	assert.Equal(t, uplink, s.Lab.LiveDomain(t, s.ID("vm")).Devices.Interfaces[3].Source.Direct.Dev)
	assert.Contains(t, s.Lab.Shell(t, s.ID("vm"), "nslookup -type=a fixed "+subnet.Host(1)), subnet.Host(10))
	assert.Contains(t, s.Lab.Shell(t, s.ID("vm"), "nslookup -type=a leased "+named.Host(1)), s.Output("vm", "interfaceStatus[1].addresses[0]"))

	addresses := s.Value("vm", "ipAddresses")
	s.Lab.Shell(t, s.ID("vm"), "(sleep 1; killall -STOP qemu-ga) >/dev/null 2>&1 &")
	lab.Soon(t, func() (bool, error) {
		if _, err := s.Lab.TryVirsh("qemu-agent-command", "--timeout", "1", s.ID("vm"), `{"execute":"guest-ping"}`); err == nil {
			return false, errors.New("the agent still answers")
		}
		return true, nil
	})
	assert.Empty(t, s.Refresh().Changes())
	assert.Equal(t, addresses, s.Value("vm", "ipAddresses"), "a hung agent blanks no address")
	s.RequireNoDiff()

	s.Remove("vm")
	s.Up()
	assert.NotContains(t, s.Lab.Virsh(t, "net-dumpxml", s.ID("net")), "fixed")
	assert.NotContains(t, s.Lab.Virsh(t, "net-dumpxml", "--inactive", s.ID("named")), "leased")
}
