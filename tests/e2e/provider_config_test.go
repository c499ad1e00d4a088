package e2e

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestProviderURIAndVersionReplaceNothing(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	pool := props{"path": lab.PoolPath()}
	deploy := func(uri, version string) *harness.Result {
		pinned := harness.WithOption(pulumi.Version(version))
		s.SetConfig("libvirt-native:uri", uri)
		s.Set("host", "Provider", props{"uri": uri}, pinned)
		s.Set("pool", "Pool", pool, pinned)
		s.Set("disk", "Volume", props{"pool": "${pool.name}", "size": "1MiB"}, harness.WithProvider("host"))
		return s.Up()
	}
	deploy(s.Lab.URI, "0.0.9")
	poolID, key, defaultProvider := s.ID("pool"), s.ID("disk"), s.Resource("pool").Provider

	respelled := "qemu:///system?socket=" + s.Lab.Socket
	assert.Equal(t, map[string]string{"host": "update"}, deploy(respelled, "0.1.0").Changes())
	assert.Equal(t, respelled, s.Inputs("host")["uri"])
	assert.NotEqual(t, defaultProvider, s.Resource("pool").Provider, "each version has its own default provider")
	assert.Equal(t, s.Output("pool", "name"), s.Lab.Pool(t, poolID).Name)
	assert.Equal(t, s.Output("disk", "name"), s.Lab.Volume(t, key).Name)
}
