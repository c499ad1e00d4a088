package image

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"
)

// Format is the layout of an image, spelled as libvirt spells it.
type Format string

// The formats that Identify tells apart.
const (
	Raw   Format = "raw"
	QCOW2 Format = "qcow2"
	ISO   Format = "iso"
)

const (
	// headerSize reaches past an ISO's first volume descriptor, the furthest thing that Identify reads.
	headerSize     = 64 << 10
	isoMagicOffset = 0x8001

	qcowVersionOffset  = 4
	qcowBackingOffset  = 8
	qcowSizeOffset     = 24
	qcowFeaturesOffset = 72
	qcowHeaderSize     = 80
	qcowExternalData   = 1 << 2
)

// foreignFormats would pass for raw, and give a disk that does not boot.
var foreignFormats = []struct {
	name   string
	offset int
	magic  string
}{
	{"VMDK", 0, "KDMV"},
	{"VMDK", 0, "# Disk DescriptorFile"},
	{"VHDX", 0, "vhdxfile"},
	{"VHD", 0, "conectix"},
	{"QED", 0, "QED\x00"},
	{"VDI", 64, "\x7f\x10\xda\xbe"},
}

// Header is what the start of an image says about it.
type Header struct {
	Format Format
	// VirtualSize is the size of the disk that a guest sees. It is zero for raw and ISO images, whose size is
	// their length.
	VirtualSize uint64
}

// Identify reads the first 64 KiB of an image, or all of a shorter one. It refuses what cannot serve as a disk.
func Identify(head []byte) (Header, error) {
	switch {
	case len(head) == 0:
		return Header{}, errors.New("it is empty")
	case hasMagic(head, 0, "QFI\xfb"):
		return identifyQCOW2(head)
	case hasMagic(head, isoMagicOffset, "CD001"):
		return Header{Format: ISO}, nil
	case strings.HasPrefix(http.DetectContentType(head), "text/html"):
		return Header{}, errors.New("it is a web page, not a disk image; give the address of the image itself")
	}
	for _, foreign := range foreignFormats {
		if hasMagic(head, foreign.offset, foreign.magic) {
			return Header{}, fmt.Errorf("it is a %s image; convert it with `qemu-img convert -O qcow2`", foreign.name)
		}
	}
	return Header{Format: Raw}, nil
}

func identifyQCOW2(head []byte) (Header, error) {
	if len(head) < qcowHeaderSize {
		return Header{}, errors.New("its qcow2 header is cut off")
	}
	version := binary.BigEndian.Uint32(head[qcowVersionOffset:])
	if version != 2 && version != 3 {
		return Header{}, fmt.Errorf("it is a version %d qcow image; convert it with `qemu-img convert -O qcow2`", version)
	}
	// Either reference would let the image's author show any file of the hypervisor to the guest.
	hasBacking := binary.BigEndian.Uint64(head[qcowBackingOffset:]) != 0
	hasDataFile := version == 3 && binary.BigEndian.Uint64(head[qcowFeaturesOffset:])&qcowExternalData != 0
	if hasBacking || hasDataFile {
		return Header{}, errors.New("it names a backing file or an external data file; " +
			"make it stand alone with `qemu-img convert -O qcow2`")
	}
	size := binary.BigEndian.Uint64(head[qcowSizeOffset:])
	if size > math.MaxInt64 {
		return Header{}, errors.New("its qcow2 header gives an impossible size")
	}
	return Header{Format: QCOW2, VirtualSize: size}, nil
}

func hasMagic(head []byte, offset int, magic string) bool {
	end := offset + len(magic)
	return len(head) >= end && string(head[offset:end]) == magic
}
