package virtxml

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// hardDisk is the XML of a virtio disk. A file whose name has a dot is qcow2, and any other is raw.
func hardDisk(target, file string, more ...string) string {
	format := map[bool]string{true: "qcow2", false: "raw"}[strings.Contains(file, ".")]
	return fmt.Sprintf(`<disk type="file" device="disk"><driver name="qemu" type=%q/><source file=%q/><target dev=%q bus="virtio"/>%s</disk>`,
		format, file, target, strings.Join(more, ""))
}

func backedBy(file string) string {
	return `<backingStore type="file"><format type="raw"/><source file="` + file + `"/></backingStore>`
}

const attachmentsAlias = `<alias name="ua-pulumi-attachment-0a-TOKEN"/>`

// recordOfFiles makes a record from entries of the form TARGET=FILE.
func recordOfFiles(entries string) (record Record) {
	for entry := range strings.FieldsSeq(entries) {
		target, file, _ := strings.Cut(entry, "=")
		record.Disks = append(record.Disks, RecordedDisk{Target: target, Source: file})
	}
	return record
}

func definitionWith(t *testing.T, entries string, disks ...string) Definition {
	t.Helper()
	def := Definition{XML: domainWith(t, "<devices>"+strings.Join(disks, "")+"</devices>"), Record: recordOfFiles(entries)}
	require.NoError(t, def.Record.WriteTo(def.XML))
	return def
}

// imagesOf describes each disk as TARGET=FILE:FORMAT, with <FILE for its backing file.
func imagesOf(def *libvirtxml.Domain) string {
	var images []string
	for _, disk := range def.Devices.Disks {
		image := fmt.Sprintf("%s=%s:%s", disk.Target.Dev, SourceKey(disk.Source), disk.Driver.Type)
		if disk.BackingStore != nil {
			image += "<" + SourceKey(disk.BackingStore.Source)
		}
		images = append(images, image)
	}
	return strings.Join(images, " ")
}

func TestRecordKnowsItsDisksBySlot(t *testing.T) {
	const drive = `<disk type="file" device="cdrom"><source file="/other"/><target dev="vdb"/></disk>`
	for name, c := range map[string]struct{ record, disk, standsFor string }{
		"its own file":                {record: "vdb=/a", disk: hardDisk("vdb", "/a"), standsFor: "/a"},
		"a snapshot":                  {record: "vdb=/a", disk: hardDisk("vdb", "/a.top", backedBy("/a")), standsFor: "/a"},
		"a file with no chain":        {record: "vdb=/a", disk: hardDisk("vdb", "/a.top"), standsFor: "/a"},
		"another target":              {record: "vdb=/a", disk: hardDisk("vdc", "/a")},
		"an attachment":               {record: "vdb=/a", disk: hardDisk("vdb", "/b", attachmentsAlias)},
		"another medium":              {record: "vdb=/a", disk: drive, standsFor: "/other"},
		"a disk for an empty drive":   {record: "vdb=", disk: hardDisk("vdb", "/b")},
		"another slot's file":         {record: "vdb=/a vdc=/b", disk: hardDisk("vdb", "/b"), standsFor: "/b"},
		"a swap that is done":         {record: "vdb=/b vdb=/a", disk: hardDisk("vdb", "/b"), standsFor: "/b"},
		"a swap that waits":           {record: "vdb=/b vdb=/a", disk: hardDisk("vdb", "/a.top"), standsFor: "/a"},
		"a swap for the backing file": {record: "vdb=/b vdb=/a", disk: hardDisk("vdb", "/a", backedBy("/b")), standsFor: "/a"},
	} {
		def := definitionWith(t, c.record, c.disk)
		recorded, managed := def.Record.Disk(&def.XML.Devices.Disks[0])
		assert.Equal(t, c.standsFor != "", managed, name)
		assert.Equal(t, c.standsFor, recorded.Source, name)
	}
}

func TestAnInstancesRecordListsOnlyWhatItsSlotsHold(t *testing.T) {
	for name, c := range map[string]struct{ earlier, next, file, want string }{
		"displaced":                    {earlier: "vdb=/a", next: "vdb=/a", file: "/a.top", want: "vdb=/a"},
		"displaced, and to leave":      {earlier: "vdb=/a", file: "/a.top", want: "vdb=/a"},
		"displaced, and to be swapped": {earlier: "vdb=/a", next: "vdb=/b", file: "/a.top", want: "vdb=/b vdb=/a"},
		"swapped":                      {earlier: "vdb=/b vdb=/a", next: "vdb=/b", file: "/b", want: "vdb=/b"},
		"its new file is declared":     {earlier: "vdb=/a", next: "vdb=/a.top", file: "/a.top", want: "vdb=/a.top"},
		"another tool's disk":          {next: "vdb=/b", file: "/theirs"},
		"yet to be plugged":            {next: "vdb=/a vdc=/b", file: "/a", want: "vdb=/a"},
	} {
		instance := definitionWith(t, c.earlier, hardDisk("vdb", c.file))
		assert.Equal(t, recordOfFiles(c.want).Disks, recordOfFiles(c.next).ForInstance(instance.Record, instance.XML, nil).Disks, name)
	}
}

func TestDisplacementsCoverDisksAndAttachments(t *testing.T) {
	def := definitionWith(t, "vda=/a vdb=/b vdc=/c",
		hardDisk("vda", "/a"), hardDisk("vdb", "/b.top"), hardDisk("vdc", "/c.TRANSIENT-vm", "<transient/>"),
		hardDisk("vdd", "/d.top", attachmentsAlias), hardDisk("vde", "/usurper"), hardDisk("vdf", "/f.top"), hardDisk("vdg", "/theirs"))
	def.XML.Metadata.XML += `<a:attachments xmlns:a="` + AttachmentsNamespace + `">
		<disk target="vdd" source="/d" alias="ua-pulumi-attachment-0a-TOKEN"/>
		<disk target="vde" source="/e" alias="ua-pulumi-attachment-0b-TOKEN"/><disk target="vdf" source="/f"/></a:attachments>`
	assert.Equal(t, []Displacement{
		{Target: "vdb", Declared: "/b", Current: "/b.top"},
		{Target: "vdd", Declared: "/d", Current: "/d.top"},
		{Target: "vdf", Declared: "/f", Current: "/f.top"},
	}, Displacements(def.XML))
	assert.Empty(t, Displacements(&libvirtxml.Domain{}))
}

func TestAClonesMetadataDeclaresNothing(t *testing.T) {
	def := definitionWith(t, "", hardDisk("vda", "/a.clone"), hardDisk("vdb", "/b.clone"))
	def.XML.UUID = "original"
	require.NoError(t, recordOfFiles("vda=/a").WriteTo(def.XML))
	def.XML.Metadata.XML += `<a:attachments xmlns:a="` + AttachmentsNamespace + `" uuid="original">
		<disk target="vdb" source="/b"/></a:attachments>`
	assert.Len(t, Displacements(def.XML), 2)
	def.XML.UUID = "clone"
	assert.Empty(t, Displacements(def.XML))
}

func TestPlacementsSayWhereTheWrittenDataIs(t *testing.T) {
	def := definitionWith(t, "vda=/a vdb=/b vdc=/c vdd=/d",
		hardDisk("vda", "/a"), hardDisk("vdb", "/b.top", backedBy("/b")), hardDisk("vdc", "/copy"), hardDisk("vdd", "/d", "<readonly/>"))
	assert.Equal(t, []Placement{
		{Displacement: Displacement{Target: "vda", Declared: "/a", Current: "/a"}, Format: "raw"},
		{Displacement: Displacement{Target: "vdb", Declared: "/b", Current: "/b.top"}, Format: "qcow2", Overlay: true},
		{Displacement: Displacement{Target: "vdc", Declared: "/c", Current: "/copy"}, Format: "raw"},
	}, def.Placements())
}

func TestWhichDisksDivergeFromTheInstance(t *testing.T) {
	saved := definitionWith(t, "vda=/a vdb=/b.next vdc=/c vdd=/d",
		hardDisk("vda", "/a.copy"), hardDisk("vdb", "/b.next"), hardDisk("vdc", "/c.top", backedBy("/c")), hardDisk("vdd", "/d.copy"))
	live := definitionWith(t, "vda=/a vdb=/b vdc=/c vdd=/d",
		hardDisk("vda", "/a"), hardDisk("vdb", "/b"), hardDisk("vdc", "/c"), hardDisk("vdd", "/d", "<readonly/>"))
	assert.True(t, saved.FollowInstance(live), "an overlay on a file that is written to is spoilt")
	assert.Equal(t, []Divergence{{Target: "vda", Declared: "/a", Live: "/a", Saved: "/a.copy"}}, saved.DivergencesFrom(live))
}

func TestAMovedDiskKeepsWhatItsBusAllows(t *testing.T) {
	from := definitionWith(t, "", hardDisk("vda", "/a", `<transient/><alias name="ua-theirs"/><boot order="1"/><geometry cyls="1"/>`))
	for bus, keepsAll := range map[spec.Token]bool{spec.BusVirtio: true, spec.BusSCSI: false} {
		var to libvirtxml.DomainDisk
		MoveDisk(&to, DiskAt(from.XML, "vda"), bus)
		SetDiskOptions(&to, spec.DomainDisk{Target: "sdb", Bus: bus, Format: "qcow2"})
		assert.NotNil(t, to.Transient, bus)
		assert.Equal(t, "ua-theirs", AliasOf(&to), bus)
		assert.Nil(t, to.Boot, bus)
		assert.Equal(t, keepsAll, to.Geometry != nil, bus)
		assert.Equal(t, "vda=/a:raw", imagesOf(from.XML), "the original is not edited")
	}
}

func TestTheListOfAttachmentsOfVersion1IsStillRead(t *testing.T) {
	stored, err := os.ReadFile("testdata/attachments-v1.xml")
	require.NoError(t, err)
	def, err := ParseDomain(string(stored))
	require.NoError(t, err)
	assert.Equal(t, Attachments{
		{Target: "vdb", Source: "/srv/vms/data", VolumeID: "/srv/vms/data", Alias: "ua-pulumi-attachment-0a1b2c3d4e5f-ABCDEFGH"},
	}, AttachmentsOf(def))
}

func TestWhenASavedDefinitionFollowsItsInstance(t *testing.T) {
	for name, c := range map[string]struct{ saved, liveRecord, live, want string }{
		"a pivot":            {saved: "/a", liveRecord: "vdb=/a", live: hardDisk("vdb", "/a.copy"), want: "vdb=/a.copy:qcow2"},
		"a snapshot":         {saved: "/a", liveRecord: "vdb=/a", live: hardDisk("vdb", "/a.top", backedBy("/a")), want: "vdb=/a.top:qcow2</a"},
		"a second pivot":     {saved: "/a.top", liveRecord: "vdb=/a", live: hardDisk("vdb", "/copy"), want: "vdb=/copy:raw"},
		"a commit elsewhere": {saved: "/a.top", liveRecord: "vdc=/a", live: hardDisk("vdc", "/a"), want: "vdb=/a:raw"},
		"virsh edit":         {saved: "/a.next", liveRecord: "vdb=/a", live: hardDisk("vdb", "/a"), want: "vdb=/a.next:qcow2"},
		"a swap that waits":  {saved: "/a", liveRecord: "vdb=/a vdb=/b", live: hardDisk("vdb", "/b.top"), want: "vdb=/a:raw"},
		"another tool's":     {saved: "/a", live: hardDisk("vdb", "/theirs"), want: "vdb=/a:raw"},
		"transient":          {saved: "/a", liveRecord: "vdb=/a", live: hardDisk("vdb", "/a.TRANSIENT-vm", "<transient/>"), want: "vdb=/a:raw"},
	} {
		saved := definitionWith(t, "vdb=/a", hardDisk("vdb", c.saved))
		saved.FollowInstance(definitionWith(t, c.liveRecord, c.live))
		assert.Equal(t, c.want, imagesOf(saved.XML), name)
	}

	saved := definitionWith(t, "", hardDisk("vdb", "/a", attachmentsAlias))
	assert.True(t, saved.FollowInstance(definitionWith(t, "", hardDisk("vdb", "/a.copy", attachmentsAlias))))
	assert.Equal(t, "vdb=/a.copy:qcow2", imagesOf(saved.XML), "an attachment that the metadata does not list")
}

func TestEditsOfADisplacedDisk(t *testing.T) {
	const kept = "vda=/a.top:qcow2</a vdb=/b:raw"
	a, b := spec.DomainDisk{Path: "/a", Target: "vda", Format: "raw"}, spec.DomainDisk{Path: "/b", Target: "vdb"}
	for name, c := range map[string]struct {
		first, second spec.DomainDisk
		want, refusal string
	}{
		"none":      {first: a, second: b, want: kept},
		"an option": {first: spec.DomainDisk{Path: "/a", Target: "vda", Format: "raw", Serial: "x"}, second: b, want: kept},
		"no format": {first: spec.DomainDisk{Path: "/a", Target: "vda"}, second: b, want: kept},
		"another format": {
			first: spec.DomainDisk{Path: "/a", Target: "vda", Format: "qcow2"}, second: b, refusal: "disks[0].format: cannot",
		},
		"another bus": {
			first: spec.DomainDisk{Path: "/a", Bus: "scsi", Format: "raw"}, second: b, want: "vdb=/b:raw sda=/a.top:qcow2</a",
		},
		"another source":          {first: spec.DomainDisk{Path: "/c", Target: "vda"}, second: b, want: "vda=/c:raw vdb=/b:raw"},
		"its present file":        {first: spec.DomainDisk{Path: "/a.top", Format: "qcow2"}, second: b, want: kept},
		"that with no format":     {first: spec.DomainDisk{Path: "/a.top"}, second: b, refusal: `set format to "qcow2"`},
		"its present file as raw": {first: spec.DomainDisk{Path: "/a.top", Format: "raw"}, second: b, refusal: "has /a.top as qcow2"},
		"a swap of targets": {
			first: spec.DomainDisk{Path: "/b", Target: "vda"}, second: spec.DomainDisk{Path: "/a", Target: "vdb", Format: "raw"},
			want: "vda=/b:raw vdb=/a.top:qcow2</a",
		},
	} {
		saved := definitionWith(t, "vda=/a vdb=/b", hardDisk("vda", "/a.top", backedBy("/a")), hardDisk("vdb", "/b"))
		edit := DomainEdit{Def: saved.XML, Record: saved.Record}
		edit.Image = func(d spec.DomainDisk) (DiskImage, error) { return PathImage(d.Source()), nil }
		c.first.Device, c.second.Device = spec.DeviceDisk, spec.DeviceDisk
		written, err := edit.writeDisks([]spec.DomainDisk{a, b}, spec.DomainArgs{Disks: []spec.DomainDisk{c.first, c.second}})
		if c.refusal != "" {
			require.ErrorContains(t, err, c.refusal, name)
			continue
		}
		require.NoError(t, err, name)
		assert.Equal(t, c.want, imagesOf(edit.Def), name)
		assert.Equal(t, written, readDisks(edit.Def, edit.Record, written), name)
	}
}

func TestADisplacedDiskThatIsPutBackHasTheRunningVMsFile(t *testing.T) {
	edit := DomainEdit{Def: domainWith(t, ""), Instance: definitionWith(t, "vdc=/a", hardDisk("vdc", "/a.top")).XML}
	_, err := edit.writeDisks(nil, spec.DomainArgs{Disks: []spec.DomainDisk{{Path: "/a", Format: "raw", Device: spec.DeviceDisk}}})
	require.NoError(t, err)
	assert.Equal(t, "vdc=/a.top:qcow2", imagesOf(edit.Def))
}

func TestWhichDiskIsTheSeed(t *testing.T) {
	record := Record{Seed: &RecordedDisk{Target: "vdz", Source: "/seed", VolumeID: "/seed"}}
	for disk, want := range map[string]string{
		hardDisk("vdz", "/seed", "<readonly/>"):      "/seed",
		hardDisk("vdz", "/seed.copy", "<readonly/>"): "/seed",
		hardDisk("vdz", "/data"):                     "",
		`<disk type="file" device="cdrom"><source file="/other"/><target dev="vdz"/><readonly/></disk>`: "",
	} {
		assert.Equal(t, want, readSeed(definitionWith(t, "", disk).XML, record), disk)
	}
}
