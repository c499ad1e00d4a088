package virtxml

import (
	"cmp"
	"fmt"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// InterfaceWith finds the interface with a MAC, or returns nil.
func InterfaceWith(def *libvirtxml.Domain, mac string) *libvirtxml.DomainInterface {
	for i, nic := range def.Devices.Interfaces {
		if orZero(nic.MAC).Address == mac {
			return &def.Devices.Interfaces[i]
		}
	}
	return nil
}

// NetworkOf names the libvirt network that the interface with a MAC is on, if any.
func NetworkOf(def *libvirtxml.Domain, mac string) string {
	return orZero(orZero(orZero(InterfaceWith(def, mac)).Source).Network).Network
}

// NetworkBridgeOf names the bridge of the libvirt network that a running domain's interface is on, if any.
func NetworkBridgeOf(live *libvirtxml.Domain, mac string) string {
	return orZero(orZero(orZero(InterfaceWith(live, mac)).Source).Network).Bridge
}

// ModelledInterfaces lists the MACs of the interfaces that the inputs can describe.
func ModelledInterfaces(def *libvirtxml.Domain) []string {
	var macs []string
	for _, nic := range def.Devices.Interfaces {
		if source := orZero(nic.Source); source.Network != nil || source.Bridge != nil || source.Direct != nil || source.User != nil {
			macs = append(macs, orZero(nic.MAC).Address)
		}
	}
	return macs
}

func readInterfaces(def *libvirtxml.Domain, record Record, known []spec.DomainInterface) []spec.DomainInterface {
	var nics []spec.DomainInterface
	for _, mac := range ModelledInterfaces(def) {
		if recorded, managed := record.Interface(mac); managed {
			hint, _ := find(known, func(n spec.DomainInterface) bool { return string(n.MAC) == mac })
			nics = append(nics, readInterface(InterfaceWith(def, mac), recorded, hint))
		}
	}
	sortLike(nics, known, func(n spec.DomainInterface) spec.MAC { return n.MAC })
	return nics
}

func readInterface(nic *libvirtxml.DomainInterface, recorded RecordedInterface, args spec.DomainInterface) spec.DomainInterface {
	args.MAC, args.Name = spec.MAC(recorded.MAC), recorded.Name
	args.Model, args.LinkUp = modelOf(nic), orZero(nic.Link).State != "down"
	args.Network, args.Bridge, args.Direct = orZero(nic.Source.Network).Network, orZero(nic.Source.Bridge).Bridge, nil
	if args.Network == recorded.Network {
		args.Network = cmp.Or(recorded.NetworkInput, args.Network)
	}
	if direct := nic.Source.Direct; direct != nil {
		args.Direct = &spec.DomainDirectInterface{Device: direct.Dev, Mode: spec.DirectMode(direct.Mode)}
	}
	args.User = readUser(nic, args.User)
	readTraffic(nic, &args)
	return args
}

func (e *DomainEdit) writeInterfaces(old, next []spec.DomainInterface) ([]spec.DomainInterface, error) {
	next = slices.Clone(next)
	for _, nic := range old {
		if !hasMAC(next, nic.MAC) {
			e.Def.Devices.Interfaces = slices.DeleteFunc(e.Def.Devices.Interfaces, func(n libvirtxml.DomainInterface) bool {
				return orZero(n.MAC).Address == string(nic.MAC)
			})
		}
	}
	records := make([]RecordedInterface, len(next))
	for i, nic := range next {
		network, err := e.networkNameOf(nic)
		if err != nil {
			return nil, fmt.Errorf("%s.network: %w", field.Index("interfaces", i), err)
		}
		if nic.MAC == "" {
			if next[i].MAC, err = e.macFor(nic, network, slices.Concat(old, next)); err != nil {
				return nil, fmt.Errorf("%s.mac: %w", field.Index("interfaces", i), err)
			}
		}
		if _, managed := e.Record.Interface(string(nic.MAC)); !managed && nic.MAC != "" && InterfaceWith(e.Def, string(nic.MAC)) != nil {
			return nil, fmt.Errorf("%s.mac: %s is taken by an interface that is not in interfaces; choose another, or detach that one",
				field.Index("interfaces", i), nic.MAC)
		}
		if err := e.checkPrerequisites(next[i]); err != nil {
			return nil, fmt.Errorf("%s.%w", field.Index("interfaces", i), err)
		}
		writeInterface(e.Def, next[i], network)
		records[i] = RecordedInterface{MAC: string(next[i].MAC), Name: nic.Name, Network: network, NetworkInput: nic.Network}
	}
	e.Record.Interfaces = records
	return next, nil
}

// checkPrerequisites checks that the host has what an interface needs. Its errors begin with the path of an input.
func (e *DomainEdit) checkPrerequisites(args spec.DomainInterface) error {
	if err := e.checkNewFilter(args); err != nil {
		return fmt.Errorf("filter.name: %w", err)
	}
	if len(args.PortForwards()) > 0 && e.RequirePortForwards != nil {
		if err := e.RequirePortForwards(); err != nil {
			return fmt.Errorf("user.portForwards: %w", err)
		}
	}
	return nil
}

func (e *DomainEdit) checkNewFilter(args spec.DomainInterface) error {
	if args.Filter == nil || args.Filter.Name == orZero(orZero(InterfaceWith(e.Def, string(args.MAC))).FilterRef).Filter {
		return nil
	}
	return e.RequireFilter(args.Filter.Name)
}

func (e *DomainEdit) networkNameOf(nic spec.DomainInterface) (string, error) {
	if nic.Network == "" {
		return "", nil
	}
	if recorded, _ := e.Record.Interface(string(nic.MAC)); recorded.NetworkInput == nic.Network {
		return recorded.Network, nil
	}
	return e.NetworkName(nic.Network)
}

// writeInterface adds or edits an interface. It leaves alone each element that says what args does, since that may
// hold more than the inputs describe.
func writeInterface(def *libvirtxml.Domain, args spec.DomainInterface, network string) {
	nic := InterfaceWith(def, string(args.MAC))
	if nic == nil {
		def.Devices.Interfaces = append(def.Devices.Interfaces, libvirtxml.DomainInterface{
			MAC:   &libvirtxml.DomainInterfaceMAC{Address: string(args.MAC)},
			Model: &libvirtxml.DomainInterfaceModel{Type: string(args.Model)},
		})
		nic = InterfaceWith(def, string(args.MAC))
	}
	if modelOf(nic) != args.Model {
		// Another model may need another kind of slot.
		nic.Model, nic.Address, nic.Driver = &libvirtxml.DomainInterfaceModel{Type: string(args.Model)}, nil, nil
	}
	if !args.LinkUp {
		nic.Link = &libvirtxml.DomainInterfaceLink{State: "down"}
	} else if orZero(nic.Link).State == "down" {
		nic.Link = nil
	}
	writeTraffic(nic, args)
	writeUser(nic, args.User)
	switch has := orZero(nic.Source); {
	case args.Direct != nil:
		direct := &libvirtxml.DomainInterfaceSourceDirect{Dev: args.Direct.Device, Mode: string(args.Direct.Mode)}
		nic.Source = &libvirtxml.DomainInterfaceSource{Direct: direct}
	case args.Bridge != orZero(has.Bridge).Bridge && args.Bridge != "":
		nic.Source = &libvirtxml.DomainInterfaceSource{Bridge: &libvirtxml.DomainInterfaceSourceBridge{Bridge: args.Bridge}}
	case network != orZero(has.Network).Network && network != "":
		nic.Source = &libvirtxml.DomainInterfaceSource{Network: &libvirtxml.DomainInterfaceSourceNetwork{Network: network}}
	}
}

func modelOf(nic *libvirtxml.DomainInterface) spec.Token {
	return spec.Token(cmp.Or(orZero(nic.Model).Type, "virtio"))
}

// AsUpdateOf returns a saved interface as a live update of the running one. It keeps that one's address and boot order,
// which a live update cannot change.
func AsUpdateOf(saved, running *libvirtxml.DomainInterface) *libvirtxml.DomainInterface {
	update := *saved
	update.Address, update.Boot = running.Address, running.Boot
	return &update
}
