package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/digitalocean/go-libvirt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// ReconnectGuests plugs running guests back into a network that has just started; libvirt leaves their taps loose.
// It tries every guest, and reports all that failed.
func (n Network) ReconnectGuests(ctx context.Context) error {
	def, err := n.Live(ctx)
	if err != nil || def.Bridge == nil {
		return err
	}
	domains, err := n.host.Domains(ctx, ActiveDomains)
	if err != nil {
		return networkError("list the guests of", n.Name, err)
	}

	failures, err := concurrent.Map(domains, SurveyWidth, func(domain Domain) (failure, fatal error) {
		err := domain.reconnect(ctx, n.Name, def.Bridge.Name)
		if err == nil || IsConnection(err) {
			return nil, err
		}
		if stopped, _ := call(ctx, n.host, func(l *libvirt.Libvirt) (bool, error) { return hasStopped(l, domain.Domain), nil }); stopped {
			return nil, nil
		}
		return fmt.Errorf("reconnect domain %q to network %q: %w", domain.Name, n.Name, err), nil
	})
	return cmp.Or(err, errors.Join(failures...))
}

// reconnect moves each interface on the network to its bare bridge and back, which makes libvirt attach the tap again.
func (d Domain) reconnect(ctx context.Context, network, bridge string) error {
	doc, err := call(ctx, d.host, func(l *libvirt.Libvirt) (string, error) { return l.DomainGetXMLDesc(d.Domain, 0) })
	if err != nil {
		return err
	}
	nics, err := virtxml.Reconnections(doc, network, bridge)
	if err != nil || len(nics) == 0 {
		return err
	}
	return d.host.doSlow(ctx, func(l *libvirt.Libvirt) error {
		for _, nic := range nics {
			for _, update := range []string{nic.ToBridge, nic.ToNetwork} {
				if err := l.DomainUpdateDeviceFlags(d.Domain, update, libvirt.DomainDeviceModifyLive); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func hasStopped(l *libvirt.Libvirt, domain libvirt.Domain) bool {
	active, err := l.DomainIsActive(domain)
	return IsNotFound(err) || err == nil && active == 0
}
