package lb

import (
	"context"
	"path"

	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/balancer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/field"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec"
)

// Listener is a port of a balancer, whose traffic goes to a Pool. Import one by `DOMAIN/NAME`.
type Listener struct{}

// ListenerState is a Listener's outputs.
type ListenerState struct {
	spec.ListenerArgs
	lifecycle.Stamp
}

func listenerPart(args spec.ListenerArgs) balancer.Part {
	return balancer.Part{
		Key:      balancer.Key{Kind: balancer.Listener, Name: string(args.Name)},
		Protocol: args.Protocol, Port: args.Port, DefaultPool: path.Base(args.DefaultPoolID),
	}
}

// Check refuses a reference that cannot be the ID of the resource that it needs.
func (Listener) Check(
	_ context.Context, req infer.CheckRequest[spec.ListenerArgs, ListenerState],
) (infer.CheckResponse[spec.ListenerArgs], error) {
	args := req.Inputs
	args.PoolUnknownAtCheck = req.Unknown.Covers("defaultPoolId")
	failures := append(checkReference("loadBalancerId", balancer.Balancer, args.LoadBalancerID),
		checkReference("defaultPoolId", balancer.Pool, args.DefaultPoolID)...)
	if len(failures) == 0 && !args.PoolUnknownAtCheck && field.Known(args.LoadBalancerID) &&
		lifecycle.ParentOf(args.DefaultPoolID) != args.LoadBalancerID {
		failures = []field.Failure{{Property: "defaultPoolId", Reason: "is a pool of another balancer; give both the same loadBalancerId"}}
	}
	return infer.CheckResponse[spec.ListenerArgs]{Inputs: args, Failures: failures}, nil
}

// Diff plans the changes. A replacement deletes first, because it may need the port.
func (Listener) Diff(_ context.Context, req infer.DiffRequest[spec.ListenerArgs, ListenerState]) (infer.DiffResponse, error) {
	plan := change.Between(req.State.ListenerArgs, req.Inputs, req.Unknown).Without("__poolUnknownAtCheck")
	if req.Unknown.Covers("defaultPoolId") && !req.Inputs.PoolUnknownAtCheck {
		// The engine asks this, without a Check, before it deletes the pool in order to replace it.
		plan.Set("defaultPoolId", change.Replace, "")
	}
	return diffOfPart(plan, req.Autonamed, true), nil
}

// Create adds the listener to its balancer.
func (Listener) Create(ctx context.Context, req infer.CreateRequest[spec.ListenerArgs]) (infer.CreateResponse[ListenerState], error) {
	_, id, err := createPart(ctx, lifecycle.CreationFrom(ctx), "loadBalancerId", req.Inputs.LoadBalancerID, listenerPart(req.Inputs))
	return infer.CreateResponse[ListenerState]{ID: id.String(), Output: ListenerState{ListenerArgs: req.Inputs}}, err
}

// Read finds the listener in its balancer's model.
func (Listener) Read(ctx context.Context, req infer.ReadRequest[ListenerState]) (read infer.ReadResponse[ListenerState], _ error) {
	found, err := findPart(ctx, fleet.Current(ctx).Host, balancer.Listener, req.ID)
	if found == nil {
		return read, err
	}
	parent := partID{Domain: found.id.Domain}
	if req.State != nil { // It may give the domain by name.
		parent.Domain = req.State.LoadBalancerID
	}
	read.ID, read.State.ListenerArgs = found.id.String(), spec.ListenerArgs{
		Name: spec.Name(found.Name), LoadBalancerID: parent.Domain, Protocol: found.Protocol, Port: found.Port,
		DefaultPoolID: parent.poolID(found.DefaultPool),
	}
	return read, err
}

// Update changes the listener and reloads the balancer.
func (Listener) Update(
	ctx context.Context, req infer.UpdateRequest[spec.ListenerArgs, ListenerState],
) (_ infer.UpdateResponse[ListenerState], err error) {
	if !req.DryRun {
		_, err = updatePart(ctx, fleet.Current(ctx).Host, req.ID, listenerPart(req.Inputs))
	}
	return infer.UpdateResponse[ListenerState]{Output: ListenerState{ListenerArgs: req.Inputs}}, err
}

// Delete removes the listener from its balancer.
func (Listener) Delete(ctx context.Context, req infer.DeleteRequest[ListenerState]) error {
	_, err := deletePart(ctx, fleet.Current(ctx).Host, balancer.Listener, req.ID)
	return err
}
