package guest

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/xml"
	"fmt"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
)

// This file records which resource owns an account's keys or a disk's mount. When a program renames a resource, the
// engine creates the new one and then deletes the old, which must not undo the work. The record is in the domain's
// metadata, since some agents may set keys but write no file.

const (
	ownersNamespace = "https://github.com/libvirt-native/pulumi-libvirt-native/guest"
	ownersPrefix    = "pulumi-guest"
)

type ownersRecord struct {
	XMLName xml.Name `xml:"owners"`
	Owners  []owner  `xml:"owner"`
}

type owner struct {
	// Of is a digest, because an account's name may be a secret.
	Of    string `xml:"of,attr"`
	Token string `xml:"token,attr"`
}

// ownedThing names one thing in a guest that has an owner.
type ownedThing struct {
	domain     host.Domain
	kind, name string
}

func (t ownedThing) key() string {
	sum := sha256.Sum256([]byte(t.domain.ID() + " " + t.name))
	return t.kind + " " + hex.EncodeToString(sum[:8])
}

func (t ownedThing) read(ctx context.Context) (record ownersRecord, _ error) {
	doc, err := t.domain.Metadata(ctx, ownersNamespace)
	if err != nil || doc == "" {
		return record, err
	}
	if err := xml.Unmarshal([]byte(doc), &record); err != nil {
		return record, fmt.Errorf("read the owners in the metadata of domain %q: %w", t.domain.Name, err)
	}
	return record, nil
}

// setOwner records a token as the thing's owner, or with no token that it has none.
func (t ownedThing) setOwner(ctx context.Context, token string) error {
	unlock, err := t.domain.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	record, err := t.read(ctx)
	if err != nil || slices.Contains(record.Owners, owner{Of: t.key(), Token: token}) {
		return err
	}
	owners := slices.DeleteFunc(record.Owners, func(o owner) bool { return o.Of == t.key() })
	if token != "" {
		owners = append(owners, owner{Of: t.key(), Token: token})
	}
	var doc []byte
	if len(owners) > 0 {
		if doc, err = xml.Marshal(ownersRecord{Owners: owners}); err != nil {
			return fmt.Errorf("encode the owners of domain %q: %w", t.domain.Name, err)
		}
	}
	return t.domain.SetMetadata(ctx, ownersPrefix, ownersNamespace, string(doc))
}

// release calls undo and erases the thing's owner, unless another token has taken it over.
func (t ownedThing) release(ctx context.Context, token string, undo func() error) error {
	record, err := t.read(ctx)
	if err != nil || slices.ContainsFunc(record.Owners, func(o owner) bool { return o.Of == t.key() && o.Token != token }) {
		return err
	}
	if err := withAgent(ctx, t.domain, undo); err != nil {
		return err
	}
	return t.setOwner(ctx, "")
}
