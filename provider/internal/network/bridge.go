package network

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

var errBridgeTaken = errors.New("the name of its bridge is taken")

// requireFreeBridge refuses to let libvirt make a bridge whose name is in use. When libvirt 11 fails to start a network, it
// deletes the interface of that name, even if that is the host's own uplink.
func requireFreeBridge(ctx context.Context, network host.Network) error {
	saved, err := network.Saved(ctx)
	if err != nil {
		return err
	}
	bridge := virtxml.OwnBridge(saved)
	if bridge == "" {
		return nil
	}
	rival, err := otherNetworkWith(ctx, network, bridge)
	if err != nil {
		return err
	}
	if rival != "" {
		return fmt.Errorf("start network %q: %w: network %q has %q too; set bridge to another name",
			network.Name, errBridgeTaken, rival, bridge)
	}
	exists, err := network.Host().HasInterface(ctx, bridge)
	if err != nil || !exists {
		return err
	}
	if own, err := runsWith(ctx, network, bridge); err != nil || own {
		return err
	}
	return fmt.Errorf("start network %q: %w: the host already has an interface %q; set mode to \"bridge\" to put guests on it, "+
		"or set bridge to another name", network.Name, errBridgeTaken, bridge)
}

// otherNetworkWith names another network that makes this bridge when it starts, if there is one.
func otherNetworkWith(ctx context.Context, network host.Network, bridge string) (string, error) {
	networks, err := network.Host().Networks(ctx)
	if err != nil {
		return "", err
	}
	others := slices.DeleteFunc(networks, func(other host.Network) bool { return other.UUID == network.UUID })
	bridges, err := concurrent.Map(others, host.SurveyWidth, func(other host.Network) (string, error) {
		def, err := other.Saved(ctx)
		if err != nil {
			return "", host.IgnoreNotFound(err)
		}
		return virtxml.OwnBridge(def), nil
	})
	if i := slices.Index(bridges, bridge); i >= 0 {
		return others[i].Name, err
	}
	return "", err
}

// runsWith reports whether the network is active and has made this bridge.
func runsWith(ctx context.Context, network host.Network, bridge string) (bool, error) {
	if active, err := network.Active(ctx); err != nil || !active {
		return false, err
	}
	live, err := network.Live(ctx)
	return err == nil && virtxml.OwnBridge(live) == bridge, err
}

// retryBridgeName calls defineAndStart again if a bridge that libvirt has named cannot be made. libvirt gives the same virbrN
// to networks that two processes define at the same moment, and only the first of them can start.
func retryBridgeName(def *libvirtxml.Network, defineAndStart func() error) error {
	const attempts = 3
	for attempt := 1; ; attempt++ {
		err := defineAndStart()
		taken := errors.Is(err, errBridgeTaken) || host.HasCode(err, host.CodeSystemError)
		if def.Bridge.Name != "" || attempt == attempts || !taken {
			return err
		}
	}
}
