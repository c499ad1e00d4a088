package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

const tunedDomainXML = `<domain type='qemu'>
  <name>{name}</name> <memory unit='GiB'>1</memory> <vcpu cpuset='0-1'>2</vcpu>
  <memoryBacking><hugepages><page size='2' unit='M'/></hugepages><nosharepages/></memoryBacking>
  <cputune><shares>512</shares><vcpupin vcpu='1' cpuset='1'/><vcpupin vcpu='0' cpuset='0'/><emulatorpin cpuset='0'/></cputune>
  <sysinfo type='smbios'>
    <bios><entry name='vendor'>Foreign</entry></bios> <system><entry name='serial'>s1</entry></system>
  </sysinfo>
  <sysinfo type='fwcfg'><entry name='opt/example/x'>y</entry><entry name='opt/com.coreos/config' file='{config}'/></sysinfo>
  <os{firmware}<type arch='x86_64' machine='q35'>hvm</type><smbios mode='sysinfo'/></os>
  <features><acpi/><smm state='on'/></features>
  <cpu mode='host-model'><feature policy='disable' name='vmx'/><feature name='pcid'/></cpu>
  <devices>
    <disk type='file'><source file='/srv/{name}.img'/><target dev='vda'/><boot order='2'/></disk>
    <interface type='bridge'><source bridge='br0'/><model type='virtio'/><boot order='1'/></interface>
    <tpm model='tpm-crb'><backend type='emulator' version='2.0'/></tpm>
  </devices>
  <commandline xmlns='http://libvirt.org/schemas/domain/qemu/1.0'><arg value='-no-reboot'/><env name='A' value='b'/></commandline>
</domain>`

// tuning is what someone would write for tunedDomainXML, besides its firmware and its Ignition config.
var tuning = props{
	"tpm": props{}, "hugePages": props{"size": "2048K"}, "smbios": props{"serial": "s1"},
	"qemuArgs": list{"-no-reboot"}, "bootOrder": list{"network", "disk"},
	"cpu": props{
		"mode": "host-model", "hostCpus": "0,1", "emulatorCpus": "0",
		"features": list{props{"name": "pcid"}, props{"name": "vmx", "policy": "disable"}},
		"pins":     list{props{"vcpu": 1, "hostCpus": "1"}, props{"vcpu": 0, "hostCpus": "0"}},
	},
}

func TestPlatformInputsImportAndCanBeTakenAway(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	pool, _ := harness.HandMadePool(t, s)
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, []byte(harness.EmptyIgnition), 0o600))
	s.Lab.Virsh(t, "vol-create-as", pool, "old.ign", "0")
	s.Lab.Virsh(t, "vol-upload", "--pool", pool, "old.ign", file)
	config := s.Lab.Virsh(t, "vol-key", "--pool", pool, "old.ign")
	s.Set("config", "IgnitionDisk", props{"name": "old.ign", "pool": pool, "content": harness.EmptyIgnition}, harness.WithImport(config))

	firmwares := map[string]string{
		"automatic": " firmware='efi'>",
		"explicit":  "><loader readonly='yes' secure='yes' type='pflash'>/usr/share/OVMF/OVMF_CODE_4M.ms.fd</loader>",
	}
	plain := map[string]props{}
	for kind, firmware := range firmwares {
		name := lab.UniqueName("tuned")
		xml := strings.NewReplacer("{name}", name, "{firmware}", firmware, "{config}", config).Replace(tunedDomainXML)
		require.NoError(t, os.WriteFile(file, []byte(xml), 0o600))
		s.Lab.Virsh(t, "define", file)
		plain[kind] = props{
			"name": name, "running": false, "cpu": props{"mode": "host-model"},
			"disks": list{props{"path": "/srv/" + name + ".img"}}, "interfaces": list{props{"bridge": "br0"}},
		}
		s.Set(kind, "Domain", maps.Clone(plain[kind]), harness.WithImport(name))
		s.Patch(kind, tuning)
		secureBoot := kind == "explicit" || s.Lab.IsModern() // That libvirt says what it picks.
		s.Patch(kind, props{"ignition": "${config.id}", "firmware": props{"type": "uefi", "secureBoot": secureBoot}})
	}
	imported := s.Up()
	require.Equal(t, map[string]string{"automatic": "import", "explicit": "import", "config": "import"}, imported.Changes(), imported.Text)
	assert.True(t, s.IsSecret("config", "content"))

	for kind := range firmwares {
		s.Set(kind, "Domain", plain[kind])
	}
	harness.AssertWarns(t, s.Up(), "loses its TPM")
	for kind := range firmwares {
		xml := s.Lab.Virsh(t, "dumpxml", s.ID(kind))
		for _, gone := range []string{"<tpm", "hugepages", "cpuset", "name='vmx'", ">s1<", "-no-reboot", config, "<boot order='2'/>"} {
			assert.NotContains(t, xml, gone)
		}
		for _, kept := range []string{"<nosharepages/>", "<shares>512", ">Foreign<", "mode='sysinfo'", "opt/example/x", "env name='A'"} {
			assert.Contains(t, xml, kept)
		}
		assert.Regexp(t, "firmware='efi'|OVMF_CODE_4M.ms.fd", xml)
	}
	assert.Empty(t, s.Refresh().Changes())
	s.RequireNoDiff()
}
