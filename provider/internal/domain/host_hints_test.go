package domain

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"libvirt.org/go/libvirtxml"
)

func TestHostHint(t *testing.T) {
	plain := &libvirtxml.Domain{Devices: &libvirtxml.DomainDeviceList{}}
	forwarding := &libvirtxml.Domain{Devices: &libvirtxml.DomainDeviceList{
		Interfaces: []libvirtxml.DomainInterface{{Backend: &libvirtxml.DomainInterfaceBackend{Type: "passt"}}},
	}}
	for _, c := range []struct {
		def        *libvirtxml.Domain
		said, want string
	}{
		{def: forwarding, said: "Child process (passt --one-off) unexpected exit status 1: Failed to bind port 22", want: "another hostPort"},
		{def: forwarding, said: "Cannot find 'passt' in path", want: "apt install passt"},
		{def: forwarding, said: "Invalid value for attribute 'type' in element 'backend': 'passt'", want: "was built without"},
		{def: forwarding, said: "Failed to bind port 22 (Cannot assign requested address)", want: "hostAddress"},
		{def: plain, said: "Unable to find any firmware to satisfy 'efi'", want: "apt install ovmf"},
		{def: plain, said: "Cannot access storage file '/home/ann/vm' (as uid:64055): Permission denied", want: "every directory above"},
		{def: plain, said: "-vnc 127.0.0.1:0: Address already in use"},
		{def: forwarding, said: "cannot set up guest memory"},
	} {
		hint := hostHint(c.def, c.said)
		assert.Contains(t, hint, c.want, c.said)
		assert.Equal(t, c.want == "", hint == "", c.said)
	}
}
