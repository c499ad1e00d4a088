package virtxml

import (
	"cmp"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func filesystemKey(target string) string { return "filesystem " + target }

func declaredFilesystems(args spec.DomainArgs) (keys []string) {
	for _, folder := range args.Filesystems {
		keys = append(keys, filesystemKey(folder.Target))
	}
	return keys
}

func removeFilesystems(devices *libvirtxml.DomainDeviceList, drop func(key string) bool) {
	devices.Filesystems = without(devices.Filesystems, func(f libvirtxml.DomainFilesystem) bool {
		if folder, modelled := filesystemOf(f); modelled {
			return drop(filesystemKey(folder.Target))
		}
		return drop("")
	})
}

// filesystemOf converts a filesystem to its inputs, which can describe only a directory of the host.
func filesystemOf(f libvirtxml.DomainFilesystem) (_ spec.DomainFilesystem, modelled bool) {
	folder := spec.DomainFilesystem{
		Source: spec.HostPath(orZero(orZero(f.Source).Mount).Dir), Target: orZero(f.Target).Dir,
		Driver: spec.NineP, ReadOnly: f.ReadOnly != nil,
	}
	if isVirtioFS(f) {
		folder.Driver = spec.VirtioFS
	}
	folder.AccessMode = unlessDefault(spec.Token(cmp.Or(f.AccessMode, "passthrough")), folder.DefaultAccessMode())
	return folder, folder.Source != ""
}

func isVirtioFS(f libvirtxml.DomainFilesystem) bool {
	return orZero(f.Driver).Type == string(spec.VirtioFS)
}

func writeFilesystems(def *libvirtxml.Domain, args spec.DomainArgs) {
	for _, folder := range args.Filesystems {
		f := findOrAppend(&def.Devices.Filesystems, func(f libvirtxml.DomainFilesystem) bool { return orZero(f.Target).Dir == folder.Target })
		if virtiofs := folder.Driver == spec.VirtioFS; virtiofs != isVirtioFS(*f) {
			// Each driver refuses the other's settings.
			*f = libvirtxml.DomainFilesystem{Address: f.Address, Alias: f.Alias}
			if virtiofs {
				f.Driver = &libvirtxml.DomainFilesystemDriver{Type: string(spec.VirtioFS)}
			}
		}
		f.Source = &libvirtxml.DomainFilesystemSource{Mount: &libvirtxml.DomainFilesystemSourceMount{Dir: string(folder.Source)}}
		f.Target = &libvirtxml.DomainFilesystemTarget{Dir: folder.Target}
		f.AccessMode, f.ReadOnly = string(cmp.Or(folder.AccessMode, folder.DefaultAccessMode())), nil
		if folder.ReadOnly {
			f.ReadOnly = &libvirtxml.DomainFilesystemReadOnly{}
		}
	}
}

func readFilesystems(def *libvirtxml.Domain, args *spec.DomainArgs) {
	var found []spec.DomainFilesystem
	for _, f := range def.Devices.Filesystems {
		folder, _ := filesystemOf(f)
		found = append(found, folder)
	}
	args.Filesystems = inKnownOrder(args.Filesystems, found,
		func(a, b spec.DomainFilesystem) bool { return a.Target == b.Target },
		func(known spec.DomainFilesystem, folder *spec.DomainFilesystem) {
			if known.AccessMode != "" {
				folder.AccessMode = cmp.Or(folder.AccessMode, folder.DefaultAccessMode())
			}
		})
}

// shareMemory makes the guest's memory shared while a declared filesystem uses virtiofs, because virtiofsd is another
// process. It undoes only its own change, and only once no device needs shared memory.
func (e *DomainEdit) shareMemory(args spec.DomainArgs) {
	devices, backing := e.Def.Devices, orZero(e.Def.MemoryBacking)
	wanted := slices.ContainsFunc(args.Filesystems, func(f spec.DomainFilesystem) bool { return f.Driver == spec.VirtioFS })
	needed := slices.ContainsFunc(devices.Filesystems, isVirtioFS) ||
		slices.ContainsFunc(devices.Interfaces, func(n libvirtxml.DomainInterface) bool { return orZero(n.Source).VHostUser != nil }) ||
		slices.ContainsFunc(devices.Disks, func(d libvirtxml.DomainDisk) bool { return orZero(d.Source).VHostUser != nil })
	switch {
	case wanted && orZero(backing.MemoryAccess).Mode != "shared":
		backing.MemoryAccess = &libvirtxml.DomainMemoryAccess{Mode: "shared"}
		// Without a source, libvirt backs shared memory with a file on the host's disk.
		backing.MemorySource = cmp.Or(backing.MemorySource, &libvirtxml.DomainMemorySource{Type: "memfd"})
		e.Record.SharedMemory = true
	case !needed && e.Record.SharedMemory:
		backing.MemoryAccess, e.Record.SharedMemory = nil, false
		if orZero(backing.MemorySource).Type == "memfd" {
			backing.MemorySource = nil
		}
	default:
		return
	}
	e.Def.MemoryBacking = &backing
}
