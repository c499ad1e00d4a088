package host

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/digitalocean/go-libvirt"
)

// leaseMaxAge is how long one answer serves further callers.
const leaseMaxAge = 50 * time.Millisecond

// Lease is an address that a network's DHCP server has given out.
type Lease struct {
	IP string
	// MAC may be empty in a DHCPv6 lease.
	MAC      string
	Hostname string
	IPv6     bool
	// Expiry is a Unix time, or zero for a lease that never expires.
	Expiry int64
}

// Leases returns the DHCP leases of the network of that name. They raise no event, so waiters poll; those on one
// network share a call.
func (h *Host) Leases(ctx context.Context, networkName string) ([]Lease, error) {
	leases, err := h.leases.Get(networkName).Get(ctx, "the leases", leaseMaxAge, func(ctx context.Context) ([]Lease, error) {
		return call(ctx, h, func(l *libvirt.Libvirt) ([]Lease, error) { return readLeases(l, networkName) })
	})
	return slices.Clone(leases), networkError("read the leases of", networkName, err)
}

func readLeases(l *libvirt.Libvirt, networkName string) ([]Lease, error) {
	network, err := l.NetworkLookupByName(networkName)
	if err != nil {
		return nil, err
	}
	listed, _, err := l.NetworkGetDhcpLeases(network, nil, 1, 0)
	leases := make([]Lease, len(listed))
	for i, lease := range listed {
		leases[i] = Lease{
			IP: lease.Ipaddr, MAC: strings.Join(lease.Mac, ""), Hostname: strings.Join(lease.Hostname, ""),
			IPv6: libvirt.IPAddrType(lease.Type) == libvirt.IPAddrTypeIpv6, Expiry: lease.Expirytime,
		}
	}
	return leases, err
}
