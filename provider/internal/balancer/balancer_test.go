package balancer

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

func modelNamed(t require.TestingT, pool, other string) Model {
	var m Model
	for _, part := range []Part{
		{Key: Key{Kind: Balancer}},
		{Key: Key{Kind: Pool, Name: pool}, Protocol: spec.ProtocolHTTP, Algorithm: spec.RoundRobin},
		{Key: Key{Kind: Listener, Name: other}, Protocol: spec.ProtocolHTTP, Port: 80, DefaultPool: pool},
		{Key: Key{Kind: Member, Pool: pool, Name: other}, Address: "fd00::1", Port: 80},
		{Key: Key{Kind: Monitor, Pool: pool, Name: other}, Protocol: spec.ProtocolHTTP, Interval: "1s", Timeout: "1s", Retries: 1},
	} {
		var err error
		m, err = m.Put(part)
		require.NoError(t, err)
	}
	return m
}

func TestNoNameAddsAWordToTheConfiguration(t *testing.T) {
	plain := modelNamed(t, "a", "b").Config()
	rapid.Check(t, func(t *rapid.T) {
		pool, other := rapid.StringN(1, 20, -1).Draw(t, "pool"), rapid.StringN(1, 20, -1).Draw(t, "other")
		config := modelNamed(t, pool, other).Config()
		assert.Len(t, strings.Fields(config), len(strings.Fields(plain)))
		for _, syntax := range []string{"\n", "#", "'", `"`, `\`, "$"} {
			assert.Equal(t, strings.Count(plain, syntax), strings.Count(config, syntax), syntax)
		}
		assert.Equal(t, pool == other, escapeName(pool) == escapeName(other))
	})
}

func TestModelSurvivesTheMetadata(t *testing.T) {
	m := modelNamed(t, `<a & "b">`, "名")
	read, err := Parse(m.XML())
	require.NoError(t, err)
	assert.Equal(t, m.Parts, read.Parts)

	for doc, message := range map[string]string{
		`<balancer version="2"/>`: "newer release",
		`<balancer version="1"><part kind="Monitor" path="/&#10;server x"/></balancer>`: "edited by hand",
	} {
		_, err := Parse(doc)
		assert.ErrorContains(t, err, message)
	}
}

func TestPartsInUseStay(t *testing.T) {
	m := modelNamed(t, "a", "b")
	for _, key := range []Key{{Kind: Balancer}, {Kind: Pool, Name: "a"}} {
		_, err := m.Remove(key)
		assert.ErrorContains(t, err, `Listener "b", Member "b", Monitor "b"`)
	}
}

func TestLargeConfigurationsGoInPieces(t *testing.T) {
	m := modelNamed(t, "a", "b")
	for i := range 2000 {
		m.Parts = append(m.Parts, Part{Key: Key{Kind: Member, Pool: "a", Name: fmt.Sprint(i)}, Address: "10.0.0.1", Port: 1 + i})
	}
	var staged []byte
	for _, command := range m.Commands("a") {
		assert.LessOrEqual(t, len(command.Stdin), stdinLimit)
		staged = append(staged, command.Stdin...)
	}
	assert.Greater(t, len(staged), 2*stdinLimit)
	assert.Equal(t, m.Config(), string(staged))
}

func TestScriptAndConfigurationAgreeOnThePort(t *testing.T) {
	assert.Contains(t, controlScript, fmt.Sprintf("stats_port=%d\n", spec.BalancerStatsPort))
}

func TestHealth(t *testing.T) {
	for row, want := range map[string]string{
		"UP,L7OK": Up, "UP 1/3,* L4CON": Up, "DRAIN,L4OK": Up, "UP 1/3,INI": Unknown, "UP 1/3,* INI": Unknown,
		"DOWN,L4TOUT": Down, "DOWN 1/2,L7OK": Down, "no check,": Unchecked,
	} {
		health, _ := ParseReport("== stats\n# pxname,svname,status,check_status\npool:a,a:b," + row).Health(Key{Pool: "a", Name: "b"})
		assert.Equal(t, want, health, row)
	}
	health, _ := Report(nil).Health(Key{})
	assert.Equal(t, Unknown, health)
}

func TestOnlyRetiringConnectionsCount(t *testing.T) {
	report := ParseReport(`== retiring
lrwx------ 1 root root 64 Jan 1 00:00 9 -> socket:[11]
lrwx------ 1 root root 64 Jan 1 00:00 9 -> socket:[33]
== sockets
 0: 0100007F:9C40 0201000A:0050 01 0:0 0:0 0 0 0 11
 1: 0100007F:9C41 0201000A:0050 01 0:0 0:0 0 0 0 22
 0: 00000000000000000000000001000000:9C42 000000FD000000000000000001000000:0050 01 0:0 0:0 0 0 0 33
`)
	for endpoint, want := range map[string]int{"10.0.1.2:80": 1, "10.0.1.2:81": 0, "[fd00::1]:80": 1} {
		assert.Equal(t, want, report.ConnectionsTo(netip.MustParseAddrPort(endpoint)), endpoint)
	}
}
