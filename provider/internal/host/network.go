package host

import (
	"context"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/xmlpatch"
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

// Network is one virtual network of a host.
type Network struct {
	libvirt.Network
	host *Host
}

// Networks lists the networks, running or not.
func (h *Host) Networks(ctx context.Context) ([]Network, error) {
	networks, err := call(ctx, h, func(l *libvirt.Libvirt) (networks []Network, _ error) {
		listed, _, err := l.ConnectListAllNetworks(1, 0)
		for _, network := range listed {
			networks = append(networks, Network{Network: network, host: h})
		}
		return networks, err
	})
	return networks, objectError("list", "networks", err)
}

// Network finds a network by UUID or by name.
func (h *Host) Network(ctx context.Context, nameOrUUID string) (Network, error) {
	handle, err := findObject(ctx, h, nameOrUUID, (*libvirt.Libvirt).NetworkLookupByUUID, (*libvirt.Libvirt).NetworkLookupByName)
	return Network{Network: handle, host: h}, networkError("find", nameOrUUID, err)
}

// DefineNetwork saves a definition. An active network goes on with its old one.
func (h *Host) DefineNetwork(ctx context.Context, def *libvirtxml.Network) (Network, error) {
	doc, err := def.Marshal()
	if err != nil {
		return Network{}, networkError("write", def.Name, err)
	}
	return h.defineNetwork(ctx, def.Name, doc)
}

func (h *Host) defineNetwork(ctx context.Context, name, doc string) (Network, error) {
	// libvirt gives the same virbrN to networks that are defined at the same moment.
	unlock, err := h.definingNetwork.Lock(ctx, "network definitions")
	if err != nil {
		return Network{}, err
	}
	defer unlock()
	handle, err := call(ctx, h, func(l *libvirt.Libvirt) (libvirt.Network, error) { return l.NetworkDefineXML(doc) })
	return Network{Network: handle, host: h}, networkError("define", name, err)
}

// Patch makes in the saved definition the changes that lead from one document to another. It reads the definition just
// before it writes, so all else stays as it is, even what has changed since the caller read it.
func (n Network) Patch(ctx context.Context, from, to string) error {
	if err := n.host.confirmLock(ctx, networkKind, n.ID()); err != nil {
		return err
	}
	current, err := n.SavedXML(ctx)
	if err != nil {
		return err
	}
	patched, err := xmlpatch.Apply(current, from, to)
	if err != nil {
		return networkError("write", n.Name, err)
	}
	_, err = n.host.defineNetwork(ctx, n.Name, patched)
	return err
}

// Host is the host that the network is on.
func (n Network) Host() *Host { return n.host }

// ID is the network's UUID.
func (n Network) ID() string { return FormatUUID(n.UUID) }

// Saved returns the saved definition, which the network's next start uses.
func (n Network) Saved(ctx context.Context) (*libvirtxml.Network, error) {
	return n.definition(ctx, uint32(libvirt.NetworkXMLInactive))
}

// Live returns the definition that an active network runs with.
func (n Network) Live(ctx context.Context) (*libvirtxml.Network, error) {
	return n.definition(ctx, 0)
}

// SavedXML is Saved as libvirt writes it, with all that libvirtxml does not model.
func (n Network) SavedXML(ctx context.Context) (string, error) {
	return n.xml(ctx, uint32(libvirt.NetworkXMLInactive))
}

func (n Network) xml(ctx context.Context, flags uint32) (string, error) {
	doc, err := call(ctx, n.host, func(l *libvirt.Libvirt) (string, error) { return l.NetworkGetXMLDesc(n.Network, flags) })
	return doc, networkError("read", n.Name, err)
}

func (n Network) definition(ctx context.Context, flags uint32) (*libvirtxml.Network, error) {
	doc, err := n.xml(ctx, flags)
	if err != nil {
		return nil, err
	}
	def := &libvirtxml.Network{}
	if err := def.Unmarshal(doc); err != nil {
		return nil, networkError("parse", n.Name, err)
	}
	return def, nil
}

// Status reports whether the network is active, is saved, and starts with the host.
func (n Network) Status(ctx context.Context) (NetworkStatus, error) {
	status, err := call(ctx, n.host, func(l *libvirt.Libvirt) (NetworkStatus, error) {
		active, err := l.NetworkIsActive(n.Network)
		if err != nil {
			return NetworkStatus{}, err
		}
		persistent, err := l.NetworkIsPersistent(n.Network)
		if err != nil {
			return NetworkStatus{}, err
		}
		autostart, err := l.NetworkGetAutostart(n.Network)
		return NetworkStatus{Active: active != 0, Persistent: persistent != 0, Autostart: autostart != 0}, err
	})
	return status, networkError("read the status of", n.Name, err)
}

// Active reports whether the network is running.
func (n Network) Active(ctx context.Context) (bool, error) {
	active, err := call(ctx, n.host, func(l *libvirt.Libvirt) (int32, error) { return l.NetworkIsActive(n.Network) })
	return active != 0, networkError("read the status of", n.Name, err)
}

// Start starts an inactive network.
func (n Network) Start(ctx context.Context) error {
	err := n.host.doSlow(ctx, func(l *libvirt.Libvirt) error { return l.NetworkCreate(n.Network) })
	return networkError("start", n.Name, err)
}

// Stop stops a network if it is active. libvirt does so even while guests use it.
func (n Network) Stop(ctx context.Context) error {
	err := n.host.doSlow(ctx, func(l *libvirt.Libvirt) error {
		if active, err := l.NetworkIsActive(n.Network); err != nil || active == 0 {
			return err
		}
		return l.NetworkDestroy(n.Network)
	})
	return networkError("stop", n.Name, err)
}

// Remove stops and undefines a network. One that is already gone counts as removed.
func (n Network) Remove(ctx context.Context) error {
	err := n.Stop(ctx)
	if err == nil {
		err = n.host.do(ctx, func(l *libvirt.Libvirt) error { return l.NetworkUndefine(n.Network) })
		err = networkError("undefine", n.Name, err)
	}
	if err == nil {
		err = n.Stop(ctx) // A start that came just before the undefine has left a transient network.
	}
	return IgnoreNotFound(err)
}

// SetAutostart says whether the network starts with the host.
func (n Network) SetAutostart(ctx context.Context, autostart bool) error {
	err := n.host.do(ctx, func(l *libvirt.Libvirt) error { return l.NetworkSetAutostart(n.Network, flagOf(autostart)) })
	return networkError("set autostart of", n.Name, err)
}

// Edit applies edits, in order, to the live or the saved definition.
func (n Network) Edit(ctx context.Context, scope Scope, edits []virtxml.NetworkEdit) error {
	for _, edit := range edits {
		if err := n.host.confirmLock(ctx, networkKind, n.ID()); err != nil {
			return err
		}
		command, action := libvirt.NetworkUpdateCommandAddLast, "add "+edit.XML+" to"
		if edit.Remove {
			command, action = libvirt.NetworkUpdateCommandDelete, "remove "+edit.XML+" from"
		}
		// A live edit rebuilds firewall rules or restarts dnsmasq, and the daemon runs those one at a time.
		err := n.host.doSlow(ctx, func(l *libvirt.Libvirt) error {
			return l.NetworkUpdateCompat(n.Network, command, networkSections[edit.Section],
				edit.Subnet, edit.XML, libvirt.NetworkUpdateFlags(scope))
		})
		if err != nil {
			return networkError(action, n.Name, err)
		}
	}
	return nil
}
