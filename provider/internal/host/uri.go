package host

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
)

const (
	defaultURI       = "qemu:///system"
	systemSocketDir  = "/var/run/libvirt"
	monolithicSocket = "libvirt-sock"
)

// endpoint is a libvirt URI taken apart.
type endpoint struct {
	// display is the URI as messages show it, without any password.
	display string
	// name is the URI that the daemon is asked to open: no transport, host or client parameters.
	name      string
	transport transport
}

// parseURI reads a libvirt URI. An empty one means LIBVIRT_DEFAULT_URI, else the system daemon.
func parseURI(raw string, getenv func(string) string) (endpoint, error) {
	raw = cmp.Or(raw, getenv("LIBVIRT_DEFAULT_URI"), defaultURI)
	u, err := url.Parse(raw)
	if err != nil {
		// url.Error repeats the whole URI, which may hold a password.
		return endpoint{}, fmt.Errorf("the libvirt URI is malformed (%w); write it like %s", errors.Unwrap(err), defaultURI)
	}
	e, err := resolveURI(u, getenv)
	if err != nil {
		return endpoint{}, fmt.Errorf("libvirt URI %q: %w", u.Redacted(), err)
	}
	return e, nil
}

func resolveURI(u *url.URL, getenv func(string) string) (endpoint, error) {
	driver, kind, _ := strings.Cut(u.Scheme, "+")
	if driver == "" || u.Opaque != "" {
		return endpoint{}, fmt.Errorf("expected DRIVER[+TRANSPORT]://[HOST]/PATH, such as %s", defaultURI)
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return endpoint{}, fmt.Errorf("read its parameters: %w", err)
	}
	if driver == "qemu" && u.Path != "/system" && u.Path != "/session" {
		return endpoint{}, fmt.Errorf("the path must be /system or /session, as in %s (three slashes)", defaultURI)
	}
	if kind == "" {
		kind = "unix"
		if u.Host != "" {
			kind = "tls"
		}
	}

	e := endpoint{display: u.Redacted(), name: cmp.Or(query.Get("name"), driver+"://"+u.Path)}
	switch kind {
	case "unix":
		e.transport, err = newUnixTransport(driver, u, query, getenv)
	case "ssh", "sshcmd", "libssh", "libssh2", "tls", "tcp", "ext":
		err = fmt.Errorf("the %s transport is not supported; forward the daemon's socket to this machine "+
			"and use %s+unix://%s?socket=PATH", kind, driver, u.Path)
	default:
		err = fmt.Errorf("%q is not a libvirt transport; for a local daemon use %s", kind, defaultURI)
	}
	return e, err
}

// newUnixTransport lists the sockets that libvirt's own client would consider, in its order.
func newUnixTransport(driver string, u *url.URL, query url.Values, getenv func(string) string) (transport, error) {
	if u.Host != "" {
		return nil, errors.New("the unix transport takes no host name; remove it")
	}
	session := u.Path == "/session"
	if query.Has("socket") {
		if query.Get("socket") == "" {
			return nil, errors.New("socket= is empty; give the socket's path or remove the parameter")
		}
		return unixTransport{sockets: []string{query.Get("socket")}, explicit: true}, nil
	}

	dir := systemSocketDir
	if session {
		var err error
		if dir, err = sessionSocketDir(getenv); err != nil {
			return nil, err
		}
	}
	modular, monolithic := filepath.Join(dir, "virt"+driver+"d-sock"), filepath.Join(dir, monolithicSocket)
	sockets, ok := map[string][]string{
		"auto":   {modular, monolithic},
		"direct": {modular},
		"legacy": {monolithic},
	}[cmp.Or(query.Get("mode"), "auto")]
	if !ok {
		return nil, fmt.Errorf("mode=%s is unknown; use auto, direct or legacy", query.Get("mode"))
	}
	return unixTransport{sockets: sockets, session: session}, nil
}

func sessionSocketDir(getenv func(string) string) (string, error) {
	if dir := cmp.Or(getenv("XDG_RUNTIME_DIR"), getenv("XDG_CACHE_HOME")); dir != "" {
		return filepath.Join(dir, "libvirt"), nil
	}
	if home := getenv("HOME"); home != "" {
		return filepath.Join(home, ".cache", "libvirt"), nil
	}
	return "", errors.New("cannot locate the session daemon without XDG_RUNTIME_DIR or HOME; set one, or add ?socket=PATH")
}
