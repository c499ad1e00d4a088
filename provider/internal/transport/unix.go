package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
)

const systemSocketDir = "/var/run/libvirt"

// unixTransport reaches a daemon on this machine.
type unixTransport struct {
	sockets  []string
	explicit bool
	session  bool
	// onDemand is set for a daemon that its clients start.
	onDemand bool
}

func newUnixTransport(to target, getenv func(string) string) (transport, error) {
	if to.host != "" || to.port != "" {
		return nil, errors.New("the unix transport takes no host name or port; remove it")
	}
	if socket := to.params["socket"]; socket != "" {
		return unixTransport{sockets: []string{socket}, explicit: true}, nil
	}
	dir := systemSocketDir
	if to.session {
		var err error
		if dir, err = sessionSocketDir(getenv); err != nil {
			return nil, err
		}
	}
	t := unixTransport{session: to.session, onDemand: to.name == sessionURI}
	for _, name := range to.socketNames() {
		t.sockets = append(t.sockets, filepath.Join(dir, name))
	}
	return t, nil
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

func (t unixTransport) dial(ctx context.Context) (net.Conn, error) {
	conn, err := t.dialSockets(ctx)
	// A session daemon exits when it is idle, and libvirt's own clients start it again.
	if err != nil && t.onDemand && exec.CommandContext(ctx, "virsh", "--connect", sessionURI, "uri").Run() == nil {
		return t.dialSockets(ctx)
	}
	return conn, err
}

func (t unixTransport) dialSockets(ctx context.Context) (net.Conn, error) {
	var dialer net.Dialer
	var tried []string
	for _, socket := range t.sockets {
		conn, err := dialer.DialContext(ctx, "unix", socket)
		if err == nil {
			return conn, nil
		}
		attempt := fmt.Sprintf("socket %s: %v", socket, rootCause(err))
		if errors.Is(err, fs.ErrPermission) {
			return nil, fmt.Errorf("%s; add this user to the socket's group (usually libvirt) and log in again", attempt)
		}
		tried = append(tried, attempt)
	}
	return nil, fmt.Errorf("%s; %s", strings.Join(tried, ", "), t.fix())
}

func (t unixTransport) fix() string {
	switch {
	case t.explicit:
		return "start the daemon that listens there, or correct socket= in the provider's uri"
	case t.session:
		return "start the session daemon (`virsh -c qemu:///session version` does, or says why not), or set the provider's uri"
	default:
		return "start the daemon (`sudo systemctl start libvirtd`, or virtqemud.socket), or set the provider's uri"
	}
}

// rootCause strips the "dial unix PATH: connect:" that the net package puts before the reason.
func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
