// Package resources holds the lifecycle of every resource: the calls to libvirt, in order, that make an object
// match its inputs.
package resources

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/journal"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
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
	// The `restartPolicy` of domains that set none. Defaults to `ifNeeded`.
	RestartPolicy spec.RestartPolicy `pulumi:"restartPolicy,optional"`
	// The `allowReplace` of volumes that set none. Defaults to false.
	AllowReplace bool `pulumi:"allowReplace,optional"`

	host            *host.Host
	journal         *journal.Journal
	warnOfNoJournal sync.Once
	identity        *host.Identity // once it is known; guarded by a lock of the host
	recorded        sync.Map       // the IDs that the engine is known to have in its state
	balancers       sync.Map       // domain UUID -> *balancerGuest
	seeds           seedReplacements
	attached        sync.Map // the URN and ID of each VolumeAttachment that this run has made
}

// Configure prepares the connection, which is dialed by its first call.
func (c *Config) Configure(context.Context) (err error) {
	c.host, err = host.New(host.Config{
		URI: c.URI,
		SSH: host.SSHCredentials{PrivateKey: c.SSHPrivateKey, KnownHosts: c.SSHKnownHosts},
		TLS: host.TLSCredentials{CACert: c.TLSCACert, ClientCert: c.TLSClientCert, ClientKey: c.TLSClientKey},
	})
	c.journal = journal.New(c.host, lockDir("journal"))
	return err
}

// Close ends the connection.
func (c *Config) Close() error { return c.host.Close() }

func configOf(ctx context.Context) *Config { return infer.GetConfig[Config](ctx) }

func hostOf(ctx context.Context) *host.Host { return configOf(ctx).host }

// lockDir is where this user's plugin processes meet.
func lockDir(purpose string) string {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	return filepath.Join(cache, "pulumi-libvirt-native", purpose)
}
