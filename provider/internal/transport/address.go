package transport

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strings"
)

// Address is a hash of where the URI leads. It leaves out what only says how to get there, such as the transport, the
// user and the keys, so that two URIs with one address reach one daemon.
func (e Endpoint) Address() string {
	u, _ := url.Parse(e.URI) // Parse has accepted it.
	to, _ := readTarget(u)
	if !to.session {
		to.user = "" // Only a session daemon is its user's own.
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{
		e.Daemon, to.user, strings.ToLower(to.host), to.port, to.params["socket"], to.params["command"],
	}))
	return fmt.Sprintf("%x", sum[:6])
}

// LeadsNowhere reports whether the URI names a daemon on this machine that has no socket. It does not connect.
func (e Endpoint) LeadsNowhere() bool {
	local, isLocal := e.transport.(unixTransport)
	return isLocal && !slices.ContainsFunc(local.sockets, func(socket string) bool {
		_, err := os.Stat(socket)
		return !errors.Is(err, fs.ErrNotExist)
	})
}

// Hostname is the name or the address of the machine in the URI, which is empty for this one.
func (e Endpoint) Hostname() string {
	u, _ := url.Parse(e.URI) // Parse has accepted it.
	return u.Hostname()
}
