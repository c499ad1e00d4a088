package storage

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func TestWhichEditsMayEraseAVolume(t *testing.T) {
	old := VolumeState{
		VolumeArgs: spec.VolumeArgs{Name: "disk", Pool: "vms", Size: "2GiB", Source: "/one.img"},
		Stored:     change.Stored{PoolName: "vms"},
	}
	newSource := func(a *spec.VolumeArgs) { a.Source = "/two.img" }
	for name, c := range map[string]struct {
		edit                     func(*spec.VolumeArgs)
		unknown                  field.Paths
		allowed                  *bool
		allowedByDefault         bool
		checkRefusal, diffError  string
		replaces, deletesItFirst bool
	}{
		"growth":                 {edit: func(a *spec.VolumeArgs) { a.Size = "3GiB" }},
		"shrinking":              {edit: func(a *spec.VolumeArgs) { a.Size = "1GiB" }, allowed: new(true), checkRefusal: "cannot shrink"},
		"a new source":           {edit: newSource, checkRefusal: "erases its data"},
		"allowed by the volume":  {edit: newSource, allowed: new(true), replaces: true, deletesItFirst: true},
		"allowed by the config":  {edit: newSource, allowedByDefault: true, replaces: true, deletesItFirst: true},
		"forbidden over that":    {edit: newSource, allowed: new(false), allowedByDefault: true, checkRefusal: "erases its data"},
		"under a new name":       {edit: func(a *spec.VolumeArgs) { a.Name = "other" }, allowed: new(true), replaces: true},
		"a source not known yet": {edit: func(a *spec.VolumeArgs) { a.Source = field.UnknownString }, unknown: field.Paths{"source"}},
		"its pool is replaced": {
			edit: func(a *spec.VolumeArgs) { a.Pool = field.UnknownString }, unknown: field.Paths{"pool"}, diffError: "would erase its data",
		},
	} {
		t.Run(name, func(t *testing.T) {
			next := old.VolumeArgs
			next.AllowReplace = c.allowed
			c.edit(&next)
			edit := newVolumeEdit(fleet.Defaults{AllowReplace: c.allowedByDefault}, old, next, c.unknown)
			diff, err := edit.diff(false)
			switch {
			case c.diffError != "":
				require.ErrorContains(t, err, c.diffError)
			case c.checkRefusal != "":
				require.Len(t, edit.check(), 1)
				assert.Contains(t, edit.check()[0].Reason, c.checkRefusal)
			default:
				require.NoError(t, err)
				assert.Empty(t, edit.check())
				assert.Equal(t, c.replaces, edit.plan().Effect() == change.Replace)
				assert.Equal(t, c.deletesItFirst, c.replaces && diff.DeleteBeforeReplace)
			}
		})
	}
}
