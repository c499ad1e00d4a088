package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestGuestReadsASharedFolder(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.ReserveGuests(1)
	folder, text := lab.PoolPath(), lab.UniqueName("text")
	s.Lab.Exec(t, "sh", "-c", `mkdir -p "$0" && echo "$1" >"$0/note"`, folder, text)
	s.Set("vm", "Domain", s.WithKernelArgs("", props{
		"type": "qemu", "memory": "256MiB", "waitFor": props{"agent": true}, "restartPolicy": "defer",
		"filesystems": list{props{"source": folder, "target": "share"}},
		"consoles":    list{props{"logFile": folder + "/console.log"}},
		"graphics":    props{"password": "Xq7first"},
	}))
	s.Up()
	assert.Equal(t, text, s.Lab.Shell(t, s.ID("vm"), "mkdir /mnt && mount -t virtiofs share /mnt && cat /mnt/note"))
	assert.Contains(t, s.Lab.Virsh(t, "domdisplay", s.ID("vm")), "vnc://127.0.0.1:")
	s.Lab.Exec(t, "test", "-f", folder+"/console.log")

	s.Patch("vm", props{"graphics": props{"password": "Xq7other"}})
	said := s.Up().Text
	assert.Equal(t, list{"graphics"}, s.Value("vm", "pendingRestart"))
	live := s.Lab.Virsh(t, "dumpxml", s.ID("vm"))
	assert.Contains(t, live, `key="graphics" value="withheld"`)
	assert.NotContains(t, said+live+s.StateFile(), "Xq7")
}

func everyDevice() props {
	return props{
		"filesystems": list{props{"source": "/srv/a", "target": "a"}, props{"source": "/srv/b", "target": "b", "driver": "9p"}},
		"hostDevices": list{props{"mdev": harness.AbsentMdev}, props{"usb": "dead:beef", "usbAddress": "200:3"}, props{"pci": harness.AbsentPCI}},
		"graphics":    props{"type": "spice", "password": "Xq7spice"},
		"video":       props{"model": "qxl", "vram": "32MiB"},
		"consoles":    list{props{"type": "virtio", "logFile": "/srv/hvc.log"}, props{"logFile": "/srv/tty.log"}},
		"watchdog":    props{},
	}
}

func TestDevicesImportAndGoAway(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.Set("vm", "Domain", props{"running": false, "type": "qemu"}, harness.RetainOnDelete())
	s.Patch("vm", everyDevice())
	s.Up()
	id, file := s.ID("vm"), filepath.Join(t.TempDir(), "device.xml")
	s.Remove("vm")
	s.Up()

	require.NoError(t, os.WriteFile(file, []byte(s.Lab.Virsh(t, "dumpxml", id)), 0o600))
	s.Lab.Exec(t, "virt-xml-validate", file, "domain")

	s.Lab.Virsh(t, "metadata", id, "https://github.com/libvirt-native/pulumi-libvirt-native/domain", "--remove", "--config")
	assert.NotContains(t, s.Import(harness.Existing{Name: "vm", Kind: "Domain", ID: id}).Text+s.StateFile(), "Xq7")
	s.Patch("vm", everyDevice())
	s.Patch("vm", props{"consoles": list{props{"logFile": "/srv/tty.log"}, props{"type": "virtio", "logFile": "/srv/hvc.log"}}})
	s.RequireNoDiff()

	foreign := `<hostdev mode='subsystem' type='usb'><source><vendor id='0xdead'/><product id='0x0002'/></source></hostdev>`
	require.NoError(t, os.WriteFile(file, []byte(foreign), 0o600))
	s.Lab.Virsh(t, "attach-device", id, file, "--config")
	assert.Empty(t, s.Refresh().Changes())
	for input := range everyDevice() {
		s.Patch("vm", props{input: nil})
	}
	s.Up()
	left := s.Lab.Virsh(t, "dumpxml", id)
	assert.NotRegexp(t, `<filesystem|spice|qxl|/srv/|i6300esb|0xbeef|mdev|0x00fe`, left)
	assert.Regexp(t, `(?s)-serial0\.log.*type='vga'.*<product id='0x0002'/>`, left)
}

func TestExtraXMLOfADomain(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	const sound = `<devices><sound model='ich9'/></devices>`
	const tuning = `<clock offset='localtime'/><qemu:capabilities><qemu:del capability='usb-tablet'/></qemu:capabilities>`
	s.Set("vm", "Domain", props{"running": false, "type": "qemu", "machine": "pc", "extraXml": sound + tuning})
	s.Up()
	saved := func() string { return s.Lab.Virsh(t, "dumpxml", s.ID("vm")) }
	before := saved()
	assert.Contains(t, before, "<qemu:del capability='usb-tablet'/>")

	s.Set("malformed", "Domain", props{"running": false, "extraXml": "<clock>"})
	s.PreviewFails("is not well-formed XML")
	s.Remove("malformed")
	s.Set("renamed", "Network", props{"mode": "isolated", "extraXml": "<name>other</name>"})
	s.PreviewFails("sets <name>")
	s.Remove("renamed")

	// libvirt keeps a time zone only for a clock that follows one.
	s.Patch("vm", props{"extraXml": `<clock offset='utc' timezone='Europe/Paris'/>`})
	s.UpFails("libvirt did not keep domain/clock/@timezone")
	assert.Equal(t, before, saved())

	file := filepath.Join(t.TempDir(), "sound.xml")
	require.NoError(t, os.WriteFile(file, []byte(`<sound model='ich9'/>`), 0o600))
	s.Lab.Virsh(t, "detach-device", s.ID("vm"), file, "--config")
	s.Patch("vm", props{"extraXml": sound})
	s.Refresh()
	assert.NotContains(t, s.Output("vm", "extraXml"), "sound")
	s.Up()
	assert.Contains(t, saved(), "<sound model='ich9'>")
	assert.NotRegexp(t, `localtime|usb-tablet`, saved())
}
