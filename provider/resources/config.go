// Package resources holds the provider's settings, and names every resource, component and function that it serves.
// Their code is in the packages under internal.
package resources

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/transport"
)

// Config connects the provider to its libvirt hosts. Changing it never replaces a resource.
type Config struct {
	// The libvirt connection URI. Defaults to `LIBVIRT_DEFAULT_URI`, else `qemu:///system`.
	URI string `pulumi:"uri,optional"`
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
	// The name or IP address at which other hosts' QEMU reaches the host of `uri` in a live move. Defaults to the host in `uri`.
	MigrationAddress spec.MigrationAddress `pulumi:"migrationAddress,optional"`
	// Further hosts, by the name that a resource's `host` gives. Each is connected to only when something needs it.
	Hosts map[string]spec.NamedHost `pulumi:"hosts,optional"`
	// How long a daemon gets to accept a connection and its login, such as `2m`. Defaults to `30s`.
	ConnectTimeout spec.Duration `pulumi:"connectTimeout,optional"`
	// The `restartPolicy` of domains that set none. Defaults to `ifNeeded`.
	RestartPolicy spec.RestartPolicy `pulumi:"restartPolicy,optional"`
	// The `allowReplace` of volumes and domains that set none. Defaults to false.
	AllowReplace bool `pulumi:"allowReplace,optional"`
	// The UUID or the host name of the hypervisor that the resources were on, once they are on the one at `uri`: after a
	// restore, a migration by hand, or a change of the machine's name and address. Without it, they are refused there.
	MovedFrom string `pulumi:"movedFrom,optional"`
}

// Validate checks the names of the hosts.
func (c Config) Validate(r field.Report) {
	for _, name := range slices.Sorted(maps.Keys(c.Hosts)) {
		spec.ValidateHostKey(r, name)
	}
}

// Open returns the hosts that the settings describe. It does not connect: each is dialed by its first call.
func (c Config) Open() (*fleet.Fleet, error) {
	own := spec.NamedHost{
		URI: c.URI, SSHPrivateKey: c.SSHPrivateKey, SSHKnownHosts: c.SSHKnownHosts,
		TLSCACert: c.TLSCACert, TLSClientCert: c.TLSClientCert, TLSClientKey: c.TLSClientKey,
	}
	hosts, err := fleet.New(c.connectionTo(own), fleet.Defaults{RestartPolicy: c.RestartPolicy, AllowReplace: c.AllowReplace})
	if err != nil {
		return nil, err
	}
	hosts.Default().MovedFrom, hosts.Default().MigrationAddress = c.MovedFrom, string(c.MigrationAddress)
	for name, named := range c.Hosts {
		h, err := hosts.Add(name, c.connectionTo(named))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", field.Key("hosts", name), err)
		}
		h.MovedFrom, h.MigrationAddress, h.Drain = c.MovedFrom, string(named.MigrationAddress), named.Drain
	}
	return hosts, nil
}

func (c Config) connectionTo(h spec.NamedHost) transport.Config {
	return transport.Config{
		URI: h.URI,
		SSH: transport.SSHCredentials{PrivateKey: h.SSHPrivateKey, KnownHosts: h.SSHKnownHosts},
		TLS: transport.TLSCredentials{CACert: h.TLSCACert, ClientCert: h.TLSClientCert, ClientKey: h.TLSClientKey},

		Timeout: c.ConnectTimeout.Value(),
	}
}

// Configure checks the URI and the credentials.
//
// Deprecated: Use Open, which also returns the hosts.
func (c Config) Configure(context.Context) error {
	hosts, err := c.Open()
	if err != nil {
		return err
	}
	return hosts.Close()
}

// Close does nothing, since a Config holds no connection.
//
// Deprecated: Close what Open returns.
func (Config) Close() error { return nil }
