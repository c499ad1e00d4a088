package domain

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/network"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// changeInterfaces unplugs, plugs and edits the interfaces whose changes need no restart.
func (p *hotplug) changeInterfaces(ctx context.Context) error {
	items, _ := change.Interfaces(p.running.Interfaces, p.want.Interfaces, nil)
	var errs []error
	for _, item := range items {
		switch {
		case item.Plan.Effect() == change.Restart:
		case item.Next == change.Absent:
			errs = append(errs, p.unplugInterface(ctx, string(p.running.Interfaces[item.Old].MAC)))
		case item.Old == change.Absent:
			errs = append(errs, p.plugInterface(ctx, string(p.want.Interfaces[item.Next].MAC)))
		default:
			errs = append(errs, p.editInterface(ctx, p.running.Interfaces[item.Old], p.want.Interfaces[item.Next]))
		}
	}
	return errors.Join(errs...)
}

// laggingInterfaces lists the wanted interfaces that the running VM lacks, or has with another model or network.
func (p *hotplug) laggingInterfaces() []spec.MAC {
	if _, pending := p.pending["interfaces"]; !pending {
		return nil
	}
	running := virtxml.DomainArgs(p.vm.instance, p.vm.instanceRecord, p.want).Interfaces
	var lagging []spec.MAC
	for _, nic := range p.want.Interfaces {
		if !slices.ContainsFunc(running, func(has spec.DomainInterface) bool { return change.Same(has, nic) }) {
			lagging = append(lagging, nic.MAC)
		}
	}
	return lagging
}

// editInterface sends libvirt the whole saved interface, so it applies any live input of one. It unplugs and plugs the
// interface instead where a new lease is awaited, because nothing else makes every guest ask for one.
func (p *hotplug) editInterface(ctx context.Context, old, next spec.DomainInterface) error {
	mac := string(next.MAC)
	moved := virtxml.NetworkOf(p.vm.instance, mac) != virtxml.NetworkOf(p.vm.saved, mac) ||
		(old.Network == "" && old.Source() != next.Source())
	if moved {
		// This comes first, or a refused move would leave the guest without the interface.
		if err := p.vm.requireNetworks(ctx, mac); err != nil {
			return err
		}
	}
	needsLease, err := p.needsNewLease(ctx, next, moved)
	if err != nil {
		return err
	}
	// libvirt cannot change a user-mode backend in place.
	if !needsLease && change.Same(old.User, next.User) {
		old.Addresses, old.Hostname, old.Name, old.WaitForLease = next.Addresses, next.Hostname, next.Name, next.WaitForLease
		if !moved && change.Same(old, next) {
			return nil
		}
		nic := virtxml.AsUpdateOf(virtxml.InterfaceWith(p.vm.saved, mac), virtxml.InterfaceWith(p.vm.instance, mac))
		update := virtxml.PatchedInterface{DomainInterface: nic, In: p.vm.savedXML}
		apply := p.vm.UpdateLive
		if moved {
			apply = func(ctx context.Context, update host.Device) error { return p.moveInterface(ctx, mac, update) }
		}
		// A filter, VLAN or limit that the host refuses now, it would refuse on a new interface too, and the guest would have none.
		if err := apply(ctx, update); !host.IsRefusal(err) || (!moved && change.Same(old.Direct, next.Direct)) {
			return err
		}
	}
	return p.replugInterface(ctx, mac)
}

// moveInterface applies an update that puts an interface on another network. A network's replacement often gets the old
// one's bridge name, and libvirt 11 then takes the tap to be attached already.
func (p *hotplug) moveInterface(ctx context.Context, mac string, update host.Device) error {
	before, err := p.vm.Live(ctx)
	if err != nil {
		return err
	}
	if err := p.vm.UpdateLive(ctx, update); err != nil {
		return err
	}
	after, err := p.vm.Live(ctx)
	if err != nil {
		return err
	}
	if bridge := virtxml.NetworkBridgeOf(after, mac); bridge == "" || bridge != virtxml.NetworkBridgeOf(before, mac) {
		return nil
	}
	return network.Reconnect(ctx, virtxml.NetworkOf(after, mac), p.vm.Domain)
}

// errNotForwarded fails an update, where another refused live change would only warn. Whatever trusted the new port would
// reach the program that holds it.
var errNotForwarded = errors.New("the ports are not forwarded")

// replugInterface unplugs an interface and plugs its saved version in. If the host refuses that, the guest gets the old
// one back.
func (p *hotplug) replugInterface(ctx context.Context, mac string) error {
	old := *virtxml.InterfaceWith(p.vm.instance, mac)
	if err := p.unplugInterface(ctx, mac); err != nil {
		return err
	}
	refusal := p.plugInterface(ctx, mac)
	if !host.IsRefusal(refusal) {
		return refusal
	}
	if err := plug(ctx, p.vm.Domain, &old, &old.Address); err != nil {
		return fmt.Errorf("%w; and the old interface could not be plugged in again: %w", refusal, err)
	}
	return refusal
}

// needsNewLease reports whether the update will wait for an address that the guest does not have.
func (p *hotplug) needsNewLease(ctx context.Context, nic spec.DomainInterface, moved bool) (bool, error) {
	if !nic.WaitsForAddress() || moved || len(nic.Addresses) == 0 {
		return nic.WaitsForAddress() && moved, nil
	}
	seen, err := observeAddresses(ctx, p.vm.Domain, []spec.DomainInterface{nic})
	held := seen.statuses[0].Addresses
	return slices.ContainsFunc(nic.Addresses, func(reserved spec.IP) bool {
		return firstOfFamily(held, reserved.Addr().Is6()) != "" && !slices.Contains(held, string(reserved))
	}), err
}

func (p *hotplug) plugInterface(ctx context.Context, mac string) error {
	if err := p.vm.requireNetworks(ctx, mac); err != nil {
		return err
	}
	stale, err := p.vm.leaseExpiries(ctx, mac)
	if err != nil {
		return err
	}
	p.vm.instanceRecord.StaleLeases = append(p.vm.instanceRecord.StaleLeases, stale...)
	nic := *virtxml.InterfaceWith(p.vm.saved, mac)
	nic.Boot = nil
	err = withHostHint(p.vm.saved, plug(ctx, p.vm.Domain, virtxml.PatchedInterface{DomainInterface: &nic, In: p.vm.savedXML}, &nic.Address))
	if host.IsRefusal(err) && len(nic.PortForward) > 0 {
		return fmt.Errorf("%w: %w", errNotForwarded, err)
	}
	return err
}

func (p *hotplug) unplugInterface(ctx context.Context, mac string) error {
	return unplug(ctx, p.vm.Domain, "interface "+mac, p.releaseTimeout(), func(live *libvirtxml.Domain) host.Device {
		if nic := virtxml.InterfaceWith(live, mac); nic != nil {
			return nic
		}
		return nil
	})
}
