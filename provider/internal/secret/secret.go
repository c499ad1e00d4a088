// Package secret holds the Secret resource.
package secret

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/google/uuid"
	"libvirt.org/go/libvirtxml"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// Secret is a password or a key that libvirt keeps for a pool, a disk, TLS or a TPM. Its ID is its UUID.
//
// A new value is set in place. It cannot be deleted while a domain or a pool names it. Import one by UUID or as
// `USAGE/NAME`; an import never reads the value.
type Secret struct{}

// SecretState is a Secret's outputs.
type SecretState struct {
	spec.SecretArgs
	lifecycle.Stamp
}

// WorkKinds lists what this package's creations write to the journal.
func WorkKinds() lifecycle.Registry { return lifecycle.Registry{&secretWork{}} }

// planSecret plans a secret's changes. libvirt never makes a private secret public, so that takes a new one.
func planSecret(old, next spec.SecretArgs, unknown field.Paths) change.Plan {
	plan := change.Between(old, next, unknown)
	if old.Private {
		plan.Set("private", change.Replace, "")
	}
	return plan
}

// Check refuses to replace a secret whose value only libvirt has.
func (Secret) Check(
	ctx context.Context, req infer.CheckRequest[spec.SecretArgs, SecretState],
) (infer.CheckResponse[spec.SecretArgs], error) {
	checked := infer.CheckResponse[spec.SecretArgs]{Inputs: req.Inputs}
	if req.State != nil && keepsValue(req.State.SecretArgs, req.Inputs) {
		noteRedeclared(fleet.Current(ctx).Host, req.Inputs)
	}
	if req.State == nil || req.Inputs.HasValue() {
		return checked, nil
	}
	for _, c := range planSecret(req.State.SecretArgs, req.Inputs, req.Unknown).Only(change.Replace) {
		if !req.Unknown.Covers(c.Path) {
			checked.Failures = append(checked.Failures, field.Failure{Property: c.Path, Reason: fmt.Sprintf(
				"changing %s replaces the secret, and its value would be lost; undo the change, or give value or valueBase64", c.Path)})
		}
	}
	return checked, nil
}

// Diff plans the changes. A replacement deletes first when it needs the same name or UUID.
func (Secret) Diff(_ context.Context, req infer.DiffRequest[spec.SecretArgs, SecretState]) (infer.DiffResponse, error) {
	plan := planSecret(req.State.SecretArgs, req.Inputs, req.Unknown)
	sameName := !req.Autonamed && !plan.Has("name", "usage")
	return lifecycle.DiffOf(plan, sameName || req.Inputs.UUID == req.State.UUID), nil
}

// Create defines the secret and sets its value.
func (Secret) Create(ctx context.Context, req infer.CreateRequest[spec.SecretArgs]) (infer.CreateResponse[SecretState], error) {
	args := req.Inputs
	args.UUID = cmp.Or(args.UUID, spec.SecretUUID(uuid.NewString()))
	created := infer.CreateResponse[SecretState]{ID: string(args.UUID), Output: SecretState{SecretArgs: args}}
	creation := lifecycle.CreationFrom(ctx)
	if err := checkFree(ctx, creation.Host(), args); err != nil {
		return created, err
	}
	if err := creation.RecordIntent(ctx, &secretWork{UUID: created.ID, Usage: args.Usage, Name: args.Name}); err != nil {
		return created, err
	}
	secret, err := creation.Host().DefineSecret(ctx, virtxml.Secret(args))
	if err != nil {
		return created, err
	}
	return created, setValue(ctx, secret, args)
}

// checkFree refuses a name or a UUID that is in use. Defining a secret would overwrite the one that has its UUID.
func checkFree(ctx context.Context, h *host.Host, args spec.SecretArgs) error {
	namesake, err := h.SecretFor(ctx, args.Usage, args.Name)
	if err := lifecycle.CheckNameFree("Secret", args.Name, namesake.ID(), err); err != nil {
		return err
	}
	_, err = secretByUUID(h, string(args.UUID)).Definition(ctx)
	if err == nil {
		return fmt.Errorf("uuid: a Secret with the UUID %s already exists; choose another, or adopt it with "+
			"`pulumi import libvirt-native:index:Secret RESOURCE_NAME %[1]s`", args.UUID)
	}
	return host.IgnoreNotFound(err)
}

func setValue(ctx context.Context, secret host.Secret, args spec.SecretArgs) error {
	if !args.HasValue() {
		return nil
	}
	return secret.SetValue(ctx, args.Bytes())
}

// secretByUUID returns the handle of a secret, without a call. id must be a UUID.
func secretByUUID(h *host.Host, id string) host.Secret {
	parsed, _ := host.ParseUUID(id)
	return h.KnownSecret(parsed)
}

// secretWork is a secret that is being created. It has the name too, because the program may have chosen the UUID, and
// something else may have used it since.
type secretWork struct {
	UUID  string           `json:"uuid"`
	Usage spec.SecretUsage `json:"usage"`
	Name  string           `json:"name"`
}

func (*secretWork) Kind() string { return "secret" }

func (w *secretWork) CreatedID() string { return w.UUID }

func (w *secretWork) Undo(ctx context.Context, h *host.Host) error {
	secret, err := h.SecretFor(ctx, w.Usage, w.Name)
	if err != nil || secret != secretByUUID(h, w.UUID) {
		return host.IgnoreNotFound(err)
	}
	return secret.Undefine(ctx)
}

// Read finds the secret. It sees a changed value only in one that is not private.
func (Secret) Read(ctx context.Context, req infer.ReadRequest[SecretState]) (infer.ReadResponse[SecretState], error) {
	var read infer.ReadResponse[SecretState]
	secret, err := find(ctx, fleet.Current(ctx).Host, req.ID)
	if err != nil {
		return read, host.IgnoreNotFound(err)
	}
	def, err := secret.Definition(ctx)
	if err != nil {
		return read, host.IgnoreNotFound(err)
	}
	known := field.OrDefaults(req.State).SecretArgs
	args := virtxml.SecretArgs(def, known)
	if args.Name == "" {
		return read, fmt.Errorf("secret %s has no usage, so it cannot be a Secret; "+
			"the provider's own notes of unfinished work are such objects", def.UUID)
	}
	if hasOtherUsage(known, args) {
		return read, nil
	}
	if !args.Private && args.HasValue() {
		value, err := secret.Value(ctx)
		if host.IgnoreNotFound(err) != nil {
			return read, err
		}
		if !bytes.Equal(value, args.Bytes()) {
			args.Value, args.ValueBase64 = "", "" // Someone else's value stays out of the state.
		}
	}
	return infer.ReadResponse[SecretState]{ID: def.UUID, State: SecretState{SecretArgs: args}}, nil
}

// find looks a secret up by its UUID, or by USAGE/NAME.
func find(ctx context.Context, h *host.Host, importID string) (host.Secret, error) {
	if id, ok := host.ParseUUID(importID); ok {
		return h.KnownSecret(id), nil
	}
	usage, name, _ := strings.Cut(importID, "/")
	for _, known := range spec.SecretUsage("").Values() {
		if known.Value == usage && name != "" {
			return h.SecretFor(ctx, spec.SecretUsage(usage), name)
		}
	}
	return host.Secret{}, fmt.Errorf("%q does not name a secret; give its UUID, or USAGE/NAME as in \"ceph/client.libvirt\"", importID)
}

// Update redefines the secret and then sets its value, so that it is private before it gets a new one.
func (Secret) Update(
	ctx context.Context, req infer.UpdateRequest[spec.SecretArgs, SecretState],
) (infer.UpdateResponse[SecretState], error) {
	args := change.Keep(req.State.SecretArgs, req.Inputs)
	updated := infer.UpdateResponse[SecretState]{Output: SecretState{SecretArgs: args}}
	if req.DryRun {
		return updated, nil
	}
	h := fleet.Current(ctx).Host
	secret := secretByUUID(h, req.ID)
	old, err := secret.Definition(ctx)
	if host.IsNotFound(err) || (err == nil && hasOtherUsage(req.State.SecretArgs, virtxml.SecretArgs(old, spec.SecretArgs{}))) {
		return updated, lifecycle.NoLongerExists("secret", req.State.Name)
	}
	if err != nil {
		return updated, err
	}
	if updated.Output.SecretArgs, err = redefine(ctx, h, old, req.State.SecretArgs, args); err != nil {
		return updated, err
	}
	applied := updated.Output.SecretArgs
	if drift := change.Between(applied, infer.KeepIgnored(req.Ignored, applied, args), nil); len(drift) > 0 {
		infer.GetLogger(ctx).Warningf("something else has changed %s of secret %q; this update leaves that as it is, and the next "+
			"preview shows it", strings.Join(drift.Inputs(), ", "), args.Name)
	}
	// A value that was rotated by hand is not set back for the sake of another edit.
	if bytes.Equal(args.Bytes(), req.State.Bytes()) {
		return updated, nil
	}
	return updated, setValue(ctx, secret, args)
}

// redefine applies to a secret's definition the changes from the old inputs to the next. It returns the inputs that the
// secret then has.
func redefine(ctx context.Context, h *host.Host, def *libvirtxml.Secret, old, next spec.SecretArgs) (spec.SecretArgs, error) {
	actual := virtxml.SecretArgs(def, old)
	next, err := change.Rebase(old, actual, next)
	if err != nil || !change.Between(actual, next, nil).Has("description", "private") {
		return next, err
	}
	edited := virtxml.Secret(next)
	edited.Ephemeral = def.Ephemeral
	_, err = h.DefineSecret(ctx, edited)
	return next, err
}

// Delete removes the secret and its value, unless something still needs it.
func (Secret) Delete(ctx context.Context, req infer.DeleteRequest[SecretState]) error {
	h := fleet.Current(ctx).Host
	secret := secretByUUID(h, req.ID)
	def, err := secret.Definition(ctx)
	if err != nil {
		return host.IgnoreNotFound(err)
	}
	found := virtxml.SecretArgs(def, req.State.SecretArgs)
	if hasOtherUsage(req.State.SecretArgs, found) {
		infer.GetLogger(ctx).Warningf("the secret with the UUID %s is now %q, not this stack's, so it is left alone", req.ID, found.Name)
		return nil
	}
	if err := checkUnused(ctx, h, found); err != nil {
		return err
	}
	return secret.Undefine(ctx)
}
