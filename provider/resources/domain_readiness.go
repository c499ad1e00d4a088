package resources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

// readiness is what a started guest must show.
type readiness struct {
	domain    host.Domain
	nics      []spec.DomainInterface
	families  []spec.AddressFamily // of each of nics
	waitFor   spec.DomainWaitFor
	cloudInit *cloudInitWatch
}

const (
	stateReady    = "ready"
	stateStarting = "starting"
)

func (vm *domainView) awaitReady(ctx context.Context, want spec.DomainArgs) (addressSighting, error) {
	r := readiness{domain: vm.Domain, nics: want.Interfaces, waitFor: field.OrDefaults(want.WaitFor)}
	r.cloudInit = &cloudInitWatch{domain: vm.Domain}
	for _, nic := range want.Interfaces {
		family, err := awaitedFamily(ctx, nic, r.waitFor.AddressFamily)
		if err != nil {
			return addressSighting{}, err
		}
		r.families = append(r.families, family)
	}
	wake, stop := vm.Watch(ctx)
	defer stop()
	var seen addressSighting
	look := func(ctx context.Context) (waiter.Observation[addressSighting], error) {
		observed, err := r.look(ctx)
		if observed.State != "" { // also when cloud-init has failed, since the address is needed to log in and look
			seen = observed.Value
		}
		return observed, err
	}
	_, err := waiter.Wait(ctx, waiter.Spec[addressSighting]{
		What:    fmt.Sprintf("domain %q to be ready", vm.Name),
		Pending: []string{stateStarting}, Target: []string{stateReady},
		Look: look, Transient: host.IsConnection, Wake: wake,
		Timeout: r.waitFor.Timeout.Value(), Status: infer.GetLogger(ctx).InfoStatus,
		Hint: r.hint(),
	})
	if err != nil && !errors.Is(err, context.Canceled) && !host.IsNotFound(err) {
		err = fmt.Errorf("%w; the VM is kept, and the next update waits for it again; %s", err, vm.whereToLook(ctx))
	}
	return seen, err
}

func (r readiness) hint() string {
	if r.waitFor.Agent || r.waitFor.CloudInit {
		return "check that the guest boots and runs the QEMU guest agent, or raise waitFor.timeout"
	}
	return "check that the guest boots and uses DHCP, and on a bridge that it runs the QEMU guest agent"
}

func awaitedFamily(ctx context.Context, nic spec.DomainInterface, chosen spec.AddressFamily) (spec.AddressFamily, error) {
	if chosen != "" || nic.Network == "" || !nic.WaitsForAddress() {
		return cmp.Or(chosen, spec.FamilyIPv4), nil
	}
	network, err := savedNetwork(ctx, nic.Network)
	if err == nil && virtxml.OnlyIPv6(network) {
		return spec.FamilyIPv6, nil
	}
	return spec.FamilyIPv4, err
}

func (r readiness) look(ctx context.Context) (waiter.Observation[addressSighting], error) {
	if err := r.cloudInit.rest(ctx); err != nil {
		return waiter.Observation[addressSighting]{}, err
	}
	seen, err := lookForAddresses(ctx, r.domain, r.nics)
	if err != nil {
		return waiter.Observation[addressSighting]{}, err
	}
	observed := waiter.Observation[addressSighting]{Value: seen, State: stateReady}
	var missing []string
	for i, nic := range r.nics {
		if lack := lackOf(nic, r.families[i], seen.statuses[i].Addresses); nic.WaitsForAddress() && lack != "" {
			missing = append(missing, fmt.Sprintf("%s (%s on %s) %s; %s",
				field.Index("interfaces", i), nic.MAC, nic.Source(), lack, describeLeases(nic, seen.leases[string(nic.MAC)])))
		}
	}
	if r.waitFor.CloudInit {
		awaited, err := r.cloudInit.look(ctx, seen.agentUp)
		if err != nil {
			return observed, err
		}
		if awaited != "" {
			missing = append(missing, awaited)
		}
	}
	if len(missing) == 0 && (seen.agentUp || !r.waitFor.Agent) {
		return observed, nil
	}
	observed.State, observed.Detail = stateStarting, strings.Join(append(missing, "the guest agent "+seen.agentSaid), "; ")
	if seen.instance == 0 {
		observed.State, observed.Detail = string(spec.ShutOff), "the guest has powered off"
	}
	return observed, nil
}

// lackOf says what an interface still lacks, or nothing.
func lackOf(nic spec.DomainInterface, family spec.AddressFamily, addresses []string) string {
	lack := func(ipv6 bool, name string) string {
		have := firstOfFamily(addresses, ipv6)
		if have == "" {
			return "has no " + name + " address"
		}
		for _, reserved := range nic.Addresses {
			if reserved.Addr().Is6() == ipv6 && !slices.Contains(addresses, string(reserved)) {
				return fmt.Sprintf("has %s instead of the reserved %s", have, reserved)
			}
		}
		return ""
	}
	lack4, lack6 := lack(false, "IPv4"), lack(true, "IPv6")
	switch {
	case family == spec.FamilyIPv6:
		return lack6
	case family == spec.FamilyBoth:
		return cmp.Or(lack4, lack6)
	case family == spec.FamilyAny && lack6 == "":
		return ""
	default:
		return lack4
	}
}

func describeLeases(nic spec.DomainInterface, leases []libvirt.NetworkDhcpLease) string {
	for _, lease := range leases {
		if slices.Contains(nic.Addresses, spec.IP(lease.Ipaddr)) && !isLeaseOf(lease, nic) {
			return fmt.Sprintf("%s is still leased to %s, so set mac to that or wait for the lease to end",
				lease.Ipaddr, strings.Join(lease.Mac, ""))
		}
	}
	if nic.Network == "" {
		return "libvirt has no DHCP leases there, and the host's ARP table shows no more"
	}
	return "DHCP has given it no new lease since it started"
}
