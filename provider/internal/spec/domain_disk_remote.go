package spec

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
)

// DiskURL is the address of an image that QEMU reads over HTTP or HTTPS.
type DiskURL string

var defaultWebPorts = map[string]string{"http": "80", "https": "443"}

// Parts returns the parsed URL, or nil if it is not an HTTP or HTTPS one.
func (u DiskURL) Parts() *url.URL {
	parts, err := url.Parse(string(u))
	if err != nil || parts.Hostname() == "" || defaultWebPorts[parts.Scheme] == "" {
		return nil
	}
	return parts
}

// Normalize checks that libvirt can pass the URL on, and keeps its spelling. Its errors do not quote the URL, which may
// hold a password.
func (u DiskURL) Normalize() (string, error) {
	switch parts := u.Parts(); {
	case parts == nil || strings.Trim(parts.Path, "/") == "" || hasControlCharacter(parts.Path):
		return "", errors.New(`is not the HTTP or HTTPS address of a file; write one such as "https://example.com/install.iso"`)
	case parts.User != nil:
		return "", errors.New("has a user or a password, which libvirt cannot pass on; download the image with a Volume instead")
	case parts.Fragment != "" || strings.Contains(strings.ToLower(parts.RawPath), "%2f"):
		return "", errors.New("has a fragment or an escaped slash, which libvirt cannot pass on; use another address")
	default:
		return string(u), nil
	}
}

// Key returns the URL with its host in lower case, and without the default port, which libvirt adds.
func (u DiskURL) Key() string {
	parts := u.Parts()
	if parts == nil {
		return string(u)
	}
	host := strings.TrimSuffix(strings.ToLower(parts.Host), ":"+defaultWebPorts[parts.Scheme])
	return (&url.URL{Scheme: parts.Scheme, Host: host, Path: parts.Path, RawQuery: parts.RawQuery}).String()
}

// RBDPrefix sets the name of a Ceph image apart from the other sources of a disk.
const RBDPrefix = "rbd:"

// DomainDiskRBD is an image in a Ceph cluster.
type DomainDiskRBD struct {
	// The Ceph pool and the image in it, as in `vms/web`.
	Image string `pulumi:"image"`
	// The cluster's monitors, each as `HOST` or `HOST:PORT`. Defaults to those in the host's `ceph.conf`.
	Monitors []CephMonitor `pulumi:"monitors,optional" effect:"restart"`
	// The Ceph user, without `client.`. It needs `secretId`.
	User string `pulumi:"user,optional" effect:"restart"`
	// The ID of the Secret that holds the user's key, which is its UUID, or the name in its usage.
	SecretID SecretReference `pulumi:"secretId,optional" effect:"restart"`
}

func (d *DomainDiskRBD) source() string {
	if d == nil {
		return ""
	}
	if d.Image == "" || !field.Known(d.Image) {
		return d.Image
	}
	return RBDPrefix + d.Image
}

var rbdImageSyntax = regexp.MustCompile(`^[^/]+/.*[^/]$`)

// Validate checks the image's name, and that user and secretId come together.
func (d DomainDiskRBD) Validate(r field.Report) {
	validateLine(r, "image", d.Image)
	validateLine(r, "user", d.User)
	validateLine(r, "secretId", string(d.SecretID))
	if !rbdImageSyntax.MatchString(d.Image) {
		r.Failf("image", "%q lacks the Ceph pool or the image; write both, as in \"vms/web\"", d.Image)
	}
	if (d.User == "") != (d.SecretID == "") && !r.Unknown("user", "secretId") {
		r.Failf("", "has only one of user and secretId; set both, or neither for a cluster without authentication")
	}
}

// CephMonitor is a host with an optional port.
type CephMonitor string

// CephMonitorAt joins a host and a port, which may be empty.
func CephMonitorAt(host, port string) CephMonitor {
	if port == "" {
		return CephMonitor(host)
	}
	return CephMonitor(net.JoinHostPort(host, port))
}

// Split returns the host, and the port or "".
func (m CephMonitor) Split() (host, port string) {
	if host, port, err := net.SplitHostPort(string(m)); err == nil {
		return host, port
	}
	return strings.Trim(string(m), "[]"), ""
}

// Normalize checks the host and the port, and returns them as CephMonitorAt joins them.
func (m CephMonitor) Normalize() (string, error) {
	host, port := m.Split()
	_, notAddress := netip.ParseAddr(host)
	number, _ := strconv.ParseUint(port, 10, 16)
	validHost := notAddress == nil || hostnameSyntax.MatchString(host)
	validPort := port == "" || (number != 0 && strconv.FormatUint(number, 10) == port)
	if !validHost || !validPort {
		return "", fmt.Errorf("%q is not a monitor's address; write one such as \"ceph1\", \"10.0.0.5:3300\" or \"[fd00::5]:3300\"", m)
	}
	return string(CephMonitorAt(host, port)), nil
}
