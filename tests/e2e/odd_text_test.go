package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

const (
	// oddWord is syntax to XML, a shell, printf and QEMU's options.
	oddWord  = `<a>&amp; "q" 'r' $(s) %s\,é名前я`
	oddLines = "../" + oddWord + "\n\t]]></description><!--\n"
	// oddQuoted is oddWord as one of dnsmasq's strings.
	oddQuoted = `"<a>&amp; \"q\" 'r' # ../é名前я"`
)

func declareOddText(t *testing.T, s *harness.Stack, name, dir string) {
	t.Helper()
	subnet := s.Lab.Subnet(t)
	s.Set("pool", "Pool", props{"name": name, "path": dir})
	s.Set("base", "Volume", props{"pool": "${pool.name}", "name": "-" + oddWord, "size": "1MiB"})
	s.Set("overlay", "Volume", props{"pool": "${pool.name}", "name": ".." + oddWord, "backingVolumeId": "${base.id}"})
	s.Set("clone", "Volume", props{"pool": "${pool.name}", "name": oddWord, "cloneOf": "${base.id}"})
	s.Set("seed", "CloudInitDisk", props{"pool": "${pool.name}", "name": oddWord, "instanceId": oddLines})
	s.Set("net", "Network", props{
		"name": name, "addresses": list{subnet.CIDR()}, "dnsmasqOptions": list{"dhcp-option=252," + oddQuoted},
		"dhcp": props{"bootFile": "../<é>&'"}, "dns": props{"txts": list{props{"name": "note", "value": oddQuoted}}},
	})
	s.Set("record", "DnsRecord", props{"network": "${net.name}", "ip": subnet.Host(9), "hostnames": list{"xn--bcher-kva"}})
	s.Set("lease", "DhcpReservation", props{"network": "${net.name}", "ip": subnet.Host(8), "mac": "52:54:00:00:00:08"})
	s.Set("vm", "Domain", props{
		"running": false, "name": name, "description": oddLines, "tags": props{oddLines: oddLines + "\r"},
		"kernel": "/boot/../" + oddWord, "cmdline": oddLines, "cloudInit": "${seed.id}", "restartGroup": oddLines,
		"disks":      list{props{"volumeId": "${overlay.id}", "serial": "a b.+"}},
		"interfaces": list{props{"network": "${net.name}", "name": oddLines}},
	})
	s.Set("attachment", "VolumeAttachment", props{"domainId": "${vm.name}", "volumeId": "${clone.id}"})
}

func assertOddTextKept(t *testing.T, s *harness.Stack, name, dir string) {
	t.Helper()
	pool, network, vm := s.Lab.Pool(t, s.ID("pool")), s.Lab.LiveNetwork(t, s.ID("net")), s.Lab.SavedDomain(t, s.ID("vm"))
	assert.Equal(t, []string{name, name, name, dir}, []string{pool.Name, network.Name, vm.Name, pool.Target.Path})
	assert.ElementsMatch(t, []string{"-" + oddWord, ".." + oddWord, oddWord, filepath.Base(s.ID("seed"))},
		strings.Split(s.Lab.Exec(t, "ls", "-A", "--literal", dir), "\n"))
	assert.Equal(t, dir+"/-"+oddWord, s.Lab.Volume(t, s.ID("overlay")).BackingStore.Path)
	var metaData map[string]string
	require.NoError(t, yaml.Unmarshal([]byte(s.Lab.Exec(t, "bsdtar", "-xOf", s.ID("seed"), "meta-data")), &metaData))
	assert.Equal(t, map[string]string{"instance-id": oddLines}, metaData)

	assert.Subset(t, strings.Split(s.Lab.Exec(t, "cat", "/var/lib/libvirt/dnsmasq/"+name+".conf"), "\n"),
		[]string{"txt-record=note," + oddQuoted, "dhcp-option=252," + oddQuoted, "dhcp-boot=../<é>&'"})

	assert.Equal(t, []string{oddLines, oddLines, "/boot/../" + oddWord}, []string{vm.Description, vm.OS.Cmdline, vm.OS.Kernel})
	assert.Equal(t, name, vm.Devices.Interfaces[0].Source.Network.Network)
	var disks []string
	for _, disk := range vm.Devices.Disks {
		disks = append(disks, disk.Source.File.File+disk.Serial)
	}
	assert.ElementsMatch(t, []string{dir + "/.." + oddWord + "a b.+", dir + "/" + oddWord, s.ID("seed")}, disks)
}

// refusedTexts lists text that libvirt or dnsmasq would change. The engine stops at the first resource that is refused,
// and a malformed value holds back the other rules, so each entry takes a run.
var refusedTexts = []struct {
	kind    string
	inputs  props
	refused string
}{
	{kind: "Pool", inputs: props{"name": "../a", "path": "/a\nb"}, refused: "name path"},
	{kind: "Volume", inputs: props{"name": "../a", "size": "1MiB"}, refused: "name"},
	{kind: "CloudInitDisk", inputs: props{"name": "a\uFFFE", "hostname": "a\nb: c"}, refused: "name hostname"},
	{kind: "Network", inputs: props{"name": "a\nb", "domain": "é"}, refused: "name domain"},
	{kind: "Network", inputs: props{
		"addresses": list{"10.0.0.0/24"}, "bridge": "<a>", "dnsmasqOptions": list{"a\nb", "a\x01"},
		"dhcp": props{"bootFile": `a"b`}, "dns": props{"txts": list{props{"name": "a", "value": "a # b"}}},
	}, refused: "bridge dnsmasqOptions[0] dnsmasqOptions[1] dhcp.bootFile dns.txts[0].value"},
	{kind: "Domain", inputs: props{
		"name": "..", "kernel": "/a\tb", "interfaces": list{props{"network": "a", "hostname": "a&b"}},
	}, refused: "name kernel interfaces[0].hostname"},
	{kind: "Domain", inputs: props{
		"description": "\x1b[0m", "tags": props{"a": "\x01"}, "kernel": "/a", "cmdline": "a\r",
		"disks": list{props{"path": "/a", "serial": "<a>"}}, "interfaces": list{props{"bridge": "a\nb"}},
	}, refused: "description tags.a cmdline disks[0].serial interfaces[0].bridge"},
	{kind: "VolumeAttachment", inputs: props{"domainId": "a\x01", "volumeId": "/a", "serial": "'"}, refused: "domainId serial"},
	{kind: "DnsRecord", inputs: props{"network": "a", "ip": "10.0.0.2", "hostnames": list{"a\nb"}}, refused: "hostnames[0]"},
	{kind: "DhcpReservation", inputs: props{"network": "a", "ip": "fd00::2", "hostname": "a,b"}, refused: "hostname"},
}

func TestOddTextStaysTextOrIsRefused(t *testing.T) {
	t.Parallel()
	s, name, dir := harness.NewStack(t), lab.UniqueName("odd")+oddWord, lab.PoolPath()+oddWord
	declareOddText(t, s, name, dir)
	s.Up()
	assertOddTextKept(t, s, name, dir)
	assert.Empty(t, s.Refresh().Changes(), "libvirt gives back what it was given, tags included")

	empty := harness.NewStack(t)
	for _, c := range refusedTexts {
		empty.Set("bad", c.kind, c.inputs)
		r := empty.PreviewFails("property " + strings.Fields(c.refused)[0] + " ")
		for property := range strings.FieldsSeq(c.refused) {
			assert.Contains(t, strings.Join(r.Errors, "\n"), "property "+property+" ", c.kind)
		}
	}
}
