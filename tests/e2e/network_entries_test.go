package e2e

import (
	"fmt"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestEntriesOnANetworkThatOthersOwn(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.DetectRaces()
	net, subnet := lab.UniqueName("hand"), s.Lab.Subnet(t)
	ip := subnet.Host
	theirs := fmt.Sprintf("<host mac='52:54:00:aa:00:09' name='theirs' ip='%s'/>", ip(9))
	harness.DefineByHand(t, s.Lab, "net-", net, fmt.Sprintf(`<network><name>%s</name>
		<dns><host ip="%s"><hostname>theirs</hostname></host></dns>
		<ip address="%s" prefix="24"><dhcp><range start="%s" end="%s"/>%s</dhcp></ip>
		<ip family="ipv6" address="%s" prefix="64"><dhcp><range start="%s" end="%s"/></dhcp></ip></network>`,
		net, ip(9), ip(1), ip(100), ip(200), theirs, subnet.Host6(1), subnet.Host6(100), subnet.Host6(200)))
	original, bridge := s.Lab.Virsh(t, "net-dumpxml", "--inactive", net), s.Lab.LiveNetwork(t, net).Bridge.Name
	index := harness.BridgeIndex(t, s.Lab, bridge)

	s.Set("v4", "DhcpReservation", props{"network": net, "mac": "52:54:00:AA:00:01", "ip": ip(10), "hostname": "web"})
	s.Set("v6", "DhcpReservation", props{"network": net, "ip": subnet.Host6(10), "hostname": "web"})
	s.Set("alias", "DnsRecord", props{"network": net, "ip": ip(9), "hostnames": list{"ours", "also"}})
	s.Set("far", "DnsRecord", props{"network": net, "ip": "192.0.2.7", "hostnames": list{"far.test"}})
	s.Set("same", "DhcpReservation", props{"network": net, "mac": "52:54:00:aa:00:09", "ip": ip(9)})
	s.Set("thief", "DhcpReservation", props{"network": net, "mac": "52:54:00:aa:00:02", "ip": ip(9)})
	s.Set("outside", "DhcpReservation", props{"network": net, "mac": "52:54:00:aa:00:03", "ip": "192.0.2.8"})
	s.Set("hijack", "DnsRecord", props{"network": net, "ip": ip(11), "hostnames": list{"THEIRS"}})
	s.Set("lost", "DnsRecord", props{"network": "no-such-network", "ip": ip(11), "hostnames": list{"lost"}})
	harness.AssertErrors(t, s.UpFails("already has this reservation", optup.ContinueOnError()),
		"is already reserved for 52:54:00:aa:00:09", "is outside network", "already resolves to "+ip(9), "there is no network")
	s.Remove("same", "thief", "outside", "hijack", "lost")
	v4 := fmt.Sprintf("<host mac='52:54:00:aa:00:01' name='web' ip='%s'/>", ip(10))
	harness.AssertNetworkXML(t, s.Lab, net, theirs, v4, "name='web' ip='"+subnet.Host6(10),
		">theirs<", ">ours<", ">also<", ">far.test<", "!>web<")

	s.Lab.Virsh(t, "net-update", net, "delete", "ip-dhcp-host", v4, "--live")
	s.Lab.Virsh(t, "net-update", net, "delete", "dns-host", `<host ip="192.0.2.7"/>`, "--live", "--config")
	assert.Equal(t, map[string]string{"v4": "update", "far": "delete"}, s.Refresh().Changes())
	s.Patch("v6", props{"hostname": "renamed", "network": s.Lab.LiveNetwork(t, net).UUID})
	s.Patch("alias", props{"hostnames": list{"also", "new"}})
	assert.Equal(t, map[string]string{"v4": "update", "v6": "update", "alias": "update", "far": "create"}, s.Up().Changes())
	harness.AssertNetworkXML(t, s.Lab, net, theirs, v4, "name='renamed'", ">theirs<", "!>ours<", ">also<", ">new<", ">far.test<")

	s.Destroy()
	assert.Equal(t, original, s.Lab.Virsh(t, "net-dumpxml", "--inactive", net))
	harness.AssertNetworkXML(t, s.Lab, net, theirs, ">theirs<", "!web", "!renamed", "!>also<", "!far.test")
	assert.Equal(t, index, harness.BridgeIndex(t, s.Lab, bridge), "the network was restarted")

	s.Remove("v4", "v6", "alias", "far")
	s.Import(
		harness.Existing{Name: "lease", Kind: "DhcpReservation", ID: net + "/" + ip(9)},
		harness.Existing{Name: "name", Kind: "DnsRecord", ID: net + "/" + ip(9)},
	)
	assert.Equal(t, props{"network": net, "ip": ip(9), "mac": "52:54:00:aa:00:09", "hostname": "theirs"}, s.Inputs("lease"))
	assert.Equal(t, list{"theirs"}, s.Value("name", "hostnames"))
	s.RequireNoDiff()
}

func TestAttachmentAndEntryMistakesFailAtPreview(t *testing.T) {
	t.Parallel()
	for message, mistake := range map[string]struct {
		kind   string
		inputs props
	}{
		"DHCP finds a guest by its MAC": {kind: "DhcpReservation", inputs: props{"network": "lan", "ip": "10.0.0.5"}},
		"is already used by hostnames":  {kind: "DnsRecord", inputs: props{"network": "lan", "ip": "10.0.0.5", "hostnames": list{"a", "A"}}},
		"is not a disk's name":          {kind: "VolumeAttachment", inputs: props{"domainId": "vm", "volumeId": "/data", "target": "disk1"}},
	} {
		s := harness.NewStack(t)
		s.Set("mistake", mistake.kind, mistake.inputs)
		s.PreviewFails(message)
	}
}
