package virtxml

import (
	"cmp"
	"path"
	"strconv"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// Pool describes a new pool. It names no permissions, so those of an existing directory stay as they are.
func Pool(args spec.PoolArgs) *libvirtxml.StoragePool {
	definition := &libvirtxml.StoragePool{Type: string(args.Type), Name: string(args.Name)}
	if directory := args.Directory(); directory != "" {
		definition.Target = &libvirtxml.StoragePoolTarget{Path: string(directory)}
	}
	if args.Source != nil && args.Type != spec.PoolDir {
		definition.Source = poolSource(args.Type, *args.Source)
	}
	return definition
}

func poolSource(kind spec.PoolType, args spec.PoolSource) *libvirtxml.StoragePoolSource {
	source := &libvirtxml.StoragePoolSource{Name: args.Name}
	for _, device := range args.Devices {
		source.Device = append(source.Device, libvirtxml.StoragePoolSourceDevice{Path: string(device)})
	}
	if args.Target != "" {
		source.Device = []libvirtxml.StoragePoolSourceDevice{{Path: args.Target}}
	}
	for _, server := range args.Hosts {
		host := libvirtxml.StoragePoolSourceHost{Name: server.Name}
		if server.Port != 0 {
			host.Port = strconv.Itoa(server.Port)
		}
		source.Host = append(source.Host, host)
	}
	if args.Dir != "" {
		source.Dir = &libvirtxml.StoragePoolSourceDir{Path: string(args.Dir)}
	}
	if args.Initiator != "" {
		ensure(&source.Initiator).IQN.Name = args.Initiator
	}
	if args.Format != "" {
		ensure(&source.Format).Type = string(args.Format)
	}
	if args.Auth != nil {
		source.Auth = poolAuth(kind, *args.Auth)
	}
	return source
}

func poolAuth(kind spec.PoolType, args spec.PoolAuth) *libvirtxml.StoragePoolSourceAuth {
	auth := &libvirtxml.StoragePoolSourceAuth{Type: "chap", Username: args.Username}
	if kind == spec.PoolRBD {
		auth.Type = "ceph"
	}
	if args.SecretID.IsUUID() {
		ensure(&auth.Secret).UUID = string(args.SecretID)
	} else {
		ensure(&auth.Secret).Usage = string(args.SecretID)
	}
	return auth
}

// PoolArgs reads a pool's inputs from its definition. autostart is passed in, because libvirt keeps it outside the XML.
func PoolArgs(definition *libvirtxml.StoragePool, autostart bool) spec.PoolArgs {
	args := spec.PoolArgs{Name: spec.Name(definition.Name), Type: spec.PoolType(definition.Type), Autostart: autostart}
	args.Path = spec.Directory(orZero(definition.Target).Path)
	if args.Type != spec.PoolDir {
		args.Source = poolSourceArgs(args.Type, orZero(definition.Source))
	}
	return args
}

// poolSourceArgs reads a pool's source. It leaves out what only says how to build the storage, such as the devices of a
// ZFS pool.
func poolSourceArgs(kind spec.PoolType, source libvirtxml.StoragePoolSource) *spec.PoolSource {
	args := &spec.PoolSource{Name: source.Name, Initiator: orZero(source.Initiator).IQN.Name}
	for _, device := range source.Device {
		if kind == spec.PoolISCSI {
			args.Target = device.Path
		} else if kind != spec.PoolZFS {
			args.Devices = append(args.Devices, spec.HostPath(device.Path))
		}
	}
	for _, host := range source.Host {
		server := spec.PoolHost{Name: host.Name}
		if kind != spec.PoolNetFS {
			server.Port, _ = strconv.Atoi(host.Port) // It is absent or a number.
		}
		args.Hosts = append(args.Hosts, server)
	}
	if source.Dir != nil {
		args.Dir = spec.Directory(path.Join("/", source.Dir.Path)) // A CIFS share may be written without the slash.
	}
	if kind.IsMounted() {
		args.Name, args.Format = "", spec.Token(orZero(source.Format).Type)
	}
	if auth := source.Auth; auth != nil {
		secret := orZero(auth.Secret)
		args.Auth = &spec.PoolAuth{Username: auth.Username, SecretID: spec.SecretReference(cmp.Or(secret.UUID, secret.Usage))}
	}
	return args
}
