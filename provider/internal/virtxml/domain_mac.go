package virtxml

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// This file chooses the MAC of a new interface.

// MACSource is what the MACs of one domain are derived from.
type MACSource struct {
	// Seed is the same whenever the domain is made again, and differs from every other domain's.
	Seed string
	// Taken reports whether another domain has a MAC. It may be nil.
	Taken func(mac string) bool
}

// macFor returns the MAC for an interface that has none. others are the domain's interfaces before and after the edit.
func (e *DomainEdit) macFor(args spec.DomainInterface, network string, others []spec.DomainInterface) (spec.MAC, error) {
	if mac := e.runningMAC(args, network, others); mac != "" {
		return mac, nil
	}
	if len(args.Addresses) > 0 {
		// A replacement VM needs the same MAC, because dnsmasq withholds an address while its lease to another MAC lasts.
		return deriveMAC(network+" "+string(args.Addresses[0]), func(mac string) bool { return InterfaceWith(e.Def, mac) != nil }), nil
	}
	source := MACSource{Seed: rand.Text()}
	if e.MACSource != nil {
		var err error
		if source, err = e.MACSource(firstWritableDisk(e.Def)); err != nil {
			return "", err
		}
	}
	args.Network = network
	return deriveMAC(source.Seed+" "+cmp.Or(args.Name, args.Source()), func(mac string) bool {
		return InterfaceWith(e.Def, mac) != nil || (e.Instance != nil && InterfaceWith(e.Instance, mac) != nil) ||
			hasMAC(others, spec.MAC(mac)) || (source.Taken != nil && source.Taken(mac))
	}), nil
}

func hasMAC(nics []spec.DomainInterface, mac spec.MAC) bool {
	return slices.ContainsFunc(nics, func(nic spec.DomainInterface) bool { return nic.MAC == mac })
}

// firstWritableDisk returns the source of the first disk that belongs to this domain alone, or nothing.
func firstWritableDisk(def *libvirtxml.Domain) string {
	disk, _ := find(def.Devices.Disks, func(d libvirtxml.DomainDisk) bool { return d.ReadOnly == nil && d.Shareable == nil })
	return SourceKey(disk.Source)
}

// deriveMAC returns the first MAC of the seed's sequence that is not taken.
func deriveMAC(seed string, taken func(mac string) bool) spec.MAC {
	for {
		sum := sha256.Sum256([]byte(seed))
		mac := fmt.Sprintf("52:54:00:%02x:%02x:%02x", sum[0], sum[1], sum[2])
		if !taken(mac) {
			return spec.MAC(mac)
		}
		seed = mac
	}
}

// runningMAC returns the MAC of an interface like args that an earlier edit removed but the running VM still has, so
// that putting it back needs no restart. It is empty if there is none.
func (e *DomainEdit) runningMAC(args spec.DomainInterface, network string, taken []spec.DomainInterface) spec.MAC {
	if e.Instance == nil {
		return ""
	}
	record, _ := RecordOf(e.Instance) // Without one, no interface is known to be ours.
	for _, has := range readInterfaces(e.Instance, record, nil) {
		has.Network, args.Network = NetworkOf(e.Instance, string(has.MAC)), network
		free := InterfaceWith(e.Def, string(has.MAC)) == nil && !hasMAC(taken, has.MAC)
		if free && has.Source() == args.Source() && has.Name == args.Name && has.Model == args.Model {
			return has.MAC
		}
	}
	return ""
}
