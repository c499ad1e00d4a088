package change

import (
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// Network plans the changes to a network.
func Network(old, next spec.NetworkArgs, unknown field.Paths) Plan {
	plan := Between(old, next, unknown)
	// A preview must not promise less than the update may do, and an unknown object may hide any setting.
	for _, service := range []string{"dhcp", "dns"} {
		if unknown.Covers(service) {
			plan.Set(service, Restart, "")
		}
	}
	// Without addresses there is no DNS server to restart.
	if len(old.Addresses)+len(next.Addresses) == 0 && !unknown.Touches("addresses") {
		plan.Set("dns", Live, "")
	}
	return plan
}

// NetworksCollide reports whether next might not be able to start beside old, for sharing its bridge or a subnet.
func NetworksCollide(old, next spec.NetworkArgs, unknown field.Paths) bool {
	if old.Mode == spec.NetworkBridged {
		return false
	}
	if unknown.Touches("addresses") || unknown.Touches("bridge") || (next.Bridge != "" && next.Bridge == old.Bridge) {
		return true
	}
	for _, before := range old.Addresses {
		for _, after := range next.Addresses {
			if before.Gateway().Overlaps(after.Gateway()) {
				return true
			}
		}
	}
	return false
}

// RebaseNetwork is Rebase for a network, some of whose inputs can only be read together.
func RebaseNetwork(old, actual, next spec.NetworkArgs) (spec.NetworkArgs, error) {
	rebased, err := Rebase(old, actual, next)
	edited := Between(old, next, nil)
	if edited.Has("addresses", "dhcp.enabled", "dhcp.ranges") {
		rebased.DHCP = rebaseRanges(old, actual, next, rebased)
	}
	// A reading has only the records of old, so one that differs is no addition but a changed record of ours.
	dns, want := field.OrDefaults(rebased.DNS), field.OrDefaults(next.DNS)
	if edited.Has("dns.hosts") {
		dns.Hosts = want.Hosts
	}
	if edited.Has("dns.srvs") {
		dns.SRVs = want.SRVs
	}
	if edited.Has("dns.txts") {
		dns.TXTs = want.TXTs
	}
	if !Same(dns, field.OrDefaults(rebased.DNS)) {
		rebased.DNS = &dns
	}
	return rebased, err
}

// rebaseRanges returns the program's DHCP ranges, with those that something else has added and that still fit.
func rebaseRanges(old, actual, next, rebased spec.NetworkArgs) *spec.NetworkDHCP {
	dhcp, want := field.OrDefaults(rebased.DHCP), field.OrDefaults(next.DHCP)
	dhcp.Enabled, dhcp.Ranges = want.Enabled, want.Ranges
	if !want.Enabled || len(actual.DHCPRanges()) == 0 {
		dhcp.BootFile = want.BootFile // It is there only with a range.
	}
	rebased.DHCP = &dhcp
	for _, added := range actual.DHCPRanges() {
		ranges := rebased.DHCPRanges()
		inSubnet := func(a spec.NetworkAddress) bool { return a.Gateway().Contains(added.Start.Addr()) }
		if dhcp.Enabled && slices.ContainsFunc(rebased.Addresses, inSubnet) && !slices.Contains(old.DHCPRanges(), added) &&
			!slices.ContainsFunc(ranges, added.Overlaps) {
			dhcp.Ranges = append(slices.Clone(ranges), added)
		}
	}
	if Same(dhcp, want) {
		return next.DHCP
	}
	return &dhcp
}
