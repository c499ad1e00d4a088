package lb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/balancer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter"
)

// Member is a server in a Pool.
//
// Removing one drains it: it gets no new connections, and the removal waits for those that it has. Import one by
// `DOMAIN/POOL/NAME`.
type Member struct{}

// MemberState is a Member's outputs.
type MemberState struct {
	spec.MemberArgs
	lifecycle.Stamp

	// What HAProxy said at the last update or refresh: `UP`, `DOWN`, `NO_MONITOR`, or `UNKNOWN` if it had not checked yet or
	// could not be asked.
	Health string `pulumi:"health"`
}

func memberPart(args spec.MemberArgs) balancer.Part {
	return balancer.Part{
		Key:     balancer.Key{Kind: balancer.Member, Pool: path.Base(args.PoolID), Name: string(args.Name)},
		Address: args.Address, Port: args.Port, Weight: args.Weight, Checked: args.WaitForHealthy,
	}
}

// Check refuses a reference that cannot be the ID of the resource that it needs.
func (Member) Check(_ context.Context, req infer.CheckRequest[spec.MemberArgs, MemberState]) (infer.CheckResponse[spec.MemberArgs], error) {
	return infer.CheckResponse[spec.MemberArgs]{Inputs: req.Inputs, Failures: checkReference("poolId", balancer.Pool, req.Inputs.PoolID)}, nil
}

// Diff plans the changes.
func (Member) Diff(_ context.Context, req infer.DiffRequest[spec.MemberArgs, MemberState]) (infer.DiffResponse, error) {
	return diffOfPart(change.Between(req.State.MemberArgs, req.Inputs, req.Unknown), req.Autonamed, false), nil
}

// Create adds the member and waits for its health. One that never gets healthy is kept, and the next update goes on
// waiting.
func (Member) Create(ctx context.Context, req infer.CreateRequest[spec.MemberArgs]) (created infer.CreateResponse[MemberState], _ error) {
	guest, id, err := createPart(ctx, lifecycle.CreationFrom(ctx), "poolId", req.Inputs.PoolID, memberPart(req.Inputs))
	if err != nil {
		return created, err
	}
	created.ID = id.String()
	created.Output, err = awaitMember(ctx, guest, req.Inputs)
	return created, err
}

func awaitMember(ctx context.Context, guest *balancerGuest, args spec.MemberArgs) (MemberState, error) {
	wait := waiter.Spec[string]{
		What: fmt.Sprintf("member %q to be healthy", args.Name),
		// Just after a reload the old process may still answer, and it may not have checked the member.
		Pending: []string{balancer.Unknown, balancer.Down, balancer.Unchecked}, Target: []string{balancer.Up},
		Look: func(ctx context.Context) (waiter.Observation[string], error) {
			report, err := guest.freshReport(ctx)
			health, lastCheck := report.Health(memberPart(args).Key)
			return waiter.Observation[string]{Value: health, State: health, Detail: health + ": " + lastCheck}, err
		},
		Transient: isTransient, Status: infer.GetLogger(ctx).InfoStatus,
		Hint: fmt.Sprintf("the member is kept; check that the balancer can reach %s", memberPart(args).Endpoint()),
	}
	if !args.WaitForHealthy {
		wait.Target = []string{balancer.Up, balancer.Down, balancer.Unchecked, balancer.Unknown}
	}
	health, err := waiter.Wait(ctx, wait)
	return MemberState{MemberArgs: args, Health: cmp.Or(health, balancer.Unknown)}, infer.Partial(err)
}

func isTransient(err error) bool { return host.IsConnection(err) || errors.Is(err, host.ErrNoAgent) }

// Read finds the member in its balancer's model.
func (Member) Read(ctx context.Context, req infer.ReadRequest[MemberState]) (read infer.ReadResponse[MemberState], _ error) {
	found, err := findPart(ctx, fleet.Current(ctx).Host, balancer.Member, req.ID)
	if found == nil || err != nil {
		return read, err
	}
	args := field.Defaults[spec.MemberArgs]()
	if req.State != nil {
		args = req.State.MemberArgs
	}
	args.Name, args.PoolID, args.WaitForHealthy = spec.Name(found.Name), cmp.Or(args.PoolID, found.id.poolID(found.Pool)), found.Checked
	args.Address, args.Port, args.Weight = found.Address, found.Port, found.Weight
	report, err := found.guest.freshReport(ctx)
	if err != nil && !errors.Is(err, host.ErrNoAgent) {
		return read, err
	}
	read.ID, read.State.MemberArgs = found.id.String(), args
	read.State.Health, _ = report.Health(found.Key)
	return read, nil
}

// Update changes the member and reloads the balancer.
func (Member) Update(
	ctx context.Context, req infer.UpdateRequest[spec.MemberArgs, MemberState],
) (updated infer.UpdateResponse[MemberState], _ error) {
	if req.DryRun {
		return infer.UpdateResponse[MemberState]{Output: MemberState{MemberArgs: req.Inputs}, Unknown: field.Paths{"health"}}, nil
	}
	guest, err := updatePart(ctx, fleet.Current(ctx).Host, req.ID, memberPart(req.Inputs))
	if err == nil {
		updated.Output, err = awaitMember(ctx, guest, req.Inputs)
	}
	return updated, err
}

// Delete reloads without the member, and waits for its connections, which the process from before the reload keeps
// until they end.
func (Member) Delete(ctx context.Context, req infer.DeleteRequest[MemberState]) error {
	guest, err := deletePart(ctx, fleet.Current(ctx).Host, balancer.Member, req.ID)
	if guest == nil || err != nil {
		return err
	}
	err = awaitDrained(ctx, guest, req.State.MemberArgs)
	if waiter.IsTimeout(err) {
		infer.GetLogger(ctx).Warningf("%v", err)
		return nil
	}
	return err
}

func awaitDrained(ctx context.Context, guest *balancerGuest, args spec.MemberArgs) error {
	const draining, drained = "draining", "drained"
	removed := time.Now()
	_, err := waiter.Wait(ctx, waiter.Spec[struct{}]{
		What: fmt.Sprintf("member %q to drain", args.Name), Pending: []string{draining}, Target: []string{drained},
		Look: func(ctx context.Context) (waiter.Observation[struct{}], error) {
			text, err := guest.run(ctx, balancer.ReportCommand(true))
			report := balancer.ParseReport(text)
			open := report.ConnectionsTo(memberPart(args).Endpoint())
			if !report.Retiring() || open == 0 && time.Since(removed) > min(balancer.KeepAlive, args.DrainTimeout.Value()/2) {
				return waiter.Observation[struct{}]{State: drained}, err
			}
			return waiter.Observation[struct{}]{State: draining, Detail: fmt.Sprintf("%d connections", open)}, err
		},
		Gone: host.IsNotFound, Transient: isTransient, Timeout: args.DrainTimeout.Value(), Status: infer.GetLogger(ctx).InfoStatus,
		Hint: "it gets no new ones, and these last until they end; raise drainTimeout to wait for them",
	})
	return err
}
