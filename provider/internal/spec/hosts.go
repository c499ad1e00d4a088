package spec

import (
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// NamedHost is one entry of the provider's `hosts`. It takes no credentials from the provider's own settings.
type NamedHost struct {
	// The libvirt connection URI.
	URI string `pulumi:"uri"`
	// The text of a private key without a passphrase, for a `+ssh` URI. Without it, ssh uses its own keys and agent.
	SSHPrivateKey string `pulumi:"sshPrivateKey,optional" provider:"secret"`
	// Lines in the format of `known_hosts`, for a `+ssh` URI. They take the place of ssh's own files.
	SSHKnownHosts string `pulumi:"sshKnownHosts,optional" provider:"secret"`
	// The PEM certificate of the CA that signed the daemon's, for a `+tls` URI. Defaults to libvirt's `cacert.pem`.
	TLSCACert string `pulumi:"tlsCaCert,optional" provider:"secret"`
	// The client's PEM certificate, for a `+tls` URI. Defaults to libvirt's `clientcert.pem`.
	TLSClientCert string `pulumi:"tlsClientCert,optional" provider:"secret"`
	// The PEM key of `tlsClientCert`, without a passphrase.
	TLSClientKey string `pulumi:"tlsClientKey,optional" provider:"secret"`
	// The name or IP address at which the other hosts' QEMU reaches this one in a live move. Defaults to the host in `uri`.
	MigrationAddress MigrationAddress `pulumi:"migrationAddress,optional"`
	// Whether every Placement leaves this host, and no new one chooses it.
	Drain bool `pulumi:"drain,optional"`
}

var hostKeySyntax = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$`)

// ValidateHostKey refuses a key of the provider's hosts that could not stand before the :: of an ID.
func ValidateHostKey(r field.Report, name string) {
	if !hostKeySyntax.MatchString(name) {
		// The engine prints the value of the property that fails, and a host's may have its keys.
		r.Failf(field.Key(field.Key("hosts", name), "uri"), "%q is not a name for a host; begin with a letter or a digit, and use up to 63 "+
			"of those, dots, hyphens and underscores", name)
	}
}

// CutHostPrefix splits an ID of the form HOST::ID. An ID whose :: is part of a path or an address has no such prefix.
func CutHostPrefix(id string) (name, rest string, found bool) {
	name, rest, found = strings.Cut(id, "::")
	if !found || !hostKeySyntax.MatchString(name) {
		return "", id, false
	}
	return name, rest, true
}

// MigrationAddress is a host's DNS name or IP address, without a port.
type MigrationAddress string

// Normalize checks the address, and takes the brackets off an IPv6 one.
func (a MigrationAddress) Normalize() (string, error) {
	text := strings.TrimSpace(string(a))
	if ip, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")); err == nil {
		return ip.String(), nil
	}
	if name, err := Hostname(text).Normalize(); err == nil {
		return name, nil
	}
	return "", fmt.Errorf("%q is neither a host name nor an IP address; give one such as \"10.0.0.2\", without a scheme or a port", a)
}

// DomainMigration says how a VM moves when its `host` changes.
type DomainMigration struct {
	// Whether a running VM keeps running. A stopped one always moves cold.
	Mode MigrationMode `pulumi:"mode,optional" default:"live"`
	// How long a live move may pause the guest for the last of its memory, such as `100ms`. Defaults to QEMU's `300ms`.
	MaxDowntime Duration `pulumi:"maxDowntime,optional"`
	// The most that is sent in a second, such as `100MiB`. In a live move it holds for the memory and for each disk.
	Bandwidth Size `pulumi:"bandwidth,optional"`
	// Whether a live move encrypts memory and disks with QEMU's TLS certificates on the hosts. Unless it is set, to true or to
	// false, the preview warns that they cross the network in the clear.
	TLS *bool `pulumi:"tls,optional"`
}

// Validate checks the limits that libvirt and QEMU have.
func (m DomainMigration) Validate(r field.Report) {
	if ms := m.MaxDowntime.Value().Milliseconds(); m.MaxDowntime != "" && (ms < 1 || ms > LongestDowntime.Milliseconds()) {
		r.Failf("maxDowntime", "%s is out of QEMU's range; choose from \"1ms\" to \"2000s\"", m.MaxDowntime)
	}
	if m.Bandwidth != "" && m.Bandwidth.Bytes() < MiB {
		r.Failf("bandwidth", "%s a second is less than libvirt can set; give \"1MiB\" or more", m.Bandwidth)
	}
}

// MigrationMode is whether a VM runs while it moves.
type MigrationMode string

// The modes of a move.
const (
	MigrateLive MigrationMode = "live"
	MigrateCold MigrationMode = "cold"
)

// Values lists the values that a MigrationMode can have.
func (MigrationMode) Values() []field.EnumValue {
	return []field.EnumValue{
		{Name: "Live", Value: string(MigrateLive), Description: "The guest keeps running. QEMU sends it from one host to the other."},
		{Name: "Cold", Value: string(MigrateCold), Description: "The VM is shut down, copied by way of the provider, and started again."},
	}
}

// PlacementArgs are the inputs of a Placement.
type PlacementArgs struct {
	// The names to choose from, among the provider's `hosts`. Defaults to all of them.
	Hosts []string `pulumi:"hosts,optional" order:"any" effect:"none"`
	// The memory that the host must have uncommitted, such as `4GiB`.
	Memory Size `pulumi:"memory,optional" effect:"none"`
	// The number of CPUs that the host must have.
	VCPUs int `pulumi:"vcpus,optional" range:"1,4096" effect:"none"`
	// A stack's placements with the same group choose different hosts, for as long as there are any with room.
	SpreadGroup string `pulumi:"spreadGroup,optional" effect:"none"`
}

// VirtualMachinePlacement has a Placement choose a VirtualMachine's host, by the VM's `memory` and `vcpus`.
type VirtualMachinePlacement struct {
	// The names to choose from, among the provider's `hosts`. Defaults to all of them.
	Hosts []string `pulumi:"hosts,optional"`
	// A stack's VMs with the same group go to different hosts, for as long as there are any with room.
	SpreadGroup string `pulumi:"spreadGroup,optional"`
}

// LongestDowntime is the most that QEMU takes for a migration's maxDowntime.
const LongestDowntime = 2000 * time.Second
