package network

import (
	"context"
	"fmt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
)

// This file is what a domain needs of its networks.

// defaultNetwork is the network that libvirt's packages define. Debian's leave it stopped.
const defaultNetwork = "default"

// Require returns the network that an interface names. For a missing one, its error says how to get it.
func Require(ctx context.Context, h *host.Host, nameOrUUID string) (host.Network, error) {
	found, err := h.Network(ctx, nameOrUUID)
	if !host.IsNotFound(err) {
		return found, err
	}
	fix := "give the name or id of a Network, or one that `virsh net-list --all` shows"
	if nameOrUUID == defaultNetwork {
		fix = "on the host, install libvirt-daemon-config-network, or run `virsh net-define /usr/share/libvirt/networks/default.xml`; " +
			"or else " + fix
	}
	return found, fmt.Errorf("there is no network %q; %s", nameOrUUID, fix)
}

// RequireRunning checks that a guest can join a network. It starts the default network if that is stopped. Any other
// stopped network is refused, because its owner may have a reason.
func RequireRunning(ctx context.Context, h *host.Host, name string) error {
	found, err := Require(ctx, h, name)
	if err != nil {
		return err
	}
	if active, err := found.Active(ctx); err != nil || active {
		return err
	}
	if name != defaultNetwork {
		return fmt.Errorf("network %q is not running; start it with `virsh net-start`, or with `pulumi up --refresh` if it is "+
			"in this stack", name)
	}
	return startDefault(ctx, found)
}

func startDefault(ctx context.Context, network host.Network) error {
	unlock, err := network.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	status, err := network.Status(ctx)
	if err != nil || status.Active {
		return err
	}
	if err := startNetwork(ctx, network); err != nil {
		return err
	}
	message := fmt.Sprintf("started network %q, which was not running", network.Name)
	if !status.Autostart {
		message += "; to have it start with the host, run `virsh net-autostart default`"
	}
	infer.GetLogger(ctx).Warningf("%s", message)
	return nil
}
