package network

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// This file holds what DhcpReservation and DnsRecord have in common. Their IDs have the form NETWORK-UUID/IP.

// EntryOwner is the part of a state that proves which of a network's entries are the resource's own. A state from a
// release that kept no notes has neither field.
type EntryOwner struct {
	// Token is the resource's name in the network's note.
	Token string `pulumi:"__token,optional"`
	// ImportedFrom are the owners that an import found. The resource takes their place at its first change.
	ImportedFrom []string `pulumi:"__importedFrom,optional"`
}

// token is the name under which the resource makes a change. A state that has none gets the same one in every run, so
// that the entries of an update that is killed are still its own.
func (o EntryOwner) token(ctx context.Context, urn, id string) string {
	sum := sha256.Sum256([]byte(fleet.From(ctx).Run.ProviderID + " " + urn + " " + id))
	return cmp.Or(o.Token, hex.EncodeToString(sum[:16]))
}

// change describes the resource's change from the entries had to want.
func (o EntryOwner) change(token string, had, want []virtxml.HostEntry) EntryChange {
	c := EntryChange{Owner: token, Had: had, Want: want}
	if o.Token == "" {
		c.Inherited, c.InheritedFrom = had, o.ImportedFrom
	}
	return c
}

// lostTo reports whether a part of the state is someone else's by now: it was removed, and another owner has added it.
func (o EntryOwner) lostTo(owners []string, token string) bool {
	own := []string{token}
	if o.Token == "" {
		own = append(own, EntryChange{InheritedFrom: o.ImportedFrom}.inheritedFrom()...)
	}
	return len(owners) > 0 && len(without(owners, own...)) == len(owners)
}

// owner returns the mark for a state whose entries a change has just noted under a token.
func (n *openNetwork) owner(token string) EntryOwner {
	if n.Host().RefusesSecrets() {
		return EntryOwner{}
	}
	return EntryOwner{Token: token}
}

// importedOwner returns the mark for a state that takes entries over from whoever has them.
func (n *openNetwork) importedOwner(entries []virtxml.HostEntry) EntryOwner {
	from := []string{unmarked}
	for _, part := range partsOf(entries) {
		from = append(from, n.note.Parts.of(part)...)
	}
	return EntryOwner{ImportedFrom: slices.Compact(slices.Sorted(slices.Values(from)))}
}

func (n *openNetwork) entryID(ip spec.IP) string { return n.ID() + "/" + string(ip) }

func splitEntryID(resourceType, id string) (network string, ip spec.IP, _ error) {
	network, address, _ := strings.Cut(id, "/")
	normal, err := spec.IP(address).Normalize()
	if network == "" || err != nil {
		return "", "", fmt.Errorf("%q is not the ID of a %s; write NETWORK/IP, such as \"default/192.168.122.10\"", id, resourceType)
	}
	return network, spec.IP(normal), nil
}

// holds reports whether every definition has every entry.
func (n *openNetwork) holds(entries []virtxml.HostEntry) bool {
	for _, def := range n.definitions() {
		for _, entry := range entries {
			if !virtxml.HasHostEntry(def, entry) {
				return false
			}
		}
	}
	return true
}

// create checks new entries, records them in the journal, and adds them.
func (n *openNetwork) create(ctx context.Context, creation *lifecycle.Creation, want []virtxml.HostEntry) (EntryOwner, error) {
	token := lifecycle.NewToken()
	edit, err := n.prepare(ctx, EntryChange{Owner: token, Want: want})
	if err != nil {
		return EntryOwner{}, err
	}
	work := &entriesWork{Network: n.ID(), NetworkName: n.Name, Entries: want, Token: token}
	if err := creation.RecordIntent(ctx, work); err != nil {
		return EntryOwner{}, err
	}
	return n.owner(token), n.apply(ctx, edit)
}

// update makes a change, and takes back one that fails halfway.
func (n *openNetwork) update(ctx context.Context, c EntryChange) (EntryOwner, error) {
	edit, err := n.prepare(ctx, c)
	if err != nil {
		return EntryOwner{}, err
	}
	if err := n.apply(ctx, edit); err != nil {
		return EntryOwner{}, errors.Join(err, n.takeBack(ctx, c))
	}
	return n.owner(c.Owner), nil
}

func (n *openNetwork) takeBack(ctx context.Context, c EntryChange) error {
	ctx, cancel := lifecycle.CleanupContext(ctx)
	defer cancel()
	if err := n.read(ctx); err != nil {
		return err
	}
	edit, err := n.prepare(ctx, EntryChange{Owner: c.Owner, Had: slices.Concat(c.Had, c.Want), Want: c.Had})
	if err != nil {
		return err
	}
	return n.apply(ctx, edit)
}

// entriesWork is DHCP or DNS entries that are being added to a network.
type entriesWork struct {
	Network string              `json:"network"`
	Entries []virtxml.HostEntry `json:"entries"`
	// Extends is set when an update of an earlier release added the entries. The resource is then in the state whether or
	// not they were added.
	Extends bool `json:"extends,omitempty"`
	// Token is their owner in the note of the network, which has NetworkName. An earlier release's work has neither.
	Token       string `json:"token,omitempty"`
	NetworkName string `json:"networkName,omitempty"`
}

func (*entriesWork) Kind() string { return "entries" }

func (w *entriesWork) CreatedID() string {
	if w.Extends || len(w.Entries) == 0 {
		return ""
	}
	return w.Network + "/" + w.Entries[0].IP
}

// Undo leaves an identical entry that another owner has added since.
func (w *entriesWork) Undo(ctx context.Context, h *host.Host) error {
	c := EntryOwner{Token: w.Token}.change(cmp.Or(w.Token, lifecycle.NewToken()), w.Entries, nil)
	return changeEntries(ctx, h, w.Network, w.NetworkName, c)
}

func explainMissingNetwork(err error, network string) error {
	if host.IsNotFound(err) {
		return fmt.Errorf("network: there is no network %q; give one that `virsh net-list --all` shows, "+
			"or run `pulumi up --refresh` if it was deleted or defined anew", network)
	}
	return err
}
