package host

import (
	"context"
	"crypto/sha256"
	"encoding/hex"

	"github.com/digitalocean/go-libvirt"
)

// Identity is three signs of which daemon a connection leads to. None is proof alone: host names repeat, a daemon
// that cannot read its machine's UUID makes one up at every start, and one daemon has many URIs.
type Identity struct {
	Hostname string `pulumi:"hostname"`
	Daemon   string `pulumi:"daemon"` // such as qemu:///system
	UUID     string `pulumi:"uuid"`
	Route    string `pulumi:"route"` // a hash of the URI, which may be a secret
}

// IdentitySigns is how many signs two identities can share.
const IdentitySigns = 3

// Shared counts the signs that agree. A machine's system and session daemons share none.
func (i Identity) Shared(other Identity) (signs int) {
	for _, same := range []bool{i.Hostname == other.Hostname, i.UUID == other.UUID, i.Route == other.Route} {
		if same && i.Daemon == other.Daemon {
			signs++
		}
	}
	return signs
}

// Identify asks the daemon who it is.
func (h *Host) Identify(ctx context.Context) (Identity, error) {
	caps, err := h.Capabilities(ctx)
	if err != nil {
		return Identity{}, err
	}
	hostname, err := Call(ctx, h, (*libvirt.Libvirt).ConnectGetHostname)
	if err != nil {
		return Identity{}, err
	}
	route := sha256.Sum256([]byte(h.URI()))
	return Identity{Hostname: hostname, Daemon: h.endpoint.name, UUID: caps.Host.UUID, Route: hex.EncodeToString(route[:6])}, nil
}
