package virtxml

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/beevik/etree"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// This file rewrites a domain's definitions for another host.

// Rehouse returns a domain's or a snapshot's XML with the destination's files in the place of the source's.
func Rehouse(doc string, moves []Relocation) (string, error) {
	tree, err := parseTree(doc)
	if err != nil {
		return "", fmt.Errorf("read the XML for the other host: %w", err)
	}
	for _, moved := range moves {
		moved.applyOutsideDisks(tree)
	}
	doc, err = tree.WriteToString()
	for _, moved := range moves {
		// A file that keeps its path needs no entry in the metadata.
		moved.From = without(moved.From, func(source string) bool { return source == SourceKey(moved.To.Source) })
		if err == nil {
			doc, err = moved.Apply(doc)
		}
	}
	return doc, err
}

// applyOutsideDisks renames the file wherever it is no disk's. It also drops a disk's chain, which may be another on the destination.
func (r Relocation) applyOutsideDisks(tree *etree.Document) {
	to := SourceKey(r.To.Source)
	for _, disk := range tree.FindElements("//devices/disk") {
		source, chain := disk.SelectElement("source"), disk.SelectElement("backingStore")
		if source != nil && chain != nil && slices.Contains(r.From, sourceKeyOf(source)) {
			disk.RemoveChild(chain)
		}
	}
	for _, element := range tree.FindElements("//os/*") {
		if element.Tag != "cmdline" && slices.Contains(r.From, path.Clean(element.Text())) {
			element.SetText(to)
		}
	}
	for _, entry := range tree.FindElements("//sysinfo/entry[@file]") {
		if slices.Contains(r.From, path.Clean(entry.SelectAttrValue("file", ""))) {
			entry.CreateAttr("file", to)
		}
	}
}

// OnHostOf returns an interface with what differs from host to host taken from another: what it is attached to, and its
// addresses there. A user-mode interface is attached to nothing, and stays as it is.
func OnHostOf(nic, other spec.DomainInterface) spec.DomainInterface {
	if nic.User == nil && other.User == nil {
		nic.Network, nic.Bridge, nic.Direct = other.Network, other.Bridge, other.Direct
		nic.Filter, nic.VLAN, nic.Addresses, nic.Hostname = other.Filter, other.VLAN, other.Addresses, other.Hostname
	}
	return nic
}

// Reattach puts the managed interfaces on the networks that these inputs give them on another host. It returns the inputs that
// the definition's interfaces then stand for.
func (e *DomainEdit) Reattach(wanted []spec.DomainInterface) ([]spec.DomainInterface, error) {
	e.Record.Interfaces = slices.Clone(e.Record.Interfaces)
	nics := readInterfaces(e.Def, e.Record, wanted)
	for i, nic := range nics {
		if next, stays := find(wanted, func(n spec.DomainInterface) bool { return n.MAC == nic.MAC }); stays {
			nics[i] = OnHostOf(nic, next)
		}
		var network string
		if nics[i].Network != "" {
			var err error
			if network, err = e.NetworkName(nics[i].Network); err != nil {
				return nil, fmt.Errorf("interfaces: %w", err)
			}
		}
		writeInterface(e.Def, nics[i], network)
		at := slices.IndexFunc(e.Record.Interfaces, func(r RecordedInterface) bool { return r.MAC == string(nic.MAC) })
		e.Record.Interfaces[at].Network, e.Record.Interfaces[at].NetworkInput = network, nics[i].Network
	}
	return nics, nil
}

// FitToHost gives a definition the destination's QEMU, whose path differs among distributions. It fails if that cannot run it.
func FitToHost(def *libvirtxml.Domain, caps *libvirtxml.Caps) error {
	arch := spec.Token(def.OS.Type.Arch)
	guest, _ := guestCapabilities(caps, arch)
	kind, offered := find(guest.Arch.Domains, func(d libvirtxml.CapsGuestDomain) bool { return d.Type == def.Type })
	if !offered {
		return fmt.Errorf("it cannot run %s guests of type %s; install QEMU for them there, or choose another host", arch, def.Type)
	}
	if CheckMachine(spec.DomainArgs{Arch: arch, Machine: spec.Token(def.OS.Type.Machine)}, caps) != nil {
		return fmt.Errorf("its QEMU has no machine type %q; first set machine to one that `virsh capabilities` lists on both hosts, "+
			"which restarts the VM, or upgrade that QEMU", def.OS.Type.Machine)
	}
	directory, name := path.Split(def.Devices.Emulator)
	packaged := strings.HasPrefix(directory, "/usr/") && !strings.Contains(directory, "/local/")
	if packaged && (strings.HasPrefix(name, "qemu-") || name == "kvm") {
		def.Devices.Emulator = cmp.Or(kind.Emulator, guest.Arch.Emulator)
	}
	return nil
}

// Rehearsal describes a domain with nothing in it, whose migration shows whether that of def could reach the destination.
func Rehearsal(token string, caps *libvirtxml.Caps, def *libvirtxml.Domain) *libvirtxml.Domain {
	helper := Helper(token, caps, nil)
	helper.OS.Type.Arch, helper.OS.Type.Machine = def.OS.Type.Arch, def.OS.Type.Machine
	return helper
}

// BootFiles lists the files besides its disks that QEMU reads when it starts a definition, but for the UEFI variables.
func BootFiles(def *libvirtxml.Domain) (files []string) {
	for _, file := range []string{def.OS.Kernel, def.OS.Initrd, def.OS.DTB, orZero(def.OS.Loader).Path, IgnitionFile(def)} {
		if path.IsAbs(file) {
			files = append(files, path.Clean(file))
		}
	}
	return files
}

// IsOnServer reports whether a disk's source is on a server that every host reaches by the same name.
func IsOnServer(source *libvirtxml.DomainDiskSource) bool {
	return source.Network != nil && !slices.ContainsFunc(source.Network.Hosts, func(server libvirtxml.DomainDiskSourceHost) bool {
		address, _ := netip.ParseAddr(server.Name)
		return server.Socket != "" || server.Name == "localhost" || address.IsLoopback()
	})
}

// TPMStateVersions lists the directories, within libvirt's for a domain, that may hold the state of its emulated TPM.
func TPMStateVersions(def *libvirtxml.Domain) (current string, retired []string) {
	directories := map[string]string{"1.2": "tpm1.2", "2.0": "tpm2", "": "tpm2"}
	if tpm, found := find(def.Devices.TPMs, isEmulatedTPM); found {
		current = directories[tpm.Backend.Emulator.Version]
	}
	if hadTPM(def) {
		retired = without([]string{"tpm1.2", "tpm2"}, func(name string) bool { return name == current })
	}
	return current, retired
}

// HasTPMStateElsewhere reports whether a definition says itself where its TPM's state is.
func HasTPMStateElsewhere(def *libvirtxml.Domain) bool {
	tpm, found := find(def.Devices.TPMs, isEmulatedTPM)
	return found && tpm.Backend.Emulator.Source != nil
}

// LeavesSubnets reports whether a guest with these addresses would be stranded on a network: it has subnets, and none holds one.
func LeavesSubnets(network *libvirtxml.Network, addresses []string) bool {
	held := func(address string) bool {
		ip, _ := netip.ParseAddr(address)
		return slices.ContainsFunc(network.IPs, func(subnet libvirtxml.NetworkIP) bool { return ipPrefix(subnet).Contains(ip) })
	}
	return len(network.IPs) > 0 && len(addresses) > 0 && !slices.ContainsFunc(addresses, held)
}
