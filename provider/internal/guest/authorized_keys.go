package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// AuthorizedKeys is the whole `~/.ssh/authorized_keys` of an account in a guest, set through the guest agent.
//
// Any other key is removed, and a refresh finds one that has been added. Deleting the resource removes its keys. Import
// one by `DOMAIN/USER`, with the domain's UUID or name.
type AuthorizedKeys struct{}

// AuthorizedKeysState is an AuthorizedKeys' outputs.
type AuthorizedKeysState struct {
	spec.AuthorizedKeysArgs
	InGuest
	Postponement

	// Former is what the guest still has while an update is postponed. It is always secret, because it outlasts the inputs
	// that say whether it is.
	Former *FormerKeys `pulumi:"__former,optional" provider:"secret"`
}

// FormerKeys are the account and the keys from before an update.
type FormerKeys struct {
	User spec.UserName    `pulumi:"user"`
	Keys []spec.PublicKey `pulumi:"keys"`
}

// Diff plans the changes.
func (AuthorizedKeys) Diff(
	ctx context.Context, req infer.DiffRequest[spec.AuthorizedKeysArgs, AuthorizedKeysState],
) (infer.DiffResponse, error) {
	diff := req.State.diff(ctx, change.Between(req.State.AuthorizedKeysArgs, req.Inputs, req.Unknown), req.ID, req.Inputs.DomainID)
	diff.HasChanges = req.State.isDue(req.State.MachinePart, req.Inputs.MachinePart)
	return diff, nil
}

// Create sets the keys.
func (AuthorizedKeys) Create(
	ctx context.Context, req infer.CreateRequest[spec.AuthorizedKeysArgs],
) (created infer.CreateResponse[AuthorizedKeysState], _ error) {
	args := req.Inputs
	d, err := findDomain(ctx, lifecycle.CreationFrom(ctx).Host(), args.DomainID)
	if err != nil {
		return created, err
	}
	created.ID = idIn(ctx, d, string(args.User), string(args.User))
	created.Output = AuthorizedKeysState{
		AuthorizedKeysArgs: args, InGuest: InGuest{DomainName: d.Name, Token: lifecycle.NewToken()},
		Postponement: Postponement{Postponed: args.Stopped},
	}
	if args.Stopped || args.OnlyRevokes {
		return created, nil
	}
	return created, account{domain: d, user: args.User}.take(ctx, created.Output.Token, args.Keys)
}

// Read lists the account's keys.
func (AuthorizedKeys) Read(
	ctx context.Context, req infer.ReadRequest[AuthorizedKeysState],
) (read infer.ReadResponse[AuthorizedKeysState], _ error) {
	state := field.OrDefaults(req.State)
	if req.State == nil {
		_, user, _ := strings.Cut(req.ID, "/")
		if _, err := spec.UserName(user).Normalize(); err != nil {
			return read, fmt.Errorf("%q is not the ID of an AuthorizedKeys; write DOMAIN/USER, such as \"web/admin\"", req.ID)
		}
		state.User = spec.UserName(user)
	}
	d, err := readInGuest(ctx, fleet.Current(ctx).Host, req.ID, req.State == nil, func(d host.Domain) error {
		if state.OnlyRevokes {
			return nil
		}
		keys, err := account{domain: d, user: state.User}.keys(ctx)
		if errors.Is(err, host.ErrNoSuchUser) && req.State != nil {
			err = nil
		}
		if err == nil && !slices.Equal(sortedKeys(keys), sortedKeys(state.Keys)) {
			state.Keys = keys
		}
		return err
	})
	if d == nil || err != nil {
		return read, err
	}
	state.DomainID, state.DomainName = cmp.Or(state.DomainID, d.ID()), d.Name
	return infer.ReadResponse[AuthorizedKeysState]{ID: canonicalID(*d, req.ID), State: state}, nil
}

func sortedKeys(keys []spec.PublicKey) []spec.PublicKey {
	return slices.Compact(slices.Sorted(slices.Values(keys)))
}

// Update sets the keys, and takes them from an account that is no longer named.
func (AuthorizedKeys) Update(
	ctx context.Context, req infer.UpdateRequest[spec.AuthorizedKeysArgs, AuthorizedKeysState],
) (updated infer.UpdateResponse[AuthorizedKeysState], _ error) {
	old, next, state := req.State, req.Inputs, &updated.Output
	*state = old
	state.AuthorizedKeysArgs = next
	edited := len(change.Between(old.AuthorizedKeysArgs, next, req.Unknown).Only(change.Live)) > 0
	if !edited && !old.isDue(old.MachinePart, next.MachinePart) {
		return updated, nil
	}
	state.Former = cmp.Or(old.Former, &FormerKeys{User: old.User, Keys: old.Keys})
	if next.Stopped {
		state.Postponed = true
		infer.GetLogger(ctx).Warningf("keys: the VM is not running, so its guest gets this change only from the update that starts it")
	}
	if req.DryRun || next.Stopped {
		return updated, nil
	}
	d, err := findDomain(ctx, fleet.Current(ctx).Host, lifecycle.ParentOf(req.ID))
	if err != nil {
		return updated, err
	}
	former := *state.Former
	state.Token, state.Postponed, state.Former = cmp.Or(old.Token, lifecycle.NewToken()), false, nil
	if !next.OnlyRevokes {
		if err := (account{domain: d, user: next.User}).take(ctx, state.Token, next.Keys); err != nil || former.User == next.User {
			return updated, err
		}
	}
	return updated, account{domain: d, user: former.User}.release(ctx, old.Token, former.Keys)
}

// Delete removes the keys, unless another resource has taken the account over.
func (AuthorizedKeys) Delete(ctx context.Context, req infer.DeleteRequest[AuthorizedKeysState]) error {
	left := fmt.Sprintf("the keys of %s stay valid in its guest", req.State.User)
	return deleteInGuest(ctx, fleet.Current(ctx).Host, req.ID, left, func(d host.Domain) error {
		return account{domain: d, user: req.State.User}.release(ctx, req.State.Token, req.State.Keys)
	})
}

// account is a user in a guest.
type account struct {
	domain host.Domain
	user   spec.UserName
}

func (a account) owned() ownedThing {
	return ownedThing{domain: a.domain, kind: "keys", name: string(a.user)}
}

func (a account) keys(ctx context.Context) (keys []spec.PublicKey, _ error) {
	found, err := agentCommand[struct{ Keys []string }](ctx, a.domain, "guest-ssh-get-authorized-keys", arguments{"username": a.user})
	if errors.Is(err, host.ErrNotInGuest) {
		return nil, nil
	}
	for _, line := range found.Keys {
		if key := strings.TrimSpace(line); key != "" {
			keys = append(keys, spec.PublicKey(key))
		}
	}
	return keys, a.domain.WrapError("read the keys in", err)
}

// take gives the account exactly these keys, and records the token as their owner.
func (a account) take(ctx context.Context, token string, keys []spec.PublicKey) error {
	err := withAgent(ctx, a.domain, func() error {
		if err := awaitInitStage(ctx, a.domain); err != nil {
			return err
		}
		// The empty key ends the last line, so that a key which someone appends does not become its comment.
		request := arguments{"username": a.user, "keys": append(slices.Clone(keys), ""), "reset": true}
		_, err := agentCommand[struct{}](ctx, a.domain, "guest-ssh-add-authorized-keys", request)
		return a.domain.WrapError("set the keys in", err)
	})
	if errors.Is(err, host.ErrNoSuchUser) {
		return fmt.Errorf("user: domain %q has no account %q; have cloud-init or a guest:Command make it first", a.domain.Name, a.user)
	}
	if err != nil {
		return err
	}
	return a.owned().setOwner(ctx, token)
}

// release removes keys, unless another token has taken the account over.
func (a account) release(ctx context.Context, token string, keys []spec.PublicKey) error {
	return a.owned().release(ctx, token, func() error {
		if len(keys) == 0 {
			return nil
		}
		if err := awaitInitStage(ctx, a.domain); err != nil {
			return err
		}
		// The agent compares whole lines, whose comments and options may have been edited.
		lines, err := a.keys(ctx)
		lines = slices.DeleteFunc(lines, func(line spec.PublicKey) bool { return !slices.ContainsFunc(keys, line.SameKey) })
		if errors.Is(err, host.ErrNoSuchUser) || (err == nil && len(lines) == 0) {
			return nil
		}
		if err != nil {
			return err
		}
		_, err = agentCommand[struct{}](ctx, a.domain, "guest-ssh-remove-authorized-keys", arguments{"username": a.user, "keys": lines})
		return a.domain.WrapError("remove the keys in", err)
	})
}
