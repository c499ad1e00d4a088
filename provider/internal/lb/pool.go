package lb

import (
	"context"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/balancer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// BalancerPool is a group of members that share a listener's traffic. Import one by `DOMAIN/NAME`.
type BalancerPool struct{}

// BalancerPoolState is a Pool's outputs.
type BalancerPoolState struct {
	spec.BalancerPoolArgs
	lifecycle.Stamp
}

func poolPart(args spec.BalancerPoolArgs) balancer.Part {
	return balancer.Part{Key: balancer.Key{Kind: balancer.Pool, Name: string(args.Name)}, Protocol: args.Protocol, Algorithm: args.Algorithm}
}

// Check refuses a reference that cannot be the ID of the resource that it needs.
func (BalancerPool) Check(
	_ context.Context, req infer.CheckRequest[spec.BalancerPoolArgs, BalancerPoolState],
) (infer.CheckResponse[spec.BalancerPoolArgs], error) {
	failures := checkReference("loadBalancerId", balancer.Balancer, req.Inputs.LoadBalancerID)
	return infer.CheckResponse[spec.BalancerPoolArgs]{Inputs: req.Inputs, Failures: failures}, nil
}

// Diff plans the changes.
func (BalancerPool) Diff(_ context.Context, req infer.DiffRequest[spec.BalancerPoolArgs, BalancerPoolState]) (infer.DiffResponse, error) {
	return diffOfPart(change.Between(req.State.BalancerPoolArgs, req.Inputs, req.Unknown), req.Autonamed, false), nil
}

// Create adds the pool to its balancer.
func (BalancerPool) Create(
	ctx context.Context, req infer.CreateRequest[spec.BalancerPoolArgs],
) (infer.CreateResponse[BalancerPoolState], error) {
	_, id, err := createPart(ctx, lifecycle.CreationFrom(ctx), "loadBalancerId", req.Inputs.LoadBalancerID, poolPart(req.Inputs))
	return infer.CreateResponse[BalancerPoolState]{ID: id.String(), Output: BalancerPoolState{BalancerPoolArgs: req.Inputs}}, err
}

// Read finds the pool in its balancer's model.
func (BalancerPool) Read(
	ctx context.Context, req infer.ReadRequest[BalancerPoolState],
) (read infer.ReadResponse[BalancerPoolState], _ error) {
	found, err := findPart(ctx, fleet.Current(ctx).Host, balancer.Pool, req.ID)
	if found == nil {
		return read, err
	}
	read.ID, read.State.LoadBalancerID = found.id.String(), found.id.Domain
	if req.State != nil {
		read.State = *req.State
	}
	read.State.Name, read.State.Protocol, read.State.Algorithm = spec.Name(found.Name), found.Protocol, found.Algorithm
	return read, err
}

// Update changes the pool and reloads the balancer.
func (BalancerPool) Update(
	ctx context.Context, req infer.UpdateRequest[spec.BalancerPoolArgs, BalancerPoolState],
) (_ infer.UpdateResponse[BalancerPoolState], err error) {
	if !req.DryRun {
		_, err = updatePart(ctx, fleet.Current(ctx).Host, req.ID, poolPart(req.Inputs))
	}
	return infer.UpdateResponse[BalancerPoolState]{Output: BalancerPoolState{BalancerPoolArgs: req.Inputs}}, err
}

// Delete removes the pool from its balancer.
func (BalancerPool) Delete(ctx context.Context, req infer.DeleteRequest[BalancerPoolState]) error {
	_, err := deletePart(ctx, fleet.Current(ctx).Host, balancer.Pool, req.ID)
	return err
}
