package host

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"time"

	"github.com/digitalocean/go-libvirt"
)

const (
	// uploadPacket is about what virsh sends at once. libvirtd can be several times slower with 1 MiB packets.
	// go-libvirt sends one packet for each Read.
	uploadPacket = 256 << 10
	// uploadChunk is how much of the source is read, and tested for zeros, at once.
	uploadChunk = 1 << 20
	// shortestHole is the run of zeros that is worth skipping. go-libvirt has no sparse streams, so a hole ends one
	// upload and starts another, and libvirt rescans the pool after each.
	shortestHole = 4 * uploadChunk
	// abortTimeout is how long the daemon gets to confirm that a stream is aborted.
	abortTimeout = 5 * time.Second
)

var zeroChunk [uploadChunk]byte

// Upload writes content into a volume that has just been created, and fails unless content ends in io.EOF.
// In a file, long runs of zeros are left as holes.
func (v Volume) Upload(ctx context.Context, content io.Reader) error {
	// libvirt would only report that the stream was aborted; the context carries the reason.
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	connected, disconnect := untilAborted(ctx)
	defer disconnect()
	err := v.host.stream(connected, func(l *libvirt.Libvirt) error {
		kind, _, allocation, err := l.StorageVolGetInfo(v.StorageVol)
		if err != nil {
			return err
		}
		extents := newExtentReader(ctx, content, readsAsZeros(libvirt.StorageVolType(kind), allocation))
		extents.failed = abort
		return v.uploadExtents(l, extents, libvirt.StorageVolType(kind) == libvirt.StorageVolFile)
	})
	err = cmp.Or(context.Cause(ctx), err)
	return volumeError("fill", v.Name, err)
}

// untilAborted returns the context for an upload's connection, which ends abortTimeout after ctx. The upload's reader aborts the
// stream meanwhile. libvirt 11.3 can hang, for all its clients, if a connection closes while its stream is open.
func untilAborted(ctx context.Context) (context.Context, context.CancelFunc) {
	if ctx.Err() != nil {
		return context.WithCancel(ctx) // No stream has begun.
	}
	connected, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(abortTimeout, disconnect) })
	return connected, disconnect
}

// uploadExtents uploads each extent, in portions that the pool has room for.
//
// libvirt 11.3 hangs or crashes, for all its clients, if a packet of a stream arrives after a write has failed. So a stream
// takes only a share of the free space. As that runs out the streams shrink to one packet each, whose failure is harmless.
func (v Volume) uploadExtents(l *libvirt.Libvirt, extents *extentReader, isFile bool) error {
	err := extents.findData()
	portion := &io.LimitedReader{R: extents}
	if !isFile || len(extents.data) <= uploadPacket {
		portion.N = math.MaxInt64 // A device has its space already, and a seed is one packet.
	}
	for err == nil && extents.next() {
		if portion.N == 0 {
			portion.N, err = v.safePortion(l)
		}
		if err == nil {
			err = v.uploadAt(l, extents.offset, portion)
		}
	}
	return err
}

// safePortion returns how many bytes to send before looking at the pool's free space again.
func (v Volume) safePortion(l *libvirt.Libvirt) (int64, error) {
	const share = 8 // Other uploads, and guests, write to the pool too.
	pool, err := l.StoragePoolLookupByVolume(v.StorageVol)
	if err != nil {
		return 0, err
	}
	// libvirt declines while a volume is being made in the pool, and its last figure then stands.
	if err := l.StoragePoolRefresh(pool, 0); err != nil && !IsRefusal(err) {
		return 0, err
	}
	_, _, _, available, err := l.StoragePoolGetInfo(pool)
	return int64(max(available/share/uploadPacket, 1) * uploadPacket), err
}

// Extend makes the volume's file longer, by writing its new last byte. Unlike Grow, it takes no notice of what the
// file's bytes look like. A file that is long enough stays as it is.
func (v Volume) Extend(ctx context.Context, length uint64) error {
	err := v.host.doSlow(ctx, func(l *libvirt.Libvirt) error {
		_, _, physical, err := l.StorageVolGetInfoFlags(v.StorageVol, uint32(libvirt.StorageVolGetPhysical))
		if err != nil || physical >= length {
			return err
		}
		return v.uploadAt(l, length-1, bytes.NewReader([]byte{0}))
	})
	return volumeError("grow", v.Name, err)
}

var errNotStored = errors.New("the volume does not hold what was written to it; check that its pool has enough free space")

// uploadAt writes content at an offset, and reads its end back. libvirt writes in the background, and reports an error
// only in answer to a later packet, so one near the end is lost.
func (v Volume) uploadAt(l *libvirt.Libvirt, offset uint64, content io.Reader) error {
	sent := &tailRecorder{source: content, offset: offset}
	if err := l.StorageVolUpload(v.StorageVol, sent, offset, 0, 0); err != nil {
		return err
	}
	for _, packet := range sent.tail() {
		stored, err := v.download(l, packet.offset, uint64(len(packet.data)))
		if err != nil {
			return err
		}
		if !bytes.Equal(stored, packet.data) {
			return errNotStored
		}
	}
	return nil
}

// packet is what one Read returned, and where it belongs in the volume.
type packet struct {
	offset uint64
	data   []byte
}

// tailRecorder keeps the last packet that is read from a stream, and the last one that is not all zeros. libvirt writes
// nothing after an error, so if both are stored, so is the rest. Zeros alone would not show that, since a hole reads the same.
type tailRecorder struct {
	source         io.Reader
	offset         uint64
	lastData, last packet
}

func (t *tailRecorder) Read(p []byte) (int, error) {
	n, err := t.source.Read(p[:min(len(p), uploadPacket)])
	switch {
	case n == 0:
	case bytes.Equal(p[:n], zeroChunk[:n]):
		t.last = packet{offset: t.offset, data: zeroChunk[:n]}
	default:
		t.lastData, t.last = packet{offset: t.offset, data: append(t.lastData.data[:0], p[:n]...)}, packet{}
	}
	t.offset += uint64(n)
	return n, err
}

func (t *tailRecorder) tail() []packet {
	return slices.DeleteFunc([]packet{t.lastData, t.last}, func(p packet) bool { return len(p.data) == 0 })
}

// readsAsZeros reports whether what an upload skips will read as zeros. A block device holds whatever its last user
// left. A new file holds at most an empty qcow2's tables, which lie in the first chunk, and that is always written.
func readsAsZeros(kind libvirt.StorageVolType, allocation uint64) bool {
	return kind == libvirt.StorageVolFile && allocation <= uploadChunk
}

// extentReader splits a stream at its holes. After each call of next, it reads one extent in whole packets.
type extentReader struct {
	source    io.Reader
	sparse    bool
	cancelled func() error
	failed    func(error)

	offset uint64 // where the next byte that Read returns belongs
	zeros  uint64 // the zeros that come before data
	data   []byte // what has been read from the source, and not yet returned
	buffer []byte
	ended  bool // the source has no more
}

func newExtentReader(ctx context.Context, source io.Reader, sparse bool) *extentReader {
	return &extentReader{
		source: source, sparse: sparse, cancelled: ctx.Err, failed: func(error) {}, buffer: make([]byte, uploadChunk),
	}
}

// next moves offset past the hole that ended the last extent, and reports whether another follows.
func (e *extentReader) next() bool {
	e.offset, e.zeros = e.offset+e.zeros, 0
	return !e.ended || len(e.data) > 0
}

func (e *extentReader) Read(p []byte) (int, error) {
	if e.zeros == 0 && len(e.data) == 0 {
		if err := e.findData(); err != nil {
			e.failed(err)
			return 0, err
		}
	}
	p = p[:min(len(p), uploadPacket)]
	var n int
	switch {
	case e.zeros >= shortestHole, len(e.data) == 0:
		return 0, io.EOF
	case e.zeros > 0:
		n = copy(p, zeroChunk[:min(e.zeros, uploadChunk)])
		e.zeros -= uint64(n)
	default:
		n = copy(p, e.data)
		e.data = e.data[n:]
	}
	e.offset += uint64(n)
	return n, nil
}

// findData reads on to the next chunk that has to be written, and counts the zeros before it.
func (e *extentReader) findData() error {
	for !e.ended {
		chunk, err := e.readChunk()
		if err != nil {
			return err
		}
		if !e.sparse || e.offset == 0 || !bytes.Equal(chunk, zeroChunk[:len(chunk)]) {
			e.data = chunk
			return nil
		}
		e.zeros += uint64(len(chunk))
	}
	if e.zeros > 0 {
		// Only a write gives the file its length.
		e.zeros, e.data = e.zeros-1, zeroChunk[:1]
	}
	return nil
}

func (e *extentReader) readChunk() ([]byte, error) {
	// While zeros are skipped nothing is sent, so a closed connection would go unnoticed.
	filled, err := 0, e.cancelled()
	// Not io.ReadFull, which gives a short last chunk the same error as a cut-off source.
	for filled < len(e.buffer) && err == nil {
		var n int
		n, err = e.source.Read(e.buffer[filled:])
		filled += n
	}
	if errors.Is(err, io.EOF) {
		e.ended, err = true, nil
	}
	return e.buffer[:filled], err
}
