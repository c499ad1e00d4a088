package image

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/ulikunitz/xz"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func saved(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "image")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func TestOutputOfTheXZToolIsFollowed(t *testing.T) {
	if _, err := exec.LookPath("xz"); err != nil {
		t.Skip("xz is not installed")
	}
	noise := make([]byte, 150<<10)
	_, _ = rand.Read(noise)
	content := disk + string(make([]byte, 3<<20)) + string(noise) + disk
	var streams []byte
	options := []string{"-0", "-0 -T2 --block-size=1MiB --check=sha256", "-0 --block-size=99999 --check=crc32"}
	for _, option := range options {
		command := exec.CommandContext(t.Context(), "xz", strings.Fields(option)...)
		command.Stdin = strings.NewReader(content)
		stream, err := command.Output()
		require.NoError(t, err)
		streams = append(append(streams, stream...), 0, 0, 0, 0)
	}
	got, err := readImage(t, saved(t, streams), "")
	require.NoError(t, err)
	assert.Equal(t, sha256.Sum256([]byte(strings.Repeat(content, len(options)))), sha256.Sum256([]byte(got)))
}

func TestXZCutAnywhereIsRefused(t *testing.T) {
	whole := packed(t, xz.WriterConfig{BlockSize: 4, DictCap: 4096}.NewWriter)
	for length := longestMagic; length < len(whole); length++ {
		_, err := readImage(t, saved(t, whole[:length]), "")
		require.ErrorContains(t, err, "unpack xz", "%d of %d bytes", length, len(whole))
	}
}

func TestDecoderMemoryIsLimited(t *testing.T) {
	greedyXZ := packed(t, xz.NewWriter)
	greedyXZ[xzHeaderSize+4] = xzMaxDictionary + 1
	zstdFrame := func(windowLog byte) []byte {
		return []byte{0x28, 0xb5, 0x2f, 0xfd, 0, (windowLog - 10) << 3, 9, 0, 0, 'x'}
	}
	for _, published := range [][]byte{greedyXZ, zstdFrame(28)} {
		_, err := readImage(t, saved(t, published), "")
		require.ErrorContains(t, err, "more than the limit of 128 MiB")
	}
	content, err := readImage(t, saved(t, zstdFrame(27)), "")
	require.NoError(t, err)
	assert.Equal(t, "x", content)
}

func TestUnpackedSizeIsLimited(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(2*MaxSize))
		_, _ = w.Write(make([]byte, 2*headerSize))
	}))
	defer server.Close()
	huge, err := Open(t.Context(), server.URL, spec.Digest{})
	require.NoError(t, err)
	defer huge.Close()
	_, err = huge.Read(make([]byte, 1))
	require.ErrorContains(t, err, "more than the limit of 1024 GiB")
	huge.AllowSize(2 * MaxSize)
	_, err = huge.Read(make([]byte, 1))
	require.NoError(t, err)

	zipped := packed(t, func(w io.Writer) (*gzip.Writer, error) { return gzip.NewWriter(w), nil })
	growing, err := Open(t.Context(), saved(t, zipped), spec.Digest{})
	require.NoError(t, err)
	defer growing.Close()
	growing.limit = uint64(len(disk) - 1)
	_, err = io.ReadAll(growing)
	require.ErrorContains(t, err, "more than the limit")
}

func TestProgressHasATotal(t *testing.T) {
	img, err := Open(t.Context(), saved(t, make([]byte, 4<<20)), spec.Digest{})
	require.NoError(t, err)
	defer img.Close()
	assert.EqualValues(t, 4<<20, img.VirtualSize)
	_, err = io.ReadFull(img, make([]byte, 1<<20))
	require.NoError(t, err)
	assert.Equal(t, "1 of 4 MiB (25%)", img.Progress())
}

// cutWriter drops a reply after some bytes.
type cutWriter struct {
	http.ResponseWriter

	left int
}

func (w *cutWriter) Write(p []byte) (int, error) {
	n, _ := w.ResponseWriter.Write(p[:min(len(p), w.left)])
	w.left -= n
	if n < len(p) {
		return n, io.ErrShortWrite
	}
	return n, nil
}

func TestBrokenDownloadsResumeOnlyTheSameFile(t *testing.T) {
	content := make([]byte, 300<<10)
	_, _ = rand.Read(content[512:])
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		cut := &cutWriter{ResponseWriter: w, left: 50 << 10}
		switch r.URL.Path {
		case "/changing":
			w.Header().Set("ETag", fmt.Sprintf(`"%d"`, requests.Add(1)))
		case "/stuck":
			cut.left = 0
		}
		http.ServeContent(cut, r, "", time.Unix(1e9, 0), bytes.NewReader(content))
	}))
	defer server.Close()

	_, err := readImage(t, server.URL, fmt.Sprintf("sha256:%x", sha256.Sum256(content)))
	require.NoError(t, err)
	for _, path := range []string{"/changing", "/stuck"} {
		_, err = readImage(t, server.URL+path, "")
		require.ErrorIs(t, err, errCutOff, path)
	}
}

func FuzzIdentify(f *testing.F) {
	qcow := append([]byte("QFI\xfb\x00\x00\x00\x03"), make([]byte, 120)...)
	qcow[qcowHeaderLengthOffset+3] = qcowHeaderSize
	for _, seed := range [][]byte{qcow, []byte(disk), []byte("<html>"), []byte("KDMV")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, head []byte) {
		header, err := Identify(head)
		if err != nil {
			return
		}
		require.Equal(t, bytes.HasPrefix(head, []byte("QFI\xfb")), header.Format == QCOW2)
		require.LessOrEqual(t, header.VirtualSize, uint64(math.MaxInt64))
		if header.Format == QCOW2 {
			require.Zero(t, binary.BigEndian.Uint64(head[8:]), "a backing file")
			require.False(t, head[7] == 3 && head[79]&4 != 0, "an external data file")
		}
	})
}
