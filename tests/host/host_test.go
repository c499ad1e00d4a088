package host

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestWholeHost(t *testing.T) {
	h := bootHypervisor(t)
	t.Run("polkit turns a visitor away", h.refusesAVisitor)
	t.Run("AppArmor lets an overlay in another directory start", h.startsAnOverlay)
	t.Run("a VirtualMachine boots and is reached through the host", h.bootsAVirtualMachine)
	t.Run("LVM", h.usesLVM)
	t.Run("NFS", h.usesNFS)
	t.Run("iSCSI", h.usesISCSI)
}

func (h hypervisor) refusesAVisitor(t *testing.T) {
	s := h.stackOf(t, "visitor")
	s.Set("pool", "Pool", props{})
	s.UpFails("usermod")
}

func tinyImage(t *testing.T) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "disk.raw")
	require.NoError(t, os.WriteFile(file, harness.TinyImage("base"), 0o600))
	return file
}

// requireSettled checks that neither a preview nor a refresh finds anything.
func requireSettled(t *testing.T, s *harness.Stack) {
	t.Helper()
	s.RequireNoDiff()
	assert.Empty(t, s.Refresh().Changes())
	s.RequireNoDiff()
}

// assertRunsConfinedOn checks that a VM's QEMU is unprivileged, is under AppArmor, and has the file open.
func (h hypervisor) assertRunsConfinedOn(t *testing.T, s *harness.Stack, file string) {
	t.Helper()
	pid := h.run(t, "cat /run/libvirt/qemu/"+s.Output("vm", "name")+".pid")
	assert.Equal(t, "libvirt-"+s.ID("vm")+" (enforce)", h.run(t, "cat /proc/"+pid+"/attr/current"))
	assert.Equal(t, "libvirt-qemu", h.run(t, "ps -o user:20= "+pid))
	assert.Contains(t, h.run(t, "virsh qemu-monitor-command --hmp "+s.ID("vm")+" info block -v"), file)
}

func (h hypervisor) startsAnOverlay(t *testing.T) {
	s := h.stackOf(t, "alice")
	s.Set("pool", "Pool", props{"path": "/data/vms"})
	s.Set("base", "Volume", props{"pool": "${pool.name}", "source": tinyImage(t)})
	s.Set("middle", "Volume", props{"pool": "${pool.name}", "backingVolumeId": "${base.id}"})
	s.Set("top", "Volume", props{"pool": "${pool.name}", "backingVolumeId": "${middle.id}"})
	s.Set("vm", "Domain", harness.IdleVM(props{"disks": list{harness.Disk("top")}}))
	s.Up()
	h.assertRunsConfinedOn(t, s, s.ID("base"))

	s.Set("other-base", "Volume", props{"pool": "${pool.name}", "size": "1MiB"})
	s.Set("data", "Volume", props{"pool": "${pool.name}", "backingVolumeId": "${other-base.id}"})
	s.Set("plugged", "VolumeAttachment", props{"domainId": "${vm.id}", "volumeId": "${data.id}", "bus": "usb"})
	s.Up()
	h.assertRunsConfinedOn(t, s, s.ID("other-base"))

	s.Set("fast", "Pool", props{"path": "/data/fast"})
	s.Patch("top", props{"pool": "${fast.name}"})
	s.Up()
	h.assertRunsConfinedOn(t, s, s.Output("top", "path"))
	s.Set("live", "Backup", props{"domainId": "${vm.id}", "pool": "${fast.name}", "disks": list{"vda"}})
	s.Up()
	s.Patch("vm", props{"running": false})
	s.Set("cold", "Backup", props{"domainId": "${vm.id}", "pool": "${fast.name}", "disks": list{"vda"}})
	s.Up()
	for _, backup := range []string{"live", "cold"} {
		h.run(t, "qemu-img compare "+s.ID("base")+" "+s.Output(backup, "volumes.vda"))
	}
	s.Patch("top", props{"pool": "${pool.name}"})
	s.Patch("vm", props{"running": true})
	s.Up()
	h.assertRunsConfinedOn(t, s, s.ID("top"))
	requireSettled(t, s)
	s.Destroy()
	h.run(t, "test ! -e /data/vms")
}

func (h hypervisor) bootsAVirtualMachine(t *testing.T) {
	s := h.stackOf(t, "alice")
	logins := func() int { return strings.Count(h.run(t, "journalctl --unit ssh"), "Accepted publickey for alice") }
	before := logins()
	s.Set("vm", "VirtualMachine", props{"image": h.lab.GuestImage, "memory": "256MiB"})

	harness.AssertWarns(t, s.Up(), `had no pool "default"`, `started network "default"`)

	assert.Equal(t, before+1, logins())
	assert.Contains(t, h.run(t, "nft list tables"), "libvirt_network")
	// The small guest has no SSH server, so the command's way there is tried on its web server.
	command, _ := s.ComponentOutputs("vm")["sshCommand"].(string)
	address := s.Output("vm", "ipAddress")
	require.Equal(t, "ssh -J alice@hypervisor "+address, command)
	page := lab.Soon(t, func() ([]byte, error) {
		jump := exec.Command(h.ssh, "-W", address+":80", "alice@hypervisor")
		jump.Stdin = strings.NewReader("GET / HTTP/1.0\r\n\r\n")
		return jump.Output()
	})
	assert.Contains(t, string(page), "200 OK")
	s.RequireNoDiff()
}

func (h hypervisor) usesLVM(t *testing.T) {
	h.run(t, "truncate --size 128M /srv/lvm; vgcreate guests $(losetup --find --show /srv/lvm)")
	s := h.stackOf(t, "alice")
	s.Set("pool", "Pool", props{"type": "logical", "source": props{"name": "guests"}})
	s.Set("disk", "Volume", props{"pool": "${pool.name}", "source": tinyImage(t), "size": "5MiB"})
	s.Set("seed", "CloudInitDisk", props{"pool": "${pool.name}"})
	s.Set("vm", "Domain", harness.IdleVM(props{"disks": list{harness.Disk("disk")}, "cloudInit": "${seed.id}"}))
	s.Up()
	assert.Equal(t, "image base", h.run(t, "head -c 10 "+s.Output("disk", "path")))
	h.assertRunsConfinedOn(t, s, s.Output("disk", "path"))

	s.Set("files", "Pool", props{"path": "/data/files"})
	for _, pool := range []string{"files", "pool"} {
		s.Patch("disk", props{"pool": "${" + pool + ".name}"})
		s.Up()
		assert.Equal(t, "image base", h.run(t, "head -c 10 "+s.Output("disk", "path")))
		h.assertRunsConfinedOn(t, s, s.Output("disk", "path"))
	}
	assert.Empty(t, h.run(t, "ls /data/files"))
	requireSettled(t, s)
	s.Destroy()
	assert.Equal(t, "guests 0", h.run(t, "echo $(vgs --noheadings --options vg_name,lv_count)"), "the volume group stays")
}

func (h hypervisor) usesNFS(t *testing.T) {
	const export = "exportfs -o rw," //nolint:misspell // It is the program's name.
	h.run(t, "install -d -o nobody /srv/squashed; "+export+"root_squash,fsid=1 127.0.0.1:/srv/squashed")
	h.run(t, "install -d /srv/root-owned; "+export+"no_root_squash,fsid=2 127.0.0.1:/srv/root-owned")
	declare := func(t *testing.T, export string, permissions any) *harness.Stack {
		s := h.stackOf(t, "alice")
		s.Set("pool", "Pool", props{"type": "netfs", "source": props{"hosts": list{props{"name": "127.0.0.1"}}, "dir": export}})
		s.Set("base", "Volume", props{"pool": "${pool.name}", "source": tinyImage(t), "permissions": permissions})
		s.Set("disk", "Volume", props{"pool": "${pool.name}", "backingVolumeId": "${base.id}", "permissions": permissions})
		s.Set("seed", "CloudInitDisk", props{"pool": "${pool.name}", "permissions": permissions})
		s.Set("vm", "Domain", harness.IdleVM(props{"disks": list{harness.Disk("disk")}, "cloudInit": "${seed.id}"}))
		return s
	}
	runsAndGoes := func(t *testing.T, s *harness.Stack, export string) {
		s.Up()
		h.assertRunsConfinedOn(t, s, s.ID("base"))
		requireSettled(t, s)
		s.Destroy()
		assert.Empty(t, h.run(t, "ls -A "+export))
	}

	t.Run("root_squash", func(t *testing.T) {
		s := declare(t, "/srv/squashed", nil)
		s.UpFails("set permissions to the owner")
		s.Destroy()
		// libvirt uploads as root, which the server takes for nobody.
		permissions := props{"owner": h.run(t, "id -u nobody"), "group": h.run(t, "id -g libvirt-qemu"), "mode": "0660"}
		runsAndGoes(t, declare(t, "/srv/squashed", permissions), "/srv/squashed")
	})
	t.Run("an export that root owns", func(t *testing.T) {
		s := declare(t, "/srv/root-owned", nil)
		s.Up()
		mend := "chown libvirt-qemu " + s.Output("pool", "path")
		s.DestroyFails(mend)
		h.run(t, mend)
		runsAndGoes(t, s, "/srv/root-owned")
	})
}

func (h hypervisor) usesISCSI(t *testing.T) {
	const target = "iqn.2020-01.invalid:disks"
	h.run(t, `printf 'kept data' >/srv/lun; truncate --size 8M /srv/lun; tgtadm --op new --mode target --tid 1 --targetname `+target+`
		tgtadm --op new --mode logicalunit --tid 1 --lun 1 --backing-store /srv/lun
		tgtadm --op bind --mode target --tid 1 --initiator-address 127.0.0.1`)
	s := h.stackOf(t, "alice")
	s.Set("pool", "Pool", props{"type": "iscsi", "source": props{"hosts": list{props{"name": "127.0.0.1"}}, "target": target}})
	s.Up()
	unit := h.run(t, "virsh --quiet vol-list "+s.ID("pool")+" | awk '{print $1}'")
	s.Set("lun", "Volume", props{"pool": "${pool.name}", "name": unit}, harness.WithImport(s.Output("pool", "name")+"/"+unit))
	s.Set("vm", "Domain", harness.IdleVM(props{"disks": list{harness.Disk("lun")}}))
	s.Up()
	h.assertRunsConfinedOn(t, s, s.Output("lun", "path"))
	requireSettled(t, s)
	s.Destroy()
	assert.Equal(t, "kept data", h.run(t, "head -c 9 /srv/lun"))
	assert.Empty(t, h.run(t, "ls /sys/class/iscsi_session"))
}
