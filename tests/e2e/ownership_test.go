package e2e

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// Every stack of the harness has the same project and stack names.
func TestAStackOfTheSameNameIsAStranger(t *testing.T) {
	t.Parallel()
	first, sameMachine, otherMachine := harness.NewStack(t), harness.NewStack(t), harness.NewStack(t)
	otherMachine.SetEnv("XDG_CACHE_HOME", t.TempDir())
	pool, _ := harness.HandMadePool(t, first)
	volume := lab.UniqueName("volume")

	release := make(chan struct{})
	image := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(slices.Repeat([]byte("data"), 1<<20))
		<-release
	}))
	defer image.Close()
	finishUpload := sync.OnceFunc(func() { close(release) })
	defer finishUpload()
	first.Set(volume, "Volume", props{"pool": pool, "name": volume, "source": image.URL})
	done := make(chan *harness.Result, 1)
	go func() { done <- first.Run(first.UpOperation()) }()
	lab.Eventually(t, func() (string, error) {
		if len(done) > 0 {
			return "", lab.Final(errors.New("the update ended before its upload: " + (<-done).Text))
		}
		return first.Lab.TryVirsh("vol-key", volume, pool)
	})

	for _, twin := range []*harness.Stack{sameMachine, otherMachine} {
		twin.Set(volume, "Volume", props{"pool": pool, "name": volume, "size": "1MiB"})
		twin.UpFails("pulumi import") // An upload in progress is no leftover.
	}
	finishUpload()
	require.NoError(t, (<-done).Err)
	sameMachine.UpFails("pulumi import")
	assert.EqualValues(t, 4<<20, first.Lab.Volume(t, first.ID(volume)).Capacity.Value)
}

func TestAnotherHypervisorIsNotADeletion(t *testing.T) {
	t.Parallel()
	s, other := harness.NewStack(t), lab.Start(t)
	path := lab.PoolPath()
	s.Set("pool", "Pool", props{"name": lab.UniqueName("pool"), "path": path})
	s.Set("disk", "Volume", props{"pool": "${pool.name}", "name": "disk", "size": "1MiB"})
	s.Set("net", "Network", props{"mode": "isolated"})
	s.Set("vm", "Domain", props{"running": false, "type": "qemu"})
	s.Up()
	other.Virsh(t, "pool-create-as", s.Output("pool", "name"), "dir", "--target", path, "--build")
	other.Virsh(t, "vol-create-as", s.Output("pool", "name"), "disk", "1MiB")

	s.SetEnv("LIBVIRT_DEFAULT_URI", other.URI)
	assert.Equal(t, 4, strings.Count(strings.Join(s.RefreshFails("another hypervisor").Errors, "\n"), "another hypervisor"))
	s.DestroyFails("another hypervisor")
	assert.Equal(t, s.ID("disk"), other.Virsh(t, "vol-key", "disk", s.Output("pool", "name")))
	for _, name := range []string{"pool", "disk", "net", "vm"} {
		assert.True(t, s.Has(name), name)
	}

	// Another way to the same daemon is no obstacle.
	s.SetEnv("LIBVIRT_DEFAULT_URI", s.Lab.URI+"&mode=legacy")
	s.Lab.Virsh(t, "undefine", s.ID("vm"))
	refreshed := s.Refresh()
	assert.Equal(t, map[string]string{"vm": "delete"}, refreshed.Changes())
	harness.AssertWarns(t, refreshed, "counts as deleted")
}
