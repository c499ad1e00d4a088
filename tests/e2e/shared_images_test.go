package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestVolumesWithOneSourceShareADownloadAndAnUpload(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	raw, qcow2 := filepath.Join(t.TempDir(), "raw"), filepath.Join(t.TempDir(), "qcow2")
	require.NoError(t, os.WriteFile(raw, bytes.Repeat([]byte("sixteen bytes..\n"), 1<<16), 0o600))
	s.Lab.Exec(t, "qemu-img", "convert", "-Oqcow2", raw, qcow2)
	images := map[string]string{"/disk": lab.Read(t, qcow2), "/odd": lab.Read(t, raw)[:5001]}
	var downloads, uploads atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		downloads.Add(1)
		_, _ = w.Write([]byte(images[r.URL.Path]))
	}))
	t.Cleanup(server.Close)
	proxy := s.Lab.StartProxy(t)
	t.Cleanup(s.CleanUp) // before the proxy goes
	proxy.Intercept(func(call lab.Call) {
		if call.Procedure == lab.ProcStorageVolUpload {
			uploads.Add(1)
		}
		call.Forward()
	})
	s.SetEnv("LIBVIRT_DEFAULT_URI", proxy.URI)
	s.Set("pool", "Pool", props{"path": lab.PoolPath()})
	s.Set("pool2", "Pool", props{"path": lab.PoolPath()})
	declare := func(name, pool, path string, size any, options ...harness.Option) {
		s.Set(name, "Volume", props{"pool": "${" + pool + ".name}", "source": server.URL + path, "size": size}, options...)
	}
	declare("first", "pool", "/disk", nil)
	for mib := 2; mib <= 4; mib++ {
		declare(fmt.Sprint("grown", mib), "pool2", "/disk", fmt.Sprint(mib, "MiB"), harness.DependsOn("first"))
	}
	// The first volume is a running VM's by then, so this copies another.
	s.Set("vm", "Domain", harness.IdleVM(props{"disks": list{harness.Disk("first")}}), harness.DependsOn("grown2"))
	declare("late", "pool", "/disk", "5MiB", harness.DependsOn("vm"))
	declare("odd1", "pool", "/odd", nil)
	declare("odd2", "pool", "/odd", nil)
	s.Up()

	assert.Equal(t, []int32{2, 2}, []int32{downloads.Load(), uploads.Load()})
	for name, mib := range map[string]uint64{"grown2": 2, "grown3": 3, "grown4": 4, "late": 5} {
		volume := s.Lab.Volume(t, s.ID(name))
		assert.Equal(t, mib<<20, volume.Capacity.Value, name)
		assert.Nil(t, volume.BackingStore, name)
		s.Lab.Exec(t, "qemu-img", "compare", "-fraw", "-Fqcow2", raw, s.ID(name))
	}
	assert.Equal(t, images["/odd"]+images["/odd"], s.Lab.Exec(t, "cat", s.ID("odd1"), s.ID("odd2")))
	assert.Empty(t, s.Refresh().Changes())
}
