package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

const handMadeDomainXML = `<domain type='qemu'>
  <name>{name}</name> <title>Made by hand</title> <description>a &amp; b</description>
  <metadata><app:owner xmlns:app="https://example.test/app" team="blue"><app:note>x &lt; y</app:note></app:owner></metadata>
  <memory unit='MiB'>512</memory> <vcpu>2</vcpu> <cputune><shares>512</shares></cputune>
  <os><type arch='x86_64' machine='{machine}'>hvm</type><boot dev='cdrom'/><boot dev='hd'/><bootmenu enable='yes'/></os>
  <features><acpi/></features> <cpu mode='host-model'><feature policy='disable' name='vmx'/></cpu>
  <clock offset='localtime'/> <on_crash>restart</on_crash>
  <devices>
    <disk type='volume'><driver type='qcow2' discard='unmap'/><source pool='{pool}' volume='{name}'/><target dev='vda'/></disk>
    <disk type='file'><driver type='qcow2' cache='none'/><source file='/srv/{name}.img'/><target dev='vdb'/><serial>data</serial></disk>
    <disk type='file' device='cdrom'><target {drive}/></disk>
    <disk type='network'><source protocol='nbd'><host transport='unix' socket='/srv/nbd'/></source><target dev='vdx'/></disk>
    <interface type='network'>
      <mac address='{mac}'/><source network='{network}'/><model type='e1000'/><bandwidth><inbound average='1000'/></bandwidth>
    </interface>
    <interface type='user'><model type='virtio'/></interface>
    <input type='tablet' bus='usb'/> <sound model='ich6'/> <watchdog model='i6300esb' action='poweroff'/>
  </devices>
</domain>`

// What the inputs of a hand-made domain do not mention.
var unmentionedXML = []string{
	"<title>Made by hand</title>", `team="blue"`, "<app:note>x &lt; y</app:note>", "<shares>512</shares>", "<bootmenu enable='yes'/>",
	"<boot dev='cdrom'/>", "name='vmx'", "offset='localtime'", "<on_crash>restart</on_crash>", "discard='unmap'", "<disk type='volume'",
	"protocol='nbd'", "<inbound average='1000'/>", "<interface type='user'>", "<input type='tablet'", "<sound model='ich6'>", "i6300esb",
}

// handMadeDomain is a stopped domain that virsh defined.
type handMadeDomain struct {
	name, uuid string
	// program is what someone would write for it: no target, MAC or machine version.
	program props
}

func defineDomainByHand(t *testing.T, s *harness.Stack, machine, pool, network, address string) handMadeDomain {
	t.Helper()
	name := lab.UniqueName("hand")
	mac := "52:54:00:00:00:" + address[len(address)-2:]
	drive := map[string]string{"q35": "dev='sda' bus='sata'", "pc": "dev='hdc' bus='ide'"}[machine]
	xml := strings.NewReplacer("{name}", name, "{machine}", machine, "{pool}", pool, "{network}", network, "{mac}", mac, "{drive}", drive).
		Replace(handMadeDomainXML)
	file := filepath.Join(t.TempDir(), "domain.xml")
	require.NoError(t, os.WriteFile(file, []byte(xml), 0o600))
	s.Lab.Virsh(t, "vol-create-as", pool, name, "1M", "--format", "qcow2")
	s.Lab.Virsh(t, "net-update", network, "add", "ip-dhcp-host", fmt.Sprintf("<host mac='%s' ip='%s'/>", mac, address), "--live", "--config")
	s.Lab.Virsh(t, "define", file)
	// Destroying the stack removes it, unless the import failed.
	t.Cleanup(func() { _, _ = s.Lab.TryVirsh("undefine", name) })
	return handMadeDomain{name: name, uuid: s.Lab.Virsh(t, "domuuid", name), program: props{
		"name": name, "description": "a & b", "running": false, "machine": machine, "vcpus": 2, "memory": "0.5GiB",
		"cpu": props{"mode": "host-model", "features": list{props{"name": "vmx", "policy": "disable"}}}, "bootOrder": list{"cdrom", "disk"},
		"watchdog": props{"action": "poweroff"},
		"disks": list{
			props{"volumeId": s.Lab.Virsh(t, "vol-key", name, "--pool", pool), "discard": true},
			props{"path": "/srv/" + name + ".img", "format": "qcow2", "cache": "none", "serial": "data"},
			props{"device": "cdrom"},
		},
		"interfaces": list{props{
			"network": network, "model": "e1000", "addresses": list{address}, "bandwidth": props{"inbound": props{"average": "1000KiB"}},
		}},
	}}
}

func TestHandMadeDomainsImportWithoutDiff(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	network, subnet := lab.UniqueName("hand"), s.Lab.Subnet(t)
	harness.DefineByHand(t, s.Lab, "net-", network, fmt.Sprintf(`<network><name>%s</name><ip address='%s' prefix='24'>
		<dhcp><range start='%s' end='%s'/></dhcp></ip></network>`, network, subnet.Host(1), subnet.Host(100), subnet.Host(200)))
	pool, _ := harness.HandMadePool(t, s)
	domains, untouched := map[string]handMadeDomain{}, map[string]string{}
	for i, name := range []string{"q35-command", "pc-command", "q35-option", "pc-option"} {
		machine, _, _ := strings.Cut(name, "-")
		domains[name] = defineDomainByHand(t, s, machine, pool, network, subnet.Host(10+i))
		untouched[name] = s.Lab.Virsh(t, "dumpxml", domains[name].uuid)
	}

	s.Import(
		harness.Existing{Name: "q35-command", Kind: "Domain", ID: domains["q35-command"].name},
		harness.Existing{Name: "pc-command", Kind: "Domain", ID: domains["pc-command"].uuid},
	)
	s.Set("q35-option", "Domain", domains["q35-option"].program, harness.WithImport(domains["q35-option"].uuid))
	s.Set("pc-option", "Domain", domains["pc-option"].program, harness.WithImport(domains["pc-option"].name))
	imported := s.Up()
	require.Equal(t, map[string]string{"q35-option": "import", "pc-option": "import"}, imported.Changes(), imported.Text)
	s.RequireNoDiff()
	for name, domain := range domains {
		assert.Equal(t, domain.uuid, s.ID(name))
		assert.Equal(t, untouched[name], s.Lab.Virsh(t, "dumpxml", domain.uuid), "an import must not write")
		s.Lab.Virsh(t, "attach-disk", domain.uuid, "/srv/foreign.img", "vdc", "--config", "--sourcetype", "file")
	}
	assert.Empty(t, s.Refresh().Changes(), "a disk that something else attached is not drift")

	for name, domain := range domains {
		disks, _ := domain.program["disks"].(list)
		s.Set(name, "Domain", domain.program)
		s.Patch(name, props{"memory": "1GiB", "tags": props{"a": "b"}, "disks": list{disks[0], props{"path": "/srv/new.img"}, disks[2]}})
	}
	s.Up()
	for _, domain := range domains {
		assertUpdatedInPlace(t, s, domain)
	}
	assert.Equal(t, len(domains), strings.Count(s.Lab.Virsh(t, "net-dumpxml", network), "<host mac="), "the reservations stay")
	assert.Empty(t, s.Refresh().Changes())
	s.RequireNoDiff()
}

func assertUpdatedInPlace(t *testing.T, s *harness.Stack, domain handMadeDomain) {
	t.Helper()
	xml := s.Lab.Virsh(t, "dumpxml", domain.uuid)
	for _, fragment := range unmentionedXML {
		assert.Contains(t, xml, fragment)
	}
	assert.Contains(t, xml, ">1048576</memory>")
	assert.Contains(t, xml, "<mac address='52:54:00:00:00:1")
	assert.NotContains(t, xml, "/srv/"+domain.name+".img")
	disks := s.Lab.Virsh(t, "domblklist", domain.uuid)
	assert.Regexp(t, `vdc +/srv/foreign.img`, disks)
	assert.Regexp(t, `vdd +/srv/new.img`, disks)
}
