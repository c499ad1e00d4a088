package resources

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml"
)

// Secret is a password or a key that libvirt keeps for a pool, a disk, TLS or a TPM. Its ID is its UUID.
//
// A new value is set in place. Import one by UUID or as `USAGE/NAME`; an import never reads the value.
type Secret struct{}

// SecretState is a Secret's outputs.
type SecretState struct {
	spec.SecretArgs
	Placement
}

func planSecret(old, next spec.SecretArgs, unknown field.Paths) change.Plan {
	plan := change.Between(old, next, unknown)
	if old.Private {
		plan.Set("private", change.Replace, "")
	}
	return plan
}

// Check refuses to replace a secret whose value only libvirt has.
func (Secret) Check(
	_ context.Context, req infer.CheckRequest[spec.SecretArgs, SecretState],
) (infer.CheckResponse[spec.SecretArgs], error) {
	checked := infer.CheckResponse[spec.SecretArgs]{Inputs: req.Inputs}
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

// Diff deletes first when the replacement needs the same name or UUID.
func (Secret) Diff(_ context.Context, req infer.DiffRequest[spec.SecretArgs, SecretState]) (infer.DiffResponse, error) {
	plan := planSecret(req.State.SecretArgs, req.Inputs, req.Unknown)
	sameName := !req.Autonamed && !plan.Has("name", "usage")
	return diffOf(plan, sameName || req.Inputs.UUID == req.State.UUID), nil
}

// Create defines the secret and sets its value.
func (s Secret) Create(ctx context.Context, req infer.CreateRequest[spec.SecretArgs]) (infer.CreateResponse[SecretState], error) {
	args := req.Inputs
	args.UUID = cmp.Or(args.UUID, spec.SecretUUID(uuid.NewString()))
	created := infer.CreateResponse[SecretState]{ID: string(args.UUID), Output: SecretState{SecretArgs: args}}
	err := s.checkFree(ctx, args)
	if err == nil {
		err = intend(ctx, work{Secret: &secretWork{UUID: created.ID, Usage: args.Usage, Name: args.Name}})
	}
	if err == nil {
		err = hostOf(ctx).DefineSecret(ctx, virtxml.Secret(args))
	}
	if err == nil {
		err = s.setValue(ctx, args)
	}
	return created, err
}

// checkFree comes first because defining a secret overwrites the one that has its UUID.
func (Secret) checkFree(ctx context.Context, args spec.SecretArgs) error {
	id, err := hostOf(ctx).SecretFor(ctx, args.Usage, args.Name)
	if err == nil {
		return nameTaken("Secret", args.Name, host.FormatUUID(id))
	}
	if !host.IsNotFound(err) {
		return err
	}
	_, err = hostOf(ctx).SecretDefinition(ctx, secretID(string(args.UUID)))
	if err == nil {
		return fmt.Errorf("uuid: a Secret with the UUID %s already exists; choose another, or adopt it with "+
			"`pulumi import libvirt-native:index:Secret RESOURCE_NAME %[1]s`", args.UUID)
	}
	return unlessGone(err)
}

func (Secret) setValue(ctx context.Context, args spec.SecretArgs) error {
	if !args.HasValue() {
		return nil
	}
	return hostOf(ctx).SetSecretValue(ctx, secretID(string(args.UUID)), args.Bytes())
}

// secretID takes an ID that is known to be a UUID.
func secretID(id string) libvirt.UUID {
	parsed, _ := host.ParseUUID(id)
	return parsed
}

// secretWork has more than the UUID, which the program may have chosen and a stranger may since have used.
type secretWork struct {
	UUID  string           `json:"uuid"`
	Usage spec.SecretUsage `json:"usage"`
	Name  string           `json:"name"`
}

func (w *secretWork) makes(id string) bool { return id == w.UUID }

func (w *secretWork) undo(ctx context.Context, _ period) error {
	id, err := hostOf(ctx).SecretFor(ctx, w.Usage, w.Name)
	if err != nil || id != secretID(w.UUID) {
		return unlessGone(err)
	}
	return hostOf(ctx).UndefineSecret(ctx, id)
}

// Read sees a changed value only in a secret that is not private.
func (s Secret) Read(ctx context.Context, req infer.ReadRequest[SecretState]) (infer.ReadResponse[SecretState], error) {
	var read infer.ReadResponse[SecretState]
	id, err := s.find(ctx, req.ID)
	if err != nil {
		return read, unlessGone(err)
	}
	def, err := hostOf(ctx).SecretDefinition(ctx, id)
	if err != nil {
		return read, unlessGone(err)
	}
	args := virtxml.SecretArgs(def, field.OrDefaults(req.State).SecretArgs)
	if args.Name == "" {
		return read, fmt.Errorf("secret %s has no usage, so it cannot be a Secret; "+
			"the provider's own notes of unfinished work are such objects", def.UUID)
	}
	if !args.Private && args.HasValue() {
		value, err := hostOf(ctx).SecretValue(ctx, id)
		if unlessGone(err) != nil {
			return read, err
		}
		if !bytes.Equal(value, args.Bytes()) {
			args.Value, args.ValueBase64 = "", "" // Someone else's value stays out of the state.
		}
	}
	return infer.ReadResponse[SecretState]{ID: def.UUID, State: SecretState{SecretArgs: args}}, nil
}

func (Secret) find(ctx context.Context, importID string) (libvirt.UUID, error) {
	if id, ok := host.ParseUUID(importID); ok {
		return id, nil
	}
	usage, name, _ := strings.Cut(importID, "/")
	for _, known := range spec.SecretUsage("").Values() {
		if known.Value == usage && name != "" {
			return hostOf(ctx).SecretFor(ctx, spec.SecretUsage(usage), name)
		}
	}
	return libvirt.UUID{}, fmt.Errorf("%q does not name a secret; give its UUID, or USAGE/NAME as in \"ceph/client.libvirt\"", importID)
}

// Update makes the secret private before it gets a new value.
func (s Secret) Update(
	ctx context.Context, req infer.UpdateRequest[spec.SecretArgs, SecretState],
) (infer.UpdateResponse[SecretState], error) {
	args := change.Keep(req.State.SecretArgs, req.Inputs)
	updated := infer.UpdateResponse[SecretState]{Output: SecretState{SecretArgs: args}}
	if req.DryRun {
		return updated, nil
	}
	old, err := hostOf(ctx).SecretDefinition(ctx, secretID(req.ID))
	if host.IsNotFound(err) {
		return updated, fmt.Errorf("secret %q no longer exists; run `pulumi up --refresh` to create it again", req.State.Name)
	}
	if err != nil {
		return updated, err
	}
	def := virtxml.Secret(args)
	def.Ephemeral = old.Ephemeral
	if req.Ignored.Covers("description") {
		def.Description = old.Description
	}
	if err := hostOf(ctx).DefineSecret(ctx, def); err != nil {
		return updated, err
	}
	// A value that was rotated by hand is not set back for the sake of another edit.
	if bytes.Equal(args.Bytes(), req.State.Bytes()) {
		return updated, nil
	}
	return updated, s.setValue(ctx, args)
}

// Delete removes the secret and its value.
func (Secret) Delete(ctx context.Context, req infer.DeleteRequest[SecretState]) error {
	return hostOf(ctx).UndefineSecret(ctx, secretID(req.ID))
}
