// Package fleet holds the hosts that a provider is configured with, each with its connection, journal and identity.
// A resource's entry points take their host from here, and pass it on as an argument.
package fleet

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/journal"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/transport"
)

// Fleet is what the requests of one configured provider share.
type Fleet struct {
	Defaults Defaults
	// Started is when the engine configured the provider, which is before any of this run's operations.
	Started time.Time

	// Run is what the engine has said of this run.
	Run infer.Run

	defaultHost *Host
}

// Defaults are the provider's settings for resources that do not have their own.
type Defaults struct {
	RestartPolicy spec.RestartPolicy
	AllowReplace  bool
}

// Host is one hypervisor of the fleet.
type Host struct {
	*host.Host
	Journal *journal.Journal
	// MovedFrom is the UUID or the name of a hypervisor whose resources the user says are here now.
	MovedFrom string

	endpoint transport.Endpoint
	// fromConfig is set if the provider's uri gave the URI.
	fromConfig bool
	identity   concurrent.Once[Identity]
	residents  residents
}

// New checks the host's URI and credentials. It does not connect, so a preview needs no route to the hypervisor.
func New(connection transport.Config, defaults Defaults) (*Fleet, error) {
	h, err := host.New(connection)
	if err != nil {
		return nil, err
	}
	h.ShowStatus = func(ctx context.Context, line string) { infer.GetLogger(ctx).InfoStatus(line) }
	endpoint, err := transport.Parse(connection)
	if err != nil {
		return nil, err
	}
	defaultHost := &Host{Host: h, Journal: journal.New(h, LockDir("journal")), endpoint: endpoint, fromConfig: connection.URI != ""}
	return &Fleet{Defaults: defaults, Started: time.Now(), defaultHost: defaultHost}, nil
}

// From returns the fleet of the provider that serves a request.
func From(ctx context.Context) *Fleet { return infer.GetConfig[*Fleet](ctx) }

// Default returns the host of the provider's uri.
func (f *Fleet) Default() *Host { return f.defaultHost }

// BeginRun tells each host's journal whose entries it writes.
func (f *Fleet) BeginRun(run infer.Run) {
	f.Run = run
	f.defaultHost.Journal.BeginRun(run)
	f.defaultHost.residents.beginRun(run.ProviderID)
}

// EndRun erases the journal's entries of what the engine has recorded.
func (f *Fleet) EndRun(ctx context.Context) {
	f.defaultHost.residents.endRun()
	f.defaultHost.Journal.EndRun(ctx)
}

// Close ends every connection.
func (f *Fleet) Close() error { return f.defaultHost.Close() }

// LockDir is the directory for lock files of one purpose, which this user's plugin processes share.
func LockDir(purpose string) string {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	return filepath.Join(cache, "pulumi-libvirt-native", purpose)
}
