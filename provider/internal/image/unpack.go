package image

import (
	"bufio"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

const (
	longestMagic = 6
	readAhead    = 64 << 10
)

var compressions = []struct {
	name  string
	magic string
	open  func(io.Reader) (io.ReadCloser, error)
}{
	{"gzip", "\x1f\x8b\x08", func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }},
	{"bzip2", "BZh", func(r io.Reader) (io.ReadCloser, error) { return io.NopCloser(bzip2.NewReader(r)), nil }},
	{"xz", "\xfd7zXZ\x00", func(r io.Reader) (io.ReadCloser, error) {
		reader, err := xz.NewReader(r)
		return io.NopCloser(reader), err
	}},
	{"zstd", "\x28\xb5\x2f\xfd", func(r io.Reader) (io.ReadCloser, error) {
		decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}},
}

// unpack undoes the compression that the content shows. File names and content types are often wrong.
func unpack(published io.Reader) (io.ReadCloser, error) {
	packed := bufio.NewReaderSize(published, readAhead)
	head, err := peek(packed, longestMagic)
	if err != nil {
		return nil, err
	}
	for _, compression := range compressions {
		if !strings.HasPrefix(string(head), compression.magic) {
			continue
		}
		decoder, err := compression.open(packed)
		if err != nil {
			return nil, fmt.Errorf("unpack %s: %w", compression.name, err)
		}
		return &unpacker{ReadCloser: decoder, name: compression.name, packed: packed}, nil
	}
	return io.NopCloser(packed), nil
}

type unpacker struct {
	io.ReadCloser

	name   string
	packed io.Reader
}

func (u *unpacker) Read(p []byte) (int, error) {
	n, err := u.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) {
		// The checksum is judged at the end of the source, which a decoder need not reach.
		if _, err = io.Copy(io.Discard, u.packed); err == nil {
			return n, io.EOF
		}
	}
	if err != nil {
		return n, fmt.Errorf("unpack %s: %w", u.name, err)
	}
	return n, nil
}
