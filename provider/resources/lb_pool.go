package resources

import (
	"context"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/balancer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// BalancerPool is a group of members that share a listener's traffic. Import one by `DOMAIN/NAME`.
type BalancerPool struct{}

// BalancerPoolState is a Pool's outputs.
type BalancerPoolState struct {
	spec.BalancerPoolArgs
	Placement
}

func poolPart(args spec.BalancerPoolArgs) balancer.Part {
	return balancer.Part{Key: balancer.Key{Kind: balancer.Pool, Name: string(args.Name)}, Protocol: args.Protocol, Algorithm: args.Algorithm}
}

// Check implements infer.CustomCheck.
func (BalancerPool) Check(
	_ context.Context, req infer.CheckRequest[spec.BalancerPoolArgs, BalancerPoolState],
) (infer.CheckResponse[spec.BalancerPoolArgs], error) {
	failures := checkReference("loadBalancerId", balancer.Balancer, req.Inputs.LoadBalancerID)
	return infer.CheckResponse[spec.BalancerPoolArgs]{Inputs: req.Inputs, Failures: failures}, nil
}

// Diff implements infer.CustomResource.
func (BalancerPool) Diff(_ context.Context, req infer.DiffRequest[spec.BalancerPoolArgs, BalancerPoolState]) (infer.DiffResponse, error) {
	return diffOfPart(change.Between(req.State.BalancerPoolArgs, req.Inputs, req.Unknown), req.Autonamed, false), nil
}

// Create implements infer.CustomResource.
func (BalancerPool) Create(
	ctx context.Context, req infer.CreateRequest[spec.BalancerPoolArgs],
) (infer.CreateResponse[BalancerPoolState], error) {
	_, id, err := createPart(ctx, "loadBalancerId", req.Inputs.LoadBalancerID, poolPart(req.Inputs))
	return infer.CreateResponse[BalancerPoolState]{ID: id.String(), Output: BalancerPoolState{BalancerPoolArgs: req.Inputs}}, err
}

// Read implements infer.CustomResource.
func (BalancerPool) Read(
	ctx context.Context, req infer.ReadRequest[BalancerPoolState],
) (read infer.ReadResponse[BalancerPoolState], _ error) {
	found, err := findPart(ctx, balancer.Pool, req.ID)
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

// Update implements infer.CustomResource.
func (BalancerPool) Update(
	ctx context.Context, req infer.UpdateRequest[spec.BalancerPoolArgs, BalancerPoolState],
) (_ infer.UpdateResponse[BalancerPoolState], err error) {
	if !req.DryRun {
		_, err = updatePart(ctx, req.ID, poolPart(req.Inputs))
	}
	return infer.UpdateResponse[BalancerPoolState]{Output: BalancerPoolState{BalancerPoolArgs: req.Inputs}}, err
}

// Delete implements infer.CustomResource.
func (BalancerPool) Delete(ctx context.Context, req infer.DeleteRequest[BalancerPoolState]) error {
	_, err := deletePart(ctx, balancer.Pool, req.ID)
	return err
}
