package e2e

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// markNVRAM writes to OVMF's event log, a block between the variables and their journal that the firmware never uses.
func markNVRAM(s *harness.Stack, file string) {
	s.Lab.Exec(s.T, "sh", "-c", `printf 'my variables' | dd of="$0" bs=1 seek=$((0x40000)) conv=notrunc`, file)
}

func isMarked(s *harness.Stack, file string) bool {
	_, err := s.Lab.TryExec("grep", "--quiet", "my variables", file)
	return err == nil
}

func TestUEFIExampleKeepsNVRAMAndTPMThroughARestart(t *testing.T) {
	t.Parallel()
	s := harness.NewExampleStack(t, lab.Require(t), "uefi-tpm")
	s.ReserveGuests(1)
	blank := filepath.Join(t.TempDir(), "blank.raw")
	require.NoError(t, os.WriteFile(blank, harness.TinyImage("blank"), 0o600))
	for key, value := range (props{"image": blank, "memory": "256MiB", "shutdownTimeout": "100ms", "forceStop": true}) {
		s.SetConfig(key, value)
	}
	s.Up()
	id, nvram := s.ID("vm"), s.Output("vm", "nvramPath")
	live := s.Lab.LiveDomain(t, id)
	assert.Equal(t, "yes", live.OS.Loader.Secure)
	assert.Equal(t, live.OS.Loader.Path, s.Output("vm", "loaderPath"))
	require.Equal(t, live.OS.NVRam.NVRam, nvram)
	markNVRAM(s, nvram)
	// The endorsement key's certificates are made once, with random keys, and are part of the state.
	tpmState := "/var/lib/libvirt/swtpm/" + id + "/tpm2/tpm2-00.permall"
	certificates := func() string {
		return s.Lab.Exec(t, "sh", "-c", `od -An -v -tx1 "$0" | tr -d ' \n' | grep -oE '3082010a0282010100.{64}'`, tpmState)
	}
	before := certificates()

	s.SetConfig("memory", "320MiB")
	harness.AssertWarns(t, s.Up(), "restart required:")
	assert.Equal(t, id, s.ID("vm"))
	assert.Equal(t, 2, s.Starts("vm"))
	assert.Contains(t, s.Lab.Virsh(t, "qemu-monitor-command", "--hmp", id, "info tpm"), "type=emulator")
	s.Lab.Virsh(t, "suspend", id) // The firmware would spin.
	assert.Equal(t, nvram, s.Lab.LiveDomain(t, id).OS.NVRam.NVRam)
	assert.True(t, isMarked(s, nvram))
	assert.Equal(t, before, certificates())

	s.Destroy()
	s.Lab.Exec(t, "test", "!", "-e", nvram, "-a", "!", "-e", tpmState)
}

func TestEachFirmwareHasItsOwnNVRAM(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.ReserveGuests(1)
	startsWith := func(name string) (template, file string) {
		s.Lab.Virsh(t, "start", "--paused", s.ID(name))
		defer s.Lab.Virsh(t, "destroy", s.ID(name))
		nvram := s.Lab.LiveDomain(t, s.ID(name)).OS.NVRam
		assert.Equal(t, nvram.NVRam, s.Output(name, "nvramPath"))
		return nvram.Template, nvram.NVRam
	}
	own := filepath.Join(lab.SharedTempDir(t), "own.fd")
	s.Set("vm", "Domain", props{"running": false, "type": "qemu", "memory": "64MiB", "firmware": props{"type": "uefi"}})
	s.Set("own", "Domain", props{
		"running": false, "type": "qemu", "memory": "64MiB",
		"firmware": props{"type": "uefi", "loader": harness.OVMFCode, "nvramTemplate": harness.OVMFVars, "nvram": own},
	})
	s.Up()
	startsWith("own")
	plainTemplate, plain := startsWith("vm")
	markNVRAM(s, plain)

	s.Patch("vm", props{"firmware": props{"type": "uefi", "secureBoot": true}})
	s.Patch("own", props{"firmware": nil, "memory": "128MiB"})
	harness.AssertWarns(t, s.Up(), "gets another NVRAM file")
	assert.Equal(t, own, s.Lab.SavedDomain(t, s.ID("own")).OS.NVRam.NVRam, "omitted means keep")
	secureTemplate, secure := startsWith("vm")
	assert.NotEqual(t, plainTemplate, secureTemplate)
	s.Lab.Exec(t, "cmp", secureTemplate, secure) // The keys are enrolled.
	assert.Empty(t, s.Refresh().Changes())
	s.RequireNoDiff()

	s.Patch("vm", props{"firmware": props{"type": "bios"}})
	harness.AssertWarns(t, s.Up(), "changes from uefi to bios")
	assert.Empty(t, s.Lab.SavedDomain(t, s.ID("vm")).OS.Firmware)
	s.Patch("vm", props{"firmware": props{"type": "uefi"}})
	s.Up()
	_, again := startsWith("vm")
	assert.Equal(t, plain, again)
	assert.True(t, isMarked(s, plain))

	id := s.ID("vm")
	s.Destroy()
	s.Lab.Exec(t, "test", "!", "-e", plain, "-a", "!", "-e", secure, "-a", "-e", own)
	assert.NotContains(t, s.Lab.Virsh(t, "list", "--all"), id)
}

// From 9.2 on, libvirt writes into the definition what it knows of the firmware.
func TestFirmwareThatLibvirtFillsInIsNoDiff(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	stopped := func(firmware props) props {
		return props{"running": false, "type": "qemu", "memory": "64MiB", "firmware": firmware}
	}
	s.Set("capable", "Domain", stopped(props{"type": "uefi", "loader": "/usr/share/OVMF/OVMF_CODE_4M.secboot.fd"}))
	s.Set("plain", "Domain", stopped(props{"type": "uefi", "loader": harness.OVMFCode}))
	s.Set("own", "Domain", stopped(props{"type": "uefi", "secureBoot": true, "nvram": "/srv/own.fd"}))
	assert.Empty(t, s.Up().Warnings)
	name := lab.UniqueName("bare")
	s.Lab.Virsh(t, "define", harness.XMLFile(t, `<domain type='qemu'><name>`+name+`</name><memory unit='MiB'>64</memory>
		<os firmware='efi'><type machine='q35'>hvm</type></os><features><acpi/></features></domain>`))
	s.Import(harness.Existing{Name: "bare", Kind: "Domain", ID: name})
	s.RequireNoDiff()
	assert.Empty(t, s.Refresh().Changes())
	assert.Equal(t, "/srv/own.fd", s.Lab.SavedDomain(t, s.ID("own")).OS.NVRam.NVRam)

	s.Set("keyless", "Domain", stopped(props{"type": "uefi", "secureBoot": true, "loader": harness.OVMFCode}))
	harness.AssertWarns(t, s.Preview(), "enforces nothing")
	s.Remove("keyless")

	if s.Lab.IsModern() {
		s.Patch("bare", props{"firmware": props{"type": "uefi"}})
		harness.AssertWarns(t, s.Preview(), "has Secure Boot, which this turns off")

		nvram := s.Output("bare", "nvramPath")
		s.Patch("bare", props{"firmware": props{"type": "uefi", "secureBoot": true, "loader": s.Output("bare", "loaderPath")}})
		assert.Empty(t, s.Up().Warnings)
		assert.Equal(t, nvram, s.Lab.SavedDomain(t, name).OS.NVRam.NVRam, "naming the loader in use keeps the variables")
		s.RequireNoDiff()
	}
}

func TestSeedsReachQEMUOnEveryMachine(t *testing.T) {
	t.Parallel()
	const script = "#!/bin/sh\necho combustion\n"
	s := harness.NewStack(t)
	s.ReserveGuests(3)
	s.Set("pool", "Pool", props{"path": lab.PoolPath()})
	s.Set("seed", "CloudInitDisk", props{"pool": "${pool.name}"})
	s.Set("config", "IgnitionDisk", props{"pool": "${pool.name}", "content": harness.EmptyIgnition})
	s.Set("script", "IgnitionDisk", props{"pool": "${pool.name}", "content": script})
	machines := map[string]props{
		"pc":  {"machine": "pc", "ignition": "${config.id}"},
		"q35": {"firmware": props{"type": "uefi"}, "ignition": "${script.id}"},
		"arm": {"arch": "aarch64", "vcpus": 9},
	}
	for name, inputs := range machines {
		s.Set(name, "Domain", props{"type": "qemu", "memory": "128MiB", "cloudInit": "${seed.id}", "shutdownTimeout": "100ms"})
		s.Patch(name, inputs)
	}
	s.Up()
	s.Lab.Virsh(t, fmt.Sprintf("suspend %s; suspend %s; suspend %s", s.ID("pc"), s.ID("q35"), s.ID("arm")))
	for name := range machines {
		assert.Contains(t, s.Lab.Virsh(t, "qemu-monitor-command", "--hmp", s.ID(name), "info block"), s.Output("seed", "path"))
	}
	assert.Contains(t, s.Lab.LiveDomain(t, s.ID("arm")).OS.Loader.Path, "AAVMF")
	assert.Equal(t, harness.EmptyIgnition, firmwareFile(s, "pc", "opt/com.coreos/config"))
	assert.Equal(t, script, firmwareFile(s, "q35", "opt/org.opensuse.combustion/script"))
	assert.True(t, s.IsSecret("config", "content"))
	assert.NotContains(t, s.StateFile(), "echo combustion")

	for name := range machines {
		s.Lab.Virsh(t, "destroy", s.ID(name))
		s.Patch(name, props{"running": false})
	}
	old := s.ID("config")
	s.Patch("config", props{"content": `{"ignition": {"version": "3.3.0"}}`})
	released := s.ID("script")
	s.Patch("q35", props{"ignition": released})
	s.Remove("script")
	harness.AssertWarns(t, s.Up(), released+" stays until it is taken out of")
	s.Lab.Exec(t, "test", "-s", released)
	assert.Contains(t, s.Lab.Virsh(t, "dumpxml", s.ID("pc")), s.Output("config", "path"))
	s.Patch("q35", props{"ignition": nil})
	s.Up()
	s.Lab.Exec(t, "test", "!", "-e", old, "-a", "!", "-e", released)
	s.RequireNoDiff()
}

var portValue = regexp.MustCompile(`= 0x([0-9a-f]{2})`)

// firmwareFile reads a file from a paused x86 VM's fw_cfg device, through the I/O ports that its guest would use.
func firmwareFile(s *harness.Stack, vm, name string) string {
	monitor := "qemu-monitor-command --hmp " + s.Output(vm, "name")
	read := func(key uint16, length uint32) (data []byte) {
		commands := fmt.Sprintf("%s o/h 0x510 %d", monitor, key) + strings.Repeat("; "+monitor+" i/b 0x511", int(length))
		for _, match := range portValue.FindAllStringSubmatch(s.Lab.Virsh(s.T, commands), -1) {
			value, err := strconv.ParseUint(match[1], 16, 8)
			require.NoError(s.T, err)
			data = append(data, byte(value))
		}
		require.Len(s.T, data, int(length))
		return data
	}
	const directory, entrySize = 0x19, 64
	entries := read(directory, 4+entrySize*binary.BigEndian.Uint32(read(directory, 4)))[4:]
	for ; len(entries) > 0; entries = entries[entrySize:] {
		if strings.TrimRight(string(entries[8:entrySize]), "\x00") == name {
			return string(read(binary.BigEndian.Uint16(entries[4:]), binary.BigEndian.Uint32(entries)))
		}
	}
	return ""
}
