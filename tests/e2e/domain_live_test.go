package e2e

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestLiveChangesKeepTheGuestRunning(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.ReserveGuests(1)
	s.DeclareSite()
	other := s.Lab.Subnet(t)
	s.Set("other", "Network", props{"mode": "isolated", "addresses": list{other.CIDR()}})
	for _, name := range []string{"a", "b", "c", "d"} {
		s.Set(name, "Volume", props{"pool": "${pool.name}", "size": "8MiB"})
	}
	s.Set("iso", "CloudInitDisk", props{"pool": "${pool.name}", "hostname": "on-a-cd"})
	root, drive := harness.RootDisk("vm"), props{"device": "cdrom", "bus": "scsi"}
	first := props{"network": "${net.name}", "waitForLease": true}
	s.DeclareGuest("vm", props{"maxVcpus": 2, "maxMemory": "384MiB", "disks": list{root, drive}, "restartPolicy": "never"})
	// This stands for anything that is replaced when the VM's address changes.
	s.Set("dependent", "CloudInitDisk", props{"pool": "${pool.name}", "userData": "#!/bin/sh\n# ${vm.ipAddress} ${vm.interfaceStatus[0].mac}"})
	s.Up()
	id, boot := s.ID("vm"), s.Page("vm")
	change := func(t *testing.T, resource string, inputs props) {
		t.Helper()
		s.Patch(resource, inputs)
		updated := s.Up()
		assert.Empty(t, updated.Warnings)
		assert.Equal(t, map[string]string{resource: "update"}, updated.Changes())
		assert.Empty(t, s.Value("vm", "pendingRestart"))
		require.Equal(t, boot, s.Page("vm"))
	}
	data := func(name string) props { return props{"volumeId": "${" + name + ".id}", "serial": name} }
	const serials = `echo $(for file in /sys/block/*/serial; do cat $file; echo; done | sort)`
	const scsiDiskSizes, cdDrive = "cat /sys/block/sd*/size", "/dev/sr*" // The guest has one of each.

	t.Run("description, tags and autostart", func(t *testing.T) {
		change(t, "vm", props{"description": "web <1>", "tags": props{"role": "web"}, "autostart": true})
		live := s.Lab.LiveDomain(t, id)
		assert.Equal(t, "web <1>", live.Description)
		assert.Equal(t, "web <1>", s.Lab.SavedDomain(t, id).Description)
		assert.Contains(t, live.Metadata.XML, `value="web"`)
		assert.Contains(t, s.Lab.Virsh(t, "list", "--autostart", "--uuid"), id)
	})
	t.Run("a vCPU", func(t *testing.T) {
		change(t, "vm", props{"vcpus": 2})
		s.GuestSays(t, "vm", "nproc", "2")
	})
	t.Run("memory", func(t *testing.T) {
		const total = `awk '/MemTotal/ {print $2}' /proc/meminfo`
		awaitBalloon(t, s.Lab, id, 256)
		before, err := strconv.Atoi(s.Lab.Shell(t, id, total))
		require.NoError(t, err)
		change(t, "vm", props{"memory": "384MiB"})
		s.GuestSays(t, "vm", total, strconv.Itoa(before+128<<10))
	})
	t.Run("adding disks and a medium", func(t *testing.T) {
		drive = props{"device": "cdrom", "bus": "scsi", "volumeId": "${iso.id}"}
		change(t, "vm", props{"disks": list{root, drive, data("a"), data("b"), data("c"), props{"volumeId": "${d.id}", "bus": "scsi"}}})
		s.GuestSays(t, "vm", serials, "a b c root")
		s.GuestSays(t, "vm", scsiDiskSizes, "16384")
		s.GuestSays(t, "vm", "grep -c on-a-cd "+cdDrive+" >/dev/null && echo found", "found")
	})
	t.Run("removing the middle disk and reordering the rest", func(t *testing.T) {
		s.Lab.Shell(t, id, "echo kept | dd conv=fsync of=/dev/"+s.GuestDisk(t, "vm", "b"))
		change(t, "vm", props{"disks": list{root, data("c"), data("a"), drive}})
		s.GuestSays(t, "vm", serials, "a c root")
		assert.Equal(t, "vdd", s.Output("vm", "disks[1].target"))
		assert.Contains(t, s.Lab.Exec(t, "qemu-io", "-r", "-c", "read -v 0 16", s.ID("b")), "kept")
	})
	t.Run("growing the root disk", func(t *testing.T) {
		device := s.GuestDisk(t, "vm", "root")
		s.Lab.Shell(t, id, "echo marker | dd bs=1M seek=60 conv=sync,fsync of=/dev/"+device)
		change(t, "vm-disk", props{"size": "1GiB"})
		assert.Contains(t, s.Lab.Exec(t, "qemu-io", "-r", "-U", "-c", "read -v 60M 16", s.ID("vm-disk")), "marker")
		s.GuestSays(t, "vm", "cat /sys/block/"+device+"/size", strconv.Itoa(1<<30/512))
	})
	t.Run("adding an interface", func(t *testing.T) {
		interfaces := props{"interfaces": list{first, props{"network": "${other.name}", "waitForLease": true}}}
		s.Patch("vm", interfaces)
		previewed := s.Preview()
		assert.Equal(t, map[string]string{"vm": "update"}, previewed.Changes(), "the first address stays known")
		assert.Equal(t, map[string]string{"interfaces[1]": "add"}, previewed.Diffs["vm"])
		change(t, "vm", interfaces)
		assert.Equal(t, boot, s.Lab.Get(t, "http://"+s.Output("vm", "interfaceStatus[1].addresses[0]")+"/"))
	})
	t.Run("reserving another address", func(t *testing.T) {
		reserved := props{"network": "${other.name}", "addresses": list{other.Host(7)}, "waitForLease": true}
		change(t, "vm", props{"interfaces": list{first, reserved}})
		assert.Equal(t, boot, s.Lab.Get(t, "http://"+other.Host(7)+"/"))
	})
	t.Run("an interface's network and link", func(t *testing.T) {
		mac := s.Output("vm", "interfaceStatus[1].mac")
		change(t, "vm", props{"interfaces": list{first, props{"network": "${net.name}", "linkUp": false}}})
		nic := s.Lab.LiveDomain(t, id).Devices.Interfaces[1]
		assert.Equal(t, []string{mac, s.Output("net", "name")}, []string{nic.MAC.Address, nic.Source.Network.Network})
		s.GuestSays(t, "vm", "cat /sys/class/net/"+s.GuestNIC(t, "vm", mac)+"/carrier", "0")
	})
	t.Run("removing an interface", func(t *testing.T) {
		change(t, "vm", props{"interfaces": list{first}})
		s.GuestSays(t, "vm", "cat /sys/class/net/eth*/address", s.Output("vm", "interfaceStatus[0].mac"))
	})
	t.Run("drift", func(t *testing.T) {
		s.Lab.Virsh(t, "detach-disk", id, "vdd", "--live", "--config")
		s.Lab.Virsh(t, "setmem", id, "256M", "--live", "--config")
		// virsh returns before the guest has obeyed either, and a paused guest never would.
		awaitBalloon(t, s.Lab, id, 256)
		lab.Soon(t, func() (string, error) {
			if disks := s.Lab.Virsh(t, "domblklist", id); strings.Contains(disks, s.ID("c")) {
				return "", errors.New("the guest has not released the disk: " + disks)
			}
			return "", nil
		})
		s.Lab.Virsh(t, "suspend", id)
		refreshed := s.Refresh()
		assert.Equal(t, map[string]string{"vm": "update"}, refreshed.Changes())
		assert.Equal(t, []string{"256MiB", "paused"}, []string{s.Output("vm", "memory"), s.Output("vm", "state")})
		change(t, "vm", props{})
		assert.EqualValues(t, 384<<10, s.Lab.LiveDomain(t, id).CurrentMemory.Value)
		s.GuestSays(t, "vm", serials, "a c root")
	})
	assert.Empty(t, s.Refresh().Changes())
	s.RequireNoDiff()

	t.Run("a replacement shuts down cleanly, and the data disks outlive it", func(t *testing.T) {
		s.Lab.Shell(t, id, "echo outlives | dd conv=fsync of=/dev/"+s.GuestDisk(t, "vm", "a"))
		log := "/var/log/libvirt/qemu/" + s.Output("vm", "name") + ".log"
		s.Remove("dependent")
		s.Patch("vm", props{"arch": "i686", "running": false, "allowReplace": true})
		assert.Equal(t, "replace", s.Up().Ops["vm"])
		assert.Contains(t, s.Lab.Exec(t, "cat", log), "shutting down, reason=shutdown")
		assert.Contains(t, s.Lab.Exec(t, "qemu-io", "-r", "-c", "read -v 0 16", s.ID("a")), "outlives")
	})
}

// awaitBalloon waits until the guest's balloon has left it that much memory.
func awaitBalloon(t *testing.T, l *lab.Lab, domain string, mebibytes int) {
	t.Helper()
	lab.Soon(t, func() (string, error) {
		if stats := l.Virsh(t, "dommemstat", domain); !strings.Contains(stats+"\n", fmt.Sprintf("actual %d\n", mebibytes<<10)) {
			return "", fmt.Errorf("the guest does not have %d MiB: %s", mebibytes, stats)
		}
		return "", nil
	})
}
