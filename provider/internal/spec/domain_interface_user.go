package spec

import (
	"fmt"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// DomainUserInterface is user-mode networking, which needs no bridge and no root. The guest can reach what the host can,
// and is itself reached only through port forwards.
type DomainUserInterface struct {
	// Ports of the host that lead to the guest. They need `passt` on the host, and libvirt 9.0 or later, but not
	// Debian 12's. A running guest takes a change by having the interface unplugged and plugged in again.
	PortForwards []DomainPortForward `pulumi:"portForwards,optional" order:"any"`
}

// DomainPortForward leads one port of the host to one of the guest.
type DomainPortForward struct {
	// The port to listen on. Without root it must be above 1023.
	HostPort int `pulumi:"hostPort" range:"1,65535"`
	// The port in the guest.
	GuestPort int `pulumi:"guestPort" range:"1,65535"`
	// The protocol.
	Protocol ForwardProtocol `pulumi:"protocol,optional" default:"tcp"`
	// The host's address to listen on. With `0.0.0.0`, other machines can connect.
	HostAddress IP `pulumi:"hostAddress,optional" default:"127.0.0.1"`
}

// Listener names the socket that the forward takes on the host.
func (f DomainPortForward) Listener() string {
	return fmt.Sprintf("%s port %d of %s", f.Protocol, f.HostPort, f.HostAddress)
}

// collidesWith reports whether the host could not listen for both forwards at once.
func (f DomainPortForward) collidesWith(other DomainPortForward) bool {
	a, b := f.HostAddress.Addr(), other.HostAddress.Addr()
	overlap := a == b || (a.Is4() == b.Is4() && (a.IsUnspecified() || b.IsUnspecified()))
	return overlap && f.HostPort == other.HostPort && f.Protocol == other.Protocol
}

// contradicts reports whether two forwards of one interface lead the same port to different ones.
func (f DomainPortForward) contradicts(other DomainPortForward) bool {
	return f.HostPort == other.HostPort && f.Protocol == other.Protocol && f.GuestPort != other.GuestPort
}

// ForwardProtocol is the protocol of a port forward.
type ForwardProtocol string

// Values lists the values that a ForwardProtocol can have.
func (ForwardProtocol) Values() []field.EnumValue {
	return []field.EnumValue{{Name: "Tcp", Value: "tcp", Description: "TCP."}, {Name: "Udp", Value: "udp", Description: "UDP."}}
}

// PortForwards lists the interface's port forwards.
func (n DomainInterface) PortForwards() []DomainPortForward {
	return field.OrDefaults(n.User).PortForwards
}

// validateUser refuses the settings that need a device on the host, which a user-mode interface does not have.
func (n DomainInterface) validateUser(r field.Report) {
	if n.User == nil {
		return
	}
	const fix = "does not apply to a user-mode interface; remove it, or use network or bridge"
	switch {
	case n.VLAN != nil:
		r.Failf("vlan", fix)
	case n.Filter != nil:
		r.Failf("filter", fix)
	case n.MTU != 0:
		r.Failf("mtu", fix)
	case field.OrDefaults(n.Bandwidth) != DomainBandwidth{}:
		r.Failf("bandwidth", fix)
	}
}

func (d DomainArgs) validatePortForwards(r field.Report) {
	var earlier []DomainPortForward
	for i, nic := range d.Interfaces {
		for j, forward := range nic.PortForwards() {
			at := field.Index(field.Index("interfaces", i)+".user.portForwards", j)
			if r.Unknown(at) {
				continue
			}
			if slices.ContainsFunc(earlier, forward.collidesWith) {
				r.Failf(at+".hostPort", "%s is forwarded twice; choose another hostPort", forward.Listener())
			} else if !r.Unknown(field.Index("interfaces", i)+".user") && slices.ContainsFunc(nic.PortForwards()[:j], forward.contradicts) {
				r.Failf(at+".guestPort", "passt leads %s port %d to one guest port, whatever the address; choose another hostPort",
					forward.Protocol, forward.HostPort)
			}
			earlier = append(earlier, forward)
		}
	}
}
