package image

import (
	"bytes"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/ulikunitz/xz"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

const disk = "a disk"

func readImage(t *testing.T, location, checksum string) (string, error) {
	t.Helper()
	want := spec.Checksum(checksum).Value()
	img, err := Open(t.Context(), location, want)
	if err != nil {
		return "", err
	}
	defer img.Close()
	content, err := io.ReadAll(img)
	return string(content), err
}

func packed[W io.WriteCloser](t *testing.T, open func(io.Writer) (W, error)) []byte {
	t.Helper()
	var out bytes.Buffer
	packer, err := open(&out)
	require.NoError(t, err)
	_, err = io.WriteString(packer, disk)
	require.NoError(t, err)
	require.NoError(t, packer.Close())
	return out.Bytes()
}

func TestImagesAreVerifiedAndUnpacked(t *testing.T) {
	// Go has no bzip2 writer.
	bzipped, err := hex.DecodeString(
		"425a6839314159265359e492a5530000009180400024280800200021800c015736e2ee48a70a121c9254aa60")
	require.NoError(t, err)
	for name, published := range map[string][]byte{
		"plain": []byte(disk),
		"gzip":  packed(t, func(w io.Writer) (*gzip.Writer, error) { return gzip.NewWriter(w), nil }),
		"zstd":  packed(t, func(w io.Writer) (*zstd.Encoder, error) { return zstd.NewWriter(w) }),
		"xz":    packed(t, xz.NewWriter),
		"bzip2": bzipped,
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "image")
			require.NoError(t, os.WriteFile(path, published, 0o600))
			for _, checksum := range []string{
				"", fmt.Sprintf("SHA256:%X", sha256.Sum256(published)), fmt.Sprintf("sha512:%x", sha512.Sum512(published)),
			} {
				content, err := readImage(t, "file://"+path, checksum)
				require.NoError(t, err)
				assert.Equal(t, disk, content)
			}
			_, err := readImage(t, path, "sha256:"+strings.Repeat("0", 64))
			require.ErrorContains(t, err, "checksum mismatch")

			if name != "plain" {
				require.NoError(t, os.Truncate(path, int64(len(published)-5)))
				_, err = readImage(t, path, "")
				require.ErrorContains(t, err, "unpack "+name)
			}
		})
	}
}

func TestDownloadsRetryFollowRedirectsAndHideCredentials(t *testing.T) {
	var attempts atomic.Int32
	routes := http.NewServeMux()
	routes.Handle("/moved", http.RedirectHandler("/flaky", http.StatusFound))
	routes.HandleFunc("/flaky", func(w http.ResponseWriter, _ *http.Request) {
		if attempts.Add(1) == 1 {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		_, _ = io.WriteString(w, disk)
	})
	server := httptest.NewServer(routes)
	defer server.Close()

	content, err := readImage(t, server.URL+"/moved", "")
	require.NoError(t, err)
	assert.Equal(t, disk, content)

	_, err = readImage(t, strings.Replace(server.URL, "//", "//me:hunter2@", 1)+"/absent?token=hunter2", "")
	require.EqualError(t, err, "download "+server.URL+"/absent: the server answered 404 Not Found")
}

func TestMemoryDoesNotGrowWithTheImage(t *testing.T) {
	const size = 128 << 20
	path := filepath.Join(t.TempDir(), "image")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.NoError(t, os.Truncate(path, size))

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	img, err := Open(t.Context(), path, spec.Digest{})
	require.NoError(t, err)
	defer img.Close()
	read, err := io.Copy(io.Discard, img)
	runtime.ReadMemStats(&after)
	require.NoError(t, err)
	assert.EqualValues(t, size, read)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(size/16))
}

func TestIdentify(t *testing.T) {
	qcow := func(version, backing, features byte, size uint64) string {
		head := append([]byte("QFI\xfb"), make([]byte, 100)...)
		head[7], head[15], head[79] = version, backing, features
		head[103] = qcowHeaderSize
		binary.BigEndian.PutUint64(head[24:], size)
		return string(head)
	}
	for head, want := range map[string]Header{
		disk:                                   {Format: Raw},
		qcow(3, 0, 0, 20<<30):                  {Format: QCOW2, VirtualSize: 20 << 30},
		qcow(2, 0, 4, 512):                     {Format: QCOW2, VirtualSize: 512},
		string(make([]byte, 32769)) + "CD001.": {Format: ISO},
	} {
		got, err := Identify([]byte(head))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for head, want := range map[string]string{
		"":                        "empty",
		"\n<!doctype html><html>": "web page",
		"KDMV....":                "VMDK",
		"QFI\xfb":                 "cut off",
		qcow(1, 0, 0, 512):        "version 1",
		qcow(3, 104, 0, 512):      "backing file",
		qcow(3, 0, 4, 512):        "external data file",
		qcow(2, 0, 0, 512)[:72] + "DATA" + string(make([]byte, 40)): "external data file",
		"\uFEFF<?xml version='1.0'?><Error>":                        "web page",
		string(make([]byte, 257)) + "ustar":                         "tar archive",
		"\x1f\x8b\x08":                                              "compressed twice",
		qcow(3, 0, 0, 1<<63):                                        "impossible size",
	} {
		_, err := Identify([]byte(head))
		assert.ErrorContains(t, err, want)
	}
}
