package harness_test

import (
	"path"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optpreview"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

type props = harness.Props

// Other tests pass when the harness reports no change or no leak, so it must be shown to report them.
func TestHarnessReportsWhatTheEngineDid(t *testing.T) {
	t.Parallel()
	const password = "correct-horse"
	s := harness.NewStack(t)
	s.Set("pool", "Pool", props{"path": lab.PoolPath()})
	s.Set("disk", "Volume", props{"pool": "${pool.id}", "name": "in-${pool.name}", "size": "1MiB"})
	s.Set("gone", "Volume", props{"pool": "${pool.name}", "size": "1MiB"})
	s.Set("seed", "CloudInitDisk", props{"pool": "${pool.name}", "userData": harness.Secret("#cloud-config\n# " + password)})
	s.Set("copy", "CloudInitDisk", props{"pool": "${pool.name}", "userData": "${seed.userData}"})
	assert.Len(t, s.Preview().Changes(), 5)

	created := s.Up()
	assert.Equal(t, "in-"+s.Output("pool", "name"), s.Lab.Volume(t, s.ID("disk")).Name)
	assert.Equal(t, s.ID("disk"), created.Outputs["disk"]["path"])
	assert.True(t, s.IsSecret("copy", "userData"))
	assert.False(t, s.IsSecret("copy", "pool"))
	assert.NotContains(t, s.StateFile(), password)

	s.Patch("disk", props{"size": "2MiB"})
	s.Remove("copy")
	planned := s.Preview(optpreview.Replace([]string{s.URN("gone")}))
	assert.Equal(t, map[string]string{"disk": "update", "copy": "delete", "gone": "replace"}, planned.Changes())
	assert.Equal(t, map[string]string{"size": "update"}, planned.Diffs["disk"])

	s.Lab.Virsh(t, "vol-delete", s.ID("gone"))
	s.Lab.Virsh(t, "vol-resize", s.ID("disk"), "3MiB")
	assert.Equal(t, map[string]string{"disk": "update", "gone": "delete"}, s.Refresh().Changes())
	assert.False(t, s.Has("gone"))

	s.Patch("disk", props{"size": "huge"})
	refused := s.PreviewFails("is not a size")
	assert.Contains(t, refused.Errors[0], "huge")
	assert.ErrorContains(t, refused.FailedWith("another failure"), "should have failed with")
	assert.ErrorContains(t, refused.FailedWith(""), "name the failure")
	assert.ErrorContains(t, planned.FailedWith("disk"), "the run succeeded")
}

func TestHarnessPassesOptions(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	s.Set("host", "Provider", props{"uri": s.Lab.URI})
	s.Set("pool", "Pool", props{"path": lab.PoolPath()})
	kept := props{"pool": "${pool.name}", "size": "1MiB"}
	s.Set("kept", "Volume", kept, harness.WithProvider("host"), harness.DependsOn("host"),
		harness.WithTimeout("5m"), harness.IgnoreChanges("size"), harness.RetainOnDelete())
	s.Up()
	stored := s.Resource("kept")
	assert.Contains(t, stored.Provider, s.URN("host"))
	assert.Contains(t, stored.Dependencies, s.Resource("host").URN)
	assert.InDelta(t, 300, stored.CustomTimeouts.Create, 0)
	assert.Equal(t, []string{"size"}, stored.IgnoreChanges)

	key := s.ID("kept")
	s.Remove("kept")
	s.Up()
	s.Import(harness.Existing{Name: "imported", Kind: "Volume", ID: key})
	require.Equal(t, path.Base(key), s.Inputs("imported")["name"])
	s.RequireNoDiff()

	// The import does not know that the volume has to go before its pool.
	s.Remove("imported")
	s.Set("missing", "Volume", kept, harness.WithImport(key+"-missing"))
	s.PreviewFails("does not exist")
	s.Remove("missing")
	s.Up()
}
