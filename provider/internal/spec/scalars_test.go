package spec

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

func TestScalarsNormalize(t *testing.T) {
	for given, want := range map[field.Normalizer]string{
		Size("1.5 gib"): "1.5 gib", Duration("1M 30s"): "1M 30s", Hostname("Web-1.lan"): "Web-1.lan", Name("a b"): "a b",
		MAC("52-54-00-AA-BB-CC"): "52:54:00:aa:bb:cc", IP("FD00:0::5"): "fd00::5", IP("::ffff:10.0.0.5"): "10.0.0.5",
		CIDR(" 10.0.0.1/24"): "10.0.0.1/24", Token("VirtIO"): "virtio", HostPath("/a b"): "/a b",
	} {
		got, err := given.Normalize()
		assert.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestScalarsRefuse(t *testing.T) {
	for given, reason := range map[field.Normalizer]string{
		Size("512"): `"512MiB" or "512GiB"`, Size("huge"): "not a size", Size("-1G"): "not a size", Size("1e3M"): "not a size",
		Size("0G"): "out of range", Size("9PiB"): "out of range", Size("99999999999999999999E"): "out of range",
		Duration("90"): "with a unit", Duration("-1s"): "positive", Duration("0s"): "positive",
		MAC("52:54:00:aa:bb"): "not a MAC", MAC("52:54:00:aa:bb:cc:dd:ee"): "not a MAC", MAC("01:00:5e:00:00:01"): "multicast",
		IP("10.0.0.5/24"): "without a prefix", IP("fe80::1%eth0"): "not an IP", CIDR("10.0.0.0"): "not a CIDR", CIDR("10.0.0.0/33"): "not a CIDR",
		Hostname("-a"): "not a host", Hostname("a..b"): "not a host", Hostname("\u212a"): "not a host",
		Hostname(strings.Repeat("a", 64)): "not a host", Name(strings.Repeat("é", 101)): "202 bytes",
		Name("a/b"): "file's name", Name(".."): "file's name", Name("a\nb"): "control character",
		Token("a b"): "use letters", HostPath("disk.img"): "absolute",
	} {
		_, err := given.Normalize()
		assert.ErrorContains(t, err, reason, "%T %v", given, given)
	}
}

func TestScalarsCompareByMeaning(t *testing.T) {
	for _, pair := range [][2]field.Keyer{{Size("2G"), Size("2048MiB")}, {Duration("90s"), Duration("1.5m")}, {Hostname("A"), Hostname("a")}} {
		assert.Equal(t, pair[0].Key(), pair[1].Key())
	}
	assert.NotEqual(t, Size("2G").Key(), Size("2GB").Key())
	assert.NotEqual(t, Size("").Key(), Size(field.UnknownString).Key())
}

func TestSizeBytes(t *testing.T) {
	for size, want := range map[Size]uint64{
		"2GiB": 2 << 30, "2g": 2 << 30, "2GB": 2e9, "1.5 gib": 3 << 29, ".5K": 512, "010M": 10 << 20,
		"7b": 7, "7 bytes": 7, "0.1KiB": 103, "8PiB": 1 << 53,
	} {
		assert.Equal(t, want, size.Bytes(), size)
	}
	assert.EqualValues(t, 954, Size("1GB").WholeMiB())
}

func TestSizeOfIsExact(t *testing.T) {
	assert.Equal(t, Size("1536MiB"), SizeOf(3<<29))
	r := rand.New(rand.NewPCG(1, 0))
	for range 1000 {
		bytes := (r.Uint64N(1<<13) + 1) << r.IntN(41)
		assert.Equal(t, bytes, SizeOf(bytes).Bytes())
	}
}
