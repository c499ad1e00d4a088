package resources

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"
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

// addressSighting is one look at a guest's addresses.
type addressSighting struct {
	statuses []DomainInterfaceStatus
	instance int // zero when the VM is off
	agentUp  bool
	// agentSaid and leases are kept for the message of a wait that fails.
	agentSaid string
	leases    map[string][]libvirt.NetworkDhcpLease // by MAC: all leases of that interface's network
}

// ordered gives exactly one status for each of nics.
func (s addressSighting) ordered(nics []spec.DomainInterface) addressSighting {
	statuses := make([]DomainInterfaceStatus, len(nics))
	for i, nic := range nics {
		statuses[i] = statusIn(s.statuses, nic.MAC)
	}
	s.statuses = statuses
	return s
}

// orRemembered keeps what the same running guest was last seen with, where its agent has fallen silent and no lease
// says otherwise.
func (s addressSighting) orRemembered(known DomainState) addressSighting {
	if s.agentUp || s.instance == 0 || s.instance != known.Instance {
		return s
	}
	for i, status := range s.statuses {
		old := known.statusOf(spec.MAC(status.MAC))
		contradicted := slices.ContainsFunc(status.Addresses, func(a string) bool { return !slices.Contains(old.Addresses, a) })
		if old.Source != fromLease && !contradicted {
			s.statuses[i] = old
		}
	}
	return s
}

// lookForAddresses makes one short attempt. A source that has nothing to say is no error.
func (vm *domainView) lookForAddresses(ctx context.Context) (addressSighting, error) {
	if !vm.power.On() {
		return addressSighting{}.ordered(vm.args.Interfaces), nil
	}
	return lookForAddresses(ctx, vm.Domain, vm.args.Interfaces)
}

func lookForAddresses(ctx context.Context, domain host.Domain, nics []spec.DomainInterface) (addressSighting, error) {
	seen := addressSighting{leases: map[string][]libvirt.NetworkDhcpLease{}}.ordered(nics)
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
		if seen.statuses[i], err = seen.lookAt(ctx, domain, live, nic, reported); err != nil {
			return seen, err
		}
	}
	return seen, nil
}

func (s *addressSighting) askAgent(ctx context.Context, domain host.Domain, live *libvirtxml.Domain) ([]libvirt.DomainInterface, error) {
	if s.agentSaid = "is not connected"; !virtxml.AgentConnected(live) {
		return nil, nil
	}
	reported, err := domain.AgentInterfaces(ctx)
	if host.IsRefusal(err) {
		s.agentSaid = "does not answer"
		return nil, nil
	}
	s.agentUp, s.agentSaid = err == nil, "answers"
	return reported, err
}

// lookAt believes the agent first: a lease shows only what the guest was offered.
func (s *addressSighting) lookAt(
	ctx context.Context, domain host.Domain, live *libvirtxml.Domain, nic spec.DomainInterface, reported []libvirt.DomainInterface,
) (DomainInterfaceStatus, error) {
	mac := string(nic.MAC)
	leases, err := leasesOf(ctx, virtxml.NetworkOf(live, mac))
	if err != nil {
		return DomainInterfaceStatus{MAC: mac}, err
	}
	s.leases[mac] = leases
	if addresses, listed := addressesWithMAC(reported, mac); listed {
		return newStatus(nic, fromAgent, addresses), nil
	}
	record, err := virtxml.RecordOf(live)
	if addresses := leasedAddresses(leases, nic, record.StaleLeases); len(addresses) > 0 || len(leases) > 0 || err != nil {
		return newStatus(nic, fromLease, addresses), err
	}
	// The ARP lookup fails on some hosts, and is only a last resort.
	neighbours, _ := domain.ARPInterfaces(ctx)
	addresses, _ := addressesWithMAC(neighbours, mac)
	return newStatus(nic, fromARP, addresses), nil
}

func leasesOf(ctx context.Context, network string) ([]libvirt.NetworkDhcpLease, error) {
	if network == "" {
		return nil, nil
	}
	leases, err := hostOf(ctx).Leases(ctx, network)
	if host.IsRefusal(err) {
		return nil, nil
	}
	return leases, err
}

func addressesWithMAC(interfaces []libvirt.DomainInterface, mac string) (addresses []string, listed bool) {
	for _, nic := range interfaces {
		if strings.EqualFold(strings.Join(nic.Hwaddr, ""), mac) {
			listed = true
			for _, address := range nic.Addrs {
				addresses = append(addresses, address.Addr)
			}
		}
	}
	return addresses, listed
}

// leasedAddresses takes the latest lease of each family, since a guest that changes its client ID leaves an older one.
func leasedAddresses(leases []libvirt.NetworkDhcpLease, nic spec.DomainInterface, stale []int64) []string {
	latest := map[int32]libvirt.NetworkDhcpLease{}
	for _, lease := range leases {
		if isLeaseOf(lease, nic) && !slices.Contains(stale, lease.Expirytime) && lease.Expirytime >= latest[lease.Type].Expirytime {
			latest[lease.Type] = lease
		}
	}
	var addresses []string
	for _, lease := range latest {
		addresses = append(addresses, lease.Ipaddr)
	}
	return addresses
}

func isLeaseOf(lease libvirt.NetworkDhcpLease, nic spec.DomainInterface) bool {
	if len(lease.Mac) > 0 {
		return strings.EqualFold(lease.Mac[0], string(nic.MAC))
	}
	// A DHCPv6 lease need not have a MAC.
	return nic.Hostname != "" && strings.EqualFold(strings.Join(lease.Hostname, ""), string(nic.Hostname))
}

// leaseExpiries identifies the leases that the MACs hold now. One that never expires is never renewed, and stays valid.
func (vm *domainView) leaseExpiries(ctx context.Context, macs ...string) ([]int64, error) {
	var expiries []int64
	for _, mac := range macs {
		leases, err := leasesOf(ctx, virtxml.NetworkOf(vm.saved, mac))
		if err != nil {
			return nil, err
		}
		for _, lease := range leases {
			if lease.Expirytime != 0 && isLeaseOf(lease, spec.DomainInterface{MAC: spec.MAC(mac)}) {
				expiries = append(expiries, lease.Expirytime)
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
