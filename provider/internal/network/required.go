package network

import (
	"context"
	"fmt"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
)

// This file is what a domain needs of its networks.

// defaultNetwork is the network that libvirt's packages define. Debian's leave it stopped.
const defaultNetwork = "default"

// sessionFix says what a VM on a session daemon can use in place of a network.
const sessionFix = "use interfaces[].user, omit the network of a VirtualMachine, or connect to qemu:///system"

// Require returns the network that an interface names. For a missing one, its error says how to get it.
func Require(ctx context.Context, h *host.Host, nameOrUUID string) (host.Network, error) {
	found, err := h.Network(ctx, nameOrUUID)
	if !host.IsNotFound(err) {
		return found, err
	}
	fix := "give the name or id of a Network, or one that `virsh net-list --all` shows"
	if h.IsSession() {
		fix = "a session daemon does not see the system's networks, so " + sessionFix
	} else if nameOrUUID == defaultNetwork {
		fix = "on the host, install libvirt-daemon-config-network, or run `virsh net-define /usr/share/libvirt/networks/default.xml`; " +
			"or else " + fix
	}
	return found, fmt.Errorf("there is no network %q; %s", nameOrUUID, fix)
}

// RequireRunning checks that a guest can join a network. It starts the default network if that is stopped.
func RequireRunning(ctx context.Context, h *host.Host, name string) error {
	found, active, err := requireUsable(ctx, h, name)
	if err != nil || active {
		return err
	}
	return startDefault(ctx, found)
}

// requireUsable returns a network that is running, or is the default one. Any other stopped network is refused, because
// its owner may have a reason.
func requireUsable(ctx context.Context, h *host.Host, nameOrUUID string) (found host.Network, active bool, err error) {
	if found, err = Require(ctx, h, nameOrUUID); err == nil {
		active, err = found.Active(ctx)
	}
	if err == nil && !active && found.Name != defaultNetwork {
		err = fmt.Errorf("network %q is not running; start it with `virsh net-start`, or with `pulumi up --refresh` if it is "+
			"in this stack", found.Name)
	}
	return found, active, err
}

// earlyCheckGrace is for a program that declares a network and names it by a literal. The engine then makes it at the
// same time as the VM's disk.
const earlyCheckGrace = 5 * time.Second

// CheckEarly fails where RequireRunning would, so that a VM's long upload need not come first. It changes nothing.
func CheckEarly(ctx context.Context, h *host.Host, nameOrUUID string) error {
	_, _, err := requireUsable(ctx, h, nameOrUUID)
	if err == nil || host.IsConnection(err) {
		return err
	}
	select {
	case <-time.After(earlyCheckGrace):
		_, _, err = requireUsable(ctx, h, nameOrUUID)
	case <-ctx.Done():
	}
	return err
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

// Reconnect attaches a running domain's interfaces to a network again.
func Reconnect(ctx context.Context, name string, domain host.Domain) error {
	return withNetwork(ctx, domain.Host(), name, func(n *openNetwork) error {
		return n.Reconnect(context.WithoutCancel(ctx), domain) // The guest must not be left on the detour.
	})
}
