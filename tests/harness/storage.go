package harness

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

// DiskImages is one 2 MiB disk of random bytes in several forms, in a directory and on a loopback server.
type DiskImages struct {
	Raw, Qcow2, URL string
	GzipChecksum    string
}

// NewDiskImages writes the images and serves them until the test ends. The path /cut breaks off its reply.
func NewDiskImages(t *testing.T) DiskImages {
	t.Helper()
	dir := t.TempDir()
	images := DiskImages{Raw: filepath.Join(dir, "disk.raw"), Qcow2: filepath.Join(dir, "disk.qcow2")}
	content := make([]byte, 2<<20)
	_, _ = rand.Read(content[512:])
	require.NoError(t, os.WriteFile(images.Raw, content, 0o600))
	require.NoError(t, exec.CommandContext(t.Context(), "qemu-img", "convert", "-Oqcow2", images.Raw, images.Qcow2).Run())

	qcow2, err := os.ReadFile(images.Qcow2)
	require.NoError(t, err)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err = packer.Write(qcow2)
	require.NoError(t, err)
	require.NoError(t, packer.Close())
	require.NoError(t, os.WriteFile(filepath.Join(dir, "disk.gz"), packed.Bytes(), 0o600))
	images.GzipChecksum = fmt.Sprintf("sha256:%x", sha256.Sum256(packed.Bytes()))

	routes := http.NewServeMux()
	routes.Handle("/", http.FileServer(http.Dir(dir)))
	routes.HandleFunc("/cut", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(len(content)))
		_, _ = w.Write(content[:len(content)*3/4])
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	images.URL = server.URL
	return images
}

// AssertDisk checks a volume in libvirt and, unless holds is empty, that a guest would read that raw file from it.
func AssertDisk(t *testing.T, s *Stack, name, format string, size uint64, holds string) {
	t.Helper()
	volume := s.Lab.Volume(t, s.ID(name))
	assert.Equal(t, format, volume.Target.Format.Type, name)
	assert.Equal(t, size, volume.Capacity.Value, name)
	assert.Equal(t, volume.Target.Path, s.Output(name, "path"), name)
	assert.EqualValues(t, size, s.Value(name, "sizeBytes"), name)
	if holds != "" {
		s.Lab.Exec(t, "qemu-img", "compare", "-U", holds, volume.Target.Path)
	}
}

// HandMadePool starts a pool that the stack does not own, and removes it after the stack is destroyed.
func HandMadePool(t *testing.T, s *Stack) (name, dir string) {
	t.Helper()
	l := s.Lab
	name, dir = lab.UniqueName("hand"), lab.PoolPath()
	l.Virsh(t, "pool-define-as", name, "dir", "--target", dir)
	l.Virsh(t, "pool-start", name, "--build")
	t.Cleanup(func() {
		s.CleanUp()
		// A test that imports the pool has already removed it.
		_, _ = l.TryVirsh("pool-destroy", name)
		_, _ = l.TryVirsh("pool-undefine", name)
		l.Exec(t, "rm", "-r", dir)
	})
	return name, dir
}

// SourcesByTarget maps each disk of a definition to its file.
func SourcesByTarget(def *libvirtxml.Domain) map[string]string {
	sources := map[string]string{}
	for _, d := range def.Devices.Disks {
		sources[d.Target.Dev] = d.Source.File.File
	}
	return sources
}

// LoopDevice returns a blank block device on a file of the test's own. It skips the test on a machine that has none.
func LoopDevice(t *testing.T, l *lab.Lab) string {
	t.Helper()
	if _, err := os.Stat("/dev/loop-control"); err != nil {
		t.Skip("this machine has no loop devices")
	}
	file := filepath.Join(l.Dir, lab.UniqueName("loop"))
	l.Exec(t, "truncate", "--size", "16M", file)
	device := l.Exec(t, "losetup", "--find", "--show", file)
	t.Cleanup(func() {
		l.Exec(t, "losetup", "--detach", device)
		l.Exec(t, "rm", file)
	})
	return device
}

// TinyImage returns a raw disk of 1 KiB that holds the text "image CONTENT".
func TinyImage(content string) []byte { return fmt.Appendf(nil, "%-1024s", "image "+content) }
