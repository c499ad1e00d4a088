package transport

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

const (
	defaultURI = "qemu:///system"
	sessionURI = "qemu:///session"
)

var (
	// A password with a / ? or # in it ends the authority early, so the URL parser does not see it as one.
	mayHoldPassword = regexp.MustCompile(`(?is):.*(:|%3a).*@|^[^/]*:[^/]*@|passw`)

	// ssh hands host and user names to the shell of a ProxyCommand, so they are held to what names really contain.
	hostPattern   = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.+-]*$`)
	driverPattern = regexp.MustCompile(`^[a-z][a-z0-9]*$`)

	errPassword = errors.New("it holds a password, which the provider never sends; remove it, and log in with " +
		"an ssh key (an agent, keyfile= or the sshPrivateKey config) or a TLS certificate")
)

// target is what a transport is made from.
type target struct {
	driver, user, host, port string
	name                     string
	session                  bool
	params                   parameters
}

// parseURI reads the config's libvirt URI. An empty one means LIBVIRT_DEFAULT_URI, else the system daemon.
func parseURI(config Config, getenv func(string) string) (Endpoint, error) {
	raw := cmp.Or(config.URI, getenv("LIBVIRT_DEFAULT_URI"), defaultURI)
	u, err := url.Parse(raw)
	if err != nil {
		// The parser's own message quotes a part of the URI, which may be a password.
		return Endpoint{}, fmt.Errorf("the libvirt URI is malformed; write it like %s or qemu+ssh://USER@HOST:PORT/system, "+
			"with an IPv6 address in brackets and no password", defaultURI)
	}
	e, err := resolveURI(u, config, getenv)
	switch {
	case err == nil:
		e.URI = raw
		return e, nil
	case mayHoldPassword.MatchString(raw):
		return Endpoint{}, fmt.Errorf("libvirt URI: %w", err)
	default:
		return Endpoint{}, fmt.Errorf("libvirt URI %q: %w", raw, err)
	}
}

func resolveURI(u *url.URL, config Config, getenv func(string) string) (Endpoint, error) {
	to, err := readTarget(u)
	if err != nil {
		return Endpoint{}, err
	}
	_, kind, _ := strings.Cut(u.Scheme, "+")
	if kind == "" {
		kind = "unix"
		if to.host != "" {
			kind = "tls"
		}
	}

	e := Endpoint{Daemon: to.name, Timeout: cmp.Or(config.Timeout, defaultTimeout)}
	switch kind {
	case "unix":
		e.transport, err = newUnixTransport(to, getenv)
	case "ssh", "sshcmd", "libssh", "libssh2":
		e.transport, err = newSSHTransport(to, config.SSH, e.Timeout)
	case "tls":
		e.transport, err = newTLSTransport(to, config.TLS, getenv)
	case "tcp":
		e.transport = newTCPTransport(to, defaultTCPPort)
	case "ext":
		e.transport, err = newExtTransport(to)
	default:
		err = fmt.Errorf("%q is not a libvirt transport; use ssh, tls, tcp, unix or ext", kind)
	}
	if err != nil {
		return Endpoint{}, err
	}
	return e, checkCredentialsAreUsed(config, e.transport)
}

func checkCredentialsAreUsed(config Config, t transport) error {
	if _, used := t.(sshTransport); !used && config.SSH != (SSHCredentials{}) {
		return errors.New("sshPrivateKey and sshKnownHosts need a qemu+ssh:// URI; correct the uri, or remove them")
	}
	if _, used := t.(tlsTransport); !used && config.TLS != (TLSCredentials{}) {
		return errors.New("tlsCaCert, tlsClientCert and tlsClientKey need a qemu+tls:// URI; correct the uri, or remove them")
	}
	return nil
}

func readTarget(u *url.URL) (target, error) {
	if _, has := u.User.Password(); has {
		return target{}, errPassword
	}
	driver, _, _ := strings.Cut(u.Scheme, "+")
	if !driverPattern.MatchString(driver) || u.Opaque != "" {
		return target{}, fmt.Errorf("expected DRIVER[+TRANSPORT]://[HOST]/PATH, such as %s", defaultURI)
	}
	if u.Fragment != "" {
		return target{}, errors.New("a # cuts it short; write that character as %23")
	}
	params, forDaemon, err := readParameters(u.RawQuery)
	if err != nil {
		return target{}, err
	}
	if driver == "qemu" && params["name"] == "" && u.Path != "/system" && u.Path != "/session" {
		return target{}, fmt.Errorf("the path must be /system or /session, as in %s (three slashes)", defaultURI)
	}
	to := target{
		driver: driver, user: u.User.Username(), host: u.Hostname(), port: u.Port(), params: params,
		name: cmp.Or(params["name"], driver+"://"+u.EscapedPath()+forDaemon), session: u.Path == "/session",
	}
	return to, to.checkAddress()
}

func (to target) checkAddress() error {
	address, err := netip.ParseAddr(to.host)
	isAddress := err == nil && (address.Zone() == "" || hostPattern.MatchString(address.Zone()))
	if to.host != "" && !isAddress && !hostPattern.MatchString(to.host) {
		return errors.New("the host must be a name of letters, digits and _.+- that starts with a letter or digit, " +
			"or an IP address (IPv6 in brackets)")
	}
	if port, err := strconv.ParseUint(to.port, 10, 16); to.port != "" && (err != nil || port == 0) {
		return errors.New("the port must be from 1 to 65535")
	}
	return nil
}

// socketNames lists the sockets that libvirt's own client would consider, in its order.
func (to target) socketNames() []string {
	modular, monolithic := "virt"+to.driver+"d-sock", "libvirt-sock"
	switch to.params["mode"] {
	case "direct":
		return []string{modular}
	case "legacy":
		return []string{monolithic}
	default:
		return []string{modular, monolithic}
	}
}
