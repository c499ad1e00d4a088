package spec

import (
	"fmt"
	"regexp"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// LoadBalancerArgs are the inputs of a LoadBalancer.
type LoadBalancerArgs struct {
	// A label for the balancer. Defaults to the resource's name with a random suffix.
	Name Name `pulumi:"name,optional" provider:"autoname" effect:"live"`
	// The ID or name of a running domain that has HAProxy and the QEMU guest agent. A domain holds one balancer.
	DomainID string `pulumi:"domainId" provider:"follows" effect:"replace,none"`
}

// BalancerPoolArgs are the inputs of a balancer's Pool.
type BalancerPoolArgs struct {
	// The pool's name in its balancer. Defaults to the resource's name with a random suffix.
	Name Name `pulumi:"name,optional" provider:"autoname" effect:"replace"`
	// The ID of the LoadBalancer.
	LoadBalancerID string `pulumi:"loadBalancerId" provider:"follows" effect:"replace"`
	// What the members speak.
	Protocol Protocol `pulumi:"protocol" effect:"replace"`
	// How a member is chosen.
	Algorithm Algorithm `pulumi:"algorithm,optional" default:"roundRobin" effect:"live"`
}

// ListenerArgs are the inputs of a Listener.
type ListenerArgs struct {
	// The listener's name in its balancer. Defaults to the resource's name with a random suffix.
	Name Name `pulumi:"name,optional" provider:"autoname" effect:"replace"`
	// The ID of the LoadBalancer.
	LoadBalancerID string `pulumi:"loadBalancerId" provider:"follows" effect:"replace"`
	// What clients speak. It must be the pool's protocol.
	Protocol Protocol `pulumi:"protocol" effect:"live"`
	// The TCP port, on every address of the guest.
	Port int `pulumi:"port" range:"1,65535" effect:"live"`
	// The ID of the Pool that gets the traffic.
	DefaultPoolID string `pulumi:"defaultPoolId" effect:"live"`

	// PoolUnknownAtCheck records that the pool was already unknown in Check. If it is unknown only in Diff, the engine
	// is asking what happens when it deletes that pool.
	PoolUnknownAtCheck bool `pulumi:"__poolUnknownAtCheck,optional" effect:"none"`
}

// BalancerStatsPort is where HAProxy answers the provider's questions, on the guest's loopback interface.
const BalancerStatsPort = 61936

// Validate refuses the port that the provider uses for HAProxy's statistics.
func (a ListenerArgs) Validate(r field.Report) {
	if a.Port == BalancerStatsPort {
		r.Failf("port", "%d is where the provider asks HAProxy for its members' health; choose another", a.Port)
	}
}

// MemberArgs are the inputs of a Member.
type MemberArgs struct {
	// The member's name in its pool. Defaults to the resource's name with a random suffix.
	Name Name `pulumi:"name,optional" provider:"autoname" effect:"replace"`
	// The ID of the Pool.
	PoolID string `pulumi:"poolId" provider:"follows" effect:"replace"`
	// The IP address at which the balancer reaches the member.
	Address IP `pulumi:"address" effect:"replace"`
	// The member's TCP port.
	Port int `pulumi:"port" range:"1,65535" effect:"replace"`
	// Its share of the traffic, against the other members' weights. At 0 it gets no new connections.
	Weight int `pulumi:"weight,optional" default:"1" range:"0,256" effect:"live"`
	// Whether to wait until HAProxy finds the member up. In a pool without a Monitor, it is then checked by connecting.
	WaitForHealthy bool `pulumi:"waitForHealthy,optional" effect:"live"`
	// How long its connections get to end when it is removed. After that the removal goes on, with a warning.
	DrainTimeout Duration `pulumi:"drainTimeout,optional" default:"1m" effect:"none"`
}

// MonitorArgs are the inputs of a Monitor.
type MonitorArgs struct {
	// The monitor's name. Defaults to the resource's name with a random suffix.
	Name Name `pulumi:"name,optional" provider:"autoname" effect:"replace"`
	// The ID of the Pool whose members it checks. A pool has one monitor.
	PoolID string `pulumi:"poolId" provider:"follows" effect:"replace"`
	// `tcp` checks that a member takes connections, and `http` that it answers a GET with a 2xx or 3xx status.
	Type Protocol `pulumi:"type" effect:"live"`
	// What an `http` monitor asks for. Defaults to `/`.
	Path URLPath `pulumi:"path,optional" effect:"live"`
	// The time between two checks.
	Interval Duration `pulumi:"interval,optional" default:"2s" effect:"live"`
	// How long a member may take to answer, once it is connected.
	Timeout Duration `pulumi:"timeout,optional" default:"2s" effect:"live"`
	// How many checks in a row must fail before a member is taken out.
	Retries int `pulumi:"retries,optional" default:"3" range:"1,100" effect:"live"`
}

// Validate refuses a path on a TCP monitor, and times that are out of range.
func (a MonitorArgs) Validate(r field.Report) {
	if a.Type == ProtocolTCP && a.Path != "" {
		r.Failf("path", "is only used by an http monitor; set type to \"http\", or remove it")
	}
	inRange := func(input string, d Duration) {
		if !r.Unknown(input) && (d.Value() < time.Millisecond || d.Value() > 24*time.Hour) {
			r.Failf(input, "%s is out of range; choose a time from 1ms to 24h", d)
		}
	}
	inRange("interval", a.Interval)
	inRange("timeout", a.Timeout)
}

// URLPath is the path and query of an HTTP request.
type URLPath string

// urlPathSyntax allows the characters of RFC 3986, except the single quote that encloses the path in HAProxy's
// configuration.
var urlPathSyntax = regexp.MustCompile(`^/[A-Za-z0-9._~!$&()*+,;=:@/?%-]{0,1000}$`)

// Normalize checks the path's characters, and keeps its spelling.
func (p URLPath) Normalize() (string, error) {
	if !urlPathSyntax.MatchString(string(p)) {
		return "", fmt.Errorf("%q is not the path of a URL; begin it with \"/\", and percent-encode spaces, quotes and other such characters", p)
	}
	return string(p), nil
}

// Protocol is what a balancer understands of a connection.
type Protocol string

// The protocols.
const (
	ProtocolTCP  Protocol = "tcp"
	ProtocolHTTP Protocol = "http"
)

// Values lists the values that a Protocol can have.
func (Protocol) Values() []field.EnumValue {
	return []field.EnumValue{
		{Name: "Tcp", Value: string(ProtocolTCP), Description: "Any TCP stream."},
		{Name: "Http", Value: string(ProtocolHTTP), Description: "HTTP without TLS."},
	}
}

// Algorithm is how a balancer chooses a member.
type Algorithm string

// The algorithms.
const (
	RoundRobin       Algorithm = "roundRobin"
	LeastConnections Algorithm = "leastConnections"
	SourceHash       Algorithm = "sourceHash"
)

// Values lists the values that an Algorithm can have.
func (Algorithm) Values() []field.EnumValue {
	return []field.EnumValue{
		{Name: "RoundRobin", Value: string(RoundRobin), Description: "Each member in turn, as often as its weight says."},
		{Name: "LeastConnections", Value: string(LeastConnections), Description: "The member with the fewest connections for its weight."},
		{Name: "SourceHash", Value: string(SourceHash), Description: "The same member for all connections from one address."},
	}
}
