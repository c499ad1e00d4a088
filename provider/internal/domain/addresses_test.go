package domain

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func TestWhichLeasesAreAnInterfaces(t *testing.T) {
	nic := spec.DomainInterface{MAC: firstMAC, Hostname: "web"}
	lease := func(ip string, expiry int64) host.Lease { return host.Lease{IP: ip, MAC: firstMAC, Expiry: expiry} }
	for name, c := range map[string]struct {
		leases []host.Lease
		want   []string
	}{
		"none":                   {},
		"another guest's":        {leases: []host.Lease{{IP: "10.0.0.9", MAC: secondMAC, Hostname: "web", Expiry: 200}}},
		"from before the start":  {leases: []host.Lease{lease("10.0.0.5", 100)}},
		"renewed since":          {leases: []host.Lease{lease("10.0.0.5", 101)}, want: []string{"10.0.0.5"}},
		"one that never expires": {leases: []host.Lease{lease("10.0.0.5", 0)}, want: []string{"10.0.0.5"}},
		"a changed client ID":    {leases: []host.Lease{lease("10.0.0.6", 300), lease("10.0.0.5", 200)}, want: []string{"10.0.0.6"}},
		"DHCPv6, by host name": {
			leases: []host.Lease{
				lease("10.0.0.5", 300), {IP: "fd00::5", Hostname: "WEB", IPv6: true, Expiry: 200}, {IP: "fd00::6", IPv6: true, Expiry: 400},
			},
			want: []string{"10.0.0.5", "fd00::5"},
		},
	} {
		assert.ElementsMatch(t, c.want, leasedAddresses(c.leases, nic, []int64{100}), name)
	}
}

func TestAnotherGuestsLeaseDoesNotRuleOutAStaticAddress(t *testing.T) {
	nic, others := spec.DomainInterface{MAC: firstMAC}, host.Lease{IP: "10.0.0.9", MAC: secondMAC}
	assert.False(t, usesDHCP([]host.Lease{others}, nic))
	assert.True(t, usesDHCP([]host.Lease{others, {IP: "10.0.0.5", MAC: firstMAC}}, nic))
}

func TestAddressesAreUsableAndInAStableOrder(t *testing.T) {
	nic := spec.DomainInterface{MAC: firstMAC, Addresses: []spec.IP{"10.0.0.7", "fd00::7"}}
	found := []string{"fe80::1", "fd00::5", "127.0.0.1", "fd00::7", "10.0.0.5", "169.254.1.1", "10.0.0.7", "10.0.0.5"}
	assert.Equal(t, []string{"10.0.0.7", "10.0.0.5", "fd00::7", "fd00::5"}, newStatus(nic, fromAgent, found).Addresses)
	assert.Equal(t, DomainInterfaceStatus{MAC: firstMAC}, newStatus(nic, fromAgent, []string{"fe80::1"}))
}

func TestWhichAddressIsTheFirst(t *testing.T) {
	for name, c := range map[string]struct {
		family        spec.AddressFamily
		first, second []string
		want          string
	}{
		"none":                      {},
		"IPv4 by default":           {first: []string{"10.0.1.5", "fd00::5"}, second: []string{"10.0.2.5"}, want: "10.0.1.5"},
		"the awaited family":        {family: spec.FamilyIPv6, first: []string{"10.0.1.5", "fd00::5"}, want: "fd00::5"},
		"the first NIC, any family": {first: []string{"fd00::5"}, second: []string{"10.0.2.5"}, want: "fd00::5"},
		"the first NIC has none":    {second: []string{"10.0.2.5"}, want: "10.0.2.5"},
	} {
		state := runningVM()
		state.WaitFor = &spec.DomainWaitFor{AddressFamily: c.family}
		state.setAddresses([]DomainInterfaceStatus{{Addresses: c.first}, {Addresses: c.second}})
		assert.Equal(t, c.want, state.IPAddress, name)
		assert.Equal(t, slices.Concat(c.first, c.second), state.IPAddresses, name)
	}
}

func TestWhenTheLastKnownAddressStands(t *testing.T) {
	known := runningVM() // Its first address came from the agent, and its second from a lease.
	for name, c := range map[string]struct {
		instance   int
		agentUp    bool
		seen, want []string
	}{
		"the agent has fallen silent": {instance: known.Instance, want: []string{"10.0.1.5"}},
		"the agent says none":         {instance: known.Instance, agentUp: true},
		"a lease says otherwise":      {instance: known.Instance, seen: []string{"10.0.1.9"}, want: []string{"10.0.1.9"}},
		"the VM was restarted":        {instance: known.Instance + 1},
		"the VM is off":               {},
	} {
		seen := observedAddresses{
			instance: c.instance, agentUp: c.agentUp, statuses: []DomainInterfaceStatus{{MAC: firstMAC, Addresses: c.seen}, {MAC: secondMAC}},
		}.withLastKnown(known)
		assert.Equal(t, c.want, seen.statuses[0].Addresses, name)
		assert.Empty(t, seen.statuses[1].Addresses, "%s: a lease that is gone has ended", name)
	}
}

func TestWhatAnInterfaceStillLacks(t *testing.T) {
	const v4, v6, noV4, noV6 = "10.0.0.5", "fd00::5", "has no IPv4 address", "has no IPv6 address"
	for _, c := range []struct {
		family   spec.AddressFamily
		reserved []spec.IP
		has      []string
		want     string
	}{
		{family: spec.FamilyIPv4, has: []string{v4}},
		{family: spec.FamilyIPv4, has: []string{v6}, want: noV4},
		{family: spec.FamilyIPv6, has: []string{v4}, want: noV6},
		{family: spec.FamilyBoth, has: []string{v4}, want: noV6},
		{family: spec.FamilyBoth, has: []string{v4, v6}},
		{family: spec.FamilyAny, has: []string{v6}},
		{family: spec.FamilyAny, want: noV4},
		{family: spec.FamilyIPv4, reserved: []spec.IP{"10.0.0.7"}, has: []string{v4}, want: "has 10.0.0.5 instead of the reserved 10.0.0.7"},
		{family: spec.FamilyIPv4, reserved: []spec.IP{v4, "fd00::7"}, has: []string{v4, v6}},
	} {
		assert.Equal(t, c.want, missingAddress(spec.DomainInterface{Addresses: c.reserved}, c.family, c.has), "%+v", c)
	}
}
