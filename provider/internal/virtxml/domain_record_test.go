package virtxml

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func domainWith(t *testing.T, body string) *libvirtxml.Domain {
	t.Helper()
	def, err := ParseDomain("<domain><name>vm</name>" + body + "</domain>")
	require.NoError(t, err)
	return def
}

func TestRecordReadsBackBesideForeignMetadata(t *testing.T) {
	const foreign = `<app:domain xmlns:app="urn:app" note="a&#xA;b">x &lt; y</app:domain>`
	def := domainWith(t, "<metadata>"+foreign+"</metadata>")
	require.NoError(t, Record{Unfinished: true, Tags: []Tag{{Key: "old", Value: "gone"}}}.WriteTo(def))
	want := Record{
		Version: recordVersion, Tags: []Tag{{Key: "<a>\n", Value: `"&' %s`}}, Disks: []RecordedDisk{
			{Target: "vda", Source: "/a", VolumeID: "/a"},
		},
		Seed: &RecordedDisk{Target: "vdz"}, Interfaces: []RecordedInterface{{MAC: "52:54:00:00:00:01", Name: "front"}},
	}
	require.NoError(t, want.WriteTo(def))
	def, err := CloneDomain(def)
	require.NoError(t, err)

	got, err := RecordOf(def)
	require.NoError(t, err)
	got.XMLName = xml.Name{}
	assert.Equal(t, want, got)
	assert.Contains(t, def.Metadata.XML, foreign)
	assert.Equal(t, 1, strings.Count(def.Metadata.XML, RecordNamespace))
}

func TestRecordOfANewerReleaseIsRefused(t *testing.T) {
	_, err := RecordOf(domainWith(t, `<metadata><p:domain xmlns:p="`+RecordNamespace+`" version="99"/></metadata>`))
	assert.ErrorContains(t, err, "newer release")
}

func TestInstanceRecordKeepsDevicesThatAreStillPlugged(t *testing.T) {
	instance := domainWith(t, `<devices><disk type="file"><source file="/b"/><target dev="vdb"/></disk></devices>`)
	earlier := Record{Disks: []RecordedDisk{{Target: "vdb", Source: "/b"}, {Target: "vdc", Source: "/c"}}}
	record := Record{}.ForInstance(earlier, instance, map[string]string{"disks": ""})
	assert.Equal(t, earlier.Disks[:1], record.Disks)
	assert.Equal(t, []string{"disks"}, record.PendingInputs().Inputs())
}

func TestLeavingQ35DropsOnlyItsOwnWatchdog(t *testing.T) {
	def := domainWith(t, `<os><type machine="pc-q35-9.0"/></os><devices><watchdog model="itco"/><watchdog model="i6300esb"/></devices>`)
	writePlatform(def, spec.DomainArgs{Machine: "pc"})
	assert.Equal(t, []libvirtxml.DomainWatchdog{{XMLName: xml.Name{Local: "watchdog"}, Model: "i6300esb"}}, def.Devices.Watchdogs)
}

func TestAnInstanceKeepsTheDevicesWhoseRemovalIsDeferred(t *testing.T) {
	earlier := Record{Devices: []string{filesystemKey("code")}, SharedMemory: true}
	assert.Equal(t, earlier, Record{}.ForInstance(earlier, domainWith(t, ""), nil))
}

func TestWithDevicesOfTakesOnlyTheManagedDevices(t *testing.T) {
	own := Record{Unfinished: true, Seed: &RecordedDisk{Target: "vdz"}, Devices: []string{videoKey}}
	other := Record{
		Disks: []RecordedDisk{{Target: "vda"}}, Interfaces: []RecordedInterface{{Name: "lan"}},
		Seed: &RecordedDisk{Target: "sdz"}, Devices: []string{filesystemKey("code")}, SharedMemory: true, Pending: []Tag{{Key: "memory"}},
	}
	assert.Equal(t, Record{
		Unfinished: true, Seed: other.Seed, Disks: other.Disks, Interfaces: other.Interfaces, Devices: other.Devices, SharedMemory: true,
	}, own.WithDevicesOf(other))
}
