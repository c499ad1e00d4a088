package network

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/transport"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
	"github.com/libvirt-native/pulumi-libvirt-native/tests/lab"
)

func TestInterruptedChangesOfEntries(t *testing.T) {
	l, ctx, name := lab.Require(t), t.Context(), lab.UniqueName("cut")
	proxy, ip := l.StartProxy(t), l.Subnet(t).Host(9)
	h, err := host.New(transport.Config{URI: proxy.URI})
	require.NoError(t, err)
	defer h.Close()
	network, err := h.DefineNetwork(ctx, &libvirtxml.Network{
		Name: name, Bridge: &libvirtxml.NetworkBridge{Name: "unstarted"}, IPs: []libvirtxml.NetworkIP{{Address: ip, Prefix: 24}},
	})
	require.NoError(t, err)
	defer func() {
		assert.NoError(t, (&networkWork{UUIDWork: lifecycle.UUIDWork{UUID: network.ID()}, Name: name}).Undo(ctx, h))
		assert.NotContains(t, l.Virsh(t, "secret-list"), host.FormatUUID(entryNotes.UUID(name)))
	}()
	named := func(hostname string) []virtxml.HostEntry { return []virtxml.HostEntry{{IP: ip, Hostname: hostname}} }
	names := func() []string { return virtxml.DNSNamesOf(l.SavedNetwork(t, name), ip) }
	undo := func(token, hostname string) {
		require.NoError(t, (&entriesWork{Network: network.ID(), NetworkName: name, Entries: named(hostname), Token: token}).Undo(ctx, h))
	}

	// Two runs were killed after their journal entries, and then others added the same names.
	l.Virsh(t, "net-update", name, "add", "dns-host", "<host ip='"+ip+"'><hostname>hand</hostname></host>", "--config")
	require.NoError(t, ChangeEntries(ctx, h, name, EntryChange{Owner: "stack", Want: named("stacks")}))
	undo("killed", "hand")
	undo("killed", "stacks")
	undo("", "stacks")
	require.Equal(t, []string{"hand", "stacks"}, names())

	// libvirt changes an address's names by removing them all, and the run ends before it has added them again.
	proxy.Intercept(func(call lab.Call) {
		if bytes.Contains(call.Packet, []byte("<hostname>ours")) {
			proxy.Cut(time.Hour)
		} else {
			call.Forward()
		}
	})
	require.Error(t, ChangeEntries(ctx, h, name, EntryChange{Owner: "killed", Want: named("ours")}))
	proxy.Intercept(nil)
	require.Empty(t, names())
	undo("killed", "ours")
	require.Equal(t, []string{"hand", "stacks"}, names())

	// An earlier release's journal entry is all the proof that it left.
	undo("", "hand")
	undo("stack", "stacks")
	assert.Empty(t, names())
}
