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

// What terraform-provider-libvirt 0.8 defines for a VM with two volumes, cloud-init and a fixed address.
const oldProviderDomainXML = `<domain type='qemu'>
  <name>{name}</name> <memory unit='MiB'>256</memory> <vcpu placement='static'>1</vcpu>
  <os><type arch='x86_64' machine='pc'>hvm</type></os> <features><pae/><acpi/><apic/></features> <cpu/>
  <devices>
    <disk type='volume'><driver name='qemu' type='qcow2'/><source pool='{pool}' volume='root'/><target dev='vda' bus='virtio'/></disk>
    <disk type='volume'>
      <driver name='qemu' type='qcow2'/><source pool='{pool}' volume='data'/><target dev='sda' bus='scsi'/><wwn>05abcd0123456789</wwn>
    </disk>
    <disk type='file' device='cdrom'>
      <driver name='qemu' type='raw'/><source file='{dir}/seed.iso'/><target dev='hdd' bus='ide'/><serial>cloudinit</serial>
    </disk>
    <controller type='scsi' model='virtio-scsi'/>
    <interface type='network'><mac address='{mac}'/><source network='{name}'/><model type='virtio'/></interface>
    <console type='pty'><target type='serial' port='0'/></console>
    <channel type='unix'><target type='virtio' name='org.qemu.guest_agent.0'/></channel>
    <graphics type='spice' autoport='yes'><listen type='none'/></graphics>
    <rng model='virtio'><backend model='random'>/dev/urandom</backend></rng>
  </devices>
</domain>`

// startAsOldProvider starts a VM as terraform-provider-libvirt would, and returns the objects to import and its
// address.
func startAsOldProvider(t *testing.T, s *harness.Stack) (objects []harness.Existing, address string) {
	t.Helper()
	const mac = "52:54:00:0d:00:01"
	name, subnet := lab.UniqueName("old"), s.Lab.Subnet(t)
	address = subnet.Host(10)
	harness.DefineByHand(t, s.Lab, "net-", name, fmt.Sprintf(`<network><name>%s</name><forward mode='nat'/><bridge stp='on'/>
		<ip address='%s' prefix='24'><dhcp><range start='%s' end='%s'/><host mac='%s' name='web' ip='%s'/></dhcp></ip></network>`,
		name, subnet.Host(1), subnet.Host(2), subnet.Host(254), mac, address))
	pool, dir := harness.HandMadePool(t, s)
	s.Lab.Exec(t, "cp", s.Lab.GuestImage, dir+"/root")
	s.Lab.Exec(t, "genisoimage", "-quiet", "-volid", "cidata", "-output", dir+"/seed.iso", t.TempDir())
	s.Lab.Virsh(t, "vol-create-as", pool, "data", "1M", "--format", "qcow2")
	s.Lab.Virsh(t, "pool-refresh", pool)

	file := filepath.Join(t.TempDir(), "domain.xml")
	xml := strings.NewReplacer("{name}", name, "{pool}", pool, "{dir}", dir, "{mac}", mac).Replace(oldProviderDomainXML)
	require.NoError(t, os.WriteFile(file, []byte(xml), 0o600))
	s.Lab.Virsh(t, "define", file)
	t.Cleanup(func() {
		// Destroying the stack removes it, unless the import failed.
		s.CleanUp()
		_, _ = s.Lab.TryVirsh("destroy", name)
		_, _ = s.Lab.TryVirsh("undefine", name)
	})
	s.Lab.Virsh(t, "start", name)
	s.Lab.AwaitAgent(t, name)
	return []harness.Existing{
		{Name: "pool", Kind: "Pool", ID: pool},
		{Name: "net", Kind: "Network", ID: name},
		{Name: "vm", Kind: "Domain", ID: name},
		{Name: "root", Kind: "Volume", ID: dir + "/root"},
		{Name: "data", Kind: "Volume", ID: dir + "/data"},
		{Name: "seed", Kind: "CloudInitDisk", ID: dir + "/seed.iso"},
	}, address
}

// The steps of docs/from-terraform.md. The adopted guest then serves for the live edits of limits and filters.
func TestOldProvidersVMIsAdoptedAndFilteredWithoutRestart(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.ReserveGuests(1)
	objects, address := startAsOldProvider(t, s)
	bootID := s.Lab.Get(t, "http://"+address+"/")

	s.Import(objects...)
	s.RequireNoDiff()
	assert.Equal(t, address, s.Output("vm", "interfaces[0].addresses[0]"))

	// Without references, a destroy could stop the pool before its volumes are deleted.
	for _, volume := range []string{"root", "data", "seed"} {
		s.Patch(volume, props{"pool": "${pool.name}"})
	}
	root, nic := harness.Disk("root"), props{"network": "${net.name}", "addresses": list{address}}
	data := props{"volumeId": "${data.id}", "bus": "scsi", "wwn": "05abcd0123456789"}
	seed := props{"volumeId": "${seed.id}", "device": "cdrom", "serial": "cloudinit"}
	edit := func() *harness.Result {
		s.Patch("vm", props{"restartPolicy": "never", "disks": list{root, data, seed}, "interfaces": list{nic}})
		return s.Up()
	}
	assert.Equal(t, map[string]string{"restartPolicy": "add"}, edit().Diffs["vm"],
		"references in place of the imported literals are no change")

	s.Lab.Shell(t, s.ID("vm"), "httpd -p 81 -h /www")
	blocked := props{"action": "drop", "direction": "in", "protocol": "tcp", "destinationPort": "$PORT"}
	s.Set("block", "NetworkFilter", props{"rules": list{blocked}})
	s.Set("firewall", "NetworkFilter", props{"filters": list{props{"name": "${block.name}"}}})
	nic["filter"], root["limits"] = props{"name": "${firewall.name}", "parameters": props{"PORT": list{"80"}}}, props{"iops": 500}
	assert.Empty(t, edit().Warnings)
	assert.Contains(t, s.Lab.Virsh(t, "dumpxml", s.ID("vm")), "<total_iops_sec>500<")
	assertOnlyPortOpen(t, s, address, "81", "80")

	blocked["destinationPort"], root["limits"] = "81", props{"readIops": 400}
	assert.Equal(t, map[string]string{"block": "update", "vm": "update"}, edit().Changes())
	assert.Regexp(t, `<iotune>\s*<read_iops_sec>400</read_iops_sec>\s*</iotune>`, s.Lab.Virsh(t, "dumpxml", s.ID("vm")))
	assertOnlyPortOpen(t, s, address, "80", "81")

	delete(nic, "filter")
	delete(root, "limits")
	s.Remove("block", "firewall")
	assert.Empty(t, edit().Warnings)
	assert.NotContains(t, s.Lab.Virsh(t, "dumpxml", s.ID("vm")), "<iotune>")
	assert.Equal(t, bootID, s.Lab.Get(t, "http://"+address+":81/"))
	assert.Equal(t, bootID, s.Lab.BootID(t, s.ID("vm")))
	assert.Empty(t, s.Value("vm", "pendingRestart"))
	s.RequireNoDiff()

	nic["vlan"] = props{"id": 5} // which a NAT network cannot have
	harness.AssertWarns(t, edit(), "interfaces could not be changed in the running VM")
	assert.Equal(t, bootID, s.Lab.Get(t, "http://"+address+"/"), "the guest keeps its interface")
}

func assertOnlyPortOpen(t *testing.T, s *harness.Stack, address, open, closed string) {
	t.Helper()
	assert.NotEmpty(t, s.Lab.Get(t, "http://"+address+":"+open+"/"))
	page, err := s.Lab.TryExec("curl", "--silent", "--show-error", "--noproxy", "*", "--max-time", "2", "http://"+address+":"+closed+"/")
	assert.ErrorContains(t, err, "(28)", "port %s should time out, and gave %q", closed, page)
}
