package image

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
)

const (
	xzHeaderSize = 12
	xzFooterSize = 12
	xzCRCSize    = 4
	xzLZMA2      = 0x21
	// xzMaxDictionary is maxWindow as a block header spells it: code c stands for (2 + c%2) << (c/2 + 11) bytes.
	xzMaxDictionary = 30
)

var errXZCutOff = errors.New("it is cut off")

// xzGuard passes an xz file through and follows its framing, to make up for two gaps in the decoder: it allocates
// whatever dictionary a block asks for, up to 4 GiB, and it takes a file that is cut between blocks for a whole one.
// Everything else, checksums included, is left to the decoder.
type xzGuard struct {
	source *bufio.Reader
	// inspect looks at the next element, and returns its length.
	inspect func() (int, error)
	cleared int // the bytes that may pass before the next element
	offset  int // modulo 4, to which the format pads

	checkSize    int
	indexNumbers uint64
}

func newXZGuard(r io.Reader) *xzGuard {
	g := &xzGuard{source: bufio.NewReaderSize(r, readAhead)}
	g.inspect = g.stream
	return g
}

func (g *xzGuard) Read(p []byte) (n int, err error) {
	if g.cleared == 0 {
		if g.cleared, err = g.inspect(); err != nil {
			return 0, err
		}
	}
	n, err = g.source.Read(p[:min(len(p), g.cleared)])
	g.cleared, g.offset = g.cleared-n, (g.offset+n)%4
	return n, cutOffAtEOF(err)
}

func cutOffAtEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return errXZCutOff
	}
	return err
}

func (g *xzGuard) peek(n int) ([]byte, error) {
	head, err := g.source.Peek(n)
	return head, cutOffAtEOF(err)
}

// padded returns n plus the padding that aligns the stream after n more bytes.
func (g *xzGuard) padded(n int) int { return (g.offset+n+3)&^3 - g.offset }

func (g *xzGuard) stream() (int, error) {
	// The only place where the file may end.
	if first, err := g.source.Peek(1); err != nil || first[0] == 0 {
		return len(first) * 4, err
	}
	head, err := g.peek(xzHeaderSize)
	if err != nil {
		return 0, err
	}
	g.inspect, g.checkSize = g.block, 0
	if check := head[7] & 0x0F; check != 0 {
		g.checkSize = 4 << ((check - 1) / 3)
	}
	return xzHeaderSize, nil
}

func (g *xzGuard) block() (int, error) {
	head, err := g.peek(1 + binary.MaxVarintLen64)
	if err != nil {
		return 0, err
	}
	if head[0] == 0 {
		records, length := binary.Uvarint(head[1:])
		g.inspect, g.indexNumbers = g.index, 2*records
		return 1 + max(length, 0), nil
	}
	if head, err = g.peek((int(head[0]) + 1) * 4); err != nil {
		return 0, err
	}
	filters := head[2:]
	for _, hasSize := range []byte{0x40, 0x80} {
		if head[1]&hasSize != 0 {
			_, length := binary.Uvarint(filters)
			filters = filters[max(length, 0):]
		}
	}
	if len(filters) < 3 || filters[0] != xzLZMA2 {
		return 0, errors.New("it uses a filter other than LZMA2; unpack it yourself, and give the image's path")
	}
	if filters[2] > xzMaxDictionary {
		return 0, errWindow
	}
	g.inspect = g.chunk
	return len(head), nil
}

func (g *xzGuard) chunk() (int, error) {
	head, err := g.peek(5)
	switch {
	case err != nil:
		return 0, err
	case head[0] == 0: // the end of the block
		g.inspect = g.block
		return g.padded(1) + g.checkSize, nil
	case head[0] < 0x80: // stored
		return 3 + int(binary.BigEndian.Uint16(head[1:])) + 1, nil
	case head[0] < 0xC0: // compressed
		return 5 + int(binary.BigEndian.Uint16(head[3:])) + 1, nil
	default: // compressed, with a byte of new properties
		return 6 + int(binary.BigEndian.Uint16(head[3:])) + 1, nil
	}
}

func (g *xzGuard) index() (int, error) {
	if g.indexNumbers == 0 {
		g.inspect = g.stream
		return g.padded(0) + xzCRCSize + xzFooterSize, nil
	}
	head, err := g.peek(1)
	if err == nil && head[0] < 0x80 { // the last byte of a number
		g.indexNumbers--
	}
	return len(head), err
}
