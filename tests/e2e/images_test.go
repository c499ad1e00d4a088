package e2e

import (
	"bytes"
	"crypto/sha512"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/harness"
)

// sparseDisk is a raw file with data between holes, and a hole at either end.
func sparseDisk(t *testing.T, size int64) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "sparse.raw"))
	require.NoError(t, err)
	defer file.Close()
	require.NoError(t, file.Truncate(size))
	for _, offset := range []int64{size / 4, size/2 - 2} {
		_, err = file.WriteAt([]byte("data"), offset)
		require.NoError(t, err)
	}
	return file.Name()
}

func TestImagesArriveWholeAndSparse(t *testing.T) {
	t.Parallel()
	const size = 32<<20 + 512
	s, raw := harness.NewStack(t), sparseDisk(t, size)
	pool, _ := harness.HandMadePool(t, s)
	qcow2 := raw + ".qcow2"
	require.NoError(t, exec.CommandContext(t.Context(), "qemu-img", "convert", "-Oqcow2", "-opreallocation=metadata", raw, qcow2).Run())

	// The images can only be had through the proxy, whose replies are chunked.
	published, routes := map[string][]byte{}, http.NewServeMux()
	routes.HandleFunc("mirror.localhost/{packer}", func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		_, _ = w.Write(published[r.PathValue("packer")])
	})
	packers := []string{"gzip", "bzip2", "xz", "zstd"}
	for _, packer := range packers {
		content, err := exec.CommandContext(t.Context(), packer, "-1", "-c", raw).Output()
		require.NoError(t, err, packer)
		published[packer] = content
		s.Set(packer, "Volume", props{
			"pool": pool, "source": "http://mirror.localhost/" + packer, "checksum": fmt.Sprintf("sha512:%x", sha512.Sum512(content)),
		})
	}
	proxy := httptest.NewServer(routes)
	t.Cleanup(proxy.Close)
	s.SetEnv("HTTP_PROXY", proxy.URL)
	s.SetEnv("NO_PROXY", "example.invalid")
	s.Set("local", "Volume", props{"pool": pool, "source": raw})
	s.Set("grown", "Volume", props{"pool": pool, "source": qcow2, "size": "40GiB"})

	r := s.Up()
	for _, name := range append(packers, "local") {
		harness.AssertDisk(t, s, name, "raw", size, raw)
	}
	harness.AssertDisk(t, s, "grown", "qcow2", 40<<30, raw)
	for _, name := range append(packers, "local", "grown") {
		assert.Less(t, s.Lab.Volume(t, s.ID(name)).Allocation.Value, uint64(8<<20), name)
	}
	assert.Contains(t, strings.Join(r.Statuses, "\n"), "uploading: 1 of 33 MiB (0%)")

	// Nothing says in advance how large this one is.
	s.Set("tight", "Volume", props{"pool": pool, "source": "http://mirror.localhost/zstd", "size": "20MiB"})
	s.UpFails("20MiB is smaller than the disk in source")
	assert.NotContains(t, s.Lab.Virsh(t, "vol-list", pool), "tight")
}

func TestSeedsAreTidiedAndChecked(t *testing.T) {
	t.Parallel()
	const config = "#cloud-config\npassword: hunter2\n"
	s := harness.NewStack(t)
	pool, _ := harness.HandMadePool(t, s)
	s.Set("typed", "CloudInitDisk", props{"pool": pool, "userData": "\uFEFF\r\n" + strings.ReplaceAll(config, "\n", "\r\n")})
	s.Set("headless", "CloudInitDisk", props{"pool": pool, "userData": "packages: [git]"})
	large := "#!/bin/sh\n" + string(bytes.Repeat([]byte("# a long script\n"), 1<<16))
	s.Set("large", "CloudInitDisk", props{"pool": pool, "userData": large})
	harness.AssertWarns(t, s.Up(), "userData has no header")
	assert.Equal(t, strings.TrimSpace(config), s.Lab.Exec(t, "bsdtar", "-xOf", s.ID("typed"), "user-data"))
	assert.Len(t, s.Lab.Exec(t, "bsdtar", "-xOf", s.ID("large"), "user-data"), len(large)-1)

	// A checkout with other line ends must not make cloud-init run again.
	s.Remove("large")
	s.Patch("typed", props{"userData": config})
	assert.Equal(t, map[string]string{"large": "delete"}, s.Up().Changes())

	s.Patch("typed", props{"userData": harness.Secret(config + "users: a: b\n")})
	refused := s.PreviewFails("correct it near line 3")
	assert.NotContains(t, strings.Join(refused.Errors, "\n"), "hunter2")
}

func TestWhatAnInstallerNeedsArrivesAsPublished(t *testing.T) {
	t.Parallel()
	s := harness.NewStack(t)
	pool, _ := harness.HandMadePool(t, s)
	// Like Debian's, this initrd has a compressed part and a plain one.
	initrd, iso := filepath.Join(s.Dir, "initrd.gz"), filepath.Join(s.Dir, "installer.iso")
	packed, err := exec.CommandContext(t.Context(), "gzip", "-c", sparseDisk(t, 1<<20)).Output()
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(initrd, append(packed, "070701 and the firmware"...), 0o600))
	require.NoError(t, exec.CommandContext(t.Context(), "genisoimage", "-quiet", "-o", iso, initrd).Run())

	s.Set("initrd", "Volume", props{"pool": pool, "source": initrd})
	s.UpFails("set unpack to false")

	s.Patch("initrd", props{"unpack": false})
	s.Set("iso", "Volume", props{"pool": pool, "source": iso})
	s.Set("right", "Domain", harness.IdleVM(props{"running": false, "disks": list{props{"volumeId": "${iso.id}", "device": "cdrom"}}}))
	assert.Empty(t, s.Up().Warnings)
	s.Lab.Exec(t, "cmp", initrd, s.Output("initrd", "path"))
	s.RequireNoDiff()

	s.Set("wrong", "Domain", harness.IdleVM(props{"running": false, "disks": list{harness.Disk("iso")}}))
	assert.Len(t, s.Up().WarningsWith("is an ISO image, but the guest gets it as a hard disk"), 1)

	s.Patch("initrd", props{"unpack": nil})
	s.PreviewFails("changing unpack replaces volume")
}
