package e2e

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestNetworkFilterAndSecretEditsChangeNothingElse(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	l, name, ip := s.Lab, lab.UniqueName("kept"), s.Lab.Subnet(t).Host
	harness.DefineByHand(t, l, "net-", name, fmt.Sprintf(`<network xmlns:dnsmasq='http://libvirt.org/schemas/network/dnsmasq/1.0'>
		<name>%s</name><metadata><x:note xmlns:x='urn:example'>keep me</x:note></metadata><forward mode='open'/>
		<dns><txt name='one' value='1'/><txt name='two' value='2'/></dns>
		<ip address='%s' netmask='255.255.255.0'><dhcp><range start='%s' end='%s'/></dhcp></ip>
		<route address='10.61.201.0' netmask='255.255.255.0' gateway='%s'/>
		<dnsmasq:options><dnsmasq:option value='log-dhcp'/><dnsmasq:option value='no-ping'/></dnsmasq:options></network>`,
		name, ip(1), ip(100), ip(110), ip(2)))
	l.Virsh(t, "nwfilter-define", harness.XMLFile(t, `<filter name='`+name+`-deny'><rule action='drop' direction='in'><tcp/></rule></filter>`))
	l.Virsh(t, "nwfilter-define", harness.XMLFile(t, `<filter name='`+name+`'>
		<rule action='accept' direction='in'><tcp srcipaddr='192.0.2.1' dstportstart='22'/></rule>
		<filterref filter='`+name+`-deny'/><rule action='accept' direction='in'><udp dstportstart='53'/></rule></filter>`))
	t.Cleanup(func() { s.CleanUp(); l.Virsh(t, "nwfilter-undefine", name+"-deny") })
	secret := uuid.NewString()
	defineSecret := func(description string) {
		l.Virsh(t, "secret-define", harness.XMLFile(t, fmt.Sprintf(
			`<secret><uuid>%s</uuid><description>%s</description><usage type='tls'><name>%s</name></usage></secret>`, secret, description, name)))
	}
	defineSecret("first")
	s.Import(harness.Existing{Name: "net", Kind: "Network", ID: name}, harness.Existing{Name: "filter", Kind: "NetworkFilter", ID: name},
		harness.Existing{Name: "secret", Kind: "Secret", ID: secret})

	// The stack has not been refreshed since these.
	l.Virsh(t, "net-update", name, "add", "ip-dhcp-range", fmt.Sprintf("<range start='%s' end='%s'/>", ip(200), ip(210)), "--live", "--config")
	l.Virsh(t, "net-update", name, "add", "ip-dhcp-range", fmt.Sprintf("<range start='%s' end='%s'/>", ip(220), ip(230)), "--live")
	l.Virsh(t, "net-autostart", name)
	defineSecret("by hand")
	saved, live, filter := l.Virsh(t, "net-dumpxml", "--inactive", name), l.Virsh(t, "net-dumpxml", name), l.Virsh(t, "nwfilter-dumpxml", name)

	proxy, defines := l.StartProxy(t), new(atomic.Int32)
	proxy.Intercept(func(call lab.Call) {
		if call.Procedure == lab.ProcNetworkDefine {
			defines.Add(1)
		}
		call.Forward()
	})
	s.SetEnv("LIBVIRT_DEFAULT_URI", proxy.URI)
	s.Patch("net", props{"dns": props{"txts": list{props{"name": "one", "value": "1"}}}})
	rules := s.Inputs("filter")["rules"].(list)
	rules[1].(props)["destinationPort"] = "54"
	s.Patch("filter", props{"rules": rules})
	s.Patch("secret", props{"value": "passphrase"})
	harness.AssertWarns(t, s.Up(), "something else has changed autostart, dhcp of network", "something else has changed description of secret")
	withoutTXT := func(xml string) string { return strings.Replace(xml, "    <txt name='two' value='2'/>\n", "", 1) }
	assert.Equal(t, withoutTXT(saved), l.Virsh(t, "net-dumpxml", "--inactive", name))
	assert.Equal(t, withoutTXT(live), l.Virsh(t, "net-dumpxml", name))
	assert.Regexp(t, `Autostart: +yes`, l.Virsh(t, "net-info", name))
	assert.Zero(t, defines.Load(), "targeted calls would have done")
	assert.Equal(t, strings.Replace(filter, "'53'", "'54'", 1), l.Virsh(t, "nwfilter-dumpxml", name))
	assert.Contains(t, l.Virsh(t, "secret-dumpxml", secret), "by hand")
	s.SetEnv("LIBVIRT_DEFAULT_URI", l.URI)
	assert.Equal(t, map[string]string{"net": "update", "secret": "update"}, s.Preview().Changes(), "the next preview shows what was left")

	s.Set("net", "Network", s.Declared("net"), harness.IgnoreChanges("dhcp", "autostart"))
	s.Patch("net", props{"mtu": 1400})
	s.Patch("filter", props{"priority": 7})
	s.Up()
	assert.Equal(t, withoutTXT(saved), strings.Replace(l.Virsh(t, "net-dumpxml", "--inactive", name), "  <mtu size='1400'/>\n", "", 1))
	assert.Equal(t, strings.NewReplacer("'53'", "'54'", "'root'", "'root' priority='7'").Replace(filter), l.Virsh(t, "nwfilter-dumpxml", name))

	s.Set("odd", "NetworkFilter", props{"name": "a&b", "filters": list{props{"name": "a'b"}}})
	harness.AssertErrors(t, s.PreviewFails(`"a&b" cannot be a filter's name`), `"a'b" cannot be a filter's name`)
}
