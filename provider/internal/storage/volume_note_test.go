package storage

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

var (
	rawFile    = virtxml.VolumeFile{Format: spec.FormatRaw, Capacity: spec.MiB, Length: spec.MiB}
	qcow2File  = virtxml.VolumeFile{Format: spec.FormatQCOW2, Capacity: spec.MiB, Length: 200 * spec.KiB}
	forgedFile = virtxml.VolumeFile{
		Format: spec.FormatQCOW2, Capacity: spec.GiB, Length: spec.MiB, Backing: &virtxml.VolumeFile{Path: "/etc/shadow"},
	}
)

func TestWhichVolumeIsAStatesOwn(t *testing.T) {
	raw, qcow2 := volumeNote{Token: "a", Format: spec.FormatRaw, Length: spec.MiB}, volumeNote{Token: "a", Format: spec.FormatQCOW2}
	tokenless := volumeNote{Format: spec.FormatQCOW2}
	for name, c := range map[string]struct {
		stated volumeNote
		found  *volumeNote
		probed virtxml.VolumeFile
		want   bool
	}{
		"with its token":                     {stated: qcow2, found: &qcow2, probed: qcow2File, want: true},
		"its note was erased":                {stated: qcow2, probed: qcow2File, want: true},
		"from before there were notes":       {stated: tokenless, probed: qcow2File, want: true},
		"noted by a refresh":                 {stated: tokenless, found: &tokenless, probed: qcow2File, want: true},
		"its guest wrote a header":           {stated: raw, found: &raw, probed: forgedFile, want: true},
		"another stack made it anew":         {stated: qcow2, found: &volumeNote{Token: "b", Format: spec.FormatQCOW2}, probed: qcow2File},
		"another stack's, by an older state": {stated: tokenless, found: &qcow2, probed: qcow2File},
		"made anew by hand, as raw":          {stated: qcow2, found: &qcow2, probed: rawFile},
		"the same, with no note":             {stated: tokenless, probed: rawFile},
		"made anew by hand, as qcow2":        {stated: raw, found: &raw, probed: qcow2File},
	} {
		assert.Equal(t, c.want, owns(c.stated, c.found, c.probed), name)
	}
}

func TestARawVolumeStaysRawWhateverItHolds(t *testing.T) {
	luks, unlocked := rawFile, rawFile
	luks.Encrypted, unlocked.Encrypted, unlocked.HasSecret = true, true, true
	for name, c := range map[string]struct {
		probed  virtxml.VolumeFile
		misread bool
	}{
		"plain":                     {probed: rawFile},
		"an ISO":                    {probed: virtxml.VolumeFile{Format: spec.FormatISO, Capacity: spec.MiB}},
		"an image's header":         {probed: forgedFile, misread: true},
		"the guest's LUKS":          {probed: luks, misread: true},
		"LUKS that libvirt unlocks": {probed: unlocked},
	} {
		volume := poolVolume{VolumeFile: c.probed, probed: c.probed}
		volume.applyNote(volumeNote{Format: spec.FormatRaw})
		assert.Equal(t, c.misread, volume.misread, name)
		assert.Equal(t, spec.FormatRaw, volume.Format, name)
		assert.EqualValues(t, spec.MiB, volume.Capacity, name)
		assert.Nil(t, volume.Backing, name)
	}
}

func TestWhichFormatDefinitionsDeclare(t *testing.T) {
	as := func(format string) usage.Use { return usage.Use{Disk: &usage.DiskUse{Format: format}} }
	assert.Empty(t, formatInUse([]usage.Use{{Where: "kernel"}, as(""), as("vmdk")}, spec.FormatQCOW2))
	assert.Equal(t, spec.FormatQCOW2, formatInUse([]usage.Use{as("qcow2")}, spec.FormatQCOW2))
	assert.Equal(t, spec.FormatRaw, formatInUse([]usage.Use{as("qcow2"), as("raw"), as("qcow2")}, spec.FormatQCOW2))
}

func TestAVolumeNoteOfVersion1IsStillRead(t *testing.T) {
	const stored = `{"token":"T","pool":"P","format":"raw","length":5,"backing":"/b","released":true}`
	var read volumeNote
	require.NoError(t, json.Unmarshal([]byte(stored), &read))
	want := volumeNote{Token: "T", PoolID: "P", Format: spec.FormatRaw, Length: 5, Backing: "/b", Released: true}
	assert.Equal(t, want, read)
	assert.Equal(t, "cbacdce7-916c-224f-ba0f-30bce35486ba", host.FormatUUID(volumeNotes.UUID("/pool/disk")), "a note is found by its UUID")
}

func TestASuccessorNoteOfVersion1IsStillRead(t *testing.T) {
	var read successor
	require.NoError(t, json.Unmarshal([]byte(`{"file":"/top","overlay":true}`), &read))
	assert.Equal(t, successor{File: "/top", Overlay: true}, read)
	assert.Equal(t, "8329ba24-2037-224f-ba0f-30bce35486ba", host.FormatUUID(successorNotes.UUID("/pool/disk")), "a note is found by its UUID")
}
