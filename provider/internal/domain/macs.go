package domain

import (
	"context"
	"fmt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// macSource returns what a domain's new MACs are derived from. A guest saves its network config by MAC, so a domain that
// is made again on the same disk needs the same ones.
//
// Stacks can share a name, so the URN is not enough. The disk tells their domains apart. Without one, the provider
// resource's ID does, and since that says nothing of a domain that was renamed or retained, the host's MACs are avoided.
func macSource(ctx context.Context, h *host.Host, disk string) (virtxml.MACSource, error) {
	hostname, err := h.Hostname(ctx)
	if err != nil {
		return virtxml.MACSource{}, err
	}
	seed := fmt.Sprintf("%q %q ", infer.GetOrigin(ctx).URN, hostname)
	if disk != "" {
		return virtxml.MACSource{Seed: seed + disk}, nil
	}
	index, err := usage.RecentDomains(ctx, h)
	taken := func(mac string) bool { return len(index.Of(usage.Key{Kind: usage.MAC, Name: mac})) > 0 }
	return virtxml.MACSource{Seed: seed + fleet.From(ctx).Run.ProviderID, Taken: taken}, err
}
