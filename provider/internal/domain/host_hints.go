package domain

import (
	"fmt"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

const withoutForwards = "use a newer libvirt, or a network of qemu:///system"

// withHostHint adds to libvirt's refusal of a definition or a start what the host may lack. Only the text tells, because libvirt passes
// on the words of QEMU and its helpers under one code.
func withHostHint(def *libvirtxml.Domain, err error) error {
	if !host.IsRefusal(err) {
		return err
	}
	if hint := hostHint(def, err.Error()); hint != "" {
		return fmt.Errorf("%w; %s", err, hint)
	}
	return err
}

func hostHint(def *libvirtxml.Domain, said string) string {
	says := func(words string) bool { return strings.Contains(said, words) }
	switch {
	case virtxml.UsesPasst(def) && says("element 'backend'"):
		return "port forwards need passt, which this host's libvirt was built without, as Debian 12's is; " + withoutForwards
	case virtxml.UsesPasst(def) && says("Cannot assign requested address"):
		return "the hypervisor does not have a forward's hostAddress; give one that it has, or omit it"
	case virtxml.UsesPasst(def) && (says("Address already in use") || says("Failed to bind")):
		return "a forwarded port is in use, or is below 1024; choose another hostPort, or for a VirtualMachine another sshPort"
	case virtxml.UsesPasst(def) && says("passt"):
		return "port forwards need passt on the hypervisor: `apt install passt`, or `dnf install passt`"
	case says("Unable to find 'efi' firmware") || says("Unable to find any firmware"):
		return "UEFI needs its firmware on the hypervisor: `apt install ovmf`, or `dnf install edk2-ovmf`"
	case says("Permission denied") && (says("Could not open") || says("Cannot access storage file") || says("Cannot access backing file")):
		return "QEMU's user must be able to enter every directory above that file; on NFS with root_squash, also set the " +
			"volume's permissions"
	default:
		return ""
	}
}
