package image

import (
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// verify wraps r so that it fails at its end unless it had the digest. A zero digest checks nothing.
func verify(r io.Reader, want spec.Digest) io.Reader {
	if want == (spec.Digest{}) {
		return r
	}
	return &verifier{source: r, want: want, hash: want.NewHash()}
}

// verifier replaces io.EOF with an error when the digest is wrong.
type verifier struct {
	source io.Reader
	want   spec.Digest
	hash   hash.Hash
}

func (v *verifier) Read(p []byte) (int, error) {
	n, err := v.source.Read(p)
	v.hash.Write(p[:n])
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	if got := hex.EncodeToString(v.hash.Sum(nil)); got != v.want.Hex {
		return n, fmt.Errorf("checksum mismatch: the source has %[1]s:%[2]s, but checksum is %[1]s:%[3]s",
			v.want.Algorithm, got, v.want.Hex)
	}
	return n, io.EOF
}
