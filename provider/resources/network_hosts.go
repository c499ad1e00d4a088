package resources

import (
	"context"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// syncHostEntries removes the entries of old that are not in want, and adds those of want that are missing.
// It leaves others' entries alone, and is safe to repeat. A network that is gone has nothing left to remove.
func syncHostEntries(ctx context.Context, h *host.Host, network string, old, want []virtxml.HostEntry) error {
	if len(old) == 0 && len(want) == 0 {
		return nil
	}
	err := withNetwork(ctx, h, network, func(n libvirt.Network, status host.NetworkStatus) error {
		return applyHostEntries(ctx, h, n, status, old, want)
	})
	if host.IsNotFound(err) && len(want) == 0 {
		return nil
	}
	return err
}

// applyHostEntries is syncHostEntries for a caller that holds the network's lock.
func applyHostEntries(
	ctx context.Context, h *host.Host, n libvirt.Network, status host.NetworkStatus, old, want []virtxml.HostEntry,
) error {
	edit := func(def *libvirtxml.Network) (*libvirtxml.Network, error) {
		return virtxml.WithHostEntries(def, old, want)
	}
	// The two definitions can differ, after an interrupted run or a virsh edit, so each gets its own edits.
	if status.Persistent {
		if err := editNetworkEntries(ctx, h, n, libvirt.NetworkUpdateAffectConfig, edit); err != nil {
			return err
		}
	}
	if !status.Active {
		return nil
	}
	return editNetworkEntries(ctx, h, n, libvirt.NetworkUpdateAffectLive, edit)
}

// withNetwork runs fn under the network's lock, so that no entry is added between a read and a redefinition.
func withNetwork(
	ctx context.Context, h *host.Host, nameOrUUID string, fn func(libvirt.Network, host.NetworkStatus) error,
) error {
	network, err := h.Network(ctx, nameOrUUID)
	if err != nil {
		return err
	}
	unlock, err := h.Lock(ctx, "network "+network.Name)
	if err != nil {
		return err
	}
	defer unlock()
	status, err := h.NetworkStatus(ctx, network)
	if err != nil {
		return err
	}
	return fn(network, status)
}

// editNetworkEntries gives the live or the saved definition the DHCP and DNS entries that edit returns for it.
func editNetworkEntries(
	ctx context.Context, h *host.Host, network libvirt.Network, which libvirt.NetworkUpdateFlags,
	edit func(*libvirtxml.Network) (*libvirtxml.Network, error),
) error {
	read := h.NetworkDefinition
	if which == libvirt.NetworkUpdateAffectLive {
		read = h.LiveNetworkDefinition
	}
	have, err := read(ctx, network)
	if err != nil {
		return err
	}
	want, err := edit(have)
	if err != nil {
		return err
	}
	edits, err := virtxml.NetworkEdits(have, want)
	if err != nil {
		return err
	}
	return h.EditNetwork(ctx, network, which, edits)
}

func savedNetwork(ctx context.Context, nameOrUUID string) (*libvirtxml.Network, error) {
	network, err := hostOf(ctx).Network(ctx, nameOrUUID)
	if err != nil {
		return nil, err
	}
	return hostOf(ctx).NetworkDefinition(ctx, network)
}
