package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// redefineByHand replaces text in a domain's saved definition, as `virsh edit` would.
func redefineByHand(t *testing.T, l *lab.Lab, domain, old, text string) {
	t.Helper()
	xml := secureXML(t, l, domain)
	require.Contains(t, xml, old)
	l.Virsh(t, "define", harness.XMLFile(t, strings.Replace(xml, old, text, 1)))
}

func TestAnUpdateTouchesOnlyWhatItsPreviewNamed(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.ReserveGuests(1)
	s.Set("pool", "Pool", props{"path": lab.PoolPath()})
	s.Set("root", "Volume", props{"pool": "${pool.name}", "size": "1MiB"})
	s.Set("data", "Volume", props{"pool": "${pool.name}", "size": "1MiB"})
	s.Set("more", "Volume", props{"pool": "${pool.name}", "size": "1MiB"})
	s.Set("live", "Domain", harness.IdleVM(props{"disks": list{harness.Disk("root"), harness.Disk("data")}}))
	first, second, nic := props{"path": "/srv/a"}, props{"path": "/srv/b"}, props{"bridge": "br0", "mac": "52:54:00:00:00:01"}
	s.Set("off", "Domain", harness.IdleVM(props{
		"running": false, "description": "ours", "disks": list{first, second}, "interfaces": list{nic}, "graphics": props{},
		"extraXml": "<on_crash>restart</on_crash>",
	}))
	cells := func(mib int) string {
		return fmt.Sprintf("<cpu><numa><cell id='0' cpus='0' memory='%[1]d' unit='MiB'/><cell id='1' cpus='1' memory='%[1]d' unit='MiB'/>"+
			"</numa></cpu>", mib)
	}
	s.Set("numa", "Domain", harness.IdleVM(props{"vcpus": 2, "extraXml": cells(16)}))
	s.Up()
	off, live := s.ID("off"), s.ID("live")

	t.Run("edits by hand are reported and stay", func(t *testing.T) {
		s.Lab.Virsh(t, fmt.Sprintf("desc %[1]s --config theirs; setmaxmem %[1]s 64M --config; setmem %[1]s 64M --config; autostart %[1]s; "+
			"detach-disk %[1]s vdb --config; domif-setlink %[1]s 52:54:00:00:00:01 down --config; detach-disk %s vdb --config", off, live))
		redefineByHand(t, s.Lab, off, "<graphics ", "<graphics passwd='theirs' ")
		redefineByHand(t, s.Lab, off, "<on_crash>restart", "<on_crash>preserve")
		redefineByHand(t, s.Lab, off, "<driver name='qemu'", "<driver name='qemu' cache='unsafe'")
		before := secureXML(t, s.Lab, off)

		s.Patch("off", props{"graphics": props{"keymap": "de"}, "disks": list{withProperty("serial", "new")(first), second}})
		s.Patch("live", props{"disks": list{harness.Disk("root"), harness.Disk("data"), harness.Disk("more")}})
		harness.AssertWarns(t, s.Up(), "was changed outside Pulumi")
		after, named := secureXML(t, s.Lab, off), []string{"devices/graphics/@keymap", "devices/disk/serial"}
		assert.Equal(t, xmlWithout(t, before, named...), xmlWithout(t, after, named...))
		assert.Regexp(t, "(?s)<serial>new<.*keymap='de'", after)
		assert.Regexp(t, `Autostart:\s+enable`, s.Lab.Virsh(t, "dominfo", off))
		assert.NotContains(t, secureXML(t, s.Lab, live), s.ID("data")+"'")
		assert.Len(t, s.Lab.LiveDomain(t, live).Devices.Disks, 3, "the disk that only the saved definition lost stays plugged")
	})
	t.Run("the next update shows them, and mends them", func(t *testing.T) {
		mended := s.Up()
		assert.Empty(t, mended.Warnings)
		assert.Subset(t, mended.Diffs["off"], map[string]string{"description": "update", "memory": "update", "disks[1]": "add"})
		assert.Regexp(t, "(?s)>ours<.*>32768<.*<on_crash>restart.*/srv/b", secureXML(t, s.Lab, off))
		assert.Len(t, s.Lab.SavedDomain(t, live).Devices.Disks, 3)
	})
	t.Run("what libvirt does not keep is taken back before anything stops", func(t *testing.T) {
		numaBefore, offBefore := secureXML(t, s.Lab, s.ID("numa")), secureXML(t, s.Lab, off)
		s.Patch("numa", props{"memory": "64MiB", "description": "never took"})
		s.Patch("off", props{"graphics": nil, "disks": list{first}, "extraXml": "<clock offset='utc' timezone='UTC'/>"})
		failed := s.UpFails("from its NUMA cells", optup.ContinueOnError())
		harness.AssertErrors(t, failed, "libvirt did not keep domain/clock/@timezone")
		assert.Equal(t, xmlWithout(t, numaBefore), xmlWithout(t, secureXML(t, s.Lab, s.ID("numa"))))
		assert.Equal(t, xmlWithout(t, offBefore), xmlWithout(t, secureXML(t, s.Lab, off)))
		assert.Equal(t, 1, s.Starts("numa"))

		s.Patch("numa", props{"extraXml": cells(32)})
		s.Patch("off", props{"extraXml": nil})
		s.Up()
		assert.EqualValues(t, 64<<10, s.Lab.LiveDomain(t, s.ID("numa")).Memory.Value)
	})
}

func TestDevicesOfOtherToolsAreNeverTakenOver(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	const theirs = `<disk type='file'><driver type='qcow2' cache='writeback'/><source file='/srv/theirs'/><target dev='vdb'/></disk>
		<interface type='bridge'><mac address='52:54:00:00:00:01'/><source bridge='theirs'/><model type='e1000'/></interface>
		<filesystem type='mount'><source dir='/srv/theirs'/><target dir='tag'/></filesystem>
		<hostdev mode='subsystem' type='usb'><source><vendor id='0x1234'/><product id='0xbeef'/></source></hostdev>
		<graphics type='vnc' passwd='theirs'/> <input type='tablet' bus='usb'/> <watchdog model='i6300esb' action='pause'/>`
	claims := map[string]any{
		"interfaces":  list{props{"bridge": "ours", "mac": "52:54:00:00:00:01"}},
		"filesystems": list{props{"source": "/srv/ours", "target": "tag", "driver": "9p"}},
		"hostDevices": list{props{"usb": "1234:beef"}}, "graphics": props{}, "watchdog": props{},
	}
	s.Set("tuned", "Domain", harness.IdleVM(props{"running": false}))
	for input := range claims {
		s.Set(input, "Domain", harness.IdleVM(props{"running": false}))
	}
	const ownDisk = `<devices><disk type='file'><driver type='raw'/><source file='/srv/base'/><target dev='vdb'/></disk></devices>`
	s.Set("moved", "Domain", harness.IdleVM(props{"running": false, "extraXml": ownDisk}))
	s.Up()
	redefineByHand(t, s.Lab, s.ID("tuned"), "</devices>", theirs+"</devices>")
	redefineByHand(t, s.Lab, s.ID("moved"), "type='raw'/>\n      <source file='/srv/base'", "type='qcow2'/><source file='/srv/top'")
	before := map[string]string{"tuned": secureXML(t, s.Lab, s.ID("tuned"))}
	for input, value := range claims {
		redefineByHand(t, s.Lab, s.ID(input), "</devices>", theirs+"</devices>")
		before[input] = secureXML(t, s.Lab, s.ID(input))
		s.Patch(input, props{input: value})
	}

	s.Patch("tuned", props{"extraXml": `<devices>
		<disk type='file'><target dev='vdb' bus='virtio'/><driver cache='none' io='threads'/><serial>ours</serial></disk>
		<interface><mac address='52:54:00:00:00:01'/><mtu size='1400'/></interface>
		<graphics type='vnc' passwd='theirs' sharePolicy='ignore'/> <input type='tablet' bus='usb'/> <sound model='ac97'/></devices>`})
	s.Patch("moved", props{"extraXml": strings.Replace(ownDisk, "</disk>", "<serial>new</serial></disk>", 1)})
	failed := s.UpFails("is taken by an interface", optup.ContinueOnError())
	for input := range claims {
		assert.Regexp(t, "(?m)^"+input+`(\[0].mac)?: .*(something else|is taken)`, strings.Join(failed.Errors, "\n"))
		assert.Equal(t, before[input], secureXML(t, s.Lab, s.ID(input)))
		s.Patch(input, props{input: nil})
	}
	assert.Regexp(t, "(?s)cache='none'.*<mtu size='1400'.*sharePolicy='ignore'.*<sound", secureXML(t, s.Lab, s.ID("tuned")))
	assert.NotRegexp(t, `passwd="theirs`, s.Lab.Virsh(t, "dumpxml", s.ID("tuned")), "the metadata holds no password")
	assert.Regexp(t, "(?s)type='qcow2'.*<source file='/srv/top'.*<serial>new", secureXML(t, s.Lab, s.ID("moved")))

	s.Patch("tuned", props{"extraXml": nil})
	assert.Equal(t, map[string]string{"tuned": "update"}, s.Up().Changes())
	assert.Equal(t, xmlWithout(t, before["tuned"]), xmlWithout(t, secureXML(t, s.Lab, s.ID("tuned"))))
}

// holdCall runs virsh while the proxy holds a call: the first of a procedure that comes after one of another, or after
// none if that is zero. It returns a function that requires that to have happened.
func holdCall(t *testing.T, l *lab.Lab, proxy *lab.Proxy, after, procedure uint32, virsh string) (requireHeld func()) {
	var mutex sync.Mutex
	armed, err := after == 0, fmt.Errorf("there was no call %d after a call %d", procedure, after)
	var once sync.Once
	proxy.Intercept(func(call lab.Call) {
		mutex.Lock()
		defer mutex.Unlock()
		if armed && call.Procedure == procedure {
			once.Do(func() { _, err = l.TryVirsh(virsh) })
		}
		armed = armed || call.Procedure == after
		call.Forward()
	})
	return func() {
		t.Helper()
		proxy.Intercept(nil)
		mutex.Lock()
		defer mutex.Unlock()
		require.NoError(t, err)
	}
}

func TestChangesByVirshDuringAnUpdateHold(t *testing.T) {
	t.Parallel()
	proxy := lab.Require(t).StartProxy(t) // It must outlast the stack.
	s := harness.NewStack(t)
	s.ReserveGuests(1)
	s.SetConfig("libvirt-native:uri", proxy.URI)
	s.Set("pool", "Pool", props{"path": lab.PoolPath()})
	for _, name := range []string{"root", "data", "a", "b", "c", "d"} {
		s.Set(name, "Volume", props{"pool": "${pool.name}", "size": "1MiB"})
	}
	s.Set("vm", "Domain", harness.IdleVM(props{"disks": list{harness.Disk("root")}, "restartPolicy": "defer"}), harness.DependsOn("a"),
		harness.DependsOn("b"), harness.DependsOn("c"), harness.DependsOn("d"))
	s.Up()
	id := s.ID("vm")
	attach := func(volume, target, scope string) string {
		return fmt.Sprintf("attach-disk %s %s %s --subdriver qcow2 %s", id, s.ID(volume), target, scope)
	}
	assertSaved := func(t *testing.T, target, file string) {
		t.Helper()
		assert.Regexp(t, target+" +"+file+"(\n|$)", s.Lab.Virsh(t, "domblklist", "--inactive", id))
	}

	t.Run("settings are written with no define", func(t *testing.T) {
		var defines sync.Map
		proxy.Intercept(func(call lab.Call) {
			defines.Store(call.Procedure, true)
			call.Forward()
		})
		s.Patch("vm", props{"description": "new", "tags": props{"a": "b"}, "memory": "48MiB"})
		s.Up()
		_, defined := defines.Load(uint32(lab.ProcDomainDefine))
		assert.False(t, defined)
		assert.Regexp(t, `(?s)>new</description>.*value="b".*>49152</memory>.*>49152</currentMemory>`, secureXML(t, s.Lab, id))
	})
	t.Run("a disk that takes the target which the update chose", func(t *testing.T) {
		requireHeld := holdCall(t, s.Lab, proxy, 0, lab.ProcDomainSetMetadata, attach("a", "vdb", "--persistent"))
		s.Patch("vm", props{"disks": list{harness.Disk("root"), harness.Disk("data")}})
		s.Up()
		requireHeld()
		assertSaved(t, "vdb", s.ID("a"))
		assertSaved(t, "vdc", s.ID("data"))
	})
	overlay := s.Output("pool", "path") + "/top"
	t.Cleanup(func() { s.Lab.Exec(t, "rm", "-f", overlay) }) // The stack's volume could not be deleted under it.
	t.Run("a disk and a snapshot while the define is on its way", func(t *testing.T) {
		requireHeld := holdCall(t, s.Lab, proxy, 0, lab.ProcDomainDefine, fmt.Sprintf("snapshot-create-as %s --disk-only --no-metadata "+
			"--diskspec vda,file=%s --diskspec vdb,snapshot=no --diskspec vdc,snapshot=no; %s", id, overlay, attach("b", "vdd", "--persistent")))
		s.Patch("vm", props{"watchdog": props{}})
		harness.AssertWarns(t, s.Up(), "something else changed disk vda, disk vdd")
		requireHeld()
		assertSaved(t, "vda", overlay)
		assertSaved(t, "vdd", s.ID("b"))
		assert.Len(t, s.Lab.SavedDomain(t, id).Devices.Watchdogs, 1)
	})
	t.Run("a disk between a define and its rollback", func(t *testing.T) {
		requireHeld := holdCall(t, s.Lab, proxy, lab.ProcDomainDefine, lab.ProcDomainGetXMLDesc, attach("c", "vde", "--config"))
		s.Patch("vm", props{"extraXml": "<clock offset='utc' timezone='UTC'/>", "description": "never took"})
		s.UpFails("libvirt did not keep")
		requireHeld()
		assertSaved(t, "vde", s.ID("c"))
		assert.Equal(t, "new", s.Lab.SavedDomain(t, id).Description)
	})
	t.Run("a disk before a start that fails", func(t *testing.T) {
		requireHeld := holdCall(t, s.Lab, proxy, 0, lab.ProcDomainCreate, attach("d", "vdf", "--config"))
		s.Lab.Virsh(t, fmt.Sprintf("desc %s --config --title theirs; memtune %[1]s --config --soft-limit 1G", id))
		s.Patch("vm", props{"extraXml": nil, "kernel": "/absent", "restartPolicy": "ifNeeded"})
		s.UpFails("runs again with its old definition")
		requireHeld()
		assertSaved(t, "vda", overlay)
		assertSaved(t, "vde", s.ID("c"))
		assertSaved(t, "vdf", s.ID("d"))
		assert.Empty(t, s.Lab.SavedDomain(t, id).OS.Kernel)
		assert.Regexp(t, "(?s)<title>theirs<.*<soft_limit", secureXML(t, s.Lab, id))
	})
}
