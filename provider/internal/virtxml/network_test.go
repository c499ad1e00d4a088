package virtxml

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func sharedNetwork(t *testing.T) *libvirtxml.Network {
	t.Helper()
	def := &libvirtxml.Network{}
	require.NoError(t, def.Unmarshal(`<network><name>lan</name><forward/><bridge name='virbr1'/>
		<dns><txt name='theirs' value='1'/>
			<host ip='10.0.0.5'><hostname>web</hostname><hostname>alias</hostname></host></dns>
		<ip address='10.0.0.1' netmask='255.255.255.0'><dhcp><range start='10.0.0.2' end='10.0.0.254'/>
			<host mac='52:54:00:00:00:05' name='web' ip='10.0.0.5'/></dhcp></ip>
		<ip address='10.0.1.1' prefix='24'/>
		<ip family='ipv6' address='fd00::1' prefix='64'><dhcp><range start='fd00::2' end='fd00::ffff'/></dhcp></ip>
		</network>`))
	return def
}

func anyOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomNetwork(r *rand.Rand) spec.NetworkArgs {
	args := spec.NetworkArgs{
		Name: "n", Bridge: anyOf(r, "br0", "br1"),
		Mode: anyOf(r, spec.NetworkNAT, spec.NetworkRouted, spec.NetworkOpen, spec.NetworkIsolated, spec.NetworkBridged),
		DHCP: &spec.NetworkDHCP{Enabled: r.IntN(4) > 0}, DNS: &spec.NetworkDNS{Enabled: r.IntN(4) > 0},
	}
	if args.Mode == spec.NetworkBridged || (args.Mode == spec.NetworkIsolated && r.IntN(2) == 0) {
		return args
	}
	subnet := r.IntN(3)
	ip := func(n int) spec.IP { return spec.IP(fmt.Sprintf("10.0.%d.%d", subnet, n)) }
	args.Addresses = append(anyOf(r, nil, []spec.NetworkAddress{"fd00::/64"}, []spec.NetworkAddress{"fd00::/48"}),
		spec.NetworkAddress(ip(anyOf(r, 0, 1, 254))+"/24"))
	args.Domain, args.MTU, args.STP = anyOf[spec.Hostname](r, "", "Lab.test"), anyOf(r, 0, 9000), r.IntN(2) == 0
	destination := anyOf[spec.CIDR](r, "0.0.0.0/0", "10.9.0.0/16")
	args.Routes = anyOf(r, nil, []spec.NetworkRoute{{CIDR: destination, Gateway: ip(9)}})
	args.DnsmasqOptions = anyOf(r, nil, []string{"log-dhcp"})
	args.DHCP.PingCheck, args.DNS.LocalOnly = r.IntN(2) == 0, args.Domain != "" && r.IntN(2) == 0
	if args.DHCP.Enabled {
		args.DHCP.Ranges = anyOf(r, nil, args.DefaultDHCPRanges(), []spec.NetworkDHCPRange{{Start: ip(10), End: ip(20)}})
		args.DHCP.BootFile = anyOf(r, "", "a", "b")
	}
	if args.DNS.Enabled {
		host := func() spec.NetworkDNSHost {
			return spec.NetworkDNSHost{IP: ip(r.IntN(2)), Hostnames: []spec.Hostname{anyOf[spec.Hostname](r, "a", "A", "b")}}
		}
		args.DNS.Hosts = anyOf(r, nil, []spec.NetworkDNSHost{host(), host()})
		args.DNS.Forwarders = anyOf(r, nil, []spec.NetworkDNSForwarder{{Address: ip(53)}})
		args.DNS.TXTs = anyOf(r, nil, []spec.NetworkDNSTXT{{Name: "t", Value: anyOf(r, "1", "<&>")}})
		args.DNS.SRVs = anyOf(r, nil, []spec.NetworkDNSSRV{{Service: "s", Protocol: "tcp", Target: "a", Port: r.IntN(3)}})
	}
	return args
}

func TestNetworkReadsBackAfterAnyEdits(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	old := randomNetwork(r)
	def, err := NewNetwork(old, "")
	require.NoError(t, err)
	for step := range 500 {
		next := randomNetwork(r)
		require.Empty(t, field.Validate(next, nil))
		def, err = ApplyNetwork(def, old, next)
		require.NoError(t, err)
		read, err := ReadNetwork(def, next)
		require.NoError(t, err)
		require.Empty(t, change.Network(read, next, nil), "step %d", step)

		// Nothing of the earlier inputs is left: an import sees what it would see in a new network.
		fresh, err := NewNetwork(next, "")
		require.NoError(t, err)
		want, err := ImportNetwork(fresh)
		require.NoError(t, err)
		got, err := ImportNetwork(def)
		require.NoError(t, err)
		require.Empty(t, change.Network(got, want, nil), "step %d", step)
		require.Empty(t, field.Validate(got, nil))
		old = next
	}
}

func TestOthersRecordsAreNeitherDriftNorOverwritten(t *testing.T) {
	def := sharedNetwork(t)
	args, err := ReadNetwork(def, spec.NetworkArgs{})
	require.NoError(t, err)
	assert.Nil(t, args.DNS)

	next := args
	next.DNS = &spec.NetworkDNS{Enabled: true, TXTs: []spec.NetworkDNSTXT{{Name: "theirs", Value: "2"}}}
	_, err = ApplyNetwork(def, args, next)
	require.ErrorContains(t, err, "dns.txts[0]: the network has another record")

	next.DNS = &spec.NetworkDNS{}
	_, err = ApplyNetwork(def, args, next)
	require.ErrorContains(t, err, "dns.enabled: ")

	next.DNS, next.Addresses = nil, []spec.NetworkAddress{"10.5.0.0/24"}
	moved, err := ApplyNetwork(def, args, next)
	require.NoError(t, err)
	assert.Equal(t, []string{"10.0.0.5"}, LostReservations(def, moved))
}

func TestImportNetwork(t *testing.T) {
	args, err := ImportNetwork(sharedNetwork(t))
	require.NoError(t, err)
	assert.Equal(t, []spec.NetworkDNSHost{{IP: "10.0.0.5", Hostnames: []spec.Hostname{"alias"}}}, args.DNS.Hosts,
		"the name that comes with a reservation is its guest's")

	_, err = ImportNetwork(&libvirtxml.Network{Name: "vfs", Forward: &libvirtxml.NetworkForward{Mode: "hostdev"}})
	require.ErrorContains(t, err, "hands out host devices")
}

func TestCheckHostEntry(t *testing.T) {
	const web, other = "52:54:00:00:00:05", "52:54:00:00:00:06"
	def := sharedNetwork(t)
	for _, e := range []HostEntry{
		{MAC: web, IP: "10.0.0.5", Hostname: "web", Reserved: true},
		{MAC: web, IP: "10.0.0.5", Hostname: "renamed", Reserved: true},
		{MAC: other, IP: "10.0.0.6", Reserved: true},
		{MAC: other, IP: "10.0.1.6", Hostname: "static"},
		{MAC: web, IP: "fd00::5", Hostname: "web", Reserved: true},
	} {
		require.NoError(t, CheckHostEntry(def, e), "%+v", e)
	}
	for e, want := range map[HostEntry]string{
		{MAC: other, IP: "10.0.2.6", Reserved: true}:                  `"lan"; choose one in 10.0.0.0/24 or 10.0.1.0/24 or fd00::/64`,
		{MAC: other, IP: "10.0.0.1", Reserved: true}:                  "gateway",
		{MAC: other, IP: "10.0.0.255", Reserved: true}:                "broadcast",
		{MAC: other, IP: "10.0.1.6", Reserved: true}:                  "no DHCP on 10.0.1.0/24",
		{MAC: other, IP: "10.0.0.5", Reserved: true}:                  "already reserved for " + web,
		{MAC: web, IP: "10.0.0.6", Reserved: true}:                    "already has 10.0.0.5 reserved",
		{MAC: other, IP: "10.0.0.6", Hostname: "WEB", Reserved: true}: "hostname \"WEB\" already has",
		{MAC: other, IP: "fd00::6", Reserved: true}:                   "needs a hostname",
	} {
		require.ErrorContains(t, CheckHostEntry(def, e), want)
	}
	def.DNS = &libvirtxml.NetworkDNS{Enable: "no"}
	require.ErrorContains(t, CheckHostEntry(def, HostEntry{MAC: other, IP: "10.0.0.6", Hostname: "db", Reserved: true}), "DNS turned off")
	require.ErrorContains(t, CheckHostEntry(&libvirtxml.Network{}, HostEntry{IP: "10.0.0.6"}), "has no addresses")
}

func TestHostEntryEdits(t *testing.T) {
	def := sharedNetwork(t)
	web := []HostEntry{{MAC: "52:54:00:00:00:05", IP: "10.0.0.5", Hostname: "web", Reserved: true}}
	editsFor := func(old, want []HostEntry) []NetworkEdit {
		edited, err := WithHostEntries(def, old, want)
		require.NoError(t, err)
		edits, err := NetworkEdits(def, edited)
		require.NoError(t, err)
		return edits
	}
	assert.Empty(t, editsFor(web, web))
	assert.Empty(t, editsFor(nil, web))
	assert.Equal(t, []NetworkEdit{
		{Remove: true, Section: SectionDHCPHost, Subnet: 0, XML: `<host mac="52:54:00:00:00:05" name="web" ip="10.0.0.5"></host>`},
		{Remove: true, Section: SectionDNSHost, Subnet: -1, XML: `<host ip="10.0.0.5"></host>`},
		{Remove: false, Section: SectionDNSHost, Subnet: -1, XML: `<host ip="10.0.0.5"><hostname>alias</hostname></host>`},
	}, editsFor(web, nil))
}
