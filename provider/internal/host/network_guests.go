package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// ReconnectGuests plugs running guests back into a network that has just started; libvirt leaves their taps loose.
// It tries every guest, and reports all that failed.
func (n Network) ReconnectGuests(ctx context.Context) error {
	domains, err := n.host.Domains(ctx, ActiveDomains)
	if err != nil {
		return networkError("list the guests of", n.Name, err)
	}
	return n.Reconnect(ctx, domains...)
}

// Reconnect is ReconnectGuests for some domains. Calls for one network must take turns, since they share a detour.
func (n Network) Reconnect(ctx context.Context, domains ...Domain) error {
	def, err := n.Live(ctx)
	if err != nil || def.Bridge == nil {
		return err
	}
	detour := virtxml.Detour(def)
	openDetour := sync.OnceValue(func() error { return n.host.startTransientNetwork(ctx, detour) })
	failures, err := concurrent.Map(domains, SurveyWidth, func(domain Domain) (failure, fatal error) {
		err := domain.reconnect(ctx, def, openDetour)
		if err == nil || IsConnection(err) {
			return nil, err
		}
		if stopped, _ := call(ctx, n.host, func(l *libvirt.Libvirt) (bool, error) { return hasStopped(l, domain.Domain), nil }); stopped {
			return nil, nil
		}
		return fmt.Errorf("reconnect domain %q to network %q: %w", domain.Name, n.Name, err), nil
	})
	if err != nil {
		return err
	}
	return cmp.Or(n.host.stopTransientNetwork(ctx, detour.Name), errors.Join(failures...))
}

// reconnect moves each interface away from the network and back, which makes libvirt attach the tap again.
func (d Domain) reconnect(ctx context.Context, network *libvirtxml.Network, openDetour func() error) error {
	doc, err := call(ctx, d.host, func(l *libvirt.Libvirt) (string, error) { return l.DomainGetXMLDesc(d.Domain, 0) })
	if err != nil {
		return err
	}
	plan, err := virtxml.Reconnect(doc, network)
	if plan.NeedsDetour {
		err = openDetour()
	}
	if err != nil || len(plan.Updates) == 0 {
		return err
	}
	return d.host.doSlow(ctx, func(l *libvirt.Libvirt) error {
		for _, update := range plan.Updates {
			if err := l.DomainUpdateDeviceFlags(d.Domain, update, libvirt.DomainDeviceModifyLive); err != nil {
				return err
			}
		}
		return nil
	})
}

// startTransientNetwork starts a network that has no saved definition, unless one of its name is there already.
func (h *Host) startTransientNetwork(ctx context.Context, def *libvirtxml.Network) error {
	if _, err := h.Network(ctx, def.Name); !IsNotFound(err) {
		return err
	}
	doc, err := def.Marshal()
	if err == nil {
		_, err = callSlow(ctx, h, func(l *libvirt.Libvirt) (libvirt.Network, error) { return l.NetworkCreateXML(doc) })
	}
	return networkError("start", def.Name, err)
}

// stopTransientNetwork stops the network of that name, if there is one.
func (h *Host) stopTransientNetwork(ctx context.Context, name string) error {
	network, err := h.Network(ctx, name)
	if err == nil {
		err = network.Stop(ctx)
	}
	return IgnoreNotFound(err)
}

func hasStopped(l *libvirt.Libvirt, domain libvirt.Domain) bool {
	active, err := l.DomainIsActive(domain)
	return IsNotFound(err) || err == nil && active == 0
}
