package spec

import (
	"reflect"
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// PoolSource is the storage behind a pool. It must exist already: the provider never formats or partitions anything.
type PoolSource struct {
	// For `fs`, the one block device that holds the file system. For `logical`, optionally the physical volumes, which
	// libvirt then checks the volume group against.
	Devices []HostPath `pulumi:"devices,optional" order:"any"`
	// The name of the volume group (`logical`), the ZFS pool or dataset (`zfs`), or the Ceph pool (`rbd`).
	Name string `pulumi:"name,optional"`
	// The server (`netfs`), the portal (`iscsi`), or the monitors (`rbd`).
	Hosts []PoolHost `pulumi:"hosts,optional" order:"any"`
	// The directory that the server exports (`netfs`).
	Dir Directory `pulumi:"dir,optional"`
	// The IQN of the target (`iscsi`).
	Target string `pulumi:"target,optional"`
	// The IQN to log in as (`iscsi`). Defaults to the hypervisor's own.
	Initiator string `pulumi:"initiator,optional"`
	// The file system, such as `ext4` or `xfs` (`fs`), or `nfs`, `cifs` or `glusterfs` (`netfs`). Defaults to `auto`.
	Format Token `pulumi:"format,optional" omitted:"keep"`
	// The CHAP (`iscsi`) or cephx (`rbd`) login.
	Auth *PoolAuth `pulumi:"auth,optional"`
}

// PoolHost is a storage server, as the hypervisor reaches it.
type PoolHost struct {
	// Its host name or IP address.
	Name string `pulumi:"name"`
	// Its port, if that is not the protocol's usual one. A `netfs` pool cannot have one.
	Port int `pulumi:"port,optional" range:"1,65535"`
}

// PoolAuth is a login to a storage server.
type PoolAuth struct {
	// The user's name. For Ceph, leave out the `client.` prefix.
	Username string `pulumi:"username"`
	// The ID of the Secret that holds the password or key, or that secret's name.
	SecretID SecretReference `pulumi:"secretId"`
}

// sourceRules says which properties of a source each type needs, and which others it can use.
var sourceRules = map[PoolType]struct{ needs, takes []string }{
	PoolFS:      {needs: []string{"devices"}, takes: []string{"format"}},
	PoolNetFS:   {needs: []string{"hosts", "dir"}, takes: []string{"format"}},
	PoolLogical: {needs: []string{"name"}, takes: []string{"devices"}},
	PoolZFS:     {needs: []string{"name"}, takes: nil},
	PoolISCSI:   {needs: []string{"hosts", "target"}, takes: []string{"initiator", "auth"}},
	PoolRBD:     {needs: []string{"hosts", "name"}, takes: []string{"auth"}},
}

var sourceFormats = map[PoolType][]string{
	PoolFS:    {"auto", "ext2", "ext3", "ext4", "ufs", "iso9660", "udf", "gfs", "gfs2", "vfat", "xfs", "ocfs2", "vmfs"},
	PoolNetFS: {"auto", "nfs", "glusterfs", "cifs"},
}

func (s PoolSource) validateFor(r field.Report, kind PoolType) {
	rules, value := sourceRules[kind], reflect.ValueOf(s)
	usable := slices.Concat(rules.needs, rules.takes)
	for _, f := range field.Of(value.Type()) {
		given := !f.In(value).IsZero() && (f.Type.Kind() != reflect.Slice || f.In(value).Len() > 0)
		switch path := "source." + f.Property; {
		case !given && slices.Contains(rules.needs, f.Property):
			r.Failf(path, "is missing; a pool of type %s needs source.%s", kind, strings.Join(rules.needs, " and source."))
		case given && !slices.Contains(usable, f.Property):
			r.Failf(path, "means nothing to a pool of type %s; remove it, or change type", kind)
		}
	}
	if formats := sourceFormats[kind]; formats != nil && s.Format != "" && !slices.Contains(formats, string(s.Format)) {
		r.Failf("source.format", "libvirt cannot name %q for a pool of type %s; use one of: %s", s.Format, kind, strings.Join(formats, ", "))
	}
	if kind == PoolFS && len(s.Devices) > 1 {
		r.Failf("source.devices", "a pool of type fs mounts one device; give only that")
	}
	if (kind == PoolNetFS || kind == PoolISCSI) && len(s.Hosts) > 1 {
		r.Failf("source.hosts", "a pool of type %s has one server; give only that", kind)
	}
	if kind == PoolNetFS && len(s.Hosts) > 0 && s.Hosts[0].Port != 0 {
		r.Failf("source.hosts[0].port", "libvirt does not pass a port to mount; remove it")
	}
}

// Validate refuses line breaks in the names. The rules for each type of pool are in validateFor.
func (s PoolSource) Validate(r field.Report) {
	validateLine(r, "name", s.Name)
	validateLine(r, "target", s.Target)
	validateLine(r, "initiator", s.Initiator)
}

// Validate checks that the name is a host name or an IP address.
func (h PoolHost) Validate(r field.Report) {
	if _, err := Hostname(h.Name).Normalize(); err != nil && !IP(h.Name).Addr().IsValid() {
		r.Failf("name", "%q is not a host name or an IP address; give one without a scheme, and put any port in port", h.Name)
	}
}

// Validate checks that the user and the secret are given, each on one line.
func (a PoolAuth) Validate(r field.Report) {
	for _, input := range [][2]string{{"username", a.Username}, {"secretId", string(a.SecretID)}} {
		if input[1] == "" {
			r.Failf(input[0], "is empty; give it, or remove auth")
		}
		validateLine(r, input[0], input[1])
	}
}

// iscsiPort is the port that libvirt writes into an iscsi pool's definition when it starts one that has none.
const iscsiPort = 3260

// WithoutUsualPorts returns the inputs without the port that libvirt fills in for a server that has none.
func (p PoolArgs) WithoutUsualPorts() PoolArgs {
	if p.Type != PoolISCSI || p.Source == nil {
		return p
	}
	source := *p.Source
	source.Hosts = slices.Clone(source.Hosts)
	for i, server := range source.Hosts {
		if server.Port == iscsiPort {
			source.Hosts[i].Port = 0
		}
	}
	p.Source = &source
	return p
}

// Overlaps reports whether two pools use the same directory or storage, and so cannot both be defined.
func (p PoolArgs) Overlaps(other PoolArgs) bool {
	a, b := field.OrDefaults(p.Source), field.OrDefaults(other.Source)
	switch {
	case p.Type.HasDirectory() && other.Type.HasDirectory() && p.Directory() == other.Directory():
		return true
	case slices.ContainsFunc(a.Devices, func(device HostPath) bool { return slices.Contains(b.Devices, device) }):
		return true
	case p.Type != other.Type:
		return false
	default:
		// Servers do not count, since one may have several names.
		return a.identity() != "" && a.identity() == b.identity()
	}
}

func (s PoolSource) identity() string { return s.Name + string(s.Dir) + s.Target }
