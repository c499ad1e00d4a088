package image

import (
	"bufio"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

const (
	longestMagic = 6
	readAhead    = 64 << 10
	// maxWindow bounds a decoder's history, which is most of its memory. `xz -9` needs 64 MiB, and `zstd --long` 128.
	maxWindow = 128 << 20
)

var errWindow = fmt.Errorf("it needs more than the limit of %d MiB of memory; compress it with a smaller dictionary "+
	"or window, or unpack it yourself", maxWindow>>20)

var compressions = []struct {
	name  string
	magic string
	open  func(io.Reader) (io.ReadCloser, error)
}{
	{name: "gzip", magic: "\x1f\x8b\x08", open: func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }},
	{name: "bzip2", magic: "BZh", open: func(r io.Reader) (io.ReadCloser, error) { return io.NopCloser(bzip2.NewReader(r)), nil }},
	{name: "xz", magic: "\xfd7zXZ\x00", open: openXZ},
	{name: "zstd", magic: "\x28\xb5\x2f\xfd", open: openZstd},
	{name: "zstd", magic: "\x50\x2a\x4d\x18", open: openZstd}, // pzstd starts with a skippable frame
}

func openXZ(r io.Reader) (io.ReadCloser, error) {
	// The decoder reads a byte at a time.
	reader, err := xz.NewReader(bufio.NewReaderSize(newXZGuard(r), readAhead))
	return io.NopCloser(reader), err
}

func openZstd(r io.Reader) (io.ReadCloser, error) {
	decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}

// unpack undoes the compression that the content shows. File names and content types are often wrong.
// Given the published length, it returns the unpacked one where that is known in advance, else zero.
func unpack(published io.Reader, length uint64) (io.ReadCloser, uint64, error) {
	packed := bufio.NewReaderSize(published, readAhead)
	head, err := peek(packed, longestMagic)
	if err != nil {
		return nil, 0, err
	}
	for _, compression := range compressions {
		if !hasMagic(head, 0, compression.magic) {
			continue
		}
		decoder, err := compression.open(packed)
		if err != nil {
			return nil, 0, fmt.Errorf("unpack %s: %w", compression.name, err)
		}
		return &unpacker{ReadCloser: decoder, name: compression.name, packed: packed}, 0, nil
	}
	return leavePacked(packed, length)
}

func leavePacked(published io.Reader, length uint64) (io.ReadCloser, uint64, error) {
	return io.NopCloser(published), length, nil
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
	if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		err = errWindow
	} else if errors.Is(err, gzip.ErrHeader) {
		err = fmt.Errorf("%w; if the file has several parts, as an initrd may, set unpack to false", err)
	}
	if err != nil {
		return n, fmt.Errorf("unpack %s: %w", u.name, err)
	}
	return n, nil
}
