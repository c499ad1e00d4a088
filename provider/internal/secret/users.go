package secret

import (
	"bytes"
	"context"
	"fmt"
	"sync"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// redeclared holds the secrets that this run's program declares with the name and the value that they have. If the run
// deletes one, that is to define it again, and the engine has no other way to say so.
type redeclared struct{ byUsage sync.Map }

func usageKey(args spec.SecretArgs) string { return string(args.Usage) + "/" + args.Name }

// hasOtherUsage reports whether the secret that was found has another usage or name than the state's. libvirt never changes
// those, so it is another secret with the same UUID, which programs often choose themselves.
func hasOtherUsage(state, found spec.SecretArgs) bool {
	return state.Name != "" && usageKey(state) != usageKey(found)
}

// mayHoldOnlyKey reports whether a secret encrypts stored data, and libvirt would not show that someone has changed it.
func mayHoldOnlyKey(args spec.SecretArgs) bool {
	return args.Private && (args.Usage == "volume" || args.Usage == "vtpm")
}

func keepsValue(old, next spec.SecretArgs) bool {
	return usageKey(old) == usageKey(next) && old.HasValue() && bytes.Equal(old.Bytes(), next.Bytes())
}

func noteRedeclared(h *host.Host, args spec.SecretArgs) {
	host.Local[redeclared](h).byUsage.Store(usageKey(args), nil)
}

// checkUnused refuses to delete a secret that a domain or a pool names. libvirt would allow it, and what the secret
// unlocks could then never be read again.
func checkUnused(ctx context.Context, h *host.Host, args spec.SecretArgs) error {
	users, err := usersOf(ctx, h, args)
	if err != nil || len(users) == 0 {
		return err
	}
	if _, comesBack := host.Local[redeclared](h).byUsage.Load(usageKey(args)); comesBack && !mayHoldOnlyKey(args) {
		infer.GetLogger(ctx).Warningf("secret %q is replaced while %s names it; whatever names it by a UUID that changes needs the new one",
			args.Name, lifecycle.ShortList(users))
		return nil
	}
	return fmt.Errorf("secret %q is in use by %s, whose data it unlocks; take it out of those first, or set retainOnDelete to leave it",
		args.Name, lifecycle.ShortList(users))
}

func usersOf(ctx context.Context, h *host.Host, args spec.SecretArgs) ([]string, error) {
	index, err := usage.Domains(ctx, h)
	if err != nil {
		return nil, err
	}
	index.WarnOfUnread(ctx, fmt.Sprintf("secret %q", args.Name))
	users, err := poolsUsing(ctx, h, args)
	for _, use := range index.Of(usage.Key{Kind: usage.Secret, Name: string(args.UUID)}, usage.Key{Kind: usage.Secret, Name: args.Name}) {
		users = append(users, use.String())
	}
	return users, err
}

func poolsUsing(ctx context.Context, h *host.Host, args spec.SecretArgs) (users []string, _ error) {
	pools, err := h.Pools(ctx)
	if host.IsRefusal(err) {
		infer.GetLogger(ctx).Warningf("the pools could not be listed, and may use secret %q: %v", args.Name, err)
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for _, pool := range pools {
		switch status, err := pool.Status(ctx); {
		case host.IsNotFound(err):
		case host.IsRefusal(err):
			infer.GetLogger(ctx).Warningf("pool %q could not be read, and may use secret %q: %v", pool.Name, args.Name, err)
		case err != nil:
			return nil, err
		case virtxml.PoolUsesSecret(&status.Definition, args):
			users = append(users, fmt.Sprintf("pool %q", pool.Name))
		}
	}
	return users, nil
}
