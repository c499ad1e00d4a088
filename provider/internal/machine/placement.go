package machine

import (
	"context"
	"errors"
	"slices"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// Placement chooses one of the provider's `hosts`. Give its `host` to a Domain and its volumes.
//
// It takes the host with the most uncommitted memory, keeps the members of a `spreadGroup` apart, and then stays put. It chooses
// again only when its host is marked `drain` or leaves `hosts`. It decides during `pulumi up`; nothing runs in between.
type Placement struct{}

// PlacementState is a Placement's outputs.
type PlacementState struct {
	spec.PlacementArgs

	// The name of the chosen host.
	Host string `pulumi:"host"`

	// Token is the one in the placement's note on that host.
	Token string `pulumi:"__token"`
}

// Check refuses a host that the provider does not have.
func (Placement) Check(
	ctx context.Context, req infer.CheckRequest[spec.PlacementArgs, PlacementState],
) (infer.CheckResponse[spec.PlacementArgs], error) {
	hosts := fleet.From(ctx)
	failures := field.Apply(func(r field.Report) {
		if !hosts.HasNamedHosts() {
			r.Failf("hosts", "the provider has no hosts to choose from; add them to its hosts setting")
		}
		for i, name := range req.Inputs.Hosts {
			if !slices.Contains(hosts.Names(), name) && hosts.HasNamedHosts() {
				r.Failf(field.Index("hosts", i), "the provider's hosts has no %q; use one of: %s", name, lifecycle.ShortList(hosts.Names()))
			}
		}
	}, req.Unknown)
	return infer.CheckResponse[spec.PlacementArgs]{Inputs: req.Inputs, Failures: failures}, nil
}

// reasonToLeave says why a placement cannot stay on its host, or nothing if it can.
func reasonToLeave(hosts *fleet.Fleet, on string, next spec.PlacementArgs, unknown field.Paths) string {
	h, err := hosts.Named(on)
	switch {
	case err != nil:
		return "is no longer among the provider's hosts"
	case h.Drain:
		return "is draining"
	case slices.Contains(next.Hosts, on):
		return ""
	case unknown.Touches("hosts"):
		return "may no longer be among its hosts"
	case len(next.Hosts) > 0:
		return "is no longer among its hosts"
	default:
		return ""
	}
}

// Diff asks for an update of a placement whose host it must leave.
func (Placement) Diff(ctx context.Context, req infer.DiffRequest[spec.PlacementArgs, PlacementState]) (infer.DiffResponse, error) {
	diff := lifecycle.DiffOf(change.Between(req.State.PlacementArgs, req.Inputs, req.Unknown), false)
	diff.HasChanges = reasonToLeave(fleet.From(ctx), req.State.Host, req.Inputs, req.Unknown) != ""
	return diff, nil
}

// Create chooses the host.
func (Placement) Create(ctx context.Context, req infer.CreateRequest[spec.PlacementArgs]) (infer.CreateResponse[PlacementState], error) {
	state := PlacementState{PlacementArgs: req.Inputs, Token: lifecycle.NewToken()}
	var err error
	state.Host, err = ledgerOf(ctx).place(ctx, noteOf(req.URN, state), "")
	return infer.CreateResponse[PlacementState]{ID: state.Token, Output: state}, err
}

// Read returns the state as it is, since the choice is all that there is.
func (Placement) Read(_ context.Context, req infer.ReadRequest[PlacementState]) (infer.ReadResponse[PlacementState], error) {
	if req.State == nil || req.State.Token == "" {
		return infer.ReadResponse[PlacementState]{}, errors.New(
			"a Placement cannot be imported; declare one whose hosts has only the present host")
	}
	return infer.ReadResponse[PlacementState]{ID: req.ID, State: *req.State}, nil
}

// Update chooses again if it must, and otherwise records the new inputs.
func (Placement) Update(
	ctx context.Context, req infer.UpdateRequest[spec.PlacementArgs, PlacementState],
) (updated infer.UpdateResponse[PlacementState], err error) {
	updated.Output = req.State
	state := &updated.Output
	state.PlacementArgs = req.Inputs
	reason := reasonToLeave(fleet.From(ctx), state.Host, req.Inputs, req.Unknown)
	switch {
	case reason != "" && req.DryRun:
		infer.GetLogger(ctx).Warningf("%s %s, so the update chooses another", fleet.Label(state.Host), reason)
		updated.Unknown = field.Paths{"host"}
	case reason != "":
		state.Host, err = ledgerOf(ctx).place(ctx, noteOf(req.URN, *state), state.Host)
	case !req.DryRun:
		h, _ := fleet.From(ctx).Named(state.Host)
		err = placementNotes.Put(ctx, h.Host, placementKey(ctx, req.URN), noteOf(req.URN, *state))
	}
	return updated, err
}

// Delete erases the placement's note. If the host is down it only warns, since a note that is left does little harm.
func (Placement) Delete(ctx context.Context, req infer.DeleteRequest[PlacementState]) error {
	h, err := fleet.From(ctx).Named(req.State.Host)
	if err != nil {
		return nil //nolint:nilerr // The note has gone with its host.
	}
	key := placementKey(ctx, req.URN)
	noted, _, err := placementNotes.Get(ctx, h.Host, key)
	if err == nil && noted.Token == req.State.Token {
		err = placementNotes.Delete(ctx, h.Host, key)
	}
	if host.IsConnection(err) {
		infer.GetLogger(ctx).Warningf("the placement's note stays on %s: %v", h, err)
		return nil
	}
	return err
}
