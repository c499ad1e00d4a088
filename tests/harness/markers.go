package harness

import (
	"fmt"
	"hash/crc32"
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// A marker is a sector that is filled with one byte. Each has a qcow2 cluster of its own, so that an overlay holds only
// those that were written to it, and reading them all needs the whole chain.
const (
	markerPlaces  = 16
	markerSpacing = 64 << 10
)

// Markers writes to a domain's disks as its guest would, and remembers what each must hold. It knows a disk by its
// serial, and passes over those that have none. The disks need 1 MiB, and no system.
type Markers struct {
	Lab    *lab.Lab
	Domain string

	count   int
	written map[string][markerPlaces]byte
}

// Disks returns the marked disks by serial, as the VM has them if it runs, and else as it would boot with them.
func (m *Markers) Disks(t *testing.T) (disks map[string]libvirtxml.DomainDisk, running bool) {
	t.Helper()
	def := m.Lab.LiveDomain(t, m.Domain)
	disks = map[string]libvirtxml.DomainDisk{}
	for _, disk := range def.Devices.Disks {
		if disk.Serial != "" {
			require.NotContains(t, disks, disk.Serial, "the domain has the disk twice")
			disks[disk.Serial] = disk
		}
	}
	return disks, def.ID != nil && *def.ID > 0
}

// Write puts a new marker on each disk.
func (m *Markers) Write(t *testing.T) {
	t.Helper()
	if m.written == nil {
		m.written = map[string][markerPlaces]byte{}
	}
	m.count++
	disks, running := m.Disks(t)
	for serial, disk := range disks {
		marks := m.written[serial]
		place, pattern := m.count%markerPlaces, byte(1+(m.count+int(crc32.ChecksumIEEE([]byte(serial))%255))%255)
		marks[place] = pattern
		m.written[serial] = marks
		write := fmt.Sprintf("write -P %d %d 512", pattern, place*markerSpacing)
		if running {
			m.askQEMU(t, disk, write)
		} else {
			m.Lab.Exec(t, "qemu-io", "-f", disk.Driver.Type, "-c", write, disk.Source.File.File)
		}
	}
}

// askQEMU has the running VM carry out a command of qemu-io on one of its disks.
func (m *Markers) askQEMU(t *testing.T, disk libvirtxml.DomainDisk, command string) {
	t.Helper()
	device := disk.Alias.Name
	if disk.Target.Bus == "virtio" {
		device = "/machine/peripheral/" + device + "/virtio-backend"
	}
	require.Empty(t, m.Lab.Virsh(t, "qemu-monitor-command", "--hmp", m.Domain, fmt.Sprintf("qemu-io -d %s %q", device, command)))
}

// Require checks that the domain has the disks with these serials and no others, and that each holds all its markers.
func (m *Markers) Require(t *testing.T, serials ...string) {
	t.Helper()
	disks, running := m.Disks(t)
	require.ElementsMatch(t, serials, slices.Collect(maps.Keys(disks)))
	for serial, disk := range disks {
		// QEMU prints what its monitor reads to its own log, so this reads the files that it has open.
		if running {
			m.askQEMU(t, disk, "flush")
		}
		command := []string{"qemu-io", "--read-only", "--force-share", "-f", disk.Driver.Type}
		for place, pattern := range m.written[serial] {
			command = append(command, "-c", fmt.Sprintf("read -q -P %d %d 512", pattern, place*markerSpacing))
		}
		output, err := m.Lab.TryExec(append(command, disk.Source.File.File)...)
		require.NoError(t, err, "disk %s, now %s as %s, has lost a marker: %s", serial, disk.Source.File.File, disk.Driver.Type, output)
	}
}

// Snapshot lays an overlay over the disks with these serials, as a backup tool does.
func (m *Markers) Snapshot(t *testing.T, serials ...string) {
	t.Helper()
	command := []string{"snapshot-create-as", m.Domain, "--disk-only", "--no-metadata", "--atomic"}
	for _, disk := range m.Lab.LiveDomain(t, m.Domain).Devices.Disks {
		choice := ",snapshot=no"
		if slices.Contains(serials, disk.Serial) {
			choice = ",snapshot=external,file=" + fileBeside(disk, "overlay")
		}
		command = append(command, "--diskspec", disk.Target.Dev+choice)
	}
	m.Lab.Virsh(t, command...)
}

// Copy moves a disk of the running VM to a new qcow2 file, and returns that.
func (m *Markers) Copy(t *testing.T, serial string) string {
	t.Helper()
	disks, _ := m.Disks(t)
	file := fileBeside(disks[serial], "copy")
	m.Lab.Virsh(t, "blockcopy", m.Domain, disks[serial].Target.Dev, file, "--format", "qcow2", "--transient-job", "--wait", "--pivot")
	return file
}

// CopyUnsaved is Copy by a tool that afterwards defines the domain as it was, so that only the running VM has the new file.
func (m *Markers) CopyUnsaved(t *testing.T, serial string) string {
	t.Helper()
	saved := m.Lab.Virsh(t, "dumpxml", "--inactive", "--security-info", m.Domain)
	file := m.Copy(t, serial)
	m.Lab.Virsh(t, "define", XMLFile(t, saved))
	return file
}

// fileBeside names a new file in the directory of a disk's own. The name says nothing of its format.
func fileBeside(disk libvirtxml.DomainDisk, kind string) string {
	return filepath.Join(filepath.Dir(disk.Source.File.File), lab.UniqueName(disk.Serial+"-"+kind))
}
