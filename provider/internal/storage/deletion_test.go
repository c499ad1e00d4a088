package storage

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file tests each decision that lets the provider delete a volume or a directory.

func TestWhichDirectoryGoesWithItsPool(t *testing.T) {
	for name, c := range map[string]struct {
		made      bool
		typeNow   string
		pathNow   string
		isDeleted bool
	}{
		"made by the provider":     {made: true, typeNow: "dir", pathNow: "/vms", isDeleted: true},
		"a mount point":            {made: true, typeNow: "netfs", pathNow: "/vms", isDeleted: true},
		"there before":             {typeNow: "dir", pathNow: "/vms"},
		"pointed elsewhere":        {made: true, typeNow: "dir", pathNow: "/home"},
		"made into a volume group": {made: true, typeNow: "logical", pathNow: "/vms"},
	} {
		state := PoolState{PoolArgs: spec.PoolArgs{Type: spec.PoolDir, Path: "/vms"}, MadeDirectory: c.made}
		now := libvirtxml.StoragePool{Type: c.typeNow, Target: &libvirtxml.StoragePoolTarget{Path: c.pathNow}}
		state.observe(host.PoolStatus{Definition: now})
		assert.Equal(t, c.isDeleted, state.ownsDirectory(), name)
	}
}

func TestWhichVolumeAnUndoMayDelete(t *testing.T) {
	blank := volumeWork{Token: "a", StaleToken: "old", Format: spec.FormatQCOW2, Capacity: spec.MiB}
	filled, ofOlderRelease := blank, volumeWork{Capacity: spec.MiB, Filled: true}
	filled.Filled = true
	noted := func(token string) *volumeNote { return &volumeNote{Token: token, Format: spec.FormatQCOW2} }
	larger := qcow2File
	larger.Capacity *= 2
	for name, c := range map[string]struct {
		work        volumeWork
		found       *volumeNote
		probed      virtxml.VolumeFile
		empty, want bool
	}{
		"noted, and half filled":            {work: filled, found: noted("a"), probed: larger, want: true},
		"noted, and still blank":            {work: blank, found: noted("a"), probed: qcow2File, empty: true, want: true},
		"noted, and written to since":       {work: blank, found: noted("a"), probed: qcow2File},
		"noted, and made anew by hand":      {work: filled, found: noted("a"), probed: rawFile},
		"not noted yet":                     {work: filled, probed: qcow2File, empty: true, want: true},
		"under an earlier volume's note":    {work: filled, found: noted("old"), probed: qcow2File, empty: true, want: true},
		"not noted, with data":              {work: filled, probed: qcow2File},
		"not noted, and larger":             {work: blank, probed: larger, empty: true},
		"not noted, in another format":      {work: blank, probed: rawFile, empty: true},
		"another stack's":                   {work: blank, found: noted("b"), probed: qcow2File, empty: true},
		"imported by a stack":               {work: volumeWork{Token: "a", Capacity: spec.MiB}, found: noted(""), probed: qcow2File, empty: true},
		"an older release's, with data":     {work: ofOlderRelease, probed: qcow2File},
		"an older release's, empty":         {work: ofOlderRelease, probed: qcow2File, empty: true, want: true},
		"made by this process, and no note": {work: volumeWork{made: true}, probed: qcow2File, want: true},
	} {
		assert.Equal(t, c.want, c.work.mayDelete(c.work.authorshipOf(c.probed, c.found), c.empty), name)
	}
}

func TestWhichUsesKeepAVolume(t *testing.T) {
	var web host.Domain
	web.Name = "web"
	users := volumeUsers{overlays: overlays{users: []string{"overlay"}}, uses: []usage.Use{
		{Domain: web, View: host.ViewLive, Where: "disk vda"},
		{Domain: web, View: host.ViewSaved, Where: "ignition", Seed: true},
		{Domain: web, View: host.ViewManagedSave, Where: "disk vdc"},
	}}
	const byLive, bySaved, byManagedSave = `domain "web" (disk vda)`, `domain "web" (ignition)`, `the managed save of domain "web" (disk vdc)`
	assert.Equal(t, []string{"overlay", byLive, bySaved, byManagedSave}, users.names(anyUse))
	assert.Equal(t, []string{"overlay", bySaved, byManagedSave}, users.names(holdsSeed))
	assert.Equal(t, []string{"overlay", byManagedSave}, users.names(blocksSeed))
}
