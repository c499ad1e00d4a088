// Package fleet holds the hosts that a provider is configured with, each with its connection, journal and identity.
// A resource's entry points take their host from Current, and pass it on as an argument.
package fleet

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/journal"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/transport"
)

// Fleet is what the requests of one configured provider share.
type Fleet struct {
	Defaults Defaults
	// Run is what the engine has said of this run.
	Run infer.Run

	defaultHost *Host
	named       map[string]*Host
	// domains has the host that this run has last seen each domain on.
	domains sync.Map
}

// Defaults are the provider's settings for resources that do not have their own.
type Defaults struct {
	RestartPolicy spec.RestartPolicy
	AllowReplace  bool
}

// Host is one hypervisor of the fleet.
type Host struct {
	*host.Host
	// Name is its key in the provider's hosts, and is empty for the host of the provider's uri.
	Name    string
	Journal *journal.Journal
	// Drain says that placements are to leave it.
	Drain bool
	// MigrationAddress is where other hosts' QEMU reaches it, if the settings say so.
	MigrationAddress string
	// MovedFrom is the UUID or the name of a hypervisor whose resources the user says are here now.
	MovedFrom string

	endpoint transport.Endpoint
	// fromConfig is set if the provider's settings gave the URI.
	fromConfig bool
	identity   concurrent.Once[Identity]
	residents  residents
	moving     concurrent.Mutex
}

// New checks the host's URI and credentials. It does not connect, so a preview needs no route to the hypervisor.
func New(connection transport.Config, defaults Defaults) (*Fleet, error) {
	defaultHost, err := newHost("", connection)
	if err != nil {
		return nil, err
	}
	return &Fleet{Defaults: defaults, defaultHost: defaultHost, named: map[string]*Host{}}, nil
}

// Add is New for one of the provider's named hosts. Call it before any request.
func (f *Fleet) Add(name string, connection transport.Config) (*Host, error) {
	h, err := newHost(name, connection)
	if err == nil {
		f.named[name] = h
	}
	return h, err
}

func newHost(name string, connection transport.Config) (*Host, error) {
	h, err := host.New(connection)
	if err != nil {
		return nil, err
	}
	h.ShowStatus = func(ctx context.Context, line string) { infer.GetLogger(ctx).InfoStatus(line) }
	endpoint, err := transport.Parse(connection)
	return &Host{Host: h, Name: name, Journal: journal.New(h, LockDir("journal")), endpoint: endpoint, fromConfig: connection.URI != ""}, err
}

// String names the host for a message.
func (h *Host) String() string { return Label(h.Name) }

// Label names, for a message, the host that a host input stands for.
func Label(name string) string {
	switch {
	case name == "":
		return "the host of the provider's uri"
	case !field.Known(name):
		return "a host that is not known yet"
	default:
		return fmt.Sprintf("host %q", name)
	}
}

// AddressForMigration returns where other hosts' QEMU reaches this one. If neither the settings nor the URI say, that is the
// name which the machine gives itself.
func (h *Host) AddressForMigration(ctx context.Context) (string, error) {
	if address := cmp.Or(h.MigrationAddress, h.endpoint.Hostname()); address != "" {
		return address, nil
	}
	return h.Hostname(ctx)
}

// From returns the fleet of the provider that serves a request.
func From(ctx context.Context) *Fleet { return infer.GetConfig[*Fleet](ctx) }

// Default returns the host of the provider's uri.
func (f *Fleet) Default() *Host { return f.defaultHost }

// BeginRun tells each host's journal whose entries it writes.
func (f *Fleet) BeginRun(run infer.Run) {
	f.Run = run
	for _, h := range f.all() {
		h.Journal.BeginRun(run)
		h.residents.beginRun(run.ProviderID, h.Name)
	}
}

// EndRun erases the journal's entries of what the engine has recorded.
func (f *Fleet) EndRun(ctx context.Context) {
	var hosts sync.WaitGroup
	for _, h := range f.all() {
		h.residents.endRun()
		hosts.Go(func() { h.Journal.EndRun(ctx) })
	}
	hosts.Wait()
}

// Close ends every connection.
func (f *Fleet) Close() error {
	hosts := f.all()
	_, err := concurrent.Map(hosts, len(hosts), func(h *Host) (struct{}, error) { return struct{}{}, h.Close() })
	return err
}

// LockDir is the directory for lock files of one purpose, which this user's plugin processes share.
func LockDir(purpose string) string {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	return filepath.Join(cache, "pulumi-libvirt-native", purpose)
}
