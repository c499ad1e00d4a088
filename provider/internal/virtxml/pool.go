package virtxml

import (
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// Pool describes a new pool. It names no permissions, so those of an existing directory stay as they are.
func Pool(args spec.PoolArgs) *libvirtxml.StoragePool {
	return &libvirtxml.StoragePool{
		Type:   string(args.Type),
		Name:   string(args.Name),
		Target: &libvirtxml.StoragePoolTarget{Path: string(args.Directory())},
	}
}

// PoolArgs is the inverse of Pool. libvirt keeps autostart outside the XML.
func PoolArgs(definition *libvirtxml.StoragePool, autostart bool) spec.PoolArgs {
	args := spec.PoolArgs{Name: spec.Name(definition.Name), Type: spec.PoolType(definition.Type), Autostart: autostart}
	if definition.Target != nil {
		args.Path = spec.Directory(definition.Target.Path)
	}
	return args
}
