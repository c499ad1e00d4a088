package resources

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file holds what DhcpReservation and DnsRecord have in common. Their IDs have the form NETWORK-UUID/IP.

// entryNetwork is a locked network with its definitions: the saved one, if it has one, and then the running one.
type entryNetwork struct {
	libvirt.Network
	status      host.NetworkStatus
	definitions []*libvirtxml.Network
}

func withEntryNetwork(ctx context.Context, nameOrUUID string, fn func(entryNetwork) error) error {
	h := hostOf(ctx)
	return withNetwork(ctx, h, nameOrUUID, func(network libvirt.Network, status host.NetworkStatus) error {
		saved, err := h.NetworkDefinition(ctx, network)
		if err != nil {
			return err
		}
		live, err := h.LiveNetworkDefinition(ctx, network)
		if err != nil {
			return err
		}
		return fn(entryNetwork{network, status, []*libvirtxml.Network{saved, live}})
	})
}

func (n entryNetwork) entryID(ip spec.IP) string { return host.FormatUUID(n.UUID) + "/" + string(ip) }

func splitEntryID(resourceType, id string) (network string, ip spec.IP, _ error) {
	network, address, _ := strings.Cut(id, "/")
	normal, err := spec.IP(address).Normalize()
	if network == "" || err != nil {
		return "", "", fmt.Errorf("%q is not the ID of a %s; write NETWORK/IP, such as \"default/192.168.122.10\"", id, resourceType)
	}
	return network, spec.IP(normal), nil
}

// holds reports whether every definition has every entry.
func (n entryNetwork) holds(entries []virtxml.HostEntry) bool {
	for _, def := range n.definitions {
		for _, entry := range entries {
			if !virtxml.HasHostEntry(def, entry) {
				return false
			}
		}
	}
	return true
}

// change checks both definitions before it edits either, and takes back an edit that fails halfway.
func (n entryNetwork) change(ctx context.Context, old, want []virtxml.HostEntry) error {
	for _, def := range n.definitions {
		if _, err := virtxml.WithHostEntries(def, old, want); err != nil {
			return err
		}
	}
	if err := intend(ctx, work{Entries: newEntriesWork(n.Network, old, want)}); err != nil {
		return err
	}
	err := applyHostEntries(ctx, hostOf(ctx), n.Network, n.status, old, want)
	if err == nil {
		return nil
	}
	cleanup, cancel := cleanupContext(ctx)
	defer cancel()
	return errors.Join(err, applyHostEntries(cleanup, hostOf(ctx), n.Network, n.status, want, old))
}

type entriesWork struct {
	Network string              `json:"network"`
	Entries []virtxml.HostEntry `json:"entries"`
	// Extends says that the resource was recorded before, so its ID in the state is no sign that these entries are.
	Extends bool `json:"extends,omitempty"`
}

// newEntriesWork leaves out what the resource already had, which an undo must not remove.
func newEntriesWork(network libvirt.Network, old, want []virtxml.HostEntry) *entriesWork {
	added := slices.DeleteFunc(slices.Clone(want), func(entry virtxml.HostEntry) bool {
		return slices.ContainsFunc(old, func(had virtxml.HostEntry) bool { return strings.EqualFold(had.Hostname, entry.Hostname) })
	})
	return &entriesWork{Network: host.FormatUUID(network.UUID), Entries: added, Extends: len(old) > 0}
}

func (w *entriesWork) makes(id string) bool {
	return !w.Extends && len(w.Entries) > 0 && id == w.Network+"/"+w.Entries[0].IP
}

func (w *entriesWork) undo(ctx context.Context, _ period) error {
	return syncHostEntries(ctx, hostOf(ctx), w.Network, w.Entries, nil)
}

func explainMissingNetwork(err error, network string) error {
	if host.IsNotFound(err) {
		return fmt.Errorf("network: there is no network %q; give one that `virsh net-list --all` shows, "+
			"or run `pulumi up --refresh` if it was deleted or defined anew", network)
	}
	return err
}
