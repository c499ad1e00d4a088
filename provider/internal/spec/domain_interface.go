package spec

import "github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"

// DomainInterface is a network interface of a domain. Set one of `network`, `bridge`, `direct` and `user`.
type DomainInterface struct {
	// The name or UUID of the libvirt network to join.
	Network string `pulumi:"network,optional" effect:"live"`
	// The host's bridge to join. The guest's address is then learnt from its agent, or from the host's ARP table.
	Bridge string `pulumi:"bridge,optional" effect:"live"`
	// A host interface to share through macvtap. The host itself cannot reach the guest that way.
	Direct *DomainDirectInterface `pulumi:"direct,optional" effect:"live"`
	// User-mode networking, which works without root, as on `qemu:///session`. `{}` gives the guest a way out only.
	User *DomainUserInterface `pulumi:"user,optional" effect:"live"`
	// A label that identifies this entry across edits. The guest does not see it.
	Name string `pulumi:"name,optional" effect:"none"`
	// The MAC address. When it is omitted, one is derived from the network and the first of `addresses`, so that a
	// replacement VM keeps its reservation. Without those it is derived from the resource and its first disk, so that a
	// VM which is made again on that disk keeps its network config.
	MAC MAC `pulumi:"mac,optional" omitted:"keep" effect:"restart"`
	// The device's model, such as `virtio` or `e1000e`.
	Model Token `pulumi:"model,optional" default:"virtio" effect:"restart"`
	// Addresses to reserve in the network's DHCP server, at most one of each family. DHCPv6 finds the guest by
	// `hostname`. A running guest takes a new address at its next renewal, or at once with `waitForLease`.
	Addresses []IP `pulumi:"addresses,optional" order:"any" effect:"live"`
	// A name for the interface's address in the network's DNS. Without `addresses` it needs `waitForLease`.
	Hostname Hostname `pulumi:"hostname,optional" effect:"live"`
	// Wait, after every start, until this interface has an address.
	WaitForLease bool `pulumi:"waitForLease,optional" effect:"none"`
	// Whether this is the interface that `network` in `bootOrder` stands for. By default the first one is.
	Boot bool `pulumi:"boot,optional" effect:"restart"`
	// Whether the virtual cable is plugged in.
	LinkUp bool `pulumi:"linkUp,optional" default:"true" effect:"live"`
	// The MTU of the host's side of the link, which a virtio guest is also told. Defaults to the bridge's.
	MTU int `pulumi:"mtu,optional" range:"68,65535" effect:"restart"`
	// The VLANs of the bridge's port. It needs Open vSwitch, SR-IOV, or libvirt 11 for a Linux bridge.
	VLAN *DomainVLAN `pulumi:"vlan,optional" effect:"live"`
	// Limits on the interface's traffic.
	Bandwidth *DomainBandwidth `pulumi:"bandwidth,optional" omitted:"defaults" effect:"live"`
	// The network filter that the host applies to the interface's traffic.
	Filter *FilterReference `pulumi:"filter,optional" effect:"live"`
}

// DomainDirectInterface shares one of the host's interfaces through macvtap.
type DomainDirectInterface struct {
	// The host's interface, such as `eth0`.
	Device string `pulumi:"device"`
	// How macvtap forwards traffic.
	Mode DirectMode `pulumi:"mode,optional" default:"bridge"`
}

// DirectMode is how macvtap forwards traffic.
type DirectMode string

// Values lists the values that a DirectMode can have.
func (DirectMode) Values() []field.EnumValue {
	return []field.EnumValue{
		{Name: "Bridge", Value: "bridge", Description: "Guests on one host reach each other directly."},
		{Name: "Vepa", Value: "vepa", Description: "All traffic goes through the external switch."},
		{Name: "Private", Value: "private", Description: "Guests on one host cannot reach each other."},
		{Name: "Passthrough", Value: "passthrough", Description: "The guest has the interface to itself."},
	}
}

// Source names what the interface is plugged into.
func (n DomainInterface) Source() string {
	switch {
	case n.Direct != nil:
		return "macvtap on " + n.Direct.Device
	case n.User != nil:
		return "the user-mode network"
	case n.Bridge != "":
		return "bridge " + n.Bridge
	default:
		return "network " + n.Network
	}
}

// WaitsForAddress reports whether a start waits for this interface. An unplugged one cannot get an address.
func (n DomainInterface) WaitsForAddress() bool { return n.WaitForLease && n.LinkUp }

// WaitsInMachine is the default of waitForLease in a VirtualMachine: whether the interface's address can be learnt.
func (n DomainInterface) WaitsInMachine(hasAgent bool) bool {
	return n.Network != "" || (hasAgent && n.User == nil)
}

// Validate checks that the interface has one source, and that the source allows its other settings.
func (n DomainInterface) Validate(r field.Report) {
	validateLine(r, "bridge", n.Bridge)
	validateLine(r, "direct.device", field.OrDefaults(n.Direct).Device)
	n.validateTraffic(r)
	sources := countSet(n.Network != "", n.Bridge != "", n.Direct != nil, n.User != nil)
	if sources == 0 || (sources > 1 && !r.Unknown("network", "bridge", "direct", "user")) {
		r.Failf("", "needs exactly one of network, bridge, direct and user, and has %d", sources)
		return
	}
	n.validateUser(r)
	switch {
	case n.Network == "" && len(n.Addresses) > 0:
		r.Failf("addresses", "can only be reserved on a libvirt network; use network, or set the address in the guest")
	case n.Network == "" && n.Hostname != "":
		r.Failf("hostname", "can only be registered on a libvirt network; use network, or remove it")
	case !r.Unknown("addresses", "waitForLease"):
		n.validateAddresses(r)
	}
}

func (n DomainInterface) validateAddresses(r field.Report) {
	if n.Hostname != "" && len(n.Addresses) == 0 && !n.WaitForLease {
		r.Failf("hostname", "needs an address to point at; set addresses, or waitForLease to use the leased one")
	}
	families := map[bool]bool{}
	for i, address := range n.Addresses {
		is6 := address.Addr().Is6()
		if families[is6] {
			r.Failf(field.Index("addresses", i), "DHCP gives an interface one address of each family; remove %s", address)
		} else if is6 && n.Hostname == "" {
			r.Failf("hostname", "is required to reserve %s, because DHCPv6 finds a guest by its host name; set it", address)
		}
		families[is6] = true
	}
}

func (d DomainArgs) validateInterfaces(r field.Report) {
	d.validatePortForwards(r)
	names, macs, addresses := firstUses{}, firstUses{}, firstUses{}
	for i, nic := range d.Interfaces {
		at := field.Index("interfaces", i)
		names.refuseRepeat(r, at+".name", nic.Name)
		macs.refuseRepeat(r, at+".mac", string(nic.MAC))
		for j, address := range nic.Addresses {
			if field.Known(nic.Network) && field.Known(address) {
				addresses.refuseRepeat(r, field.Index(at+".addresses", j), string(address)+" on "+nic.Source())
			}
		}
	}
}
