package fleet

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
)

// Identity says which daemon a connection leads to. None of its fields is proof alone: host names repeat, a daemon that
// cannot read its machine's UUID makes one up at every start, and one daemon has many URIs.
type Identity struct {
	Hostname string `pulumi:"hostname" json:"hostname"`
	Daemon   string `pulumi:"daemon" json:"daemon"` // such as qemu:///system
	UUID     string `pulumi:"uuid" json:"uuid"`
	Route    string `pulumi:"route" json:"route"` // a hash of the URI, which may be a secret
	// Address is a hash of where the URI leads, which ignores its spelling. The first release stored none.
	Address string `pulumi:"address,optional" json:"address"`
	// FromConfig is set if the provider's uri gave the URI, and not the environment.
	FromConfig bool `pulumi:"fromConfig,optional" json:"fromConfig"`
}

var escapeSpaces = strings.NewReplacer("%", "%25", " ", "%20")

// Pack returns the fields with spaces between them. The host name is last, since it may have any character.
func (i *Identity) Pack() string {
	origin := map[bool]string{true: "config", false: "env"}[i.FromConfig]
	return strings.Join([]string{escapeSpaces.Replace(i.Daemon), i.UUID, i.Route, i.Address, origin, i.Hostname}, " ")
}

// Unpack reads what Pack has returned.
func (i *Identity) Unpack(text string) {
	var origin string
	for _, next := range []*string{&i.Daemon, &i.UUID, &i.Route, &i.Address, &origin} {
		*next, text, _ = strings.Cut(text, " ")
	}
	i.Daemon, _ = url.PathUnescape(i.Daemon) // Pack writes no other escapes.
	i.FromConfig, i.Hostname = origin == "config", text
}

// IdentityFieldCount is the most that MatchingFields returns.
const IdentityFieldCount = 3

// MatchingFields counts how many of Hostname, UUID and Route agree. It is zero for two daemons of one machine, such as
// its system and session daemons.
func (i Identity) MatchingFields(other Identity) (count int) {
	if i.Daemon != other.Daemon {
		return 0
	}
	for _, same := range []bool{i.Hostname == other.Hostname, i.UUID == other.UUID, i.Route == other.Route} {
		if same {
			count++
		}
	}
	return count
}

// SharesAddress reports whether the two URIs lead to the same place.
func (i Identity) SharesAddress(other Identity) bool {
	return i.Route == other.Route || (i.Address != "" && i.Address == other.Address)
}

// MayBe reports whether the daemon that was once seen as i may be the one that is here now. It may be if two of its
// name, its UUID and its address are as they were. A session daemon has no lasting UUID, so its name is enough.
func (i Identity) MayBe(here Identity) bool {
	name, id, address := i.Hostname == here.Hostname, i.UUID == here.UUID, i.SharesAddress(here)
	id = id || (name && strings.HasSuffix(i.Daemon, "/session"))
	return i.Daemon == here.Daemon && ((name && id) || (address && (name || id)))
}

// Admits reports whether this host, whose identity is here, may have a resource that was last seen on the daemon was:
// because the two may be one daemon, or because movedFrom names that one.
func (h *Host) Admits(was, here Identity) bool {
	return was.MayBe(here) || (h.MovedFrom != "" && (h.MovedFrom == was.UUID || h.MovedFrom == was.Hostname))
}

// Configured returns the part of the host's identity that needs no connection: all but its name and its UUID.
func (h *Host) Configured() Identity {
	route := sha256.Sum256([]byte(h.URI()))
	return Identity{Daemon: h.Daemon(), Route: hex.EncodeToString(route[:6]), Address: h.endpoint.Address(), FromConfig: h.fromConfig}
}

// LeadsNowhere reports whether the host's URI names a local socket that does not exist.
func (h *Host) LeadsNowhere() bool { return h.endpoint.LeadsNowhere() }

// SSHJump returns the option with which a user's own ssh goes through this host. It is empty unless the URI uses ssh.
func (h *Host) SSHJump() string { return h.endpoint.SSHJump() }

// Identity asks the daemon who it is, once.
func (h *Host) Identity(ctx context.Context) (Identity, error) {
	return h.identity.Get(ctx, "the host's identity", func(ctx context.Context) (Identity, error) {
		identity := h.Configured()
		var caps *libvirtxml.Caps
		err := concurrent.All(
			func() (err error) { caps, err = h.Capabilities(ctx); return err },
			func() (err error) { identity.Hostname, err = h.Hostname(ctx); return err },
		)
		if err != nil {
			return Identity{}, err
		}
		identity.UUID = caps.Host.UUID
		return identity, nil
	})
}
