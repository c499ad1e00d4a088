package host

import (
	"context"
	"errors"
	"fmt"

	"github.com/digitalocean/go-libvirt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// ReconnectGuests plugs running guests back into a network that has just started; libvirt leaves their taps loose.
// It tries every guest, and reports all that failed.
func (h *Host) ReconnectGuests(ctx context.Context, network libvirt.Network) error {
	def, err := h.LiveNetworkDefinition(ctx, network)
	if err != nil || def.Bridge == nil {
		return err
	}
	domains, err := h.domains(ctx, libvirt.ConnectListDomainsActive)
	if err != nil {
		return networkError("list the guests of", network.Name, err)
	}

	var failures []error
	for _, domain := range domains {
		err := h.DoSlow(ctx, func(l *libvirt.Libvirt) error {
			err := reconnectGuest(l, domain, network.Name, def.Bridge.Name)
			if err != nil && hasStopped(l, domain) {
				return nil
			}
			return err
		})
		if IsConnection(err) {
			return err
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("reconnect domain %q to network %q: %w", domain.Name, network.Name, err))
		}
	}
	return errors.Join(failures...)
}

func reconnectGuest(l *libvirt.Libvirt, domain libvirt.Domain, network, bridge string) error {
	doc, err := l.DomainGetXMLDesc(domain, 0)
	if err != nil {
		return err
	}
	nics, err := virtxml.Reconnections(doc, network, bridge)
	if err != nil {
		return err
	}
	for _, nic := range nics {
		for _, update := range []string{nic.ToBridge, nic.ToNetwork} {
			if err := l.DomainUpdateDeviceFlags(domain, update, libvirt.DomainDeviceModifyLive); err != nil {
				return err
			}
		}
	}
	return nil
}

func hasStopped(l *libvirt.Libvirt, domain libvirt.Domain) bool {
	active, err := l.DomainIsActive(domain)
	return IsNotFound(err) || err == nil && active == 0
}

// EntriesOwnedOn lists the DHCP and DNS entries that domains have recorded as theirs on the network of that name.
func (h *Host) EntriesOwnedOn(ctx context.Context, network string) ([]virtxml.HostEntry, error) {
	domains, err := h.domains(ctx, libvirt.ConnectListDomainsPersistent)
	if err != nil {
		return nil, networkError("list the guests of", network, err)
	}
	var entries []virtxml.HostEntry
	for _, domain := range domains {
		def, err := Domain{domain, h}.Saved(ctx)
		if IsConnection(err) || ctx.Err() != nil {
			return nil, errors.Join(err, ctx.Err())
		}
		// A stranger's domain that has just gone, or cannot be read, must not hold up the network.
		if err != nil {
			continue
		}
		record, _ := virtxml.RecordOf(def)
		for _, entry := range record.Entries {
			if entry.Network == network {
				entries = append(entries, entry.HostEntry())
			}
		}
	}
	return entries, nil
}
