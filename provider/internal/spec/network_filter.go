package spec

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// NetworkFilterArgs are the inputs of a network filter.
type NetworkFilterArgs struct {
	// The filter's name. Defaults to the resource's name with a random suffix.
	Name Name `pulumi:"name,optional" provider:"autoname" effect:"replace"`
	// One of the provider's `hosts`. Defaults to the host of its `uri`. Another name for the same hypervisor changes nothing.
	HostName string `pulumi:"host,optional" effect:"replace,none"`
	// The ebtables chain of the rules: `root`, or a name that begins with `mac`, `stp`, `vlan`, `arp`, `rarp`, `ipv4`
	// or `ipv6`, and that sees only such frames.
	Chain string `pulumi:"chain,optional" default:"root" effect:"live"`
	// When the chain is entered, lowest first. Defaults to libvirt's order for the chain's protocol.
	Priority *int `pulumi:"priority,optional" range:"-1000,1000" effect:"live"`
	// Other filters whose rules apply too.
	Filters []FilterReference `pulumi:"filters,optional" effect:"live"`
	// The rules. Traffic that none of them matches passes.
	Rules []FilterRule `pulumi:"rules,optional" effect:"live"`
}

var chainSyntax = regexp.MustCompile(`^(root|(mac|stp|vlan|arp|rarp|ipv4|ipv6)[\w.:-]*)$`)

const longestChain = 12

// Validate checks the filter's and the chain's names, and that all text fits in XML.
func (f NetworkFilterArgs) Validate(r field.Report) {
	if !chainSyntax.MatchString(f.Chain) || len(f.Chain) > longestChain {
		r.Failf("chain", "%q is not a chain; use \"root\", or up to %d characters that begin with mac, stp, vlan, arp, rarp, "+
			"ipv4 or ipv6", f.Chain, longestChain)
	}
	refuseNonXMLText(r, f)
	validateFilterName(r, string(f.Name))
}

// UnescapedCharacters are those that break the attributes which libvirt writes into its XML without escaping them.
const UnescapedCharacters = "&<'"

func validateFilterName(r field.Report, name string) {
	if strings.ContainsAny(name, UnescapedCharacters) {
		r.Failf("name", "%q cannot be a filter's name, because libvirt could not read its own XML back; leave out &, < and '", name)
	}
}

// FilterReference applies a network filter.
type FilterReference struct {
	// The name of a NetworkFilter, or of one that libvirt comes with, such as `clean-traffic`.
	Name string `pulumi:"name"`
	// The values of the filter's variables, as in `{IP: ["10.0.0.5"]}`. A rule applies once for each value.
	Parameters map[string][]string `pulumi:"parameters,optional"`
}

var (
	parameterNameSyntax  = regexp.MustCompile(`^\w+$`)
	parameterValueSyntax = regexp.MustCompile(`^[\w.:]+$`)
	variableSyntax       = regexp.MustCompile(`^\$\w+(\[@?\d+])?$`)
)

// Validate checks the filter's name, and the names and values of its parameters.
func (f FilterReference) Validate(r field.Report) {
	validateLine(r, "name", f.Name)
	validateFilterName(r, f.Name)
	if f.Name == "" {
		r.Failf("name", "is empty; give the name of a NetworkFilter")
	}
	for _, name := range slices.Sorted(maps.Keys(f.Parameters)) {
		at := field.Key("parameters", name)
		if !parameterNameSyntax.MatchString(name) {
			r.Failf(at, "%q is not a variable's name; use letters, digits and underscores, without the $", name)
		} else if len(f.Parameters[name]) == 0 {
			r.Failf(at, "has no value; give it one, or remove it")
		}
		for i, value := range f.Parameters[name] {
			if !parameterValueSyntax.MatchString(value) {
				r.Failf(field.Index(at, i), "%q has characters that libvirt refuses; use letters, digits and _.:", value)
			}
		}
	}
}

// FilterRule says what happens to the traffic that matches all of its conditions. An address or a port may be a
// variable, such as `$IP`.
type FilterRule struct {
	// What happens to matching traffic.
	Action FilterAction `pulumi:"action"`
	// The traffic's direction, as the guest sees it.
	Direction FilterDirection `pulumi:"direction"`
	// Rules apply from the lowest priority to the highest.
	Priority int `pulumi:"priority,optional" default:"500" range:"-1000,1000"`
	// `tcp`, `udp`, `sctp`, `udplite`, `esp`, `ah` or `all`, each also with `-ipv6`; `icmp`, `icmpv6` or `igmp`; or for
	// a stateless rule on frames `mac`, `vlan`, `stp`, `arp`, `rarp`, `ip` or `ipv6`. Without it every frame matches.
	Protocol Token `pulumi:"protocol,optional"`
	// The sender's IP address or CIDR.
	Source FilterAddress `pulumi:"source,optional"`
	// The receiver's IP address or CIDR.
	Destination FilterAddress `pulumi:"destination,optional"`
	// The sender's port, or a range such as `8000-8100`.
	SourcePort FilterPorts `pulumi:"sourcePort,optional"`
	// The receiver's port, or a range such as `8000-8100`.
	DestinationPort FilterPorts `pulumi:"destinationPort,optional"`
	// The sender's MAC address.
	SourceMAC FilterMAC `pulumi:"sourceMac,optional"`
	// The receiver's MAC address.
	DestinationMAC FilterMAC `pulumi:"destinationMac,optional"`
	// The connection states that match: `new`, `established`, `related`, `invalid` or `none`.
	States []Token `pulumi:"states,optional" order:"any"`
	// Whether each condition is turned into its opposite.
	Negate bool `pulumi:"negate,optional"`
	// Whether libvirt leaves out the connection tracking that it adds to a rule by itself.
	Stateless bool `pulumi:"stateless,optional"`
	// A note of up to 256 bytes. It needs `protocol`.
	Comment string `pulumi:"comment,optional"`
	// Further conditions, by the names in libvirt's XML for the protocol, such as `{type: "8"}` for `icmp`.
	Attributes map[string]string `pulumi:"attributes,optional"`
}

// ConnectionStates lists the states that a rule can match, in libvirt's order.
var ConnectionStates = []Token{"new", "established", "related", "invalid", "none"}

const longestRuleComment = 256

// Validate checks the protocol, the states and the comment, and that the addresses are of the protocol's family.
func (f FilterRule) Validate(r field.Report) {
	requireOneOf(r, "protocol", f.Protocol, "tcp", "udp", "sctp", "udplite", "esp", "ah", "all", "icmp", "igmp",
		"tcp-ipv6", "udp-ipv6", "sctp-ipv6", "udplite-ipv6", "esp-ipv6", "ah-ipv6", "all-ipv6", "icmpv6",
		"mac", "vlan", "stp", "arp", "rarp", "ip", "ipv6")
	for i, state := range f.States {
		requireOneOf(r, field.Index("states", i), state, ConnectionStates...)
	}
	validateLine(r, "comment", f.Comment)
	if len(f.Comment) > longestRuleComment {
		r.Failf("comment", "has %d bytes; shorten it to %d", len(f.Comment), longestRuleComment)
	}
	if f.Protocol == "" || r.Unknown("protocol") {
		return
	}
	for i, address := range []FilterAddress{f.Source, f.Destination} {
		host, _, _ := strings.Cut(string(address), "/")
		if ip := IP(host).Addr(); ip.IsValid() && ip.Is6() != strings.HasSuffix(string(f.Protocol), "v6") {
			r.Failf([]string{"source", "destination"}[i], "%s is of another address family than protocol %q; IPv6 needs a "+
				"protocol such as \"tcp-ipv6\", and IPv4 one such as \"tcp\"", address, f.Protocol)
		}
	}
}

// FilterAction is what a rule does.
type FilterAction string

// Values lists the values that a FilterAction can have.
func (FilterAction) Values() []field.EnumValue {
	return []field.EnumValue{
		{Name: "Accept", Value: "accept", Description: "Let it pass."},
		{Name: "Drop", Value: "drop", Description: "Discard it in silence."},
		{Name: "Reject", Value: "reject", Description: "Discard it, and tell the sender where the protocol allows."},
		{Name: "Return", Value: "return", Description: "Leave this chain, and go on in the one that entered it."},
		{Name: "Continue", Value: "continue", Description: "Go on with the next rule."},
	}
}

// FilterDirection is the way that traffic goes, as the guest sees it.
type FilterDirection string

// Values lists the values that a FilterDirection can have.
func (FilterDirection) Values() []field.EnumValue {
	return []field.EnumValue{
		{Name: "Inbound", Value: "in", Description: "To the guest."},
		{Name: "Outbound", Value: "out", Description: "From the guest."},
		{Name: "Both", Value: "inout", Description: "Either way."},
	}
}

// FilterAddress is an IP address, a CIDR or a variable.
type FilterAddress string

// Normalize returns a variable as it is, and an address or a CIDR in its standard form.
func (a FilterAddress) Normalize() (string, error) {
	switch {
	case variableSyntax.MatchString(string(a)):
		return string(a), nil
	case strings.Contains(string(a), "/"):
		return CIDR(a).Normalize()
	default:
		return IP(a).Normalize()
	}
}

// FilterMAC is a MAC address, which may be a multicast one, or a variable.
type FilterMAC string

var macSyntax = regexp.MustCompile(`^[[:xdigit:]]{2}(:[[:xdigit:]]{2}){5}$`)

// Normalize returns a variable as it is, and an address in lower case.
func (m FilterMAC) Normalize() (string, error) {
	switch {
	case variableSyntax.MatchString(string(m)):
		return string(m), nil
	case macSyntax.MatchString(string(m)):
		return strings.ToLower(string(m)), nil
	default:
		return "", fmt.Errorf("%q is not a MAC address; write one such as \"52:54:00:12:34:56\", or a variable such as \"$MAC\"", m)
	}
}

// FilterPorts is a port, a range of ports or a variable.
type FilterPorts string

// Normalize returns a variable as it is, and a port or a range without spaces or leading zeros.
func (p FilterPorts) Normalize() (string, error) {
	if variableSyntax.MatchString(string(p)) {
		return string(p), nil
	}
	start, end, isRange := strings.Cut(strings.ReplaceAll(string(p), " ", ""), "-")
	first, err := strconv.ParseUint(start, 10, 16)
	if err == nil && !isRange {
		return strconv.FormatUint(first, 10), nil
	}
	if last, endErr := strconv.ParseUint(end, 10, 16); err == nil && endErr == nil && first <= last {
		return fmt.Sprintf("%d-%d", first, last), nil
	}
	return "", fmt.Errorf("%q is not a port; write one up to 65535, a range such as \"8000-8100\", or a variable such as \"$PORT\"", p)
}
