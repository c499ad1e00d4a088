package image

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"
)

var algorithms = map[string]func() hash.Hash{"sha256": sha256.New, "sha512": sha512.New}

// Checksum is the expected digest of an image. The zero value expects nothing. Checksums compare with ==.
type Checksum struct {
	algorithm string
	digest    string
}

// ParseChecksum reads "sha256:HEX" or "sha512:HEX", in either case.
func ParseChecksum(text string) (Checksum, error) {
	algorithm, digest, _ := strings.Cut(strings.ToLower(strings.TrimSpace(text)), ":")
	newHash, ok := algorithms[algorithm]
	if !ok {
		return Checksum{}, errors.New(`write the algorithm and the digest, as "sha256:HEX" or "sha512:HEX"`)
	}
	size := newHash().Size()
	if decoded, err := hex.DecodeString(digest); err != nil || len(decoded) != size {
		return Checksum{}, fmt.Errorf("a %s digest is %d hexadecimal digits", algorithm, hex.EncodedLen(size))
	}
	return Checksum{algorithm: algorithm, digest: digest}, nil
}

func (c Checksum) verify(r io.Reader) io.Reader {
	if c == (Checksum{}) {
		return r
	}
	return &verifier{source: r, want: c, hash: algorithms[c.algorithm]()}
}

// verifier replaces io.EOF with an error when the digest is wrong.
type verifier struct {
	source io.Reader
	want   Checksum
	hash   hash.Hash
}

func (v *verifier) Read(p []byte) (int, error) {
	n, err := v.source.Read(p)
	v.hash.Write(p[:n])
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	if got := hex.EncodeToString(v.hash.Sum(nil)); got != v.want.digest {
		return n, fmt.Errorf("checksum mismatch: the source has %[1]s:%[2]s, but checksum is %[1]s:%[3]s",
			v.want.algorithm, got, v.want.digest)
	}
	return n, io.EOF
}
