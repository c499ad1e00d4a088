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
)

type signature struct {
	name   string
	offset int
	magic  string
}

// archives are the formats that may contain an image but are not one. Some distributions publish theirs in one.
var archives = []signature{
	{name: "tar", offset: 257, magic: "ustar"},
	{name: "zip", offset: 0, magic: "PK\x03\x04"},
	{name: "7z", offset: 0, magic: "7z\xbc\xaf\x27\x1c"},
	{name: "lz4", offset: 0, magic: "\x04\x22\x4d\x18"},
}

// unsupportedFormats are the disk formats that are refused. They would otherwise pass for raw, and give a disk that
// does not boot.
var unsupportedFormats = []signature{
	{name: "VMDK", offset: 0, magic: "KDMV"},
	{name: "VMDK", offset: 0, magic: "# Disk DescriptorFile"},
	{name: "VHDX", offset: 0, magic: "vhdxfile"},
	{name: "VHD", offset: 0, magic: "conectix"},
	{name: "QED", offset: 0, magic: "QED\x00"},
	{name: "VDI", offset: 64, magic: "\x7f\x10\xda\xbe"},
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
	header, err := identifyFile(head)
	if err != nil || header.Format == QCOW2 {
		return header, err
	}
	if err := refusePackedContent(head); err != nil {
		return Header{}, err
	}
	return header, nil
}

// identifyFile is Identify for a file that need not be a disk, and so may be compressed or an archive.
func identifyFile(head []byte) (Header, error) {
	switch {
	case len(head) == 0:
		return Header{}, errors.New("it is empty")
	case hasMagic(head, 0, qcowMagic):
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
	for _, format := range unsupportedFormats {
		if hasMagic(head, format.offset, format.magic) {
			return fmt.Errorf("it is a %s image; convert it with `qemu-img convert -O qcow2`", format.name)
		}
	}
	return nil
}

func refusePackedContent(head []byte) error {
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

// namesDataFile reports whether a qcow2 header refers to an external data file. It also searches the header's
// extensions, where the name may stand without the feature's flag.
func namesDataFile(head []byte, version uint32) bool {
	if version == 3 && binary.BigEndian.Uint64(head[qcowFeaturesOffset:])&qcowExternalData != 0 {
		return true
	}
	_, named := qcow2Extension(head, qcowDataFileExtension)
	return named
}

// qcow2Extension finds a header extension by its type, and returns head from the start of its data.
func qcow2Extension(head []byte, kind uint32) (data []byte, found bool) {
	at := uint64(QCOW2HeaderBytes)
	if binary.BigEndian.Uint32(head[qcowVersionOffset:]) == 3 {
		at = uint64(binary.BigEndian.Uint32(head[qcowHeaderLengthOffset:]))
	}
	for at+8 <= uint64(len(head)) {
		switch binary.BigEndian.Uint32(head[at:]) {
		case 0:
			return nil, false
		case kind:
			return head[at+8:], true
		}
		at += 8 + (uint64(binary.BigEndian.Uint32(head[at+4:]))+7)&^7
	}
	return nil, false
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
