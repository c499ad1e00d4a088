package virtxml

import (
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// MoveDisk gives a slot the disk of another, with the settings that no input describes, such as its sector size. The slot
// keeps its own address and place in the boot order. On another bus, the disk keeps only what every bus can have.
func MoveDisk(to, from *libvirtxml.DomainDisk, bus spec.Token) {
	moved, target := *from, orZero(from.Target)
	if target.Bus == string(bus) {
		moved.Driver, moved.IOTune = new(orZero(from.Driver)), nil
		if from.IOTune != nil {
			moved.IOTune = new(*from.IOTune)
		}
	} else {
		moved = libvirtxml.DomainDisk{Alias: from.Alias, Transient: from.Transient, BlockIO: from.BlockIO, Shareable: from.Shareable}
		target = libvirtxml.DomainDiskTarget{Bus: string(bus)}
	}
	if AliasOf(from) == "" || IsAttachment(from) {
		moved.Alias = nil
	}
	moved.Target, moved.Boot, moved.Address = &target, to.Boot, nil
	if orZero(to.Target).Bus == string(bus) {
		moved.Address = to.Address
	}
	CopyDiskImage(&moved, from)
	*to = moved
}
