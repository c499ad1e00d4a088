package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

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

	failures, err := mapConcurrently(domains, func(domain libvirt.Domain) (failure, fatal error) {
		err := h.reconnectGuest(ctx, domain, network.Name, def.Bridge.Name)
		if err == nil || IsConnection(err) {
			return nil, err
		}
		if stopped, _ := Call(ctx, h, func(l *libvirt.Libvirt) (bool, error) { return hasStopped(l, domain), nil }); stopped {
			return nil, nil
		}
		return fmt.Errorf("reconnect domain %q to network %q: %w", domain.Name, network.Name, err), nil
	})
	return cmp.Or(err, errors.Join(failures...))
}

func (h *Host) reconnectGuest(ctx context.Context, domain libvirt.Domain, network, bridge string) error {
	doc, err := Call(ctx, h, func(l *libvirt.Libvirt) (string, error) { return l.DomainGetXMLDesc(domain, 0) })
	if err != nil {
		return err
	}
	nics, err := virtxml.Reconnections(doc, network, bridge)
	if err != nil || len(nics) == 0 {
		return err
	}
	return h.DoSlow(ctx, func(l *libvirt.Libvirt) error {
		for _, nic := range nics {
			for _, update := range []string{nic.ToBridge, nic.ToNetwork} {
				if err := l.DomainUpdateDeviceFlags(domain, update, libvirt.DomainDeviceModifyLive); err != nil {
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

// EntriesOwnedOn lists the DHCP and DNS entries that domains have recorded as theirs on the network of that name.
func (h *Host) EntriesOwnedOn(ctx context.Context, network string) ([]virtxml.HostEntry, error) {
	domains, err := h.domains(ctx, libvirt.ConnectListDomainsPersistent)
	if err != nil {
		return nil, networkError("list the guests of", network, err)
	}
	entries, err := mapConcurrently(domains, func(domain libvirt.Domain) (entries []virtxml.HostEntry, _ error) {
		def, err := Domain{domain, h}.Saved(ctx)
		if IsConnection(err) || ctx.Err() != nil {
			return nil, errors.Join(err, ctx.Err())
		}
		// A stranger's domain that has just gone, or cannot be read, must not hold up the network.
		var record virtxml.Record
		if err == nil {
			record, _ = virtxml.RecordOf(def)
		}
		for _, entry := range record.Entries {
			if entry.Network == network {
				entries = append(entries, entry.HostEntry())
			}
		}
		return entries, nil
	})
	return slices.Concat(entries...), err
}
