// Package resources holds the provider's settings, and names every resource, component and function that it serves.
// Their code is in the packages under internal.
package resources

import (
	"context"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/transport"
)

// Config connects the provider to one libvirt host. Changing it never replaces a resource.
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
	// How long the daemon gets to accept a connection and its login, such as `2m`. Defaults to `30s`.
	ConnectTimeout spec.Duration `pulumi:"connectTimeout,optional"`
	// The `restartPolicy` of domains that set none. Defaults to `ifNeeded`.
	RestartPolicy spec.RestartPolicy `pulumi:"restartPolicy,optional"`
	// The `allowReplace` of volumes and domains that set none. Defaults to false.
	AllowReplace bool `pulumi:"allowReplace,optional"`
	// The UUID or the host name of the hypervisor that the resources were on, once they are on the one at `uri`: after a
	// restore, a migration by hand, or a change of the machine's name and address. Without it, they are refused there.
	MovedFrom string `pulumi:"movedFrom,optional"`
}

// Open returns the hosts that the settings describe. It does not connect: each is dialed by its first call.
func (c Config) Open() (*fleet.Fleet, error) {
	connection := transport.Config{
		URI: c.URI,
		SSH: transport.SSHCredentials{PrivateKey: c.SSHPrivateKey, KnownHosts: c.SSHKnownHosts},
		TLS: transport.TLSCredentials{CACert: c.TLSCACert, ClientCert: c.TLSClientCert, ClientKey: c.TLSClientKey},

		Timeout: c.ConnectTimeout.Value(),
	}
	hosts, err := fleet.New(connection, fleet.Defaults{RestartPolicy: c.RestartPolicy, AllowReplace: c.AllowReplace})
	if err != nil {
		return nil, err
	}
	hosts.Default().MovedFrom = c.MovedFrom
	return hosts, nil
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
