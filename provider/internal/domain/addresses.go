package domain

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// DomainInterfaceStatus is what is known of one interface of a domain.
type DomainInterfaceStatus struct {
	// The interface's MAC address.
	MAC string `pulumi:"mac"`
	// The interface's addresses, without prefix lengths.
	Addresses []string `pulumi:"addresses"`
	// Where the addresses came from: `agent`, `lease` or `arp`.
	Source string `pulumi:"source,optional"`
}

const (
	fromAgent = "agent"
	fromLease = "lease"
	fromARP   = "arp"
)

func (s DomainState) statusOf(mac spec.MAC) DomainInterfaceStatus {
	return statusIn(s.InterfaceStatus, mac)
}

func statusIn(statuses []DomainInterfaceStatus, mac spec.MAC) DomainInterfaceStatus {
	if i := slices.IndexFunc(statuses, func(s DomainInterfaceStatus) bool { return s.MAC == string(mac) }); i >= 0 {
		return statuses[i]
	}
	return DomainInterfaceStatus{MAC: string(mac)}
}

// setAddresses sets the three address outputs from the status of each interface.
func (s *DomainState) setAddresses(statuses []DomainInterfaceStatus) {
	s.InterfaceStatus, s.IPAddresses, s.IPAddress = statuses, nil, ""
	wantsIPv6 := field.OrDefaults(s.WaitFor).AddressFamily == spec.FamilyIPv6
	for _, status := range statuses {
		s.IPAddresses = append(s.IPAddresses, status.Addresses...)
		if s.IPAddress == "" && len(status.Addresses) > 0 {
			s.IPAddress = cmp.Or(firstOfFamily(status.Addresses, wantsIPv6), status.Addresses[0])
		}
	}
}

func firstOfFamily(addresses []string, ipv6 bool) string {
	for _, address := range addresses {
		if spec.IP(address).Addr().Is6() == ipv6 {
			return address
		}
	}
	return ""
}

// observedAddresses is one look at a guest's addresses.
type observedAddresses struct {
	statuses []DomainInterfaceStatus
	instance int // zero when the VM is off
	agentUp  bool
	// agentStatus and leases are kept for the message of a wait that fails.
	agentStatus string
	leases      map[string][]host.Lease // by MAC: all leases of that interface's network
}

// ordered gives exactly one status for each of nics.
func (s observedAddresses) ordered(nics []spec.DomainInterface) observedAddresses {
	statuses := make([]DomainInterfaceStatus, len(nics))
	for i, nic := range nics {
		statuses[i] = statusIn(s.statuses, nic.MAC)
	}
	s.statuses = statuses
	return s
}

// withLastKnown keeps the addresses that the same running guest was last seen with, where its agent no longer answers
// and no lease says otherwise.
func (s observedAddresses) withLastKnown(known DomainState) observedAddresses {
	if s.agentUp || s.instance == 0 || s.instance != known.Instance {
		return s
	}
	for i, status := range s.statuses {
		old := known.statusOf(spec.MAC(status.MAC))
		contradicted := slices.ContainsFunc(status.Addresses, func(a string) bool { return !slices.Contains(old.Addresses, a) })
		if (old.Source != fromLease || known.ArrivedAs == s.instance) && !contradicted {
			s.statuses[i] = old
		}
	}
	return s
}

// FirstAddress returns the address that an import of the domain would have as its ipAddress, which may be empty.
func FirstAddress(ctx context.Context, domain host.Domain) (string, error) {
	v, err := readVM(ctx, domain, field.Defaults[spec.DomainArgs](), true)
	if err != nil {
		return "", host.IgnoreNotFound(err)
	}
	seen, err := v.observeAddresses(ctx)
	if err != nil {
		return "", err
	}
	return v.state(seen).IPAddress, nil
}

// observeAddresses looks once for the addresses of each of the VM's interfaces. A source that has nothing to say is no
// error.
func (v *vm) observeAddresses(ctx context.Context) (observedAddresses, error) {
	if !v.power.On() {
		return observedAddresses{}.ordered(v.args.Interfaces), nil
	}
	return observeAddresses(ctx, v.Domain, v.args.Interfaces)
}

func observeAddresses(ctx context.Context, domain host.Domain, nics []spec.DomainInterface) (observedAddresses, error) {
	seen := observedAddresses{leases: map[string][]host.Lease{}}.ordered(nics)
	live, err := domain.Live(ctx)
	if err != nil || !virtxml.IsLive(live) {
		return seen, err
	}
	seen.instance = *live.ID
	reported, err := seen.askAgent(ctx, domain, live)
	if err != nil {
		return seen, err
	}
	for i, nic := range nics {
		if !nic.LinkUp {
			continue
		}
		if seen.statuses[i], err = seen.observeInterface(ctx, domain, live, nic, reported); err != nil {
			return seen, err
		}
	}
	return seen, nil
}

func (s *observedAddresses) askAgent(ctx context.Context, domain host.Domain, live *libvirtxml.Domain) ([]host.GuestInterface, error) {
	if !virtxml.AgentConnected(live) {
		s.agentStatus = "is not connected"
		return nil, nil
	}
	reported, err := domain.AgentInterfaces(ctx)
	if host.IsRefusal(err) {
		s.agentStatus = "does not answer"
		return nil, nil
	}
	s.agentUp, s.agentStatus = err == nil, "answers"
	return reported, err
}

// observeInterface finds one interface's addresses: by the agent, else by the leases, else by ARP. The agent comes
// first, because a lease shows only what the guest was offered.
func (s *observedAddresses) observeInterface(
	ctx context.Context, domain host.Domain, live *libvirtxml.Domain, nic spec.DomainInterface, reported []host.GuestInterface,
) (DomainInterfaceStatus, error) {
	mac := string(nic.MAC)
	leases, err := leasesOf(ctx, domain.Host(), virtxml.NetworkOf(live, mac))
	if err != nil {
		return DomainInterfaceStatus{MAC: mac}, err
	}
	s.leases[mac] = leases
	if addresses, listed := addressesWithMAC(reported, mac); listed {
		return newStatus(nic, fromAgent, addresses), nil
	}
	record, err := virtxml.RecordOf(live)
	if usesDHCP(leases, nic) || err != nil {
		return newStatus(nic, fromLease, leasedAddresses(leases, nic, record.StaleLeases)), err
	}
	// The ARP lookup fails on some hosts, and is only a last resort.
	neighbours, _ := domain.ARPInterfaces(ctx)
	addresses, _ := addressesWithMAC(neighbours, mac)
	return newStatus(nic, fromARP, addresses), nil
}

func leasesOf(ctx context.Context, h *host.Host, network string) ([]host.Lease, error) {
	if network == "" {
		return nil, nil
	}
	leases, err := h.Leases(ctx, network)
	if host.IsRefusal(err) {
		return nil, nil
	}
	return leases, err
}

func addressesWithMAC(interfaces []host.GuestInterface, mac string) (addresses []string, listed bool) {
	for _, nic := range interfaces {
		if strings.EqualFold(nic.MAC, mac) {
			addresses, listed = append(addresses, nic.Addresses...), true
		}
	}
	return addresses, listed
}

// leasedAddresses returns the addresses that an interface has leased, leaving out the leases with a stale expiry. It
// takes the latest of each family, since a guest that changes its client ID leaves an older one.
func leasedAddresses(leases []host.Lease, nic spec.DomainInterface, stale []int64) []string {
	latest := map[bool]host.Lease{}
	for _, lease := range leases {
		if isLeaseOf(lease, nic) && !slices.Contains(stale, lease.Expiry) && lease.Expiry >= latest[lease.IPv6].Expiry {
			latest[lease.IPv6] = lease
		}
	}
	var addresses []string
	for _, lease := range latest {
		addresses = append(addresses, lease.IP)
	}
	return addresses
}

// usesDHCP reports whether an interface has a lease, even a stale one. The ARP table is not asked about such an interface,
// because it may still hold the address from before the start.
func usesDHCP(leases []host.Lease, nic spec.DomainInterface) bool {
	return slices.ContainsFunc(leases, func(lease host.Lease) bool { return isLeaseOf(lease, nic) })
}

func isLeaseOf(lease host.Lease, nic spec.DomainInterface) bool {
	if lease.MAC != "" {
		return strings.EqualFold(lease.MAC, string(nic.MAC))
	}
	// A DHCPv6 lease need not have a MAC.
	return nic.Hostname != "" && strings.EqualFold(lease.Hostname, string(nic.Hostname))
}

// leaseExpiries identifies the leases that the MACs hold now. One that never expires is never renewed, and stays valid.
func (v *vm) leaseExpiries(ctx context.Context, macs ...string) ([]int64, error) {
	var expiries []int64
	for _, mac := range macs {
		leases, err := leasesOf(ctx, v.Host(), virtxml.NetworkOf(v.saved, mac))
		if err != nil {
			return nil, err
		}
		for _, lease := range leases {
			if lease.Expiry != 0 && isLeaseOf(lease, spec.DomainInterface{MAC: spec.MAC(mac)}) {
				expiries = append(expiries, lease.Expiry)
			}
		}
	}
	return expiries, nil
}

// newStatus keeps the usable addresses, in an order that does not depend on their source: IPv4 first, and within a
// family the reserved one first.
func newStatus(nic spec.DomainInterface, source string, found []string) DomainInterfaceStatus {
	var addresses []netip.Addr
	for _, text := range found {
		if address := spec.IP(text).Addr(); address.IsGlobalUnicast() && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	rank := func(address netip.Addr) int {
		if slices.Contains(nic.Addresses, spec.IP(address.String())) {
			return address.BitLen()
		}
		return address.BitLen() + 1
	}
	slices.SortStableFunc(addresses, func(a, b netip.Addr) int { return rank(a) - rank(b) })
	status := DomainInterfaceStatus{MAC: string(nic.MAC)}
	for _, address := range addresses {
		status.Addresses, status.Source = append(status.Addresses, address.String()), source
	}
	return status
}
