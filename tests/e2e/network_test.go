package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// Tests share one host, so these keep to the subnets 10.61.0.0/16 and fd61::/16.

func addHostBridge(t *testing.T, l *lab.Lab, name string) {
	t.Helper()
	l.Exec(t, "ip", "link", "add", name, "up", "type", "bridge")
	t.Cleanup(func() { l.Exec(t, "ip", "link", "delete", name) })
}

// startPinging has a guest ping an address until stop, which fails the test if any reply was lost.
func startPinging(t *testing.T, l *lab.Lab, domain, address string) (stop func()) {
	t.Helper()
	awaitReply := func() {
		t.Helper()
		l.ShellSoon(t, domain, "[ $(wc -l </tmp/ping) -gt "+l.Shell(t, domain, "wc -l </tmp/ping")+" ] && grep -q seq= /tmp/ping")
	}
	l.Shell(t, domain, ": >/tmp/ping; ping -i 0.1 "+address+" >>/tmp/ping 2>&1 & echo $! >/tmp/ping.pid")
	awaitReply()
	return func() {
		t.Helper()
		awaitReply()
		replies := l.Shell(t, domain, `kill $(cat /tmp/ping.pid); grep -o 'seq=[0-9]*' /tmp/ping`)
		for i, reply := range strings.Fields(replies) {
			require.Equal(t, fmt.Sprint("seq=", i), reply, "a ping was lost")
		}
	}
}

func TestNetworkModesAndDrift(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	l := s.Lab
	addHostBridge(t, l, "nettest-br0")
	s.Set("nat", "Network", props{
		"addresses": list{"10.61.1.0/24", "FD61:1::/64"}, "domain": "lab.test", "mtu": 1400, "stp": true,
		"dhcp": props{"bootFile": "pxelinux.0"},
		"dns": props{
			"localOnly":  true,
			"forwarders": list{props{"address": "10.61.1.53", "domain": "corp.test"}},
			"hosts":      list{props{"ip": "10.61.1.9", "hostnames": list{"db", "cache"}}},
			"srvs":       list{props{"service": "ldap", "protocol": "tcp", "target": "db", "port": 389}},
			"txts":       list{props{"name": "motd", "value": `a <b> & c,"d"`}},
		},
		"routes":         list{props{"cidr": "10.61.200.0/24", "gateway": "10.61.1.2", "metric": 7}},
		"dnsmasqOptions": list{"dhcp-option=option:ntp-server,10.61.1.1"},
	})
	s.Set("route", "Network", props{
		"mode": "route", "addresses": list{"10.61.2.254/24"}, "bridge": "nettest-route", "autostart": false,
	})
	s.Set("open", "Network", props{
		"mode": "Open", "addresses": list{"10.61.3.0/24"}, "dhcp": props{"enabled": false}, "dns": props{"enabled": false},
	})
	s.Set("isolated", "Network", props{"mode": "isolated"})
	s.Set("bridge", "Network", props{"mode": "bridge", "bridge": "nettest-br0"})
	s.Up()

	harness.AssertNetworkXML(t, l, s.ID("nat"), "<forward mode='nat'>", "<nat ipv6='yes'", "stp='on'",
		"<range start='10.61.1.2' end='10.61.1.254'/>", "<range start='fd61:1::2' end='fd61:1::ffff'/>",
		"<txt name='motd' value='a &lt;b&gt; &amp; c,&quot;d&quot;'/>", "<hostname>cache</hostname>")
	dnsmasq := l.Exec(t, "cat", "/var/lib/libvirt/dnsmasq/"+s.Output("nat", "name")+".conf")
	for _, line := range []string{
		"no-ping", "dhcp-option=option:ntp-server,10.61.1.1", "dhcp-boot=pxelinux.0", "local=/lab.test/",
		"server=/corp.test/10.61.1.53", "srv-host=_ldap._tcp,db,389",
	} {
		assert.Contains(t, strings.Split(dnsmasq, "\n"), line)
	}
	assert.Equal(t, list{"10.61.1.1", "fd61:1::1"}, s.Value("nat", "gateways"))
	device := l.Exec(t, "ip", "address", "show", s.Output("nat", "bridgeName"))
	assert.Regexp(t, `(?s)mtu 1400.*inet 10.61.1.1/24.*inet6 fd61:1::1/64`, device)
	assert.Regexp(t, `via 10.61.1.2 .*metric 7`, l.Exec(t, "ip", "route", "show", "10.61.200.0/24"))
	harness.AssertNetworkXML(t, l, s.ID("route"), "<forward mode='route'", "name='nettest-route' stp='off'",
		"address='10.61.2.254'", "<range start='10.61.2.1' end='10.61.2.253'/>")
	assert.Regexp(t, `Autostart: +no`, l.Virsh(t, "net-info", s.ID("route")))
	harness.AssertNetworkXML(t, l, s.ID("open"), "<forward mode='open'", "<dns enable='no'/>", "!<dhcp>")
	harness.AssertNetworkXML(t, l, s.ID("isolated"), "!<forward", "!<ip ")
	harness.AssertNetworkXML(t, l, s.ID("bridge"), "<forward mode='bridge'/>", "<bridge name='nettest-br0'/>")

	assert.Empty(t, s.Refresh().Changes())
	s.RequireNoDiff()

	gone := s.ID("isolated")
	l.Virsh(t, "net-destroy", gone)
	l.Virsh(t, "net-undefine", gone)
	l.Virsh(t, "net-destroy", s.ID("route"))
	l.Virsh(t, "net-autostart", "--disable", s.ID("open"))
	l.Virsh(t, "net-update", s.ID("nat"), "delete", "dns-host", "<host ip='10.61.1.9'/>", "--live", "--config")
	assert.Equal(t, map[string]string{"isolated": "delete", "route": "update", "open": "update", "nat": "update"},
		s.Refresh().Changes())

	s.Patch("open", props{"dhcp": nil})
	s.Patch("bridge", props{"mode": "nat", "bridge": nil, "addresses": list{"10.61.4.0/24"}})
	mended := s.Up()
	require.Len(t, mended.Warnings, 1)
	assert.Contains(t, mended.Warnings[0], "restart required: a change to addresses, mode")
	assert.Regexp(t, `Active: +yes`, l.Virsh(t, "net-info", s.ID("route")))
	assert.Regexp(t, `Autostart: +yes`, l.Virsh(t, "net-info", s.ID("open")))
	harness.AssertNetworkXML(t, l, s.ID("open"), "<range start='10.61.3.2'")
	harness.AssertNetworkXML(t, l, s.ID("nat"), "<hostname>db</hostname>")
	harness.AssertNetworkXML(t, l, s.ID("bridge"), "<bridge name='virbr")
	assert.NotEqual(t, gone, s.ID("isolated"))

	ids := []string{s.ID("nat"), s.ID("route"), s.ID("open"), s.ID("isolated"), s.ID("bridge")}
	s.Destroy()
	for _, id := range ids {
		assert.NotContains(t, l.Virsh(t, "net-list", "--all", "--uuid"), id)
	}
}

func TestNetworkEditsKeepGuestsConnected(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.ReserveGuests(1)
	l := s.Lab
	const name, page = "nettest-edits", "http://10.61.10.50/"
	s.Set("net", "Network", props{
		"name": name, "addresses": list{"10.61.10.0/24"},
		"dns": props{"hosts": list{props{"ip": "10.61.10.50", "hostnames": list{"old"}}}},
	})
	s.Set("blocker", "Network", props{"addresses": list{"10.61.11.0/24"}})
	s.Up()
	id, bridge := s.ID("net"), s.Output("net", "bridgeName")
	l.Virsh(t, "net-update", name, "add", "ip-dhcp-host",
		"<host mac='52:54:00:61:10:50' ip='10.61.10.50'/>", "--live", "--config")
	l.Virsh(t, "net-update", name, "add", "dns-txt", "<txt name='theirs' value='1'/>", "--live", "--config")
	harness.DefineByHand(t, l, "", name, fmt.Sprintf(`<domain type='qemu'>
		<name>%[1]s</name><memory unit='MiB'>256</memory><features><acpi/></features>
		<os><type machine='q35'>hvm</type><kernel>%s</kernel><initrd>%s</initrd></os>
		<devices>
			<interface type='network'><source network='%[1]s'/><mac address='52:54:00:61:10:50'/>
				<model type='virtio'/></interface>
			<channel type='unix'><target type='virtio' name='org.qemu.guest_agent.0'/></channel>
		</devices></domain>`, name, l.Kernel, l.Initrd))
	l.AwaitAgent(t, name)
	bootID, index := l.Get(t, page), harness.BridgeIndex(t, l, bridge)

	stopPinging := startPinging(t, l, name, "10.61.10.1")
	s.Set("lease", "DhcpReservation", props{"network": "${net.name}", "mac": "52:54:00:61:10:51", "ip": "10.61.10.51"})
	s.Patch("net", props{
		"dhcp": props{"ranges": list{props{"start": "10.61.10.100", "end": "10.61.10.150"}}},
		"dns": props{
			"hosts": list{props{"ip": "10.61.10.50", "hostnames": list{"new.test"}}},
			"txts":  list{props{"name": "ours", "value": "2"}},
			"srvs":  list{props{"service": "http", "protocol": "tcp", "target": "new.test", "port": 80}},
		},
	})
	assert.Empty(t, s.Up().Warnings)
	stopPinging()
	entries := []string{
		"<range start='10.61.10.100' end='10.61.10.150'/>", "!10.61.10.254", "<hostname>new.test<", "!<hostname>old<",
		"name='ours'", "service='http'", "name='theirs'", "mac='52:54:00:61:10:50'", "mac='52:54:00:61:10:51'",
	}
	harness.AssertNetworkXML(t, l, name, entries...)
	assert.Equal(t, index, harness.BridgeIndex(t, l, bridge), "a live edit restarted the network")
	assert.Contains(t, l.Shell(t, name, "nslookup -type=a new.test 10.61.10.1"), "10.61.10.50")

	s.Patch("net", props{"domain": "edits.test", "mtu": 1400})
	s.Set("dependent", "Network", props{"name": "nettest-${net.bridgeName}-${net.gateways[0]}", "mode": "isolated"})
	preview := s.Preview()
	require.Len(t, preview.Warnings, 1)
	assert.Contains(t, preview.Warnings[0], "restart required: a change to domain, mtu")
	assert.Contains(t, preview.Text, "nettest-"+bridge+"-10.61.10.1", "outputs that stay should be known")
	s.Remove("dependent")
	assert.Equal(t, preview.Warnings, s.Up().Warnings)
	harness.AssertNetworkXML(t, l, name, append(entries, "<domain name='edits.test'", "<mtu size='1400'/>")...)
	assert.NotEqual(t, index, harness.BridgeIndex(t, l, bridge))
	require.NotEmpty(t, l.Exec(t, "ip", "link", "show", "master", bridge), "the guest was not reconnected")
	assert.Equal(t, bootID, l.Get(t, page))
	detour := "pulumi-detour-" + id
	assert.NotContains(t, l.Virsh(t, "net-list", "--all", "--name"), detour)

	// This is what a run leaves that is killed halfway through reconnecting.
	leaveOnDetour(t, l, name, detour)
	s.Patch("net", props{"domain": "again.test"})
	s.Up()
	assert.Equal(t, bootID, l.Get(t, page))
	assert.NotContains(t, l.Virsh(t, "net-list", "--all", "--name"), detour)

	s.Patch("net", props{"addresses": list{"10.61.10.0/24", "10.61.11.0/24"}})
	s.UpFails("the network runs with its previous definition")
	harness.AssertNetworkXML(t, l, name, append(entries, "!10.61.11.1")...)
	require.NotEmpty(t, l.Exec(t, "ip", "link", "show", "master", bridge), "the guest was not reconnected")
	assert.Equal(t, bootID, l.Get(t, page))

	s.Remove("lease")
	s.Patch("net", props{"addresses": list{"10.61.10.1/24"}, "bridge": "nettest-moved"})
	s.Patch("blocker", props{"name": "nettest-renamed"})
	moved := s.Up()
	assert.Equal(t, map[string]string{"net": "update", "blocker": "replace", "lease": "delete"}, moved.Changes())
	assert.Len(t, moved.Warnings, 1)
	assert.Equal(t, id, s.ID("net"))
	require.NotEmpty(t, l.Exec(t, "ip", "link", "show", "master", "nettest-moved"), "the guest was not moved")
	assert.Equal(t, bootID, l.Get(t, page))
	assert.Equal(t, name, l.LiveDomain(t, name).Devices.Interfaces[0].Source.Network.Network)

	for _, hostBridge := range []string{"nettest-br1", "nettest-br2"} {
		addHostBridge(t, l, hostBridge)
		s.Set("net", "Network", props{"name": name, "mode": "bridge", "bridge": hostBridge})
		warnings := s.Up().Warnings
		assert.NotEmpty(t, l.Exec(t, "ip", "link", "show", "master", hostBridge), "the guest was not moved: %v", warnings)
		assert.NotContains(t, strings.Join(warnings, "\n"), "not reconnected")
	}
}

// leaveOnDetour moves a running domain's only interface to a new transient network.
func leaveOnDetour(t *testing.T, l *lab.Lab, domain, detour string) {
	t.Helper()
	nic := l.LiveDomain(t, domain).Devices.Interfaces[0]
	nic.Source.Network.Network, nic.Source.Network.Bridge, nic.Source.Network.PortID = detour, "", ""
	moved, err := nic.Marshal()
	require.NoError(t, err)
	networkFile, nicFile := filepath.Join(t.TempDir(), "network.xml"), filepath.Join(t.TempDir(), "nic.xml")
	require.NoError(t, os.WriteFile(networkFile, []byte("<network><name>"+detour+"</name><bridge name='nettest-detour'/></network>"), 0o600))
	require.NoError(t, os.WriteFile(nicFile, []byte(moved), 0o600))
	l.Virsh(t, "net-create", networkFile)
	l.Virsh(t, "update-device", domain, nicFile, "--live")
}

func TestNetworkImport(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	l := s.Lab
	harness.DefineByHand(t, l, "net-", "nettest-hand", `<network><name>nettest-hand</name>
		<metadata><x:note xmlns:x='urn:example'>keep me</x:note></metadata>
		<forward mode='nat'><nat><port start='2000' end='3000'/></nat></forward>
		<bridge name='nettest-hand'/><portgroup name='staff'/>
		<dns><host ip='10.61.20.5'><hostname>printer</hostname></host></dns>
		<ip address='10.61.20.1' netmask='255.255.255.0'><tftp root='/tmp'/><dhcp>
			<range start='10.61.20.100' end='10.61.20.200'><lease expiry='2' unit='hours'/></range>
			<host mac='52:54:00:61:20:05' ip='10.61.20.5'/></dhcp></ip>
		<ip family='ipv6' address='fd61:20::1' prefix='64'/></network>`)
	harness.DefineByHand(t, l, "net-", "nettest-bare",
		`<network><name>nettest-bare</name><bridge name='nettest-bare'/></network>`)
	bare := l.Virsh(t, "net-uuid", "nettest-bare")

	s.Set("taken", "Network", props{"name": "nettest-bare", "mode": "isolated"})
	s.Set("unstartable", "Network", props{"name": "nettest-unstartable", "addresses": list{"10.61.20.0/24"}})
	failed := s.UpFails(`start network "nettest-unstartable"`, optup.ContinueOnError())
	assert.Contains(t, failed.Text, "pulumi import libvirt-native:index:Network RESOURCE_NAME "+bare)
	assert.NotContains(t, l.Virsh(t, "net-list", "--all", "--name"), "nettest-unstartable")
	assert.False(t, s.Has("unstartable"))
	s.Remove("taken", "unstartable")

	s.Import(harness.Existing{Name: "hand", Kind: "Network", ID: "nettest-hand"}, harness.Existing{Name: "bare", Kind: "Network", ID: bare})
	assert.Equal(t, l.Virsh(t, "net-uuid", "nettest-hand"), s.ID("hand"))
	assert.Equal(t, list{"10.61.20.0/24", "fd61:20::/64"}, s.Inputs("hand")["addresses"])
	s.RequireNoDiff()

	s.Patch("hand", props{"addresses": list{"10.61.20.0/23", "fd61:20::/64"}, "dns": nil})
	s.Up()
	harness.AssertNetworkXML(t, l, "nettest-hand", "prefix='23'", "!printer", "keep me", "<port start='2000' end='3000'/>",
		"<portgroup name='staff'", "<tftp root='/tmp'/>", "<lease expiry='2' unit='hours'/>", "52:54:00:61:20:05",
		"stp='on'", "!no-ping", "!ipv6='yes'")
}

func TestNetworkMistakesFailAtPreview(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.SetConfig("libvirt-native:uri", "qemu:///system?socket="+filepath.Join(s.Dir, "absent"))
	s.Set("net", "Network", props{"mode": "natt", "addresses": list{"10.61.30.0/33"}})
	assert.Contains(t, s.PreviewFails(`"10.61.30.0/33" is not a CIDR`).Text, `"natt"`)

	s.Set("net", "Network", props{"addresses": list{"10.61.30.0/24"}})
	assert.Equal(t, "create", s.Preview().Ops["net"])
	s.UpFails("cannot reach libvirt")
	assert.False(t, s.Has("net"))
}
