package spec

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"net/url"
	"strings"
)

// ImageLocation is an HTTP(S) URL or a local path.
type ImageLocation string

// Normalize checks the form of the location, and keeps its spelling. It opens nothing.
func (l ImageLocation) Normalize() (string, error) {
	_, _, err := l.Parse()
	return string(l), err
}

// Parse returns the local path, or reports that the location is remote.
func (l ImageLocation) Parse() (path string, remote bool, err error) {
	location := string(l)
	if strings.TrimSpace(location) == "" {
		return "", false, errors.New("it is empty; give an http(s) URL or a local path")
	}
	if !strings.Contains(location, "://") {
		return location, false, nil
	}
	parsed, err := url.Parse(location)
	if err != nil {
		// The parser's error quotes a part of the URL, which may be a password.
		return "", false, errors.New("it is not a valid URL: check its host and port, and percent-encode " +
			"any space or %, and any / ? or # in a password")
	}
	switch parsed.Scheme {
	case "http", "https":
		if parsed.Hostname() == "" {
			return "", false, errors.New("the URL names no host")
		}
		return "", true, nil
	case "file":
		if parsed.Host != "" && parsed.Host != "localhost" {
			return "", false, errors.New("a file URL takes an absolute path, as in file:///images/disk.qcow2")
		}
		return parsed.Path, false, nil
	default:
		return "", false, fmt.Errorf("%s URLs are not supported; give an http(s) URL or a local path", parsed.Scheme)
	}
}

// Checksum is an algorithm and a digest, such as sha256:HEX.
type Checksum string

// Value returns the parsed checksum, or the zero Digest for an absent or invalid one.
func (c Checksum) Value() Digest {
	digest, _ := c.parse()
	return digest
}

// Normalize checks the checksum, and returns it in lower case.
func (c Checksum) Normalize() (string, error) {
	_, err := c.parse()
	return strings.ToLower(strings.TrimSpace(string(c))), err
}

func (c Checksum) parse() (Digest, error) {
	algorithm, digits, _ := strings.Cut(strings.ToLower(strings.TrimSpace(string(c))), ":")
	newHash, ok := hashAlgorithms[algorithm]
	if !ok {
		return Digest{}, errors.New(`write the algorithm and the digest, as "sha256:HEX" or "sha512:HEX"`)
	}
	size := newHash().Size()
	if decoded, err := hex.DecodeString(digits); err != nil || len(decoded) != size {
		return Digest{}, fmt.Errorf("a %s digest is %d hexadecimal digits", algorithm, hex.EncodedLen(size))
	}
	return Digest{Algorithm: algorithm, Hex: digits}, nil
}

var hashAlgorithms = map[string]func() hash.Hash{"sha256": sha256.New, "sha512": sha512.New}

// Digest is a parsed Checksum, in lower case. The zero value stands for no checksum.
type Digest struct {
	Algorithm string
	Hex       string
}

// NewHash returns a hash of the digest's algorithm. The digest must not be zero.
func (d Digest) NewHash() hash.Hash { return hashAlgorithms[d.Algorithm]() }
