package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strings"
)

// transport opens a byte stream to a libvirt daemon.
type transport interface {
	// dial's error names what was tried, the cause and the fix.
	dial(ctx context.Context) (net.Conn, error)
}

// unixTransport reaches a daemon on this machine.
type unixTransport struct {
	sockets  []string
	explicit bool
	session  bool
}

func (t unixTransport) dial(ctx context.Context) (net.Conn, error) {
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
		return "start the session daemon (`virsh -c qemu:///session version` does), or set the provider's uri"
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
