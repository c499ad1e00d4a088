package spec

import (
	"unicode"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// DhcpReservationArgs is a DhcpReservation's inputs.
type DhcpReservationArgs struct {
	// The name or UUID of the network.
	Network string `pulumi:"network" effect:"replace,none"`
	// One of the provider's `hosts`. Defaults to the host of its `uri`. Another name for the same hypervisor changes nothing.
	HostName string `pulumi:"host,optional" effect:"replace,none"`
	// The address to reserve, inside one of the network's subnets.
	IP IP `pulumi:"ip" effect:"replace"`
	// The MAC address that gets it. Required for IPv4, and not allowed for IPv6.
	MAC MAC `pulumi:"mac,optional" effect:"live"`
	// The name that DHCP gives the guest, which resolves while the guest holds its lease. Required for IPv6, where it
	// identifies the guest.
	Hostname Hostname `pulumi:"hostname,optional" effect:"live"`
}

// Validate checks that the reservation has what its address family finds a guest by: a MAC or a host name.
func (a DhcpReservationArgs) Validate(r field.Report) {
	refuseNonXMLText(r, a)
	requireNetwork(r, a.Network)
	if a.Hostname != "" && !unicode.IsLetter(rune(a.Hostname[0])) {
		r.Failf("hostname", "libvirt refuses %q in a reservation; start it with a letter", a.Hostname)
	}
	switch address := a.IP.Addr(); {
	case address.Is4() && a.MAC == "":
		r.Failf("mac", "is required to reserve %s, because DHCP finds a guest by its MAC; set it", a.IP)
	case address.Is6() && a.Hostname == "":
		r.Failf("hostname", "is required to reserve %s, because DHCPv6 finds a guest by its host name; set it", a.IP)
	case address.Is6() && a.MAC != "":
		r.Failf("mac", "cannot be used to reserve %s, because DHCPv6 finds a guest by its host name; remove it", a.IP)
	}
}

// DNSRecordArgs is a DnsRecord's inputs.
type DNSRecordArgs struct {
	// The name or UUID of the network.
	Network string `pulumi:"network" effect:"replace,none"`
	// One of the provider's `hosts`. Defaults to the host of its `uri`. Another name for the same hypervisor changes nothing.
	HostName string `pulumi:"host,optional" effect:"replace,none"`
	// The IPv4 or IPv6 address, which may be outside the network.
	IP IP `pulumi:"ip" effect:"replace"`
	// The names that resolve to it.
	Hostnames []Hostname `pulumi:"hostnames" order:"any" effect:"live"`
}

// Validate checks that the record has a network, and at least one name with none repeated.
func (a DNSRecordArgs) Validate(r field.Report) {
	refuseNonXMLText(r, a)
	requireNetwork(r, a.Network)
	NetworkDNSHost{IP: a.IP, Hostnames: a.Hostnames}.Validate(r)
	names := firstUses{}
	for i, name := range a.Hostnames {
		if at := field.Index("hostnames", i); !r.Unknown(at) {
			names.refuseRepeat(r, at, name.Key())
		}
	}
}

func requireNetwork(r field.Report, network string) {
	if network == "" {
		r.Failf("network", "is empty; give the name or UUID of a network")
	}
}
