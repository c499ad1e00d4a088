// Package image fetches, verifies, unpacks and identifies disk images, and builds cloud-init seeds.
//
// An image passes through a chain of readers (fetch, verify, unpack, identify), so memory use does not depend on
// its size and nothing is written to the local disk.
package image

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
)

// Image is an open disk image. Reading it yields the unpacked bytes. A source that is cut off, or that fails its
// checksum, ends in an error instead of io.EOF, so what was read counts only once io.EOF has been seen.
type Image struct {
	Header

	content io.Reader
	closers []io.Closer
}

// Open starts to read the image at location, which is an HTTP(S) URL or a local path. The checksum, which may be
// zero, covers the bytes as they are published, before unpacking.
func Open(ctx context.Context, location string, checksum Checksum) (*Image, error) {
	body, err := fetch(ctx, location)
	if err != nil {
		return nil, err
	}
	img := &Image{closers: []io.Closer{body}}
	if err := img.prepare(checksum.verify(body)); err != nil {
		return nil, errors.Join(fmt.Errorf("read %s: %w", Redact(location), err), img.Close())
	}
	return img, nil
}

func (i *Image) prepare(published io.Reader) error {
	unpacked, err := unpack(published)
	if err != nil {
		return err
	}
	i.closers = append(i.closers, unpacked)

	content := bufio.NewReaderSize(unpacked, headerSize)
	head, err := peek(content, headerSize)
	if err != nil {
		return err
	}
	i.content = content
	i.Header, err = Identify(head)
	return err
}

// Read implements io.Reader.
func (i *Image) Read(p []byte) (int, error) {
	return i.content.Read(p)
}

// Close releases the file or the connection.
func (i *Image) Close() error {
	errs := make([]error, 0, len(i.closers))
	for _, closer := range i.closers {
		errs = append(errs, closer.Close())
	}
	return errors.Join(errs...)
}

// peek returns the first n bytes, or all of a shorter stream.
func peek(r *bufio.Reader, n int) ([]byte, error) {
	head, err := r.Peek(n)
	if errors.Is(err, io.EOF) {
		return head, nil
	}
	return head, err
}
