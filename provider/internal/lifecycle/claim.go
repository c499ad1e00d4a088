package lifecycle

import (
	"context"
	"crypto/rand"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/concurrent"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/note"
)

// claims says which of a resource's states owns an object that two of them describe. That happens when the engine
// creates a replacement first and the replacement takes over the same object. The engine then deletes the old state, in
// that run or a later one, and the object must stay.
var claims = note.Kind[string]{
	Name: "claim", Purpose: "pulumi-libvirt-native: only the state with this token may delete the object",
}

func claimKey(urn, id string) string { return urn + " " + id }

// earlierClaims holds the claims that a host had when this run first looked.
type earlierClaims struct {
	concurrent.Once[map[string]string]
}

// claimObject returns the claim for a new state. Only one that takes its object over has any. For the others it erases
// the claim that an earlier object with the same ID may have left.
func claimObject(ctx context.Context, h *host.Host, urn, id string, takesOver bool) (string, error) {
	key := claimKey(urn, id)
	if takesOver {
		claim := NewToken()
		return claim, claims.Put(ctx, h, key, claim)
	}
	earlier, err := host.Local[earlierClaims](h).Get(ctx, "the host's claims", func(ctx context.Context) (map[string]string, error) {
		return claims.List(ctx, h)
	})
	if earlier[key] == "" {
		return "", err
	}
	return "", claims.Delete(ctx, h, key)
}

// deleteIfClaimed calls remove, unless a state with another claim has taken the object over.
func deleteIfClaimed(ctx context.Context, h *host.Host, urn, id, claim string, remove func() error) error {
	latest, claimed, err := claims.Get(ctx, h, claimKey(urn, id))
	if err != nil {
		return err
	}
	if claimed && latest != claim {
		infer.GetLogger(ctx).Warningf("%s is kept, because its replacement has taken it over; to have it made afresh, "+
			"replace it with the deleteBeforeReplace option", id)
		return nil
	}
	if err := remove(); err != nil || !claimed {
		return err
	}
	return claims.Delete(ctx, h, claimKey(urn, id))
}

// NewToken returns a random text that marks an object as one creation's.
func NewToken() string { return rand.Text() }
