package image

import (
	"bytes"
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
	qcowHeaderSize     = 104
	qcowExternalData   = 1 << 2

	qcowV2HeaderSize       = 72
	qcowHeaderLengthOffset = 100
	qcowDataFileExtension  = 0x44415441
)

type signature struct {
	name   string
	offset int
	magic  string
}

// archives hold an image at best. Some distributions publish theirs in one.
var archives = []signature{
	{"tar", 257, "ustar"},
	{"zip", 0, "PK\x03\x04"},
	{"7z", 0, "7z\xbc\xaf\x27\x1c"},
	{"lz4", 0, "\x04\x22\x4d\x18"},
}

// foreignFormats would pass for raw, and give a disk that does not boot.
var foreignFormats = []signature{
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
	// VirtualSize is the size of the disk that a guest sees. The size of a raw or ISO image is its length, so it is
	// zero where that is not known in advance.
	VirtualSize uint64
}

// Identify reads the first 64 KiB of an image, or all of a shorter one. It refuses what cannot serve as a disk.
func Identify(head []byte) (Header, error) {
	switch {
	case len(head) == 0:
		return Header{}, errors.New("it is empty")
	case hasMagic(head, 0, "QFI\xfb"):
		return identifyQCOW2(head)
	}
	if err := refuseOtherContent(head); err != nil {
		return Header{}, err
	}
	if hasMagic(head, isoMagicOffset, "CD001") {
		return Header{Format: ISO}, nil
	}
	return Header{Format: Raw}, nil
}

func refuseOtherContent(head []byte) error {
	kind := http.DetectContentType(bytes.TrimPrefix(head, []byte("\uFEFF")))
	if strings.HasPrefix(kind, "text/html") || strings.HasPrefix(kind, "text/xml") {
		return errors.New("it is a web page, not a disk image; give the address of the image itself")
	}
	for _, foreign := range foreignFormats {
		if hasMagic(head, foreign.offset, foreign.magic) {
			return fmt.Errorf("it is a %s image; convert it with `qemu-img convert -O qcow2`", foreign.name)
		}
	}
	for _, archive := range archives {
		if hasMagic(head, archive.offset, archive.magic) {
			return fmt.Errorf("it is a %s archive; extract the image, and give its path", archive.name)
		}
	}
	for _, compression := range compressions {
		if hasMagic(head, 0, compression.magic) {
			return fmt.Errorf("it is compressed twice; undo the %s yourself, and give the image's path", compression.name)
		}
	}
	return nil
}

// namesDataFile looks through the header's extensions, where the name may stand without the feature's flag.
func namesDataFile(head []byte, version uint32) bool {
	at := uint64(qcowV2HeaderSize)
	if version == 3 {
		if binary.BigEndian.Uint64(head[qcowFeaturesOffset:])&qcowExternalData != 0 {
			return true
		}
		at = uint64(binary.BigEndian.Uint32(head[qcowHeaderLengthOffset:]))
	}
	for at+8 <= uint64(len(head)) {
		switch binary.BigEndian.Uint32(head[at:]) {
		case 0:
			return false
		case qcowDataFileExtension:
			return true
		}
		at += 8 + (uint64(binary.BigEndian.Uint32(head[at+4:]))+7)&^7
	}
	return false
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
	if hasBacking || namesDataFile(head, version) {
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
