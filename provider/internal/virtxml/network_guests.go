package virtxml

import (
	"fmt"
	"strings"

	"github.com/beevik/etree"
	"libvirt.org/go/libvirtxml"
)

// Detour returns the transient network that guests pass through on their way back to a network that has restarted. Its
// names come from the network's UUID, so that a later run finds what an interrupted one left.
func Detour(network *libvirtxml.Network) *libvirtxml.Network {
	const digitsInBridgeName = 12 // An interface's name may have 15 characters.
	return &libvirtxml.Network{
		Name:   "pulumi-detour-" + network.UUID,
		Bridge: &libvirtxml.NetworkBridge{Name: "vdt" + strings.ReplaceAll(network.UUID, "-", "")[:digitsInBridgeName], STP: "off"},
	}
}

// Reconnection holds the live updates that put a domain's NICs back on a network that has restarted.
type Reconnection struct {
	Updates []string
	// NeedsDetour is set if the network from Detour must be running first.
	NeedsDetour bool
}

// Reconnect plans the updates for each NIC that a running domain has on the network or on its detour.
//
// libvirt ignores an update that changes nothing, so each NIC goes away and comes back. libvirt 11 also ignores a move to
// the network's bare bridge, so the NIC goes to the detour. A network in bridge mode needs none, since its NICs stay
// attached unless the bridge is another; and its ports may have settings that a plain bridge refuses.
//
// It edits the text because libvirt compares each update with the whole live device, and libvirtxml drops
// the network's name from a NIC whose network is in bridge mode.
func Reconnect(liveDomainXML string, network *libvirtxml.Network) (Reconnection, error) {
	doc := etree.NewDocument()
	if err := doc.ReadFromString(liveDomainXML); err != nil {
		return Reconnection{}, fmt.Errorf("parse the domain's definition: %w", err)
	}
	var plan Reconnection
	var steps []*etree.Element
	detour := Detour(network).Name
	for _, source := range doc.FindElements("domain/devices/interface/source[@network]") {
		nic, on := source.Parent(), source.SelectAttrValue("network", "")
		switch {
		case on == detour: // An interrupted run has moved it away already.
		case on != network.Name:
			continue
		case orZero(network.Forward).Mode == "bridge":
			steps = append(steps, nicWithSource(nic, "bridge", network.Bridge.Name, "network", "portgroup"))
		default:
			steps, plan.NeedsDetour = append(steps, nicWithSource(nic, "network", detour, "bridge")), true
		}
		steps = append(steps, nicWithSource(nic, "network", network.Name, "bridge"))
	}
	for _, step := range steps {
		update, err := etree.NewDocumentWithRoot(step).WriteToString()
		if err != nil {
			return Reconnection{}, fmt.Errorf("write a NIC's definition: %w", err)
		}
		plan.Updates = append(plan.Updates, update)
	}
	return plan, nil
}

func nicWithSource(nic *etree.Element, kind, name string, drop ...string) *etree.Element {
	nic = nic.Copy()
	nic.CreateAttr("type", kind)
	source := nic.SelectElement("source")
	source.CreateAttr(kind, name)
	source.RemoveAttr("portid")
	for _, attribute := range drop {
		source.RemoveAttr(attribute)
	}
	return nic
}
