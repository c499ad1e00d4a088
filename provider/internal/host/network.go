package host

import (
	"context"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// NetworkStatus is what libvirt knows about a network besides its definition.
type NetworkStatus struct {
	Active, Persistent, Autostart bool
}

var networkSections = map[virtxml.NetworkSection]libvirt.NetworkUpdateSection{
	virtxml.SectionDHCPRange: libvirt.NetworkSectionIPDhcpRange,
	virtxml.SectionDHCPHost:  libvirt.NetworkSectionIPDhcpHost,
	virtxml.SectionDNSHost:   libvirt.NetworkSectionDNSHost,
	virtxml.SectionDNSTXT:    libvirt.NetworkSectionDNSTxt,
	virtxml.SectionDNSSRV:    libvirt.NetworkSectionDNSSrv,
}

// Network finds a network by UUID or by name.
func (h *Host) Network(ctx context.Context, nameOrUUID string) (libvirt.Network, error) {
	network, err := findObject(ctx, h, nameOrUUID, (*libvirt.Libvirt).NetworkLookupByUUID, (*libvirt.Libvirt).NetworkLookupByName)
	return network, networkError("find", nameOrUUID, err)
}

// NetworkDefinition returns the saved definition, which the network's next start uses.
func (h *Host) NetworkDefinition(ctx context.Context, network libvirt.Network) (*libvirtxml.Network, error) {
	return h.networkXML(ctx, network, uint32(libvirt.NetworkXMLInactive))
}

// LiveNetworkDefinition returns the definition that an active network runs with.
func (h *Host) LiveNetworkDefinition(ctx context.Context, network libvirt.Network) (*libvirtxml.Network, error) {
	return h.networkXML(ctx, network, 0)
}

func (h *Host) networkXML(ctx context.Context, network libvirt.Network, flags uint32) (*libvirtxml.Network, error) {
	doc, err := Call(ctx, h, func(l *libvirt.Libvirt) (string, error) { return l.NetworkGetXMLDesc(network, flags) })
	if err != nil {
		return nil, networkError("read", network.Name, err)
	}
	def := &libvirtxml.Network{}
	if err := def.Unmarshal(doc); err != nil {
		return nil, networkError("parse", network.Name, err)
	}
	return def, nil
}

// NetworkStatus reports whether the network is active, is saved, and starts with the host.
func (h *Host) NetworkStatus(ctx context.Context, network libvirt.Network) (NetworkStatus, error) {
	status, err := Call(ctx, h, func(l *libvirt.Libvirt) (NetworkStatus, error) {
		active, err := l.NetworkIsActive(network)
		if err != nil {
			return NetworkStatus{}, err
		}
		persistent, err := l.NetworkIsPersistent(network)
		if err != nil {
			return NetworkStatus{}, err
		}
		autostart, err := l.NetworkGetAutostart(network)
		return NetworkStatus{Active: active != 0, Persistent: persistent != 0, Autostart: autostart != 0}, err
	})
	return status, networkError("read the status of", network.Name, err)
}

// DefineNetwork saves a definition. An active network goes on with its old one.
func (h *Host) DefineNetwork(ctx context.Context, def *libvirtxml.Network) (libvirt.Network, error) {
	doc, err := def.Marshal()
	if err != nil {
		return libvirt.Network{}, networkError("write", def.Name, err)
	}
	// libvirt gives the same virbrN to networks that are defined at the same moment.
	unlock, err := h.Lock(ctx, "network definitions")
	if err != nil {
		return libvirt.Network{}, err
	}
	defer unlock()
	network, err := Call(ctx, h, func(l *libvirt.Libvirt) (libvirt.Network, error) { return l.NetworkDefineXML(doc) })
	return network, networkError("define", def.Name, err)
}

// StartNetwork starts an inactive network.
func (h *Host) StartNetwork(ctx context.Context, network libvirt.Network) error {
	err := h.DoSlow(ctx, func(l *libvirt.Libvirt) error { return l.NetworkCreate(network) })
	return networkError("start", network.Name, err)
}

// StopNetwork stops a network if it is active. libvirt does so even while guests use it.
func (h *Host) StopNetwork(ctx context.Context, network libvirt.Network) error {
	err := h.DoSlow(ctx, func(l *libvirt.Libvirt) error {
		if active, err := l.NetworkIsActive(network); err != nil || active == 0 {
			return err
		}
		return l.NetworkDestroy(network)
	})
	return networkError("stop", network.Name, err)
}

// RemoveNetwork stops and undefines a network. One that is already gone counts as removed.
func (h *Host) RemoveNetwork(ctx context.Context, network libvirt.Network) error {
	err := h.StopNetwork(ctx, network)
	if err == nil {
		err = h.Do(ctx, func(l *libvirt.Libvirt) error { return l.NetworkUndefine(network) })
		err = networkError("undefine", network.Name, err)
	}
	if IsNotFound(err) {
		return nil
	}
	return err
}

// SetNetworkAutostart says whether the network starts with the host.
func (h *Host) SetNetworkAutostart(ctx context.Context, network libvirt.Network, autostart bool) error {
	err := h.Do(ctx, func(l *libvirt.Libvirt) error { return l.NetworkSetAutostart(network, flagOf(autostart)) })
	return networkError("set autostart of", network.Name, err)
}

// EditNetwork applies edits, in order, to the live or the saved definition.
func (h *Host) EditNetwork(
	ctx context.Context, network libvirt.Network, which libvirt.NetworkUpdateFlags, edits []virtxml.NetworkEdit,
) error {
	for _, edit := range edits {
		command, action := libvirt.NetworkUpdateCommandAddLast, "add "+edit.XML+" to"
		if edit.Remove {
			command, action = libvirt.NetworkUpdateCommandDelete, "remove "+edit.XML+" from"
		}
		// A live edit rebuilds firewall rules or restarts dnsmasq, and the daemon runs those one at a time.
		err := h.DoSlow(ctx, func(l *libvirt.Libvirt) error {
			return l.NetworkUpdateCompat(network, command, networkSections[edit.Section], edit.Subnet, edit.XML, which)
		})
		if err != nil {
			return networkError(action, network.Name, err)
		}
	}
	return nil
}
