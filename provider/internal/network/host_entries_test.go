package network

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/transport"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestChangeEntries(t *testing.T) {
	l, ctx := lab.Require(t), t.Context()
	h, err := host.New(transport.Config{URI: l.URI})
	require.NoError(t, err)
	defer h.Close()
	const name = "nettest-entries"
	id := uuid.NewString()
	work := &networkWork{UUIDWork: lifecycle.UUIDWork{UUID: id}, Name: name}
	defer func() { assert.NoError(t, work.Undo(ctx, h)) }()
	_, err = createNetwork(ctx, h, id, spec.NetworkArgs{
		Name: name, Mode: spec.NetworkIsolated, Bridge: "nettest-entries",
		Addresses: []spec.NetworkAddress{"10.61.40.0/24", "fd61:40::/64"},
		DNS: &spec.NetworkDNS{
			Enabled: true, Hosts: []spec.NetworkDNSHost{{IP: "10.61.40.10", Hostnames: []spec.Hostname{"alias"}}},
		},
	})
	require.NoError(t, err)
	guest := func(n int, hostname string) []virtxml.HostEntry {
		mac := fmt.Sprintf("52:54:00:61:40:%d", n)
		return []virtxml.HostEntry{
			{MAC: mac, IP: fmt.Sprintf("10.61.40.%d", n), Hostname: hostname, Reserved: true},
			{MAC: mac, IP: fmt.Sprintf("fd61:40::%d", n), Hostname: hostname, Reserved: true},
		}
	}
	assertHeld := func(want bool, entries ...virtxml.HostEntry) {
		t.Helper()
		for _, def := range []*libvirtxml.Network{l.LiveNetwork(t, name), l.SavedNetwork(t, name)} {
			for _, e := range entries {
				assert.Equal(t, want, virtxml.HasHostEntry(def, e), "%+v", e)
			}
		}
	}
	change := func(old, want []virtxml.HostEntry) error {
		return ChangeEntries(ctx, h, name, EntryChange{Owner: slices.Concat(old, want)[0].MAC, Had: old, Want: want})
	}
	web, www, db := guest(10, "web"), guest(10, "www"), guest(11, "db")

	var guests sync.WaitGroup
	for _, entries := range [][]virtxml.HostEntry{web, db, web} {
		guests.Go(func() { assert.NoError(t, change(nil, entries)) })
	}
	guests.Wait()
	assertHeld(true, append(web, db...)...)

	thief := []virtxml.HostEntry{{MAC: "52:54:00:61:40:99", IP: "10.61.40.11", Reserved: true}}
	require.ErrorContains(t, change(nil, thief), "already reserved for 52:54:00:61:40:11")
	require.NoError(t, change(thief, nil))

	require.NoError(t, change(web, www))
	assertHeld(true, www...)
	assertHeld(false, web...)

	require.NoError(t, change(www, nil))
	assert.NotContains(t, l.Virsh(t, "net-dumpxml", name), "www")
	assertHeld(true, append(db, virtxml.HostEntry{IP: "10.61.40.10", Hostname: "alias"})...)

	leases, err := h.Leases(ctx, name)
	require.NoError(t, err)
	assert.Empty(t, leases)

	require.NoError(t, work.Undo(ctx, h))
	require.NoError(t, change(db, nil))
	assert.True(t, host.IsNotFound(change(nil, db)))
}
