package domain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/guest"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/network"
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
	cloudInit *guest.CloudInitWatch
}

const (
	stateReady    = "ready"
	stateStarting = "starting"
)

func (v *vm) awaitReady(ctx context.Context, want spec.DomainArgs) (observedAddresses, error) {
	r := readiness{domain: v.Domain, nics: want.Interfaces, waitFor: field.OrDefaults(want.WaitFor)}
	r.cloudInit = guest.WatchCloudInit(v.Domain)
	for _, nic := range want.Interfaces {
		family, err := awaitedFamily(ctx, v.Host(), nic, r.waitFor.AddressFamily)
		if err != nil {
			return observedAddresses{}, err
		}
		r.families = append(r.families, family)
	}
	wake, stop := v.Watch(ctx)
	defer stop()
	var seen observedAddresses
	look := func(ctx context.Context) (waiter.Observation[observedAddresses], error) {
		observed, err := r.look(ctx)
		if observed.State != "" { // also when cloud-init has failed, since the address is needed to log in and look
			seen = observed.Value
		}
		return observed, err
	}
	_, err := waiter.Wait(ctx, waiter.Spec[observedAddresses]{
		What:    fmt.Sprintf("domain %q to be ready", v.Name),
		Pending: []string{stateStarting}, Target: []string{stateReady},
		Look: look, Transient: host.IsConnection, Wake: wake,
		Timeout: r.waitFor.Timeout.Value(), Status: infer.GetLogger(ctx).InfoStatus,
		Hint: r.hint(),
	})
	if err != nil && !errors.Is(err, context.Canceled) && !host.IsNotFound(err) {
		err = fmt.Errorf("%w; the VM is kept, and the next update waits for it again; %s", err, v.consoleHint(ctx))
	}
	return seen, err
}

func (r readiness) hint() string {
	if r.waitFor.Agent || r.waitFor.CloudInit {
		return "check that the guest boots and runs the QEMU guest agent, or raise waitFor.timeout"
	}
	return "check that the guest boots and uses DHCP, and on a bridge that it runs the QEMU guest agent"
}

// awaitedFamily is the kind of address to wait for: the chosen one, else IPv4 unless the network has only IPv6.
func awaitedFamily(ctx context.Context, h *host.Host, nic spec.DomainInterface, chosen spec.AddressFamily) (spec.AddressFamily, error) {
	if chosen != "" || nic.Network == "" || !nic.WaitsForAddress() {
		return cmp.Or(chosen, spec.FamilyIPv4), nil
	}
	def, err := network.Saved(ctx, h, nic.Network)
	if err == nil && virtxml.OnlyIPv6(def) {
		return spec.FamilyIPv6, nil
	}
	return spec.FamilyIPv4, err
}

func (r readiness) look(ctx context.Context) (waiter.Observation[observedAddresses], error) {
	if err := r.cloudInit.Pause(ctx); err != nil {
		return waiter.Observation[observedAddresses]{}, err
	}
	seen, err := observeAddresses(ctx, r.domain, r.nics)
	if err != nil {
		return waiter.Observation[observedAddresses]{}, err
	}
	observed := waiter.Observation[observedAddresses]{Value: seen, State: stateReady}
	var missing []string
	for i, nic := range r.nics {
		if lack := missingAddress(nic, r.families[i], seen.statuses[i].Addresses); nic.WaitsForAddress() && lack != "" {
			missing = append(missing, fmt.Sprintf("%s (%s on %s) %s; %s",
				field.Index("interfaces", i), nic.MAC, nic.Source(), lack, describeLeases(nic, seen.leases[string(nic.MAC)])))
		}
	}
	if r.waitFor.CloudInit {
		awaited, err := r.cloudInit.Look(ctx, seen.agentUp)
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
	observed.State, observed.Detail = stateStarting, strings.Join(append(missing, "the guest agent "+seen.agentStatus), "; ")
	if seen.instance == 0 {
		observed.State, observed.Detail = string(spec.ShutOff), "the guest has powered off"
	}
	return observed, nil
}

// missingAddress says what an interface still lacks, or nothing.
func missingAddress(nic spec.DomainInterface, family spec.AddressFamily, addresses []string) string {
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

func describeLeases(nic spec.DomainInterface, leases []host.Lease) string {
	for _, lease := range leases {
		if slices.Contains(nic.Addresses, spec.IP(lease.IP)) && !isLeaseOf(lease, nic) {
			return fmt.Sprintf("%s is still leased to %s, so set mac to that or wait for the lease to end",
				lease.IP, lease.MAC)
		}
	}
	if nic.User != nil {
		return "only the guest agent can tell the address there"
	}
	if nic.Network == "" {
		return "libvirt has no DHCP leases there, and the host's ARP table shows no more"
	}
	return "DHCP has given it no new lease since it started"
}
