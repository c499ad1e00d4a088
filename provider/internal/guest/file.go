package guest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"sync"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// File is a file in a Linux guest, written through the guest agent.
//
// It is written whole or not at all, and a refresh finds out if it has changed. A file that was there before is kept
// aside, and comes back when the resource is deleted. Import one by `DOMAIN/PATH`, with the domain's UUID or name, then
// add its content to the program: an import does not read the content, which may be a secret.
type File struct{}

// FileState is a File's outputs.
type FileState struct {
	spec.FileArgs
	InGuest

	// The SHA-256 digest of the file in the guest, in hex.
	SHA256 string `pulumi:"sha256" provider:"derived"`
}

func digestOf(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// declaredFiles has, by domain and path, the URN of each File that this run has checked. It only adds a refusal.
type declaredFiles struct{ sync.Map }

// Check refuses a file without content, unless it is as an import left it, and a second resource for one file.
func (File) Check(ctx context.Context, req infer.CheckRequest[spec.FileArgs, FileState]) (infer.CheckResponse[spec.FileArgs], error) {
	checked, args := infer.CheckResponse[spec.FileArgs]{Inputs: req.Inputs}, req.Inputs
	if !args.HasContent() && (req.State == nil || len(change.Between(req.State.FileArgs, args, req.Unknown).Without("domainId")) > 0) {
		checked.Failures = []field.Failure{{Property: "content", Reason: `is missing; give it or contentBase64, and "" for an empty file`}}
	}
	if field.Known(args.DomainID) && field.Known(args.Path) {
		urn := infer.GetOrigin(ctx).URN
		first, _ := host.Local[declaredFiles](fleet.From(ctx).Default().Host).LoadOrStore([2]string{args.DomainID, string(args.Path)}, urn)
		if first != urn {
			checked.Failures = append(checked.Failures, field.Failure{
				Property: "path", Reason: fmt.Sprintf("is also that of %s; declare each file once", first),
			})
		}
	}
	return checked, nil
}

// Diff plans the changes.
func (File) Diff(ctx context.Context, req infer.DiffRequest[spec.FileArgs, FileState]) (infer.DiffResponse, error) {
	return req.State.diff(ctx, change.Between(req.State.FileArgs, req.Inputs, req.Unknown), req.ID, req.Inputs.DomainID), nil
}

// Create writes the file.
func (File) Create(ctx context.Context, req infer.CreateRequest[spec.FileArgs]) (created infer.CreateResponse[FileState], _ error) {
	d, err := findDomain(ctx, lifecycle.CreationFrom(ctx).Host(), req.Inputs.DomainID)
	if err != nil {
		return created, err
	}
	path := string(req.Inputs.Path)
	created.ID = idIn(ctx, d, strings.TrimPrefix(path, "/"), path)
	created.Output = FileState{FileArgs: req.Inputs, InGuest: InGuest{DomainName: d.Name, Token: lifecycle.NewToken()}}
	created.Output.SHA256, err = guestFile{domain: d, args: req.Inputs, token: created.Output.Token}.write(ctx)
	return created, err
}

// Read compares the file with the state. Content that differs is dropped from the state, and what the guest has stays out.
func (File) Read(ctx context.Context, req infer.ReadRequest[FileState]) (read infer.ReadResponse[FileState], _ error) {
	state, exists := field.OrDefaults(req.State), true
	if req.State == nil {
		_, rest, _ := strings.Cut(req.ID, "/")
		path, err := spec.GuestPath("/" + rest).Normalize()
		if err != nil || rest == "" {
			return read, fmt.Errorf("%q is not the ID of a File; write DOMAIN/PATH, such as \"web/etc/motd\"", req.ID)
		}
		state.Path = spec.GuestPath(path)
	}
	d, err := readInGuest(ctx, fleet.Current(ctx).Host, req.ID, req.State == nil, func(d host.Domain) error {
		found, err := guestFile{domain: d, args: state.FileArgs}.describe(ctx)
		if err == nil {
			state, exists = found.correct(state), found.sha256 != ""
		}
		return err
	})
	if d == nil || err != nil || !exists {
		return read, err
	}
	state.DomainID, state.DomainName = cmp.Or(state.DomainID, d.ID()), d.Name
	return infer.ReadResponse[FileState]{ID: canonicalID(*d, req.ID), State: state}, nil
}

// Update writes the file again, unless the inputs only spell it in another way.
func (File) Update(
	ctx context.Context, req infer.UpdateRequest[spec.FileArgs, FileState],
) (updated infer.UpdateResponse[FileState], _ error) {
	old, next := req.State, req.Inputs
	content, err := next.Bytes()
	updated.Output = FileState{FileArgs: next, InGuest: old.InGuest, SHA256: digestOf(content)}
	switch {
	case !next.HasContent():
		updated.Output.SHA256 = old.SHA256
		return updated, nil
	case req.Unknown.Covers("content") || req.Unknown.Covers("contentBase64"):
		updated.Unknown = field.Paths{"sha256"}
		return updated, nil
	case req.DryRun || (updated.Output.SHA256 == old.SHA256 && next.Mode == old.Mode && next.Owner == old.Owner):
		return updated, err
	}
	d, err := findDomain(ctx, fleet.Current(ctx).Host, lifecycle.ParentOf(req.ID))
	if err != nil {
		return updated, err
	}
	updated.Output.Token = cmp.Or(old.Token, lifecycle.NewToken())
	_, err = guestFile{domain: d, args: next, token: updated.Output.Token, imported: old.Token == ""}.write(ctx)
	return updated, err
}

// Delete removes the file or puts the earlier one back, unless another resource has taken it over.
func (File) Delete(ctx context.Context, req infer.DeleteRequest[FileState]) error {
	return deleteInGuest(ctx, fleet.Current(ctx).Host, req.ID, string(req.State.Path)+" stays in its guest", func(d host.Domain) error {
		return withAgent(ctx, d, func() error {
			_, err := guestFile{domain: d, args: req.State.FileArgs, token: req.State.Token}.do(ctx, "delete", "")
			return err
		})
	})
}
