// Package spec declares the inputs of every resource: their names, descriptions, defaults and effects, and the
// rules that need no hypervisor. Package field explains the tags. It is pure.
package spec

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strings"
	"time"
)

// Duration is a length of time such as 90s.
type Duration string

// Value returns the parsed duration, or zero for an absent or invalid one.
func (d Duration) Value() time.Duration {
	value, _ := time.ParseDuration(strings.ToLower(strings.ReplaceAll(string(d), " ", "")))
	return value
}

// Normalize checks that the duration is positive, and keeps its spelling.
func (d Duration) Normalize() (string, error) {
	if d.Value() <= 0 {
		return "", fmt.Errorf("%q is not a positive duration; write a number with a unit, such as \"90s\" or \"5m\"", d)
	}
	return string(d), nil
}

// Key returns one spelling for equal durations, such as 90s and 1m30s.
func (d Duration) Key() string {
	if d.Value() == 0 {
		return string(d)
	}
	return d.Value().String()
}

// MAC is a unicast Ethernet address.
type MAC string

// Normalize checks that the address is a unicast one, and returns it in lower case with colons.
func (m MAC) Normalize() (string, error) {
	address, err := net.ParseMAC(strings.TrimSpace(string(m)))
	if err != nil || len(address) != 6 {
		return "", fmt.Errorf("%q is not a MAC address; write six pairs of hex digits, such as \"52:54:00:12:34:56\"", m)
	}
	if address[0]&1 != 0 {
		return "", fmt.Errorf("%q is a multicast address; make its first byte even, as in \"52:54:00:12:34:56\"", m)
	}
	return address.String(), nil
}

// IP is an IPv4 or IPv6 address.
type IP string

// Addr returns the parsed address, or the zero Addr for an absent or invalid one.
func (ip IP) Addr() netip.Addr {
	address, _ := netip.ParseAddr(strings.TrimSpace(string(ip)))
	return address.Unmap()
}

// Normalize checks the address, and returns its standard form.
func (ip IP) Normalize() (string, error) {
	if address := ip.Addr(); address.IsValid() && address.Zone() == "" {
		return address.String(), nil
	}
	return "", fmt.Errorf("%q is not an IP address; write one without a prefix length, such as \"10.0.0.5\" or \"fd00::5\"", ip)
}

// CIDR is an address with a prefix length. Its host bits are kept.
type CIDR string

// Prefix returns the parsed CIDR, or the zero Prefix for an absent or invalid one.
func (c CIDR) Prefix() netip.Prefix {
	prefix, _ := netip.ParsePrefix(strings.TrimSpace(string(c)))
	return prefix
}

// Normalize checks the CIDR, and returns its standard form.
func (c CIDR) Normalize() (string, error) {
	if prefix := c.Prefix(); prefix.IsValid() {
		return prefix.String(), nil
	}
	return "", fmt.Errorf("%q is not a CIDR; write an address and a prefix length, such as \"10.0.0.0/24\" or \"fd00::/64\"", c)
}

// Hostname is a DNS name of one or more labels.
type Hostname string

var hostnameSyntax = regexp.MustCompile(`^\w([\w-]{0,61}\w)?(\.\w([\w-]{0,61}\w)?)*$`)

// Normalize checks the name's syntax, and keeps its spelling.
func (h Hostname) Normalize() (string, error) {
	if len(h) > 253 || !hostnameSyntax.MatchString(string(h)) {
		return "", fmt.Errorf("%q is not a host name; use letters, digits and hyphens, in labels of up to 63 joined by dots", h)
	}
	return string(h), nil
}

// Key returns the name in lower case, since DNS ignores case.
func (h Hostname) Key() string { return strings.ToLower(string(h)) }

// Name is the name of a libvirt object, which libvirt also uses as the name of a file.
type Name string

// maxNameBytes leaves room in a 255-byte file name for what libvirt adds, such as _VARS.fd.
const maxNameBytes = 200

// Normalize checks that the name can be a file's name, and keeps its spelling.
func (n Name) Normalize() (string, error) {
	switch name := string(n); {
	case strings.Contains(name, "/") || name == "." || name == "..":
		return "", fmt.Errorf("%q cannot be a file's name, as libvirt needs; choose a name without \"/\"", name)
	case hasControlCharacter(name):
		return "", fmt.Errorf("%q has a line break or another control character; remove it", name)
	case len(name) > maxNameBytes:
		return "", fmt.Errorf("the name has %d bytes; shorten it to %d", len(name), maxNameBytes)
	default:
		return name, nil
	}
}

// Token is a word from one of libvirt's open sets, such as a bus or a device model. It is stored in lower case.
type Token string

var tokenSyntax = regexp.MustCompile(`^[a-z0-9][a-z0-9_.-]*$`)

// Normalize checks the token's characters, and returns it in lower case.
func (t Token) Normalize() (string, error) {
	token := strings.ToLower(strings.TrimSpace(string(t)))
	if !tokenSyntax.MatchString(token) {
		return "", fmt.Errorf("%q is not a name that libvirt knows; use letters, digits, dots, hyphens and underscores", t)
	}
	return token, nil
}

// HostPath is the path of a file on the libvirt host, which may not be the machine that runs Pulumi.
type HostPath string

// Normalize checks that the path is absolute and on one line, and keeps its spelling.
func (p HostPath) Normalize() (string, error) {
	if hasControlCharacter(string(p)) {
		return "", fmt.Errorf("%q has a line break or another control character, which libvirt cannot keep; use another path", p)
	}
	if !strings.HasPrefix(string(p), "/") {
		return "", fmt.Errorf("%q is not an absolute path; give the file's whole path on the libvirt host", p)
	}
	return string(p), nil
}
