package change

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func TestRebaseNetwork(t *testing.T) {
	type args = spec.NetworkArgs
	subnet := []spec.NetworkAddress{"10.0.0.0/24"}
	ranges := func(starts ...int) args {
		dhcp := &spec.NetworkDHCP{Enabled: len(starts) > 0}
		for _, n := range starts {
			dhcp.Ranges = append(dhcp.Ranges, spec.NetworkDHCPRange{
				Start: spec.IP(fmt.Sprint("10.0.0.", n)), End: spec.IP(fmt.Sprint("10.0.0.", n+9)),
			})
		}
		return args{Addresses: subnet, DHCP: dhcp}
	}
	routes := func(metrics ...int) (with args) {
		for _, metric := range metrics {
			with.Routes = append(with.Routes, spec.NetworkRoute{CIDR: "10.1.0.0/24", Gateway: "10.0.0.2", Metric: metric})
		}
		return with
	}
	options := func(lines ...string) args { return args{DnsmasqOptions: lines} }
	txt := func(value string, localOnly bool) args {
		return args{DNS: &spec.NetworkDNS{Enabled: true, LocalOnly: localOnly, TXTs: []spec.NetworkDNSTXT{{Name: "a", Value: value}}}}
	}
	for name, c := range map[string]struct {
		old, actual, next, want args
		conflict                string
	}{
		"drift stays":                  {actual: args{MTU: 1400}, next: args{STP: true}, want: args{MTU: 1400, STP: true}},
		"an edit wins":                 {actual: args{MTU: 1400}, next: args{MTU: 1300}, want: args{MTU: 1300}},
		"drift inside an object stays": {old: txt("1", false), actual: txt("3", true), next: txt("2", false), want: txt("2", true)},
		"a set is merged":              {old: routes(1), actual: routes(1, 2), next: routes(3), want: routes(3, 2)},
		"an added range stays":         {old: ranges(10), actual: ranges(10, 50), next: ranges(30), want: ranges(30, 50)},
		"unless it is in the way":      {old: ranges(10), actual: ranges(10, 50), next: ranges(45), want: ranges(45)},
		"half an edit of ranges":       {old: ranges(10), actual: ranges(), next: ranges(30), want: ranges(30)},
		"a finished edit of a list":    {old: options("a"), actual: options("b"), next: options("b"), want: options("b")},
		"two edits of an ordered list": {old: options("a"), actual: options("a", "b"), next: options("c"), conflict: "dnsmasqOptions: "},
	} {
		got, err := RebaseNetwork(c.old, c.actual, c.next)
		if c.conflict != "" {
			assert.ErrorContains(t, err, c.conflict, name)
			continue
		}
		require.NoError(t, err, name)
		assert.Empty(t, Between(c.want, got, nil), name)
	}
}
