package domain

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file tests each decision that lets the provider delete a snapshot or a file of UEFI variables, or detach a disk.

func TestASnapshotIsToldFromALaterNamesake(t *testing.T) {
	taken := virtxml.Snapshot{Name: "before", UnixTime: 1790000000}
	var state SnapshotState
	state.observe(host.Domain{}, taken)
	assert.True(t, state.is(taken))
	assert.False(t, state.is(virtxml.Snapshot{Name: "before", UnixTime: taken.UnixTime + 1}))
}

func TestASnapshotIsKnownByItsToken(t *testing.T) {
	captured := func(name string, mark virtxml.SnapshotMark) (snapshot virtxml.Snapshot) {
		snapshot.Name, snapshot.Domain.Metadata.Mark = name, mark
		return snapshot
	}
	mark := virtxml.SnapshotMark{Name: "before", Token: "ours"}
	var state SnapshotState
	state.observe(host.Domain{}, captured("before", mark))
	work := snapshotWork{Token: "ours"}
	for name, c := range map[string]struct {
		snapshot virtxml.Snapshot
		ours     bool
	}{
		"itself":                        {snapshot: captured("before", mark), ours: true},
		"a namesake of the same second": {snapshot: captured("before", virtxml.SnapshotMark{})},
		"another stack's":               {snapshot: captured("before", virtxml.SnapshotMark{Name: "before", Token: "theirs"})},
		"one that captured the mark":    {snapshot: captured("after", mark)},
	} {
		assert.Equal(t, c.ours, state.is(c.snapshot), name)
		assert.Equal(t, c.ours, work.took(c.snapshot), name)
		assert.False(t, (&snapshotWork{}).took(c.snapshot), "work without a token proves nothing: %s", name)
	}
}

func domainWith(t *testing.T, elements string) *libvirtxml.Domain {
	t.Helper()
	def, err := virtxml.ParseDomain("<domain>" + elements + "</domain>")
	require.NoError(t, err)
	return def
}

func TestWhichDiskAnAttachmentDetaches(t *testing.T) {
	const urn, data, other = "urn", `<source file='/vms/data'/>`, `<source file='/vms/other'/>`
	const overlay = other + `<backingStore type='file'>` + data + `</backingStore>`
	first, renamed := virtxml.AttachmentMark(urn, "/vms/data"), virtxml.AttachmentMark("renamed", "/vms/data")
	own, later := virtxml.AttachmentAlias(urn, "/vms/data", "AAAAAAAA"), virtxml.AttachmentAlias(urn, "/vms/data", "BBBBBBBB")
	for name, c := range map[string]struct {
		stateAlias, image, target, alias string
		detached, undone                 bool
	}{
		"its own":                           {stateAlias: own, image: data, alias: own, detached: true, undone: true},
		"its own with another file":         {stateAlias: own, image: other, alias: own, detached: true, undone: true},
		"its replacement's":                 {stateAlias: own, image: data, alias: later},
		"its volume, attached by hand":      {stateAlias: own, image: data},
		"at another target":                 {stateAlias: own, image: data, alias: own, target: "vdc"},
		"imported":                          {image: data, detached: true},
		"imported, under a snapshot":        {image: overlay, detached: true},
		"imported, with another file":       {image: other},
		"the first release's":               {image: data, alias: first, detached: true, undone: true},
		"the first release's, renamed":      {image: data, alias: renamed, detached: true, undone: true},
		"the first release's, copied":       {image: other, alias: first, detached: true},
		"the first release's replacement's": {image: data, alias: later},
	} {
		disk := fmt.Sprintf(`%s<target dev='%s'/><alias name='%s'/>`, c.image, cmp.Or(c.target, "vdb"), c.alias)
		def := domainWith(t, "<devices><disk type='file'>"+disk+"</disk></devices>")
		state := VolumeAttachmentState{VolumeAttachmentArgs: spec.VolumeAttachmentArgs{Target: "vdb"}, Source: "/vms/data", Alias: c.stateAlias}
		assert.Equal(t, c.detached, state.recordedIn(urn, def).In(def) != nil, name)
		work := attachmentWork{Target: "vdb", Source: "/vms/data", Alias: c.stateAlias}
		assert.Equal(t, c.undone, work.recordedIn(def).Alias != "", name)
	}
}

func TestWhichNVRAMGoesWithItsDomain(t *testing.T) {
	const own, retired, chosen = "/var/lib/libvirt/qemu/nvram/web_VARS.fd", "/var/lib/libvirt/qemu/nvram/web_VARS.0a.fd", "/srv/keys.fd"
	record := virtxml.Record{RetiredNVRAM: []virtxml.RetiredNVRAM{{Path: own}, {Path: retired}, {Path: chosen}}}
	for nvram, c := range map[string]struct {
		outlives    bool
		alsoDeleted []string
	}{
		own:    {alsoDeleted: []string{retired}},
		chosen: {outlives: true, alsoDeleted: []string{own, retired}},
	} {
		def := domainWith(t, "<os><nvram>"+nvram+"</nvram></os>")
		assert.Equal(t, c.outlives, virtxml.NVRAMOutlives(def), nvram)
		var deleted []string
		for _, holder := range virtxml.RetiredNVRAMHolders(def, record) {
			deleted = append(deleted, holder.OS.NVRam.NVRam)
		}
		assert.Equal(t, c.alsoDeleted, deleted, nvram)
	}
}
