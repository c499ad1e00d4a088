package virtxml

import (
	"fmt"

	"github.com/beevik/etree"
)

// Reconnection holds the two live updates that put a NIC back on a network that has restarted.
// libvirt ignores an update that changes nothing, so the NIC goes to the bare bridge and back.
type Reconnection struct {
	ToBridge, ToNetwork string
}

// Reconnections lists the updates for each NIC that a running domain has on the network.
//
// It edits the text because libvirt compares each update with the whole live device, and libvirtxml drops
// the network's name from a NIC whose network is in bridge mode.
func Reconnections(liveDomainXML, network, bridge string) ([]Reconnection, error) {
	doc := etree.NewDocument()
	if err := doc.ReadFromString(liveDomainXML); err != nil {
		return nil, fmt.Errorf("parse the domain's definition: %w", err)
	}
	var all []Reconnection
	for _, nic := range doc.FindElements("domain/devices/interface") {
		source := nic.SelectElement("source")
		if source == nil || source.SelectAttrValue("network", "") != network {
			continue
		}
		toBridge, err := nicWithSource(nic, "bridge", bridge, "network", "portgroup")
		if err != nil {
			return nil, err
		}
		toNetwork, err := nicWithSource(nic, "network", network, "bridge")
		if err != nil {
			return nil, err
		}
		all = append(all, Reconnection{ToBridge: toBridge, ToNetwork: toNetwork})
	}
	return all, nil
}

func nicWithSource(nic *etree.Element, kind, name string, drop ...string) (string, error) {
	nic = nic.Copy()
	nic.CreateAttr("type", kind)
	source := nic.SelectElement("source")
	source.CreateAttr(kind, name)
	source.RemoveAttr("portid")
	for _, attribute := range drop {
		source.RemoveAttr(attribute)
	}
	doc, err := etree.NewDocumentWithRoot(nic).WriteToString()
	if err != nil {
		return "", fmt.Errorf("write a NIC's definition: %w", err)
	}
	return doc, nil
}
