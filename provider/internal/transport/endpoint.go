// Package transport turns a libvirt URI into a byte stream to its daemon: a Unix socket, TCP, TLS, or the standard input
// and output of a child process such as ssh. It follows libvirt's own rules for URIs.
package transport

import (
	"context"
	"net"
	"os"
	"time"
)

const defaultTimeout = 30 * time.Second

// Config says which daemon to use, and how to log in to it.
type Config struct {
	// URI is a libvirt URI. Empty means LIBVIRT_DEFAULT_URI, else qemu:///system.
	URI string
	SSH SSHCredentials
	TLS TLSCredentials
	// Timeout is the Endpoint's. Zero means 30 seconds.
	Timeout time.Duration
}

// Endpoint is a checked libvirt URI that can be dialed.
type Endpoint struct {
	// URI is the URI as messages show it. One with a password is refused.
	URI string
	// Daemon is the URI that the daemon is asked to open: no transport, host or client parameters.
	Daemon string
	// Timeout is how long the daemon gets to accept a connection and its login.
	Timeout   time.Duration
	transport transport
}

// transport opens a byte stream to a libvirt daemon.
type transport interface {
	dial(ctx context.Context) (net.Conn, error)
}

// Parse checks a config's URI and credentials. It does not connect.
func Parse(config Config) (Endpoint, error) { return parseURI(config, os.Getenv) }

// Dial opens a stream to the daemon. Its error names what was tried, the cause and the fix.
func (e Endpoint) Dial(ctx context.Context) (net.Conn, error) { return e.transport.dial(ctx) }

// IsSystem reports whether the endpoint is a host's system-wide QEMU daemon.
func (e Endpoint) IsSystem() bool { return e.Daemon == defaultURI }

// IsSession reports whether the endpoint is one user's own QEMU daemon.
func (e Endpoint) IsSession() bool { return e.Daemon == sessionURI }
