package network

import (
	"context"
	"fmt"
	"sync"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// Delete stops and undefines the network, unless that would cut a guest off.
func (Network) Delete(ctx context.Context, req infer.DeleteRequest[NetworkState]) error {
	h := fleet.Current(ctx).Host
	return deleteNetwork(ctx, h, req.ID, string(req.State.Name), func(n *openNetwork) error { return n.checkNoGuests(ctx) })
}

// deleteNetwork removes a network if check allows that, and then its note.
func deleteNetwork(ctx context.Context, h *host.Host, id, name string, check func(*openNetwork) error) error {
	err := withNetwork(ctx, h, id, func(n *openNetwork) error {
		if err := check(n); err != nil {
			return err
		}
		return n.Remove(ctx)
	})
	if err := host.IgnoreNotFound(err); err != nil {
		return err
	}
	return forgetNetwork(ctx, h, name)
}

// followers holds the UUIDs of the domains that this run will update once it has replaced their network.
type followers struct{ sync.Map }

// FollowsReplacement notes that this run will update a domain once its network is replaced, so that the domain does not
// block the network's deletion. Call it when the engine diffs the domain with unknown interfaces. Outside a preview the
// engine does that only just before it deletes something that they refer to in order to replace it, which is the only sign
// of a replacement.
func FollowsReplacement(h *host.Host, domainID string) { host.Local[followers](h).Store(domainID, nil) }

// checkNoGuests refuses if a guest is running on the network, by its name or by its bridge, and warns of other domains
// that name it.
func (n *openNetwork) checkNoGuests(ctx context.Context) error {
	index, err := usage.Domains(ctx, n.Host())
	if err != nil {
		return err
	}
	index.WarnOfUnread(ctx, fmt.Sprintf("network %q", n.Name))
	keys := []usage.Key{{Kind: usage.Network, Name: n.Name}}
	if bridge := virtxml.OwnBridge(n.live); bridge != "" {
		keys = append(keys, usage.Key{Kind: usage.Bridge, Name: bridge})
	}
	var connected, others []string
	for _, use := range index.Of(keys...) {
		switch _, follows := host.Local[followers](n.Host()).Load(use.Domain.ID()); {
		case follows:
		case use.Live() && n.status.Active:
			connected = append(connected, use.String())
		default:
			others = append(others, use.String())
		}
	}
	if len(connected) > 0 {
		return fmt.Errorf("network %q is in use by the running %s; stop or move those first, or set retainOnDelete to leave it; "+
			"a Domain of this stack follows a replacement if it refers to the Network's outputs", n.Name, lifecycle.ShortList(connected))
	}
	if len(others) > 0 {
		infer.GetLogger(ctx).Warningf("network %q is named by %s, which cannot start without it", n.Name, lifecycle.ShortList(others))
	}
	return nil
}
