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

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// MaxSize is the most that an image may unpack to, unless AllowSize raises it. It stops a source that never ends.
const MaxSize = 1 << 40

// Image is an open disk image. Reading it yields the unpacked bytes. A source that is cut off, or that fails its
// checksum, ends in an error instead of io.EOF, so what was read counts only once io.EOF has been seen.
type Image struct {
	Header

	published *source
	content   io.Reader
	closers   []io.Closer
	// length is zero unless the unpacked length is known in advance.
	length, unpacked, limit uint64
	// qcow2Limit is the length that a qcow2 image's header accounts for. Other formats have none.
	qcow2Limit uint64
}

// Open starts to read the image at location, which is an HTTP(S) URL or a local path. The checksum, which may be
// zero, covers the bytes as they are published, before unpacking.
func Open(ctx context.Context, location string, checksum spec.Digest) (*Image, error) {
	return open(ctx, location, checksum, unpack, Identify)
}

// OpenAsPublished is Open for a file that is not unpacked, such as an initrd. A compressed file or an archive is raw.
func OpenAsPublished(ctx context.Context, location string, checksum spec.Digest) (*Image, error) {
	return open(ctx, location, checksum, leavePacked, identifyFile)
}

// The two steps in which Open and OpenAsPublished differ.
type (
	unpackStep   func(published io.Reader, length uint64) (io.ReadCloser, uint64, error)
	identifyStep func(head []byte) (Header, error)
)

func open(ctx context.Context, location string, checksum spec.Digest, unpack unpackStep, identify identifyStep) (*Image, error) {
	published, err := fetch(ctx, location)
	if err != nil {
		return nil, err
	}
	img := &Image{published: published, closers: []io.Closer{published}, limit: MaxSize}
	if err := img.prepare(checksum, unpack, identify); err != nil {
		return nil, errors.Join(fmt.Errorf("read %s: %w", Redact(location), err), img.Close())
	}
	return img, nil
}

func (i *Image) prepare(checksum spec.Digest, unpack unpackStep, identify identifyStep) error {
	unpacked, length, err := unpack(verify(i.published, checksum), i.published.length)
	if err != nil {
		return err
	}
	i.closers = append(i.closers, unpacked)

	content := bufio.NewReaderSize(unpacked, headerSize)
	head, err := peek(content, headerSize)
	if err != nil {
		return err
	}
	i.content, i.length = content, length
	i.Header, err = identify(head)
	if i.Format == QCOW2 {
		i.qcow2Limit = qcow2LengthLimit(head)
	} else {
		i.VirtualSize = length
	}
	return err
}

// AllowSize raises the limits on the unpacked size to bytes, if that is more.
func (i *Image) AllowSize(bytes uint64) {
	i.limit, i.qcow2Limit = max(i.limit, bytes), max(i.qcow2Limit, bytes)
}

// Read reads unpacked bytes, and fails once the image is larger than a limit.
func (i *Image) Read(p []byte) (int, error) {
	n, err := i.content.Read(p)
	i.unpacked += uint64(n)
	if i.Format == QCOW2 && max(i.length, i.unpacked) > i.qcow2Limit {
		return 0, fmt.Errorf("it is longer than the %d MiB that its qcow2 header allows; drop the excess with "+
			"`qemu-img convert -O qcow2`, or set size to at least its length", i.qcow2Limit>>20)
	}
	if max(i.length, i.unpacked) > i.limit {
		return 0, fmt.Errorf("it unpacks to more than the limit of %d GiB; if that is right, set size to at least its length",
			i.limit>>30)
	}
	return n, err
}

// Unpacked is the number of bytes that Read has returned.
func (i *Image) Unpacked() uint64 { return i.unpacked }

// Progress says how much of the published file has been read. That is the only total known before the end.
func (i *Image) Progress() string {
	const mib = 1 << 20
	read, total := i.published.read, i.published.length
	if total == 0 {
		return fmt.Sprintf("%d MiB so far", read/mib)
	}
	return fmt.Sprintf("%d of %d MiB (%d%%)", (read+mib-1)/mib, (total+mib-1)/mib, read*100/total)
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
