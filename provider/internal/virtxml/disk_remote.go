package virtxml

import (
	"cmp"
	"net"
	"net/url"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

const protocolRBD = "rbd"

// remoteImage describes a disk that has a URL or a Ceph image.
func remoteImage(args spec.DomainDisk) DiskImage {
	if args.RBD != nil {
		source := &libvirtxml.DomainDiskSourceNetwork{
			Protocol: protocolRBD, Name: args.RBD.Image, Hosts: monitorHosts(args.RBD.Monitors), Auth: cephAuth(*args.RBD),
		}
		return DiskImage{Source: &libvirtxml.DomainDiskSource{Network: source}, Format: "raw"}
	}
	address := args.URL.Parts()
	source := &libvirtxml.DomainDiskSourceNetwork{
		Protocol: address.Scheme, Name: address.Path, Query: address.RawQuery,
		Hosts: []libvirtxml.DomainDiskSourceHost{{Name: address.Hostname(), Port: address.Port()}},
	}
	return DiskImage{Source: &libvirtxml.DomainDiskSource{Network: source}, Format: PathImage(address.Path).Format}
}

// NetworkVolumeImage describes a volume that has no path on the host. An RBD volume gets its pool's monitors and key,
// because libvirt cannot start a disk that refers to one by name.
func NetworkVolumeImage(volume *libvirtxml.StorageVolume, pool *libvirtxml.StoragePool) DiskImage {
	image, from := VolumeImage(volume), orZero(pool.Source)
	if pool.Type != protocolRBD {
		image.Source = &libvirtxml.DomainDiskSource{Volume: &libvirtxml.DomainDiskSourceVolume{Pool: pool.Name, Volume: volume.Name}}
		return image
	}
	source := &libvirtxml.DomainDiskSourceNetwork{Protocol: protocolRBD, Name: from.Name + "/" + volume.Name}
	for _, monitor := range from.Host {
		source.Hosts = append(source.Hosts, libvirtxml.DomainDiskSourceHost{Name: monitor.Name, Port: monitor.Port})
	}
	if auth := from.Auth; auth != nil {
		secret := &libvirtxml.DomainDiskSecret{Type: "ceph", UUID: orZero(auth.Secret).UUID, Usage: orZero(auth.Secret).Usage}
		source.Auth = &libvirtxml.DomainDiskAuth{Username: auth.Username, Secret: secret}
	}
	image.Source = &libvirtxml.DomainDiskSource{Network: source}
	return image
}

// remoteKey returns the key of an RBD or HTTP(S) source, spelled as spec.DomainDisk.Source spells it. It is empty for
// other protocols.
func remoteKey(source *libvirtxml.DomainDiskSourceNetwork) string {
	if orZero(source).Protocol == protocolRBD {
		return spec.RBDPrefix + source.Name
	}
	return urlOf(source).Key()
}

func urlOf(source *libvirtxml.DomainDiskSourceNetwork) spec.DiskURL {
	if source == nil || (source.Protocol != "http" && source.Protocol != "https") || len(source.Hosts) != 1 {
		return ""
	}
	host := strings.TrimSuffix(net.JoinHostPort(source.Hosts[0].Name, source.Hosts[0].Port), ":")
	address := url.URL{Scheme: source.Protocol, Host: host, Path: source.Name, RawQuery: source.Query}
	return spec.DiskURL(address.String())
}

// rbdOf returns the inputs of a disk's Ceph image, or nil for any other disk.
func rbdOf(disk *libvirtxml.DomainDisk) *spec.DomainDiskRBD {
	source := orZero(orZero(disk.Source).Network)
	if source.Protocol != protocolRBD {
		return nil
	}
	args := &spec.DomainDiskRBD{Image: source.Name}
	for _, monitor := range source.Hosts {
		args.Monitors = append(args.Monitors, spec.CephMonitorAt(monitor.Name, monitor.Port))
	}
	if auth := orZero(cmp.Or(source.Auth, disk.Auth)); auth.Secret != nil {
		args.User, args.SecretID = auth.Username, spec.SecretReference(cmp.Or(auth.Secret.UUID, auth.Secret.Usage))
	}
	return args
}

// writeCephAccess updates the monitors and the login of a disk that is already a Ceph image.
func writeCephAccess(disk *libvirtxml.DomainDisk, args *spec.DomainDiskRBD) {
	has := rbdOf(disk)
	if has == nil || args == nil || change.Same(has, args) {
		return
	}
	disk.Source.Network.Hosts, disk.Source.Network.Auth, disk.Auth = monitorHosts(args.Monitors), cephAuth(*args), nil
}

func monitorHosts(monitors []spec.CephMonitor) []libvirtxml.DomainDiskSourceHost {
	hosts := make([]libvirtxml.DomainDiskSourceHost, len(monitors))
	for i, monitor := range monitors {
		hosts[i].Name, hosts[i].Port = monitor.Split()
	}
	return hosts
}

func cephAuth(args spec.DomainDiskRBD) *libvirtxml.DomainDiskAuth {
	if args.User == "" {
		return nil
	}
	secret := &libvirtxml.DomainDiskSecret{Type: "ceph", Usage: string(args.SecretID)}
	if args.SecretID.IsUUID() {
		secret.UUID, secret.Usage = secret.Usage, ""
	}
	return &libvirtxml.DomainDiskAuth{Username: args.User, Secret: secret}
}
