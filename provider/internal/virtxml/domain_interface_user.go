package virtxml

import (
	"cmp"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// passt is the only backend for which libvirt forwards ports. Without forwards, QEMU's own needs nothing installed.
const passt = "passt"

// UsesPasst reports whether starting the definition runs passt.
func UsesPasst(def *libvirtxml.Domain) bool {
	return slices.ContainsFunc(def.Devices.Interfaces, func(nic libvirtxml.DomainInterface) bool { return orZero(nic.Backend).Type == passt })
}

// hasSinglePorts reports whether the inputs can describe a forward. They have no ranges, exclusions or devices.
func hasSinglePorts(forward libvirtxml.DomainInterfaceSourcePortForward) bool {
	isWider := func(ports libvirtxml.DomainInterfaceSourcePortForwardRange) bool {
		return ports.Exclude == "yes" || cmp.Or(ports.End, ports.Start) != ports.Start
	}
	return forward.Dev == "" && len(forward.Ranges) > 0 && !slices.ContainsFunc(forward.Ranges, isWider)
}

// readUser returns the user input of an interface, or nil if it is of another type.
func readUser(nic *libvirtxml.DomainInterface, known *spec.DomainUserInterface) *spec.DomainUserInterface {
	if orZero(nic.Source).User == nil {
		return nil
	}
	user := &spec.DomainUserInterface{}
	for _, forward := range nic.PortForward {
		if !hasSinglePorts(forward) {
			continue
		}
		for _, ports := range forward.Ranges {
			user.PortForwards = append(user.PortForwards, spec.DomainPortForward{
				HostPort: int(ports.Start), GuestPort: int(cmp.Or(ports.To, ports.Start)),
				Protocol: spec.ForwardProtocol(forward.Proto), HostAddress: spec.IP(cmp.Or(forward.Address, "0.0.0.0")),
			})
		}
	}
	sortLike(user.PortForwards, orZero(known).PortForwards, spec.DomainPortForward.Listener)
	return user
}

// writeUser makes an interface a user-mode one, or takes from it what only those have if user is nil. It keeps the
// forwards that the inputs cannot describe.
func writeUser(nic *libvirtxml.DomainInterface, user *spec.DomainUserInterface) {
	has := readUser(nic, user)
	if change.Same(has, user) {
		return
	}
	if has == nil || user == nil {
		nic.Backend, nic.PortForward, nic.IP, nic.Target, nic.Driver = nil, nil, nil, nil, nil
		nic.Source = &libvirtxml.DomainInterfaceSource{User: &libvirtxml.DomainInterfaceSourceUser{}}
	}
	nic.PortForward = without(nic.PortForward, hasSinglePorts)
	for _, forward := range orZero(user).PortForwards {
		ensure(&nic.Backend).Type = passt
		nic.PortForward = append(nic.PortForward, libvirtxml.DomainInterfaceSourcePortForward{
			Proto: string(forward.Protocol), Address: string(forward.HostAddress),
			Ranges: []libvirtxml.DomainInterfaceSourcePortForwardRange{{Start: uint(forward.HostPort), To: uint(forward.GuestPort)}},
		})
	}
}
