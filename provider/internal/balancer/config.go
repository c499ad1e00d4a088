package balancer

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"net/netip"
	"strings"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// KeepAlive is how long an HTTP client's idle connection lasts. For that long after a reload, the old process can still
// get one more request.
const KeepAlive = 5 * time.Second

// preamble is the start of every configuration. Its admin socket hands the listening sockets to the next process, so a
// reload refuses no connection.
const preamble = `# Written by pulumi-libvirt-native, which overwrites any edit.
global
  uid 65534
  gid 65534
  maxconn 10000
  max-spread-checks 100ms
  server-state-file /run/pulumi-lb/state
  stats socket /run/pulumi-lb/admin.sock mode 600 level admin expose-fd listeners
  stats socket ipv4@127.0.0.1:%d level user

defaults
  load-server-state-from-file global
  retries 3
  option redispatch 1
  timeout connect 3s
  timeout client 10m
  timeout server 10m
  timeout tunnel 1h
  timeout http-request 30s
  timeout http-keep-alive %dms
`

// Config is HAProxy's configuration for the model.
func (m Model) Config() string {
	var c strings.Builder
	fmt.Fprintf(&c, preamble, spec.BalancerStatsPort, KeepAlive.Milliseconds())
	for _, listener := range m.all(Listener, "") {
		writeListener(&c, listener)
	}
	for _, pool := range m.all(Pool, "") {
		m.writePool(&c, pool)
	}
	return c.String()
}

// escapeName spells any name in the characters that HAProxy allows. Different names stay different.
func escapeName(name string) string {
	var id strings.Builder
	for _, b := range []byte(name) {
		isLetter := (b >= 'a' && b <= 'z') || (b >= 'A' && b <= 'Z')
		isDigit := b >= '0' && b <= '9'
		if isLetter || isDigit || b == '-' || b == '_' {
			id.WriteByte(b)
		} else {
			fmt.Fprintf(&id, ".%02x", b)
		}
	}
	return id.String()
}

func serverName(member Key) string { return escapeName(member.Pool) + ":" + escapeName(member.Name) }

// Endpoint returns a member's address and port.
func (p Part) Endpoint() netip.AddrPort { return netip.AddrPortFrom(p.Address.Addr(), uint16(p.Port)) }

func writeListener(c *strings.Builder, listener Part) {
	fmt.Fprintf(c, "\nfrontend listener:%s\n  mode %s\n", escapeName(listener.Name), escapeName(string(listener.Protocol)))
	fmt.Fprintf(c, "  bind 0.0.0.0:%d\n.if defined(HAS_IPV6)\n  bind :::%[1]d v6only\n.endif\n", listener.Port)
	if listener.Protocol == spec.ProtocolHTTP {
		c.WriteString("  option forwardfor\n.if version_atleast(2.5)\n  option idle-close-on-response\n.endif\n")
	}
	fmt.Fprintf(c, "  default_backend pool:%s\n", escapeName(listener.DefaultPool))
}

var balanceBy = map[spec.Algorithm]string{
	spec.RoundRobin: "roundrobin", spec.LeastConnections: "leastconn", spec.SourceHash: "source\n  hash-type consistent",
}

func (m Model) writePool(c *strings.Builder, pool Part) {
	fmt.Fprintf(c, "\nbackend pool:%s\n  mode %s\n", escapeName(pool.Name), escapeName(string(pool.Protocol)))
	fmt.Fprintf(c, "  balance %s\n", balanceBy[pool.Algorithm])
	monitors := m.all(Monitor, pool.Name)
	for _, monitor := range monitors {
		if monitor.Protocol == spec.ProtocolHTTP {
			fmt.Fprintf(c, "  option httpchk GET '%s'\n", cmp.Or(monitor.Path, "/"))
		}
		fmt.Fprintf(c, "  timeout check %dms\n", monitor.Timeout.Value().Milliseconds())
		fmt.Fprintf(c, "  default-server inter %dms fall %d\n", monitor.Interval.Value().Milliseconds(), monitor.Retries)
	}
	for _, member := range m.all(Member, pool.Name) {
		fmt.Fprintf(c, "  server %s %s id %d weight %d", serverName(member.Key), member.Endpoint(), serverID(member.Key), member.Weight)
		if member.Checked || len(monitors) > 0 {
			c.WriteString(" check")
		}
		c.WriteString("\n")
	}
}

// serverID derives a member's ID in HAProxy from its name. The default ID is its position, which would shift a source
// hash whenever other members come and go.
func serverID(member Key) uint32 { return crc32.ChecksumIEEE([]byte(member.Name))>>1 | 1 }
